# Authenticates users with OpenID Connect, and lets one group administer the cluster.
parameters:
  _k3s:
    kube_apiserver_args:
      oidc-issuer-url: $<_param:oidc_issuer>
      oidc-client-id: kubernetes
      oidc-username-claim: preferred_username
      oidc-username-prefix: 'oidc:'
      oidc-groups-claim: groups
      oidc-groups-prefix: 'oidc:'
    manifests:
      oidc-admins:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: oidc-admins}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects:
          - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'oidc:lab-admins'}
