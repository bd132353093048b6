command: net lock
files:
  nodes/web.yml: ''
  net_maps/lab.lock: |
    version 1
    mgmt 10.0.0.2 node web
