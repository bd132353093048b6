# A prime without data initializes a new cluster, even if the old one is still running.
- name: Check for the prime's etcd data
  ansible.builtin.stat:
    path: "{{ step.guard.data }}"
  register: data

- name: Probe the other servers
  ansible.builtin.uri:
    url: "{{ item }}"
    validate_certs: false
    use_proxy: false
    timeout: 5
  loop: "{{ [] if data.stat.exists else step.guard.servers }}"
  register: responses
  failed_when: false

- name: Fail instead of initializing a second cluster
  ansible.builtin.fail:
    msg: This prime has no data, and another server answers. Assign the prime role to a running server.
  when: responses.results | selectattr('status', 'gt', 0) | list | length > 0
