command: net release --network mgmt
files:
  nodes/web.yml: ''
  nodes/db.yml: ''
  net_maps/north.yml: |
    nodes: [web]
    networks:
      mgmt: {cidr: 10.1.0.0/24}
  net_maps/south.yml: |
    nodes: [db]
    networks:
      mgmt: {cidr: 10.2.0.0/24}
  net_maps/north.lock: |
    version 1
    mgmt 10.1.0.2 node web
  net_maps/south.lock: |
    version 1
    mgmt 10.2.0.2 node db
