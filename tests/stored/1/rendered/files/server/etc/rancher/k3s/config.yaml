node-name: server
token-file: /etc/rancher/k3s/token
node-ip: "10.0.0.100"
flannel-iface: eno1
tls-san:
  - "10.0.0.100"
