# The main site. north.lock records the owner of each address; commit it with this file.
nodes: ['*.north.example']
networks:
  admin:                              # untagged; the runner connects here
    cidr: 192.168.11.0/24
    gateway: 192.168.11.1
    dns: [192.168.11.1]
    range: 192.168.11.10-192.168.11.99
    pools: {dhcp: 192.168.11.100-192.168.11.254}
  mgmt:                               # cluster-internal traffic
    cidr: 10.167.4.0/24
    vlan: 300
    range: 10.167.4.10-10.167.4.199
    hosts: [k3s_api]                  # a virtual address, which the servers share
    pools: {balancer: 10.167.4.200-10.167.4.239}
  public:
    cidr: 203.0.113.0/26
    vlan: 400
    reserved: [203.0.113.2-203.0.113.3]
    classes: [role.ingress]           # only nodes that have this class
