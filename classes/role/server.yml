# A k3s server that joins the prime.
classes:
  - k3s
  - k3s.audit
  - k3s.pod-security
parameters:
  _k3s:
    role: server
    config:
      secrets-encryption: true
