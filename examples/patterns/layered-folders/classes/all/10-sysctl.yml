parameters:
  sysctl:
    vm.swappiness: 60
    fs.file-max: 100000
