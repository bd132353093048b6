command: show web
files:
  classes/base.yml: ''
  nodes/web.yml: |
    classes: [bsae]
