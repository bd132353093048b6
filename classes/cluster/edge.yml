# One server with SQLite, and its agents.
classes:
  - k3s.cilium
parameters:
  _param:
    k3s_version: v1.34.3+k3s1
    pod_range: 10.44.0.0/16
  _k3s:
    cluster: edge
    config:
      cluster-cidr: $<_param:pod_range>
      service-cidr: 10.45.0.0/16
