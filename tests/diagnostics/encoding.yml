command: show web
setup: |
  printf 'parameters:\n  city: Z\374rich\n' > nodes/web.yml
