command: show web
files:
  nodes/web.yml: |
    parameters:
      url: https://${host
