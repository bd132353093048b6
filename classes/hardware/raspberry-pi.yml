# A Raspberry Pi with a 64-bit system on an SD card.
parameters:
  _param:
    arch: arm64
    interface: eth0
    disk: sd-card
    max_pods: 50
