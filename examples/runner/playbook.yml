# Executes a cluster's plan.json, one node at a time. docs/k3s-plan.md explains it.
#
#   ansible-playbook examples/runner/playbook.yml -e plan=$PWD/rendered/k3s/lab/plan.json -e @secrets.yml
#
# secrets.yml sets `token`, and `agent_token` if agents have their own.
# With `-e rehearsal=DIR` each node is a directory in DIR, and nothing is fetched, started or contacted.
- name: Read the plan
  hosts: localhost
  gather_facts: false
  tags: always
  tasks:
    - name: Parse the plan
      ansible.builtin.set_fact:
        content: "{{ lookup('ansible.builtin.file', plan) | from_json }}"

    - name: Validate the plan and the variables
      ansible.builtin.assert:
        quiet: true
        that:
          - content.format in [1, 2]
          - plan is abs and rehearsal | default('/') is abs
          # An older Ansible may expand `{{` in the plan's strings.
          - ansible_version.full is version('2.19', '>=')
          # Ansible expands `$NAME` in a path, with no way to quote it.
          - "'$' not in plan ~ node_files | map(attribute='path') | join"
      vars:
        node_files: "{{ content.steps | map(attribute='files') | flatten + content.steps | map(attribute='secrets', default=[]) | flatten }}"

    - name: Add the hosts in plan order
      ansible.builtin.add_host:
        name: "{{ item.host }}"
        groups: "{{ ['members', 'planned'] if item.action == 'install' else ['planned'] }}"
        ansible_host: "{{ 'localhost' if rehearsal is defined else item.address }}"
        ansible_user: "{{ item.login.user | default(omit, true) }}"
        ansible_port: "{{ item.login.port | default(omit, true) }}"
        ansible_connection: "{{ 'local' if rehearsal is defined else 'ssh' }}"
        ansible_become: "{{ rehearsal is undefined }}"
        root: "{{ rehearsal ~ '/' ~ item.host if rehearsal is defined else '' }}"
        config: /etc/rancher/k3s/config.yaml
        procedures: "{{ content.procedures | default({}) }}"
        step: "{{ item }}"
        removal_steps: "{{ content.steps | selectattr('node_name', '==', item.node_name) if item.action == 'stop' else [] }}"
        later_steps: "{{ later | selectattr('host', '==', item.host) if item.role != 'agent' else [] }}"
      vars:
        later: "{{ content.steps | selectattr('action', 'in', ['prune', 'label', 'taint']) }}"
      loop: "{{ content.steps | selectattr('action', 'in', ['install', 'stop']) }}"
      loop_control: {label: "{{ item.host }}"}
      changed_when: false

# Every node is checked before the first one is changed.
- name: Check the preconditions
  hosts: members
  any_errors_fatal: true
  gather_facts: false
  tags: always
  tasks:
    - ansible.builtin.import_tasks: preconditions.yml

- name: Install and remove
  hosts: planned
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - ansible.builtin.include_tasks: {file: remove.yml, apply: {tags: remove}}
      loop: "{{ removal_steps }}"
      loop_control: {loop_var: removal_step, label: "{{ removal_step.action }}"}
      tags: remove
    - ansible.builtin.meta: end_host
      when: step.action == 'stop'
      tags: always
    - ansible.builtin.import_tasks: files.yml
      tags: files
    # The guard runs after files.yml, which configures the address that reaches the other servers.
    - ansible.builtin.import_tasks: guard.yml
      when: rehearsal is undefined and step.guard is mapping
      tags: files
    - ansible.builtin.import_tasks: install.yml

- name: Label and taint
  hosts: members
  gather_facts: false
  tags: labels
  tasks:
    - ansible.builtin.import_tasks: place.yml
      vars:
        files: "{{ later_steps | map(attribute='files') | flatten }}"

    - name: Remove and apply labels and taints
      ansible.builtin.command:
        argv: "{{ item }}"
        expand_argument_vars: false
      loop: "{{ later_steps | map(attribute='command') | select }}"
      environment: {PATH: /usr/local/bin:/usr/bin:/bin}
      register: result
      changed_when: result.stdout is match('\S+ (labeled|unlabeled|tainted|untainted|annotated)')
      when: rehearsal is undefined
