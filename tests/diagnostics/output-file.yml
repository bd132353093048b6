command: report --out notes.txt
files:
  nodes/web.yml: ''
  notes.txt: |
    Not a report.
