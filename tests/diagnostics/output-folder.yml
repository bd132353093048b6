command: render --out nodes/rendered
files:
  nodes/web.yml: ''
