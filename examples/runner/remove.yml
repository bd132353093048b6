# Executes `removal_step`, one of the steps that remove this node from the cluster.
- name: Report the step
  ansible.builtin.debug:
    msg: "Removing {{ inventory_hostname }}: {{ removal_step.action }}"

- name: Drain or delete the Node
  ansible.builtin.command:
    argv: "{{ removal_step.command }}"
    expand_argument_vars: false
  delegate_to: "{{ removal_step.host }}"
  environment: {PATH: /usr/local/bin:/usr/bin:/bin}
  register: result
  changed_when: result.stdout != ''
  when: removal_step.action != 'stop' and rehearsal is undefined

# The machine may be dead, or k3s may already be uninstalled.
- name: Stop and disable the unit
  ansible.builtin.systemd_service:
    name: "{{ removal_step.unit }}"
    state: stopped
    enabled: false
  ignore_unreachable: true
  register: result
  failed_when: result is failed and 'Could not find the requested service' not in result.msg
  when: removal_step.action == 'stop' and rehearsal is undefined
