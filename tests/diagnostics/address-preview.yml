command: show web _net:mgmt:address
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
