parameters:
  _bonds:
    bond0: {interfaces: [eno1, eno2], mode: 802.3ad}
  _net:
    mgmt:
      dns: ['${_net:mgmt:nodes:fra-dns1}']
  _files:
    /etc/netplan/60-reclassify.yaml: {generator: netplan}
