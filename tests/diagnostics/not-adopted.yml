command: net adopt mgmt --from address
files:
  nodes/web.yml: |
    parameters:
      address: 10.9.0.2
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
