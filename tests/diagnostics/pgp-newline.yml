command: check
files:
  nodes/web.yml: |
    parameters:
      db_password: |
        -----BEGIN PGP MESSAGE-----
        hQEM
        -----END PGP MESSAGE-----
      url: pg://app:${db_password}@db
