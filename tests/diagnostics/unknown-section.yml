command: check
files:
  nodes/web.yml: |
    paramters:
      port: 443
