# Copies every file of an `install` step except config.yaml. placed.json on the node has the checksums
# of the files that were last applied, so the next run completes an interrupted one. nodes.yml also uses these tasks.
- name: Read the applied checksums
  ansible.builtin.slurp:
    src: "{{ root }}{{ state_directory | default('/etc/rancher/k3s') }}/placed.json"
  register: state_file
  failed_when: false

- name: Compute the previous and planned checksums
  ansible.builtin.set_fact:
    previous_checksums: "{{ state_file.content | b64decode | from_json if state_file.content is defined else {} }}"
    planned_checksums: >-
      {%- set checksums = {} %}
      {%- for file in step.files + later_steps | map(attribute='files') | flatten %}
      {%- set _ = checksums.update({file.path: lookup('ansible.builtin.file', plan | dirname ~ '/' ~ file.source, rstrip=false) | checksum}) %}
      {%- endfor %}
      {{- checksums }}

- ansible.builtin.import_tasks: place.yml
  vars:
    files: "{{ step.files | rejectattr('path', '==', config) }}"

# Files in other directories may be required by the system, such as /etc/hosts.
- name: Remove obsolete files from k3s and drop-in directories
  ansible.builtin.file:
    path: "{{ root }}{{ item }}"
    state: absent
  loop: "{{ previous_checksums | reject('in', planned_checksums) | select('search', '^/etc/(rancher/k3s|netplan)/|/server/manifests/|[.]d/[^/]+$') }}"

- ansible.builtin.import_tasks: netplan.yml

- name: Load network, kernel and firewall settings
  ansible.builtin.command: "{{ item.command }}"
  loop:
    - {prefix: /etc/netplan/, command: netplan apply}
    - {prefix: /etc/sysctl.d/, command: sysctl --system}
    - {prefix: /etc/nftables.conf, command: nft --file /etc/nftables.conf}
    - {prefix: /etc/nftables.conf, command: systemctl enable nftables}
  when:
    - previous_checksums | dictsort | selectattr(0, 'match', item.prefix) != planned_checksums | dictsort | selectattr(0, 'match', item.prefix)
    - rehearsal is undefined

- name: Create the state directory
  ansible.builtin.file:
    path: "{{ root }}{{ state_directory | default('/etc/rancher/k3s') }}"
    state: directory

- name: Save the applied checksums
  ansible.builtin.copy:
    content: "{{ planned_checksums | to_json }}"
    dest: "{{ root }}{{ state_directory | default('/etc/rancher/k3s') }}/placed.json"
    mode: "0600"
