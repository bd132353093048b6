classes:
  - site.north
  - hardware.mini-pc
  - cluster.lab
  - role.server
