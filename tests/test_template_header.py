"""The `#jinja2:` header of a node file, against real ansible-core."""

import json
import subprocess

import pytest

from support import REPOSITORY, assert_contains, build_environment, skip_unless
from test_node_files import write_node_template

ANSIBLE_PLAYBOOK = REPOSITORY / ".peers/ansible-core/bin/ansible-playbook"
PARAMETERS = {"disks": ["sda", "sdb"]}
BODY = '#!/bin/sh\n{% for d in disks %}\n  {% if d != "sda" %}\nprepare {{ d }} "\\n\té"\n  {% endif %}\n{% endfor %}\n'
TEMPLATES = [
    "#jinja2: trim_blocks: True, lstrip_blocks: True\n" + BODY,
    "#jinja2:lstrip_blocks:True\n  {% if true %}\na\n  {# b #}\n  {%+ endif +%}\nc\n\n",
    "#jinja2: trim_blocks: False\n" + BODY,
    "#jinja2: lstrip_blocks: False\r\n" + BODY.replace("\n", "\r\n"),
    "#jinja2: newline_sequence: '\\r\\n'\na\n{{ disks[0] }}\n",
    "#jinja2: keep_trailing_newline: True\n{% include 'part.j2' %}b",
    "#jinja2: lstrip_blocks: True\n{% include 'part.j2' %}\n{% raw %}{{ a }}{% endraw %}\n",
    "#jinja2:variable_start_string:'[%', variable_end_string:\"%]\"\n{{ kept }} [% disks | join('+') %]\n",
    "#jinja2:block_start_string:'<%',block_end_string:'%>'\n<% with a = {'b': {'c': 1}} %>\n{% {{ a.b.c }}<% endwith %>\n",
    "#jinja2: line_statement_prefix: '%'\n% for d in disks\n{{ d }}\n% endfor\nend\n",
]


def test_headers_equal_ansible(inventory):
    skip_unless(ANSIBLE_PLAYBOOK.exists(), "ansible-core")
    files = {f"/{index}": {"template": f"{index}.j2"} for index in range(len(TEMPLATES))}
    inventory.write_files({f"templates/{index}.j2": text.encode() for index, text in enumerate(TEMPLATES)})
    inventory.write_files({"templates/part.j2": b"  {% if true %}\na\n  {% endif %}\nz\n"})
    inventory.write_files(
        {"nodes/a.yml": {"parameters": PARAMETERS | {"_files": files}}}
    ).run_expecting_success("render")
    lookups = {path: f"{{{{ lookup('template', '{entry['template']}') }}}}" for path, entry in files.items()}
    task = {"copy": {"content": "{{ results | to_json }}", "dest": str(inventory.root / "expected.json")}}
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars": PARAMETERS | {"results": lookups},
        "tasks": [task],
    }
    inventory.write_files({"play.yml": [play]})
    subprocess.run(
        [ANSIBLE_PLAYBOOK, "--connection=local", "play.yml"],
        cwd=inventory.root,
        env=build_environment(
            LC_ALL="C.UTF-8",
            ANSIBLE_HOME=str(inventory.root / "home"),
            ANSIBLE_REMOTE_TMP=str(inventory.root / "tmp"),
        ),
        stdin=subprocess.DEVNULL,
        check=True,
    )
    actual = {path: (inventory.root / f"rendered/files/a{path}").read_bytes().decode() for path in files}
    assert actual == json.loads(inventory.read_file("expected.json"))


@pytest.mark.parametrize(
    ("template", "expected_substrings"),
    [
        ("#jinja2: trim_block: True\n", ["t.j2:1", "unknown option `trim_block`", "trim_blocks"]),
        ("#jinja2: trim_blocks: yes\n", ["t.j2:1", "`True` or `False`"]),
        ("#jinja2: trim_blocks\n", ["t.j2:1", "key: value"]),
        ("#jinja2: block_start_string: '{{'\n", ["t.j2:1", "delimiters"]),
        ("#jinja2: trim_blocks: True\n{% if true %}\na\n{{ missing }}{% endif %}", ["t.j2:4", "`missing`"]),
    ],
)
def test_header_errors_report_the_line(inventory, template, expected_substrings):
    assert_contains(
        write_node_template(inventory, template).run_expecting_error("render"), *expected_substrings
    )
