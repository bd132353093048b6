classes:
  - site.north
  - hardware.rack-server
  - cluster.lab
  - role.agent
  - role.ingress
