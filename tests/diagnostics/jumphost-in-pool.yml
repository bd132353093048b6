command: net audit --pdf pod.yaml
files:
  pod.yaml: |
    jumphost:
      name: jump
      remote_management: {address: 10.0.9.1}
      interfaces:
        - mac_address: 'aa:00:00:00:00:01'
          address: 10.0.0.150
    nodes:
      - name: web
        remote_management: {address: 10.0.9.2}
        interfaces:
          - mac_address: 'aa:00:00:00:00:02'
  idf-pod.yaml: |
    idf:
      net_config:
        public:
          interface: 0
          network: 10.0.0.0
          mask: 24
      fuel:
        network:
          node:
            - interfaces: [eth0]
          public_pool: {start_ip: 10.0.0.100, end_ip: 10.0.0.200}
