command: check
files:
  nodes/web.yml: |
    parameters:
      _files:
        /etc/app.conf:
          template: ap.conf.j2
  templates/app.conf.j2: ''
