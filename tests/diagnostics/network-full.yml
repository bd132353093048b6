command: net lock
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
        range: 10.0.0.10
  nodes/db.yml: ''
