command: show web
files:
  nodes/web.yml: |
    parameters:
      ports: [80, 443
      name: web
