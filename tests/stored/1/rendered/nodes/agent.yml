classes:
  - lab
applications: []
parameters:
  _reclass_:
    name:
      full: agent
      short: agent
    environment: base
  _net:
    mgmt:
      address: "10.0.0.40"
      address6: fd00::40
      cidr: "10.0.0.0/24"
      prefix: 24
      netmask: "255.255.255.0"
      hosts:
        api: "10.0.0.2"
        "café till": "10.0.0.3"
      cidr6: fd00::/64
      prefix6: 64
      netmask6: "ffff:ffff:ffff:ffff::"
      hosts6:
        api: fd00::2
        "café till": fd00::3
      interface: eno1
      device: eno1
  _k3s:
    cluster: lab
    version: v1.34.3+k3s1
    network: mgmt
    role: agent
exports: {}
environment: base
