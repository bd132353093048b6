classes: [server]
parameters:
  _param: {site: fra, rack: fra-r2}
  _net:
    mgmt: {mac: '02:00:00:02:0a:01'}
    oob: {mac: '02:00:00:02:0a:ff'}
