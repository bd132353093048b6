# A joining server exits if the endpoint does not answer, and a virtual address appears only after
# the prime has started the pod that announces it.
- name: Wait for the endpoint
  ansible.builtin.uri:
    url: "{{ step['join'].url }}"
    validate_certs: false
    use_proxy: false
    timeout: 5
  register: probe
  until: probe.status == 200
  retries: "{{ step['join'].timeout_seconds // 5 }}"
  delay: 5
