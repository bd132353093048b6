command: check
files:
  nodes/web.yml: |
    parameters:
      country: no
