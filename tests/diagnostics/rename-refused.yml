command: rename key port listen_port
files:
  nodes/web.yml: |
    parameters:
      port: 80
      name: port
      url: http://web:${${name}}
