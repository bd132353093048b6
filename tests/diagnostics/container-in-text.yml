command: check
files:
  nodes/web.yml: |
    parameters:
      servers: [a.example.org, b.example.org]
      options: --servers=${servers}
