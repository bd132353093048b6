command: check --ignore unused-class
files:
  classes/base.yml: "{}"
  nodes/web.yml: |
    parameters:
      classes:
        - base
