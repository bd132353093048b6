# Kernel settings. With `protect-kernel-defaults` the kubelet validates the ones it requires and modifies none.
parameters:
  sysctl:
    vm.overcommit_memory: 1
    vm.panic_on_oom: 0
    kernel.panic: 10
    kernel.panic_on_oops: 1
    kernel.keys.root_maxbytes: 25000000
    kernel.keys.root_maxkeys: 1000000
    net.ipv4.ip_forward: 1
    fs.inotify.max_user_instances: 512
    fs.inotify.max_user_watches: 524288
  _k3s:
    config:
      protect-kernel-defaults: true
  _files:
    /etc/sysctl.d/90-kubelet.conf: {template: sysctl.conf.j2, mode: '0644'}
