command: show wbe
files:
  nodes/web.yml: ''
