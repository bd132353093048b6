classes: [server]
parameters:
  dns:
    serial: 1
  _files:
    /etc/bind/corp.example.zone:
      generator: dns_zone
      options: {zone: corp.example, serial: '${dns:serial}'}
      mode: '0644'
    /etc/bind/10.zone:
      generator: dns_zone
      options: {zone: 10.in-addr.arpa, serial: '${dns:serial}'}
      mode: '0644'
    /etc/bind/fd00-16.zone:
      generator: dns_zone
      options: {zone: 6.1.0.0.0.0.d.f.ip6.arpa, serial: '${dns:serial}'}
      mode: '0644'
