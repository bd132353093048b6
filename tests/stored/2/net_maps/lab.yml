networks:
  mgmt:
    cidr: [{from: 10.16.0.0/16, prefix: 26}, {from: 'fd00:16::/48', prefix: 64}]
    per: rack
    nodes: [server, agent, removed]
    gateway: 1
    range: 10..39
    hosts: [switch]
    fixed: {switch: 2}
  storage:
    cidr: {from: 10.16.0.0/16, prefix: 24}
  public:
    cidr: 192.0.2.0/24
