# Installs and starts k3s. started.json on the node has the state of the last successful start, so
# a restart that was interrupted is repeated by the next run.
- ansible.builtin.import_tasks: join.yml
  when: rehearsal is undefined and previous_state == {} and step['join'] | default(none) is mapping

- name: Download k3s
  ansible.builtin.get_url:
    url: "{{ step.download.url }}"
    checksum: "sha256:{{ step.download.checksum_url }}"
    dest: /usr/local/bin/k3s
    mode: "0755"
  when: rehearsal is undefined

- name: Check that the binary is executable on this node
  ansible.builtin.command: /usr/local/bin/k3s --version
  changed_when: false
  when: rehearsal is undefined

- name: Create the directories of the tokens and the unit
  ansible.builtin.file:
    path: "{{ root }}{{ item }}"
    state: directory
  loop: "{{ step.secrets | map(attribute='path') | map('dirname') + ['/etc/systemd/system'] }}"

- name: Write the token files
  ansible.builtin.copy:
    content: "{{ (token if item.name == 'token' else agent_token) | string }}"
    dest: "{{ root }}{{ item.path }}"
    mode: "0600"
  loop: "{{ step.secrets }}"
  diff: false
  register: tokens

- ansible.builtin.import_tasks: place.yml
  vars:
    files: "{{ step.files | selectattr('path', '==', config) }}"

- name: Write the systemd unit
  ansible.builtin.template:
    src: k3s.service.j2
    dest: "{{ root }}/etc/systemd/system/{{ step.unit }}.service"
    mode: "0644"
  register: unit

- name: Compute the planned state
  ansible.builtin.set_fact:
    planned_state:
      unit: "{{ step.unit }}"
      version: "{{ step.version }}"
      files: "{{ step.files | selectattr('restart') | map(attribute='path') | map('extract', planned_checksums) }}"
      others: "{{ (tokens.results + [unit]) | map(attribute='checksum') }}"

- name: Compare it with the recorded state
  ansible.builtin.set_fact:
    needs_restart: "{{ previous_state | combine(planned_state) != previous_state }}"

- name: Report the restart
  ansible.builtin.debug:
    msg: "Restarting {{ step.unit }} on {{ step.host }}: its version or its files changed"
  when: needs_restart

- name: Start k3s
  when: rehearsal is undefined
  block:
    - name: Start or restart the unit
      ansible.builtin.systemd_service:
        name: "{{ step.unit }}"
        state: "{{ 'restarted' if needs_restart else 'started' }}"
        enabled: true
        daemon_reload: true
      timeout: 900

    - name: Wait for the node
      ansible.builtin.command:
        argv: "{{ item.command }}"
        expand_argument_vars: false
      delegate_to: "{{ item.host }}"
      environment: {PATH: /usr/local/bin:/usr/bin:/bin}
      loop: "{{ step.wait }}"
      register: wait_result
      until: wait_result.rc == 0
      retries: "{{ item.timeout_seconds // 5 }}"
      delay: 5
      changed_when: false

- name: Save the state of this start
  ansible.builtin.copy:
    content: "{{ planned_state | combine({'preconditions': planned_values} if planned_values else {}) | to_json }}"
    dest: "{{ root }}/etc/rancher/k3s/started.json"
    mode: "0600"
