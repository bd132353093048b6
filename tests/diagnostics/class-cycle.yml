command: show web
files:
  classes/base.yml: |
    classes: [app]
  classes/app.yml: |
    classes: [base]
  nodes/web.yml: |
    classes: [base]
