k3s_cluster:
  children:
    server:
      hosts:
        server_:
          ansible_host: "10.0.0.100"
          server_config_yaml: |
            node-name: server
            node-ip: "10.0.0.100"
            flannel-iface: eno1
            tls-san:
              - "10.0.0.100"
    agent:
      hosts:
        agent_:
          ansible_host: "10.0.0.40"
          agent_config_yaml: |
            node-name: agent
            server: https://10.0.0.100:6443
            node-ip: "10.0.0.40"
            flannel-iface: eno1
  vars:
    k3s_version: v1.34.3+k3s1
    api_endpoint: "10.0.0.100"
    api_port: 6443
    use_external_database: false
    server_config_yaml: |
      cluster-cidr: "10.42.0.0/16"
      service-cidr: "10.43.0.0/16"
