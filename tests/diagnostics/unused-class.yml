command: check --only unused-class
files:
  classes/base.yml: ''
  nodes/web.yml: ''
