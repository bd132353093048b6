# Replaces flannel with Cilium. Its ports, such as UDP 8472, are not in the plan.
parameters:
  _k3s:
    config:
      flannel-backend: none
    manifests:
      cilium:
        apiVersion: helm.cattle.io/v1
        kind: HelmChart
        metadata: {name: cilium, namespace: kube-system}
        spec:
          repo: https://helm.cilium.io
          chart: cilium
          version: 1.18.2
          targetNamespace: kube-system
          bootstrap: true             # it must install before there is a pod network
          valuesContent: |
            operator: {replicas: 1}
            ipam:
              operator:
                clusterPoolIPv4PodCIDRList: [$<_param:pod_range>]
