parameters:
  sysctl:
    vm.swappiness: 0
