# Netplan merges every file in /etc/netplan, so the installer's file would keep its addresses and routes.
# If `step.files` has a generated netplan file, this disables the others. docs/links.md explains it.
- name: Disable the installer's network configuration
  vars:
    netplan_files: "{{ step.files | selectattr('path', 'match', '/etc/netplan/') }}"
    contents: >-
      {%- for file in netplan_files %}
      {{ lookup('ansible.builtin.file', plan | dirname ~ '/' ~ file.source) }}
      {%- endfor %}
    cloud_init_path: "{{ root }}/etc/cloud/cloud.cfg.d/99-reclassify-network.cfg"
  when: "'# Written by reclassify from the network maps.' in contents | default('', true)"
  block:
    - name: List the netplan files
      ansible.builtin.find:
        paths: ["{{ root }}/etc/netplan"]
        patterns: ["*.yaml"]
        file_type: any
      register: installed

    - name: Create cloud-init's drop-in directory
      ansible.builtin.file:
        path: "{{ cloud_init_path | dirname }}"
        state: directory

    - name: Stop cloud-init from writing its netplan file again
      ansible.builtin.copy:
        content: "network: {config: disabled}\n"
        dest: "{{ cloud_init_path }}"
        mode: "0644"

    - name: Rename the netplan files that the inventory does not declare
      ansible.builtin.command:
        argv: [mv, --backup=numbered, --, "{{ root }}/etc/netplan/{{ item }}", "{{ root }}/etc/netplan/{{ item }}.disabled"]
        expand_argument_vars: false
      loop: "{{ installed.files | map(attribute='path') | map('basename') | reject('in', netplan_files | map(attribute='path') | map('basename')) }}"
      register: renamed

    - name: Remove the old addresses and routes
      ansible.builtin.command: netplan apply
      when: renamed is changed and rehearsal is undefined
