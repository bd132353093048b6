command: check
setup: |
  ln -s . classes/loop
files:
  nodes/web.yml: ''
