classes: [server]
parameters:
  _param: {site: ams, rack: ams-r2}
  _net:
    mgmt: {mac: '02:00:00:01:02:01'}
    oob: {mac: '02:00:00:01:02:ff'}
