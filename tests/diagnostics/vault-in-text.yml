command: show web
files:
  nodes/web.yml: |
    parameters:
      db_password: !vault |
        $ANSIBLE_VAULT;1.1;AES256
        3030
      url: pg://app:${db_password}@db
