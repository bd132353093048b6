parameters:
  sysctl:
    vm.nr_hugepages: 2048
