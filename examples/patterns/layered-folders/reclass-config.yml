class_mappings:
  - '* all.*'
  - 'ctl* control-plane.*'
  - 'wrk* worker.*'
