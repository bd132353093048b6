classes: [role.storage]
parameters:
  _param: {site: ams, rack: ams-r2}
  _net:
    mgmt: {mac: '02:00:00:01:0a:01'}
    oob: {mac: '02:00:00:01:0a:ff'}
