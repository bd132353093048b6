command: show web
files:
  nodes/web.yml: |
    parameters:
      domain: example.org
      url: https://${domian}
