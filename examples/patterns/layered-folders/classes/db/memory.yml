parameters:
  sysctl:
    vm.swappiness: 10
    vm.nr_hugepages: 512
