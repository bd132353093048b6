# A branch site. Its networks have the same names, so the same classes serve both sites.
nodes: ['*.south.example']
networks:
  admin:
    cidr: 192.168.12.0/24
    gateway: 192.168.12.1
    dns: [192.168.12.1]
    range: 192.168.12.10-192.168.12.99
    pools: {dhcp: 192.168.12.100-192.168.12.254}
  mgmt:
    cidr: 10.167.8.0/24
    vlan: 300
  public:
    cidr: 198.51.100.0/28
    vlan: 400
    classes: [role.ingress]
