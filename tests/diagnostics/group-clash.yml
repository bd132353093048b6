command: ansible --list
files:
  classes/app_hosts.yml: ''
  nodes/web.yml: |
    classes: [app_hosts]
  nodes/db.yml: |
    applications: [app]
