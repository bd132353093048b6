import json
import subprocess

import pytest

from support import BINARY, REPOSITORY, Inventory, assert_contains, build_environment
from wheel_build import get_peer_program

LOCAL_CONNECTION = {"ansible_connection": "local"}


@pytest.fixture
def run_ansible(tmp_path):
    """Returns a function that runs an Ansible program, and asserts success and an empty stderr."""

    def run_program(program, *arguments, **variables):
        variables |= {
            "ANSIBLE_HOME": str(tmp_path / "ansible"),
            "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
            "LC_ALL": "C.UTF-8",
            # From Ansible's own imports.
            "PYTHONWARNINGS": "ignore:DSA is deprecated",
        }
        command = [get_peer_program("ansible-core", program), *arguments]
        options = {"input": "", "capture_output": True, "text": True, "cwd": tmp_path}
        result = subprocess.run(command, env=build_environment(**variables), **options)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout
        return result.stdout

    return run_program


def create_inventory_script(directory):
    (directory / "hosts").symlink_to(BINARY)
    return directory / "hosts"


def list_groups(inventory):
    list_output = json.loads(inventory.run_expecting_success("ansible"))
    return {name: group["hosts"] for name, group in list_output.items() if name != "_meta"}


def test_ansible_reads_the_example(run_ansible, tmp_path):
    list_output = run_ansible(
        "ansible-inventory",
        "-i",
        create_inventory_script(tmp_path),
        "--list",
        RECLASSIFY_BASE=str(REPOSITORY),
    )
    hosts = json.loads(list_output)["_meta"]["hostvars"]
    nodes = Inventory(REPOSITORY).run_json("inventory")["nodes"]
    assert nodes and sorted(hosts) == sorted(nodes)
    for name, variables in hosts.items():
        assert variables.pop("__reclass__")["classes"] == nodes[name]["classes"]
        assert variables == nodes[name]["parameters"]


def test_group_names_are_valid_in_ansible(run_ansible, inventory):
    classes = ["role.web-server", "2nd", "all", "_meta", "db", "größe"]
    inventory.write_files({f"classes/{name}.yml": "" for name in classes} | {"classes/site/db.yml": ""})
    inventory.write_files(
        {
            "reclass-config.yml": {"ignore_class_notfound": True},
            "nodes/db.yml": {"classes": [*classes, "site.${_reclass_:name:short}", "missing"]},
            "nodes/lone.yml": "",
            "nodes/web.yml": {"applications": ["nginx.server"]},
        }
    )
    db_groups = ["role_web_server", "_2nd", "all_class", "_meta_class", "db_class", "größe", "site_db"]
    expected = dict.fromkeys(db_groups, ["db"]) | {"nginx_server_hosts": ["web"]}
    assert list_groups(inventory) == expected | {"all": ["db", "lone", "web"]}

    list_output = json.loads(
        run_ansible("ansible-inventory", "-i", create_inventory_script(inventory.root), "--list")
    )
    assert {name: list_output[name]["hosts"] for name in expected} == expected
    assert list_output["ungrouped"]["hosts"] == ["lone"]


def test_two_classes_share_a_group_only_if_they_have_the_same_nodes(inventory):
    inventory.write_files(
        {"classes/a/b.yml": "", "classes/a-b.yml": "", "nodes/x.yml": {"classes": ["a.b", "a-b"]}}
    )
    assert list_groups(inventory)["a_b"] == ["x"]
    inventory.write_files({"nodes/y.yml": {"classes": ["a-b"]}})
    assert_contains(inventory.run_expecting_error("ansible"), "group-clash", "`a.b`", "`a-b`", "`a_b`")


def test_applications_postfix_is_appended_to_group_name(inventory):
    settings = {"applications_postfix": "_app"}
    inventory.write_files({"reclass-config.yml": settings, "nodes/x.yml": {"applications": ["ntp"]}})
    assert list_groups(inventory) == {"all": ["x"], "ntp_app": ["x"]}


@pytest.mark.parametrize("allows_templates", [False, True])
def test_templates_in_values_are_evaluated_only_if_enabled(run_ansible, inventory, allows_templates):
    texts = ["{{ 'a' * 2 }}", "{% if true %}b{% endif %}", "c{# note #}"]
    unsafe_value = {"__ansible_unsafe": "{{ kept }}"}
    inventory.write_files(
        {
            "nodes/x.yml": {
                "parameters": LOCAL_CONNECTION | {"data": {"texts": texts, "unsafe_value": unsafe_value}}
            }
        }
    )
    inventory.write_files({"reclass-config.yml": {"ansible_templates": True} if allows_templates else {}})
    output = run_ansible(
        "ansible", "-i", create_inventory_script(inventory.root), "x", "-m", "debug", "-a", "var=data"
    )
    expected = {"texts": ["aa", "b", "c"] if allows_templates else texts, "unsafe_value": "{{ kept }}"}
    assert json.loads(output.split("=>", 1)[1])["data"] == expected


def test_host_output_equals_hostvars_entry(inventory):
    inventory.write_files({"nodes/x.yml": {"parameters": {"a": "{{ b }}"}}})
    list_output = json.loads(inventory.run_expecting_success("ansible", "--list"))
    assert (
        json.loads(inventory.run_expecting_success("ansible", "--host", "x"))
        == list_output["_meta"]["hostvars"]["x"]
    )


def test_empty_inventory_has_no_hosts(inventory):
    assert json.loads(inventory.run_expecting_success("ansible")) == {
        "all": {"hosts": []},
        "_meta": {"hostvars": {}},
    }


def test_failed_node_makes_output_invalid_json(inventory):
    inventory.write_files({f"nodes/a{index}.yml": "" for index in range(50)})
    inventory.write_files({"nodes/z.yml": {"parameters": {"a": "${missing}"}}})
    result = inventory.run_command("ansible")
    assert result.returncode == 1
    assert_contains(result.stderr, "nodes/z.yml")
    with pytest.raises(json.JSONDecodeError):
        json.loads(result.stdout)
