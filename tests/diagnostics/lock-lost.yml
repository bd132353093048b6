command: render
setup: |
  "$RECLASSIFY" render
  rm net_maps/lab.lock
  touch nodes/db.yml
files:
  nodes/web.yml: ''
  net_maps/lab.yml: |
    networks:
      mgmt:
        cidr: 10.0.0.0/24
        range: 10.0.0.10-10.0.0.99
