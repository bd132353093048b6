command: check
files:
  net_maps/lab.yml: |
    networks:
      mgmt: {cidr: 10.0.0.0/24}
  net_maps/lab.lock: |
    version 1
    mgmt 10.0.0.2 node server1
  nodes/server1.yml: |
    parameters:
      _k3s:
        cluster: lab
        version: v1.34.3+k3s1
        network: mgmt
        config:
          node-name: server_1
