command: check
files:
  nodes/web.yml: |
    parameters:
      _files:
        /etc/app.conf:
          template: ../app.conf.j2
  app.conf.j2: ''
