# Compares the step's preconditions with started.json, the state of the node's last successful start.
- name: Read the state of the last start
  ansible.builtin.slurp:
    src: "{{ root }}/etc/rancher/k3s/started.json"
  register: started_file
  failed_when: started_file.content is undefined and 'not found' not in started_file.msg | lower

- name: Decode the recorded and planned values
  ansible.builtin.set_fact:
    previous_state: "{{ started_file.content | b64decode | from_json if started_file.content is defined else {} }}"
    planned_values: "{{ step | compute_planned_values(planned_config, token | default(none)) }}"
  vars:
    config_source: "{{ step.files | selectattr('path', '==', config) | map(attribute='source') | first }}"
    planned_config: "{{ lookup('ansible.builtin.file', plan | dirname ~ '/' ~ config_source) | from_yaml }}"

- name: Read config.yaml if the state has no preconditions
  ansible.builtin.slurp:
    src: "{{ root }}{{ config }}"
  register: config_file
  when: previous_state.version is defined and previous_state.preconditions is undefined
  no_log: true

- name: Reject a change between server and agent in a plan of format 1
  ansible.builtin.fail:
    msg: "This node runs {{ previous_state.unit }}. Remove it from the cluster and uninstall k3s first."
  when: step.preconditions is undefined and previous_state.unit | default(step.unit) != step.unit

- name: Reject unsafe changes
  ansible.builtin.fail:
    msg: "{{ violations }}"
  vars:
    node_config: "{{ config_file.content | b64decode | from_yaml if config_file.content is defined else {} }}"
    recorded_values: "{{ previous_state.preconditions if previous_state.preconditions is defined else previous_state | derive_recorded_values(node_config) }}"
    violations: "{{ step | list_violations(recorded_values, planned_values, procedures, allow_unsafe | default('')) }}"
  when: violations | length > 0
