command: net audit --from plan
files:
  nodes/web.yml: |
    parameters:
      plan:
        proxy: ''
