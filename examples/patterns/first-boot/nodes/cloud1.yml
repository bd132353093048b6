classes: [first-boot]
parameters:
  cloud_provider: openstack
