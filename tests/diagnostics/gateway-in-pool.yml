command: net audit --from plan
files:
  nodes/web.yml: |
    parameters:
      plan:
        dhcp: 10.0.0.1-10.0.0.200
        gateway: 10.0.0.1
