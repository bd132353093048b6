command: show web
files:
  nodes/north/web.yml: ''
  nodes/south/web.yml: ''
