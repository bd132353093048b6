classes: [role.dns]
parameters:
  _param: {site: fra, rack: fra-r2}
  _net:
    mgmt: {mac: '02:00:00:02:10:01'}
    oob: {mac: '02:00:00:02:10:ff'}
