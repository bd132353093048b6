command: show web
files:
  nodes/web.yml: |
    classes: [role/web]
