classes:
- k3s
parameters:
  _k3s:
    role: agent
    arch: arm64
    labels:
      disk: ssd
    taints:
    - db=pg:NoSchedule
