command: show web
files:
  nodes/web.yml: |
    classes:
      - site.${site}
