# A small x86 machine with an NVMe disk.
parameters:
  _param:
    arch: amd64
    interface: enp1s0
    disk: nvme
    max_pods: 110
