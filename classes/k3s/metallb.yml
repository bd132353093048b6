# Replaces k3s's built-in load balancer with MetalLB. The network map reserves its address pool.
parameters:
  _k3s:
    config:
      disable: [servicelb]
    manifests:
      metallb:
        - apiVersion: v1
          kind: Namespace
          metadata:
            name: metallb-system
            labels: {pod-security.kubernetes.io/enforce: privileged}
        - apiVersion: helm.cattle.io/v1
          kind: HelmChart
          metadata: {name: metallb, namespace: kube-system}
          spec:
            repo: https://metallb.github.io/metallb
            chart: metallb
            version: 0.15.2
            targetNamespace: metallb-system
      # A separate manifest, because these resources cannot be applied until the chart has installed their CRDs.
      metallb-pool:
        - apiVersion: metallb.io/v1beta1
          kind: IPAddressPool
          metadata: {name: mgmt, namespace: metallb-system}
          spec:
            addresses:
              - $<_net:mgmt:pools:balancer:start>-$<_net:mgmt:pools:balancer:end>
        - apiVersion: metallb.io/v1beta1
          kind: L2Advertisement
          metadata: {name: mgmt, namespace: metallb-system}
          spec:
            ipAddressPools: [mgmt]
