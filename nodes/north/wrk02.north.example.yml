classes:
  - site.north
  - hardware.rack-server
  - cluster.lab
  - role.database
parameters:
  # A node's values override those of its classes.
  _param:
    disk: nvme
  _k3s:
    kubelet_args:
      system-reserved: {memory: 2Gi}
