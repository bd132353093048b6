classes: [node]
parameters:
  cloud_provider: aws
  _k3s:
    kubelet_args:
      max-pods: 40
      ~allowed-unsafe-sysctls: [kernel.msgmax]
    config:
      disable-cloud-controller: true
