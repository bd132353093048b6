command: show web
files:
  nodes/web.yml: |
    classes:
      base: true
