classes: []
applications: []
parameters:
  _reclass_:
    name:
      full: server
      short: server
    environment: base
  _net:
    mgmt:
      address: "10.16.0.10"
      address6: fd00:16::a
      cidr: "10.16.0.0/26"
      prefix: 26
      netmask: "255.255.255.192"
      gateway: "10.16.0.1"
      hosts:
        switch: "10.16.0.2"
      cidr6: fd00:16::/64
      prefix6: 64
      netmask6: "ffff:ffff:ffff:ffff::"
      gateway6: fd00:16::1
      hosts6:
        switch: fd00:16::2
    storage:
      address: "10.16.1.4"
      cidr: "10.16.1.0/24"
      prefix: 24
      netmask: "255.255.255.0"
    public:
      address: "192.0.2.4"
      cidr: "192.0.2.0/24"
      prefix: 24
      netmask: "255.255.255.0"
  rack: r1
exports: {}
environment: base
