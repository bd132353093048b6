classes: [server]
parameters:
  _files:
    /etc/dnsmasq.d/company.conf:
      generator: dnsmasq
      options: {networks: [mgmt, oob]}
      mode: '0644'
