# The server that initializes its cluster.
classes:
  - role.server
parameters:
  _k3s:
    role: prime
