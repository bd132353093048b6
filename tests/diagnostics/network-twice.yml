command: show web
files:
  nodes/web.yml: ''
  net_maps/north.yml: |
    networks:
      mgmt: {cidr: 10.1.0.0/24}
  net_maps/south.yml: |
    networks:
      mgmt: {cidr: 10.2.0.0/24}
