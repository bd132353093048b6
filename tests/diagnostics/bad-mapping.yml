command: show web
files:
  reclass-config.yml: |
    class_mappings:
      - /web(/ base
  nodes/web.yml: ''
