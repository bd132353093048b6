command: show web --vars missing.yml
files:
  nodes/web.yml: ''
