# Writes the node's rendered files from its pillar: k3s's configuration, and everything in `_files`.
# The minion option `rendered_files_root` sets a root directory for their paths.

{% set root = salt['config.get']('rendered_files_root', '') %}
{% set files = pillar.get('_rendered', {}).get('files', {}) %}
{% for path, file in files.items() %}
{{ (root ~ path) | json }}:
  file.managed:
    # `contents_pillar` would change line endings.
    - source: salt://{{ tpldir }}/contents.jinja
    - template: jinja
    - context: {path: {{ path | json }}}
    - show_changes: false
    - mode: {{ file.mode | json }}
    - makedirs: true
    - dir_mode: '0755'
{% endfor %}

{# Netplan merges every file in /etc/netplan, so the installer's file would keep its addresses and routes. #}
{% set generated = [] %}
{% for path, file in files.items() if path.startswith('/etc/netplan/') %}
{% if file.contents.startswith('# Written by reclassify from the network maps.') %}
{% do generated.append(root ~ path) %}
{% endif %}
{% endfor %}
{% if generated %}
Stop cloud-init from writing its netplan file again:
  file.managed:
    - name: {{ (root ~ '/etc/cloud/cloud.cfg.d/99-reclassify-network.cfg') | json }}
    - contents: 'network: {config: disabled}'
    - mode: '0644'
    - makedirs: true
    - dir_mode: '0755'
    - require: [file: {{ generated[0] | json }}]

{% for path in salt['file.find'](root ~ '/etc/netplan', name='*.yaml', maxdepth=1) if path[root | length:] not in files %}
{{ (path ~ '.disabled') | json }}:
  file.rename:
    - source: {{ path | json }}
    - force: true
    - require: [file: {{ generated[0] | json }}]
{% endfor %}

{% if not root %}
netplan apply:
  cmd.run:
    - onchanges: [file: /etc/netplan/*]
{% endif %}
{% endif %}
