parameters:
  sysctl:
    vm.swappiness: 30
