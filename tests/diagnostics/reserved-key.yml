command: pillar web
files:
  nodes/web.yml: |
    parameters:
      _rendered: true
      _files:
        /etc/motd: {data: hello}
