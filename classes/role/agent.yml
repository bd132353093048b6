classes:
  - k3s
parameters:
  _k3s:
    role: agent
    labels:
      node-role.kubernetes.io/worker: 'true'   # a kubelet cannot set this, so the plan does
