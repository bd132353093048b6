networks:
  mgmt:
    cidr: [{from: 10.16.0.0/16, prefix: 26}, {from: 'fd00:16::/48', prefix: 64}]
    per: _param:rack
    gateway: 1
    range: 10..39
    pools: {dhcp: 40..62}
    interface: bond0
    domain: corp.example
    default_route: true
  storage:
    cidr: {from: 10.17.0.0/16, prefix: 27}
    per: _param:rack
    classes: [role.storage]
    gateway: 1
    interface: bond1
    vlan: 301
    mtu: 9000
    routes: [{to: storage}]
  oob:
    cidr: {from: 10.18.0.0/16, prefix: 24}
    per: _param:site
    gateway: 1
    domain: oob.corp.example
    bmc: true
