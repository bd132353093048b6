classes: [first-boot]
