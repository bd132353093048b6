command: check
files:
  net_maps/lab.yml: |
    networks:
      mgmt: {cidr: 10.0.0.0/24}
  net_maps/lab.lock: |
    version 1
    mgmt 10.0.0.2 node server1
    mgmt 10.0.0.3 node agent1
  classes/k3s.yml: |
    parameters:
      _k3s:
        cluster: lab
        version: v1.34.3+k3s1
        network: mgmt
  nodes/server1.yml: |
    classes: [k3s]
    parameters:
      _k3s:
        role: prime
  nodes/agent1.yml: |
    classes: [k3s]
    parameters:
      _k3s:
        role: agent
        version: v1.34.10+k3s1
