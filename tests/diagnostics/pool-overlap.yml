command: net lock
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
        pools:
          dhcp: 10.0.0.100-10.0.0.200
          floating: 10.0.0.200-10.0.0.210
