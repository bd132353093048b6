command: inventory --generate-from web
files:
  nodes/web.yml: |
    parameters:
      reclass:
        storage:
          node:
            workers:
              name: worker<<count>>
              domain: example
              repeat:
                count: 3
                ip_ranges: {mgmt: 10.0.0.11-10.0.0.12}
