command: show web prot
files:
  nodes/web.yml: |
    parameters:
      port: 443
