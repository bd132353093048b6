# Three servers with embedded etcd, behind a virtual address.
classes:
  - k3s.etcd-snapshots
  - k3s.kube-vip
  - k3s.metallb
  - k3s.oidc
parameters:
  _param:
    k3s_version: v1.34.3+k3s1
    oidc_issuer: https://sso.north.example
  _k3s:
    cluster: lab
    registries:
      mirrors:
        docker.io:
          endpoint: ['https://mirror.north.example']
