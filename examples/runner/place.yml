# Copies `files` to the node.
- name: Create parent directories
  ansible.builtin.file:
    path: "{{ root }}{{ item }}"
    state: directory
  loop: "{{ files | map(attribute='path') | map('dirname') | unique(case_sensitive=true) }}"

- name: Copy files
  ansible.builtin.copy:
    src: "{{ plan | dirname }}/{{ item.source }}"
    dest: "{{ root }}{{ item.path }}"
    mode: "{{ item.mode }}"
  loop: "{{ files }}"
  loop_control: {label: "{{ item.path }}"}
  diff: false
