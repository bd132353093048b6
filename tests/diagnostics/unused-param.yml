command: check --only unused-param
files:
  nodes/web.yml: |
    parameters:
      _param:
        port: 443
