# A large x86 machine with SSDs.
parameters:
  _param:
    arch: amd64
    interface: eno1
    disk: ssd
    max_pods: 200
