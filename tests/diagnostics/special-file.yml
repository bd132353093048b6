command: check
setup: |
  mkfifo nodes/db.yml
files:
  nodes/web.yml: ''
