command: show web
files:
  nodes/web.yml: |
    exports:
      peers: $[ exports:address ]
