command: check
files:
  .sops.yaml: |
    creation_rules: []
  nodes/web.yml: |
    parameters:
      db_password: example
