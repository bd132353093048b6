parameters:
  ~ntp: [ntp.cloud.example]
