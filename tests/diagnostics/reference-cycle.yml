command: show web
files:
  nodes/web.yml: |
    parameters:
      host: ${url}
      url: https://${host}
