command: render
files:
  net_maps/site.yml: |
    networks:
      lan: {cidr: 10.0.1.0/24, gateway: 10.0.1.1}
      wan: {cidr: 10.0.2.0/24, gateway: 10.0.2.1}
  nodes/web.yml: ''
