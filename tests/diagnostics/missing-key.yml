command: check
files:
  nodes/web.yml: |
    parameters:
      _files:
        /etc/motd:
          mode: '0644'
