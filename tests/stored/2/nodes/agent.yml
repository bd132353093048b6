parameters:
  rack: row 2
