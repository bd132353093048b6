# Every node. Site and hardware classes supply the `_param` values.
classes:
  - netplan
applications:
  - chrony
parameters:
  host:
    name: $<_reclass_:name:short>
    domain: $<_param:site>.example
    timezone: $<_param:timezone>
  chrony:
    servers: [$<_net:admin:gateway>]
  _net:
    admin:
      interface: $<_param:interface>
    mgmt:
      interface: $<_param:interface>
