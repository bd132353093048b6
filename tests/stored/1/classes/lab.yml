parameters:
  _k3s: {cluster: lab, version: v1.34.3+k3s1, network: mgmt}
