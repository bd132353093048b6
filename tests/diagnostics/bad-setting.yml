command: show web
files:
  reclass-config.yml: |
    output: jsno
  nodes/web.yml: ''
