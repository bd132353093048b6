classes:
- k3s
parameters:
  _k3s:
    role: prime
