parameters:
  _k3s:
    cluster: lab
    version: v1.34.3+k3s1
    network: mgmt
    connect_network: admin
    external_network: public
    api_endpoint: $<_net:mgmt:hosts:api>
    agent_token: true
    config:
      cluster-cidr:
      - 10.42.0.0/16
      - fd00:42::/56
      flannel-ipv6-masq: true
