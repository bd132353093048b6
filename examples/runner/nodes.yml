# Places the files of the nodes outside k3s, one node at a time. docs/node-files.md explains it.
#
#   ansible-playbook examples/runner/nodes.yml -e index=$PWD/rendered/files.json
#
# With `-e rehearsal=DIR` each node is a directory in DIR, and nothing is applied or contacted.
- name: Read the file index
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Parse the index
      ansible.builtin.set_fact:
        content: "{{ lookup('ansible.builtin.file', index) | from_json }}"

    - name: Validate the index and the variables
      ansible.builtin.assert:
        quiet: true
        that:
          - content.format == 1
          - index is abs and rehearsal | default('/') is abs
          # An older Ansible may expand `{{` in the index's strings.
          - ansible_version.full is version('2.19', '>=')
          # Ansible expands `$NAME` in a path, with no way to quote it.
          - "'$' not in index ~ content.nodes.values() | map(attribute='files') | flatten | map(attribute='source') | join"

    - name: Add the hosts that have files
      ansible.builtin.add_host:
        name: "{{ item.key }}"
        groups: indexed
        ansible_host: "{{ 'localhost' if rehearsal is defined else item.value.address or item.key }}"
        ansible_connection: "{{ 'local' if rehearsal is defined else 'ssh' }}"
        ansible_become: "{{ rehearsal is undefined }}"
        root: "{{ rehearsal ~ '/' ~ item.key if rehearsal is defined else '' }}"
        step: "{{ item.value }}"
      loop: "{{ content.nodes | dict2items | rejectattr('value.k3s') | selectattr('value.files') }}"
      loop_control: {label: "{{ item.key }}"}
      changed_when: false

- name: Place the files
  hosts: indexed
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars:
    plan: "{{ index }}"
    state_directory: /var/lib/reclassify
    config: null
    later_steps: []
  tasks:
    - ansible.builtin.import_tasks: files.yml
