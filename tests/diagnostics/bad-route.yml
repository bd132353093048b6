command: render
files:
  net_maps/site.yml: |
    networks:
      lan:
        cidr: 10.0.1.0/24
        routes: [{to: 172.20.0.0/16, via: 10.0.2.1}]
  nodes/web.yml: ''
