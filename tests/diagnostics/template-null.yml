command: render
files:
  templates/app.conf.j2: |
    port={{ port }}
  nodes/web.yml: |
    parameters:
      port: null
      _files:
        /etc/app.conf: {template: app.conf.j2}
