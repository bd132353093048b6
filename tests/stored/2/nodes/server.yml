parameters:
  rack: r1
