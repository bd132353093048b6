command: check --only redundant-override
files:
  classes/base.yml: |
    parameters:
      port: 443
  nodes/web.yml: |
    classes: [base]
    parameters:
      port: 443
