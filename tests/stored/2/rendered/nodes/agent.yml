classes: []
applications: []
parameters:
  _reclass_:
    name:
      full: agent
      short: agent
    environment: base
  _net:
    mgmt:
      address: "10.16.0.138"
      address6: fd00:16:0:2::a
      cidr: "10.16.0.128/26"
      prefix: 26
      netmask: "255.255.255.192"
      gateway: "10.16.0.129"
      hosts:
        switch: "10.16.0.130"
      cidr6: fd00:16:0:2::/64
      prefix6: 64
      netmask6: "ffff:ffff:ffff:ffff::"
      gateway6: fd00:16:0:2::1
      hosts6:
        switch: fd00:16:0:2::2
    storage:
      address: "10.16.1.2"
      cidr: "10.16.1.0/24"
      prefix: 24
      netmask: "255.255.255.0"
    public:
      address: "192.0.2.2"
      cidr: "192.0.2.0/24"
      prefix: 24
      netmask: "255.255.255.0"
  rack: "row 2"
exports: {}
environment: base
