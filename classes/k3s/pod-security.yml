# Rejects privileged pods outside kube-system. Include it on every server.
parameters:
  _k3s:
    kube_apiserver_args:
      admission-control-config-file: /etc/rancher/k3s/admission.yaml
  _files:
    /etc/rancher/k3s/admission.yaml:
      data:
        apiVersion: apiserver.config.k8s.io/v1
        kind: AdmissionConfiguration
        plugins:
          - name: PodSecurity
            configuration:
              apiVersion: pod-security.admission.config.k8s.io/v1
              kind: PodSecurityConfiguration
              defaults: {enforce: baseline, warn: restricted}
              exemptions: {namespaces: [kube-system]}
