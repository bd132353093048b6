command: check
files:
  reclass-config.yml: |
    ignore_class_notfound: true
  nodes/web.yml: |
    classes: [monitoring]
