command: render
files:
  net_maps/ceph.yml: |
    networks:
      ceph: {cidr: 10.0.3.0/24}
  net_maps/site.yml: |
    networks:
      lan: {cidr: 10.0.1.0/24}
  nodes/web.yml: ''
