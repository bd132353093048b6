command: show web
files:
  nodes/db.yml: |
    exports:
      address: ${address}
  nodes/web.yml: |
    parameters:
      peers: $[ exports:address ]
