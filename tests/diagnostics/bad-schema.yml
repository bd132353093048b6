command: check
files:
  nodes/web.yml: |
    schemas:
      port: schemas/port.yml
    parameters:
      port: 443
