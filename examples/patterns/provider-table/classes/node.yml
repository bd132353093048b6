parameters:
  kubelet_args_by_provider:
    aws:
      cloud-provider: external
      max-pods: 58
      allowed-unsafe-sysctls: [net.core.somaxconn]
    openstack:
      cloud-provider: external
      max-pods: 110
    none:
      max-pods: 250
  pause_image_by_deployment:
    community: docker.io/rancher/mirrored-pause:3.6
    airgap: registry.lab.example/pause:3.6
  deployment_type: community
  _k3s:
    cluster: ${_reclass_:name:short}
    version: v1.34.3+k3s1
    network: lan
    kubelet_args: ${kubelet_args_by_provider:${cloud_provider::none}}
    config:
      pause-image: ${pause_image_by_deployment:${deployment_type}}
