classes: [server]
parameters:
  _param: {site: lon, rack: lon-r2}
  _net:
    mgmt: {mac: '02:00:00:03:08:01'}
    oob: {mac: '02:00:00:03:08:ff'}
