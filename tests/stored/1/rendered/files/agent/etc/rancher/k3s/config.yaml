node-name: agent
server: https://10.0.0.100:6443
token-file: /etc/rancher/k3s/token
node-ip: "10.0.0.40"
flannel-iface: eno1
