command: check
files:
  nodes/web.yml: |
    parameters:
      db_password: "{{ vault_db_password }}"
