# Every k3s node. docs/k3s.md describes `_k3s`.
classes:
  - k3s.sysctls
  - k3s.reserved-resources
applications:
  - k3s
parameters:
  _k3s:
    version: $<_param:k3s_version>
    arch: $<_param:arch>
    network: mgmt
    connect_network: admin
    labels:
      topology.kubernetes.io/zone: $<_param:site>
      disk: $<_param:disk>
    kubelet_args:
      max-pods: $<_param:max_pods>
