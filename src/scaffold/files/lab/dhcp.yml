# A dnsmasq server for `admin`: DHCP for the machines of the PDF, DNS for their names, and PXE boot.
parameters:
  _files:
    /etc/dnsmasq.d/reclassify.conf:
      generator: dnsmasq
      mode: '0644'
      options:
        networks: [admin]
        # Put the boot loaders of your installer into `tftp_root`.
        boot:
          tftp_root: /srv/tftp
          bios: pxelinux.0
          efi_x86_64: bootx64.efi
          efi_arm64: bootaa64.efi
