command: show web
files:
  classes/base.yml: |
    parameters:
      ports: [80, 443]
  nodes/web.yml: |
    classes: [base]
    parameters:
      ports: {http: 80}
