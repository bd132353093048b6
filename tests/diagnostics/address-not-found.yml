command: show web
files:
  nodes/web.yml: |
    parameters:
      database: ${_net:mgmt:nodes:db}
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
        nodes: [web]
  net_maps/lab.lock: |
    version 1
    mgmt 10.0.0.2 node web
  nodes/db.yml: ''
