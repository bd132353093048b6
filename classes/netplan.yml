# Configures the node's addresses, VLANs and routes. The runner applies the file before it starts k3s.
parameters:
  _files:
    /etc/netplan/60-reclassify.yaml: {generator: netplan}
