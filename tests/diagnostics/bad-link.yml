command: render
files:
  net_maps/site.yml: |
    networks:
      lan: {cidr: 10.0.1.0/24, interface: eno1}
  nodes/web.yml: |
    parameters:
      _bonds:
        bond0: {interfaces: [eno1, eno2]}
