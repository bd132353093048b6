classes: [server]
parameters:
  _param: {site: fra, rack: fra-r1}
  _net:
    mgmt: {mac: '02:00:00:02:01:01'}
    oob: {mac: '02:00:00:02:01:ff'}
