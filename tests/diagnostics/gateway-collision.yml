command: net audit --from plan
files:
  nodes/web.yml: |
    parameters:
      plan:
        gateway: 10.0.0.1
        proxy: 10.0.0.1
