# An agent that runs only pods which tolerate its taint.
classes:
  - role.agent
parameters:
  _k3s:
    labels:
      workload: database
    taints:
      - {key: workload, value: database, effect: NoSchedule}
