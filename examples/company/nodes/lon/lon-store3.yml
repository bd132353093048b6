classes: [role.storage]
parameters:
  _param: {site: lon, rack: lon-r1}
  _net:
    mgmt: {mac: '02:00:00:03:0b:01'}
    oob: {mac: '02:00:00:03:0b:ff'}
