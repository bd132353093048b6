command: check
files:
  nodes/web.yml: |
    parameters:
      _files:
        /etc/app: {data: first}
        /etc/app/app.conf: {data: second}
