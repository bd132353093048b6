parameters:
  cluster_domain: cluster.local
  cluster_dns: 10.43.0.10
  _files:
    /etc/first-boot/playbook.yml:
      template: first-boot.yml.j2
      mode: '0644'
