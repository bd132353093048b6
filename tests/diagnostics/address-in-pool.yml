command: net audit --from plan
files:
  nodes/web.yml: |
    parameters:
      plan:
        dhcp: 10.0.0.100-10.0.0.200
        printer: 10.0.0.150
