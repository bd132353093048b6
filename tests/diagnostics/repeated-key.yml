command: check
files:
  nodes/web.yml: |
    parameters:
      port: 80
      port: 443
