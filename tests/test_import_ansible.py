"""`import ansible`, against the real ansible-inventory. RECLASSIFY_IMPORT_SEEDS sets the number of seeds."""

import json
import os
import subprocess

import pytest

from ansible_inventory_generator import generate_inventory
from pages import run_page
from support import BINARY, Inventory, assert_contains, build_environment, load_yaml
from wheel_build import get_peer_program

ADDED_VARIABLES = ["_reclass_", "__reclass__", "_net"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Returns an empty working directory, with Ansible's programs in PATH."""
    program_directory = os.path.dirname(get_peer_program("ansible-core", "ansible-inventory"))
    monkeypatch.setenv("PATH", f"{program_directory}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path / "ansible"))
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:DSA is deprecated")
    monkeypatch.setenv("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true")
    return Inventory(tmp_path)


def run_ansible(project, *command):
    options = {"input": "", "capture_output": True, "text": True, "cwd": project.root}
    result = subprocess.run(command, env=build_environment(LC_ALL="C.UTF-8"), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def list_inventory(project, *arguments):
    """Returns `ansible-inventory --list` without the added variables, as text so that types are compared."""
    listing = json.loads(run_ansible(project, "ansible-inventory", "--list", "-i", *arguments))
    hosts = listing.pop("_meta")["hostvars"]
    for variables in hosts.values():
        for name in ADDED_VARIABLES:
            variables.pop(name, None)
    return json.dumps(
        [listing, {host: variables for host, variables in hosts.items() if variables}], indent=1
    )


def import_inventory(project, *arguments):
    """Imports `old` into `new`, creates the inventory script, and returns stderr."""
    result = project.run_command("import", "ansible", "old", "new", *arguments)
    assert result.returncode == 0, result.stderr
    (project.root / "new/hosts").symlink_to(BINARY)
    return result.stderr


@pytest.mark.parametrize("seed", range(int(os.environ.get("RECLASSIFY_IMPORT_SEEDS", 2))))
def test_generated_inventory_has_the_same_listing(project, seed):
    Inventory(project.root / "old").write_files(generate_inventory(seed))
    # The classes alone must reproduce the precedence.
    assert "is written into" not in import_inventory(project)
    assert list_inventory(project, "new/hosts") == list_inventory(project, "old")
    lock = project.read_file("new/net_maps/default.lock")
    project.run_expecting_success("render", "--base", "new")
    assert project.read_file("new/net_maps/default.lock") == lock


def test_documentation(project, monkeypatch):
    # The page's runner sets LC_ALL=C, which Ansible rejects.
    wrapper = f'#!/bin/sh\nLC_ALL=C.UTF-8 exec {get_peer_program("ansible-core", "ansible")} "$@"\n'
    project.write_files({"bin/ansible": wrapper})
    (project.root / "bin/ansible").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root / "bin"), prepend=os.pathsep)
    run_page(project, "docs/moving-from-ansible.md")
    assert "mgmt 10.0.0.10 held vip\n" in project.read_file("fleet/net_maps/default.lock")


def test_nothing_is_decrypted_and_key_order_is_kept(project):
    project.write_files(
        {
            "ansible.cfg": "[defaults]\nvault_password_file = password\n",
            "password": "passphrase\n",
            "old/hosts": "web1\n",
            "old/group_vars/all/vault.yml": "vault_token: correct-horse\n",
        }
    )
    run_ansible(project, "ansible-vault", "encrypt", "old/group_vars/all/vault.yml")
    inline_secret = run_ansible(project, "ansible-vault", "encrypt_string", "--name", "key", "battery-staple")
    variables = f"token: '{{{{ vault_token }}}}'\nrules: {{z: 1, a: !unsafe '{{{{'}}\n{inline_secret}"
    project.write_files({"old/group_vars/all/vars.yml": variables})
    assert_contains(import_inventory(project), "group_vars/all/vault.yml is encrypted")
    written_text = "".join(path.read_text() for path in (project.root / "new").rglob("*.yml"))
    assert "correct-horse" not in written_text and "battery-staple" not in written_text
    assert "key: !vault |" in project.read_file("new/classes/all.yml")
    message = "msg='{{ token }} {{ key }} {{ rules | join }}'"
    output = run_ansible(project, "ansible", "-i", "new/hosts", "web1", "-m", "debug", "-a", message)
    assert "correct-horse battery-staple za" in output


def test_merged_dicts_and_playbook_variables(project):
    project.write_files(
        {
            "ansible.cfg": "[defaults]\nhash_behaviour = merge\n",
            "old/hosts": "[web]\nweb1\n",
            "old/group_vars/all.yml": {"limits": {"a": 1}},
            "old/group_vars/web.yml": {"limits": {"b": 2}, "release": 1},
            "group_vars/web.yml": {"release": 2},
        }
    )
    assert_contains(import_inventory(project, "--playbook-dir", "."), "`limits` is written into 1 node")
    assert project.run_json("show", "--base", "new", "web1", "limits") == {"a": 1, "b": 2}
    assert load_yaml(project.read_file("new/classes/web.yml"))["parameters"]["~limits"] == {"b": 2}
    assert project.run_json("show", "--base", "new", "web1", "release") == 2


@pytest.mark.parametrize(
    "hosts, expected_message",
    [
        ("[web:unknown]\n", "old/hosts"),
        ("[db]\ndb\ndb2\n", "`db` is both a host and a group"),
        ("[web]\nweb1 _reclass_='{\"a\": 1}'\n", "the parameter `_reclass_` of the node `web1` would differ"),
    ],
)
def test_error_writes_nothing(project, hosts, expected_message):
    project.write_files({"old/hosts": hosts})
    assert_contains(project.run_expecting_error("import", "ansible", "old/hosts", "new"), expected_message)
    assert not (project.root / "new").exists()


def test_missing_ansible(inventory):
    inventory.write_files({"old/hosts": "web1\n"})
    error = inventory.run_expecting_error("import", "ansible", "old", "new", env={"PATH": ""})
    assert_contains(error, "ansible-inventory", "install ansible-core")


def test_declared_groups_follow_the_classes(inventory):
    groups = {"k3s": {"children": ["eu-west"]}, "eu-west": {"classes": ["site"], "hosts": ["c", "removed"]}}
    inventory.write_files(
        {
            "reclass-config.yml": {"ansible_groups": groups},
            "classes/k3s.yml": {},
            "classes/other.yml": {},
            "classes/site.yml": {"classes": ["k3s"]},
            "nodes/a.yml": {"classes": ["k3s", "other"]},
            "nodes/b.yml": {"classes": ["site"]},
            "nodes/c.yml": {"classes": ["site"]},
        }
    )
    listing = json.loads(inventory.run_expecting_success("ansible"))
    del listing["_meta"]
    assert listing == {
        "all": {"hosts": ["a", "b", "c"]},
        "k3s": {"hosts": ["a"], "children": ["eu-west"]},
        "eu-west": {"hosts": ["c", "b"]},
        "other": {"hosts": ["a"]},
    }
    inventory.write_files({"reclass-config.yml": {"ansible_groups": {"k3s": {"children": ["typo"]}}}})
    assert_contains(inventory.run_expecting_error("ansible"), "bad-setting", "`typo`")
