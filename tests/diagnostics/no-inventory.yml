command: show web
files:
  reclass-config.yml: |
    nodes_uri: hosts
