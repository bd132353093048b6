node-name: s1
cluster-init: true
token-file: /etc/rancher/k3s/token
node-ip: "192.0.2.2"
flannel-iface: eth0
tls-san:
  - "192.0.2.2"
