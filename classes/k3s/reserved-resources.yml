# Resources reserved for the system. A later class can override one value and inherit the others.
parameters:
  _k3s:
    kubelet_args:
      system-reserved: {cpu: 250m, memory: 512Mi, ephemeral-storage: 4Gi}
      eviction-hard: {memory.available: 200Mi, nodefs.available: 10%, imagefs.available: 10%}
