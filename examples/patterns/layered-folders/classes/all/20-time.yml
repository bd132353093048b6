parameters:
  ntp: [ntp.lab.example]
