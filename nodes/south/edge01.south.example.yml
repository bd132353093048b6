classes:
  - site.south
  - hardware.mini-pc
  - cluster.edge
  - role.prime
  - role.ingress
