command: check
files:
  reclass-config.yml: |
    secrets_keys: [pin]
  nodes/web.yml: ''
