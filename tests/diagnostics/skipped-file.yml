command: check
files:
  nodes/web.yml: ''
  nodes/db.yml.txt: |
    parameters:
      port: 5432
