command: check
files:
  nodes/web.yml: |
    parameters:
      port: 443
      _files:
        /etc/app.conf:
          template: app.conf.j2
  templates/app.conf.j2: |
    {% if port %}
    listen {{ port }}
