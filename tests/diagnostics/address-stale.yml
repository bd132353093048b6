command: check
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
  net_maps/lab.lock: |
    version 1
    mgmt 10.0.0.2 node web
    mgmt 10.0.0.3 node db
