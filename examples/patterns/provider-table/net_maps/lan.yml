networks:
  lan:
    cidr: 192.0.2.0/24
    interface: eth0
    fixed: {cloud1: 192.0.2.11, metal1: 192.0.2.12}
