command: check
files:
  classes/nginx.yml: |
    parameters:
      nginx:
        worker_processes: 2
  nodes/web.yml: |
    classes: [nginx]
    parameters:
      nginx:
        worker_proceses: 8
