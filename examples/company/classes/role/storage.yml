classes: [server]
parameters:
  _bonds:
    bond1: {interfaces: [ens1f0, ens1f1], mode: 802.3ad, hash_policy: layer3+4}
