classes: [server]
parameters:
  _param: {site: ams, rack: ams-r1}
  _net:
    mgmt: {mac: '02:00:00:01:05:01'}
    oob: {mac: '02:00:00:01:05:ff'}
