command: check
files:
  nodes/web.yml: |
    schemas:
      port: {type: integer, maximum: 65535}
    parameters:
      port: 80800
