command: net lock
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt: {cidr: 10.0.0.0/16}
      admin: {cidr: 10.0.5.0/24}
