# Enables API audit logging. Include it on every server: each one reads the policy at start-up.
parameters:
  _k3s:
    kube_apiserver_args:
      audit-policy-file: /etc/rancher/k3s/audit-policy.yaml
      audit-log-path: /var/log/k3s-audit.log
      audit-log-maxage: 30
      audit-log-maxbackup: 10
      audit-log-maxsize: 100
  _files:
    /etc/rancher/k3s/audit-policy.yaml:
      data:
        apiVersion: audit.k8s.io/v1
        kind: Policy
        omitStages: [RequestReceived]
        rules:
          - {level: None, resources: [{group: coordination.k8s.io, resources: [leases]}]}
          - {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
