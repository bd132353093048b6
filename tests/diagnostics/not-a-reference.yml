command: check
files:
  nodes/web.yml: |
    parameters:
      site:
        domain: example.org
      url: https://$(site:domain)
