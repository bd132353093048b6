classes:
  - site.south
  - hardware.raspberry-pi
  - cluster.edge
  - role.agent
