command: show web
files:
  nodes/web.yml: |
    classes: [base]
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
        classes: [base]
  classes/base.yml: ''
  nodes/db.yml: |
    classes: [missing]
