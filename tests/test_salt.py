import itertools
import json
import re
import subprocess
import tempfile

import pytest

from conformance_cases import to_comparable
from corpora import write_plain_fuel
from k3s_support import PAIR, write_cluster
from salt_hosts import Salt
from support import BINARY, REPOSITORY, assert_contains, load_yaml
from wheel_build import get_peer_program

MINION = "ctl01.mcp-odl-ha.local"
RECLASS_DRIVER = """
import json, sys
from reclass.adapters import salt
minion, base = sys.argv[1:]
options = {"inventory_base_uri": base, "ignore_class_notfound": True}
print(json.dumps([salt.ext_pillar(minion, {}, **options), salt.top(minion, **options)]))
"""
INVALID_NODE = {"applications": ["rendered_files"], "parameters": {"db": {"url": "hunter2@${missing:host}"}}}
# Calls Salt's cmd_json module, with its real cmd.run, for each id on stdin that Salt accepts.
CMD_JSON_DRIVER = """
import json, sys
import salt.modules.cmdmod, salt.pillar.cmd_json, salt.utils.verify
command, pki_directory = sys.argv[1:]
salt.modules.cmdmod.__opts__ = salt.modules.cmdmod.__context__ = salt.modules.cmdmod.__grains__ = {}
salt.pillar.cmd_json.__salt__ = {"cmd.run": salt.modules.cmdmod.run}
options = {"pki_dir": pki_directory}
minion_ids = [name for name in json.load(sys.stdin) if salt.utils.verify.valid_id(options, name)]
print(json.dumps({name: salt.pillar.cmd_json.ext_pillar(name, {}, command) for name in minion_ids}))
"""


def get_documented_command(inventory):
    """Returns the cmd_json command of docs/salt.md, with the paths of the binary and `inventory`."""
    (line,) = re.findall(r"- cmd_json: .*", (REPOSITORY / "docs/salt.md").read_text())
    command = load_yaml(line)[0]["cmd_json"]
    return command.replace("/usr/local/bin/reclassify", str(BINARY)).replace(
        "/srv/inventory", str(inventory.root)
    )


@pytest.fixture(params=["3008", "3006"])
def salt(request):
    # A socket's path must be short, and pytest's temporary paths are too long.
    with tempfile.TemporaryDirectory() as directory, Salt(request.param, directory) as salt:
        yield salt


def test_master_serves_current_pillar_top_and_files_to_minion(salt, inventory, tmp_path):
    fuel = write_plain_fuel(tmp_path / "fuel")
    inventory_link = tmp_path / "inventory_link"
    minion_root = tmp_path / "minion_root"
    inventory_link.symlink_to(fuel.root)
    options = {"reclassify": {"inventory_base_uri": str(inventory_link), "ignore_class_notfound": True}}
    salt.write_config("master", ext_pillar=[options], master_tops=options, worker_threads=1, auto_accept=True)
    salt.write_config("minion", id=MINION, acceptance_wait_time=1, rendered_files_root=str(minion_root))
    salt.start_daemon("salt-master")
    salt.start_daemon("salt-minion")
    reclass_command = [get_peer_program("reclass", "python"), "-c", RECLASS_DRIVER, MINION, fuel.root]
    pillar, top = json.loads(subprocess.check_output(reclass_command))
    salt.wait_for_minion(MINION)

    def call_minion(*arguments):
        return salt.run_for_result("salt", "--timeout=120", MINION, *arguments)

    assert to_comparable(call_minion("pillar.items", *salt.get_unmask_arguments()), False) == to_comparable(
        pillar, False
    )
    assert call_minion("state.show_top") == top

    unusual_file = {"path": "/etc/odd: {{ name }}.conf", "text": "{{ 1 }} 'é' \\n\r\nno final newline"}
    parameters = {
        "_k3s": {"cluster": "lab", "version": "v1.34.3+k3s1", "config": {"node-ip": "192.0.2.1"}},
        "_files": {unusual_file["path"]: {"template": "odd.j2", "mode": "0640"}},
        "text": unusual_file["text"],
    }
    node = {"applications": ["rendered_files"], "parameters": parameters}
    inventory.write_files({f"nodes/{MINION}.yml": node, "templates/odd.j2": "{{ text }}"})
    inventory.run_expecting_success("render")
    inventory.write_files({"nodes/broken.yml": INVALID_NODE})
    inventory_link.unlink()
    inventory_link.symlink_to(inventory.root)
    states = call_minion("state.apply")
    assert all(state["result"] for state in states.values()), states
    config = "etc/rancher/k3s/config.yaml"
    assert (minion_root / config).read_text() == inventory.read_file(f"rendered/files/{MINION}/{config}")
    written_path = minion_root / unusual_file["path"].lstrip("/")
    assert (written_path.read_bytes().decode(), written_path.stat().st_mode & 0o777) == (
        unusual_file["text"],
        0o640,
    )

    inventory.write_files({f"nodes/{MINION}.yml": INVALID_NODE})
    error_output = str(call_minion("state.apply"))
    assert_contains(error_output, "Pillar failed to render", "db:url", "missing:host")
    assert "hunter2" not in error_output
    assert_contains(salt.read_master_log(), "hunter2", f"nodes/{MINION}.yml:5")

    inventory.write_files({f"nodes/{MINION}.yml": {"parameters": {"edited": 1}}})
    assert call_minion("pillar.items", *salt.get_unmask_arguments())["edited"] == 1

    inventory.write_files(
        {"net_maps/storage.yml": {"networks": {"stor": {"cidr": "10.9.0.0/24"}}}}
    ).run_expecting_success("net", "lock")
    assert "stor" in call_minion("pillar.items", *salt.get_unmask_arguments())["_net"]
    inventory.write_files({"net_maps/storage.yml": ""})
    assert_contains(
        str(call_minion("pillar.items", *salt.get_unmask_arguments())["_errors"]), "lock-without-network"
    )


def test_earlier_pillar_and_environment_override_are_applied(salt, inventory):
    inventory.write_files({"nodes/web.yml": {"parameters": {"copy": "${secret}"}}})
    salt.directory.write_files(
        {"top.sls": {"qa": {"*": ["earlier"]}}, "earlier.sls": {"secret": {"key": "text"}}}
    )
    options = {"propagate_pillar_data_to_reclass": True, "allow_adapter_env_override": True}
    salt.write_config(
        "minion",
        id="web",
        pillarenv="qa",
        file_roots={"base": [str(inventory.root)]},
        pillar_roots={"qa": [str(salt.directory.root)]},
        ext_pillar=[{"reclassify": options}],
    )
    pillar = salt.run_for_result("salt-call", "--local", "pillar.items", *salt.get_unmask_arguments())
    assert (pillar["copy"], pillar["__reclass__"]["environment"]) == ({"key": "text"}, "qa")


def test_cmd_json_serves_pillar_and_errors(salt, inventory):
    inventory.write_files(
        {
            "reclass-config.yml": {"ignore_class_notfound": True},
            "nodes/web.yml": {"classes": ["warned.of"], "parameters": {"port": 80}},
            "nodes/broken.yml": INVALID_NODE,
        }
    )
    salt.write_config("minion", ext_pillar=[{"cmd_json": get_documented_command(inventory)}])
    salt_call_command = ["salt-call", "--local"]
    assert salt.run_for_result(
        *salt_call_command, "--id=web", "pillar.items", *salt.get_unmask_arguments()
    ) == inventory.run_json("pillar", "web")
    assert_contains(
        str(salt.run_for_result(*salt_call_command, "--id=broken", "state.apply", "rendered_files")),
        "db:url",
        "missing:host",
    )
    assert_contains(
        str(salt.run_for_result(*salt_call_command, '--id="web"', "state.apply", "rendered_files")),
        "node-not-found",
    )


@pytest.mark.parametrize("version", ["3008", "3006"])
def test_cmd_json_never_serves_pillar_of_other_node(inventory, tmp_path, version):
    node_names = ["w", "ww", "w w", "web1", "-x", "wéb", "%s", "$w", "#w"]
    inventory.write_files({f"nodes/{name}.yml": "" for name in [*node_names, "\"'", "'w'", '"w"']})
    generated_ids = [
        "".join(characters)
        for length in range(1, 5)
        for characters in itertools.product("w\"' ", repeat=length)
    ]
    alias_ids = ['"web1"', "'web1'", "web1 ", " web1", "web1\t", "web1\n", "web1\r", "web1 web1", "w\\eb1"]
    injection_ids = ['web1" "web1', "web1' 'web1", "web1\" 'web1", "\"'\"'\"'", "web1 #", "--help", "--"]
    result = subprocess.run(
        [
            get_peer_program(f"salt-{version}", "python"),
            "-c",
            CMD_JSON_DRIVER,
            get_documented_command(inventory),
            tmp_path,
        ],
        input=json.dumps(node_names + generated_ids + alias_ids + injection_ids),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    pillars = json.loads(result.stdout)
    served_nodes = {
        name: pillar["__reclass__"]["nodename"] for name, pillar in pillars.items() if "__reclass__" in pillar
    }
    assert served_nodes == {name: name for name in node_names}
    assert list(pillars['"web1"']) == list(pillars["web1 "]) == ["_errors"]
    # Salt returns an empty pillar without running the command if the quotes are unbalanced.
    assert all(pillar or re.search("[\"']", minion_id) for minion_id, pillar in pillars.items())


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--", "broken"], "unresolved-reference"),
        (["--", "-x"], "node-not-found"),
        (["--", "good", "too"], "node-not-found"),
        (["--", "good", '"good"'], "node-not-found"),
        (["--", "good", "good", "good"], "node-not-found"),
        (["-b", "absent", "--", "good"], "io"),
    ],
)
def test_pillar_command_reports_errors_only_on_stdout(inventory, arguments, code):
    inventory.write_files({"nodes/good.yml": "", "nodes/broken.yml": INVALID_NODE})
    result = inventory.run_command("pillar", "-o", "json", *arguments)
    assert (result.returncode, result.stderr) == (1, "")
    assert list(json.loads(result.stdout)) == ["_errors"]
    assert f"error[{code}]" in result.stdout and "hunter2" not in result.stdout


@pytest.mark.parametrize(
    "files",
    [
        {"nodes/other.yml": "parameters: {key: !hunter2 x}"},
        {"nodes/other.yml": "parameters: {key: !!int hunter2}"},
        {"nodes/other.yml": {"classes": ["hunter2 x"]}},
        {"nodes/other.yml": "", "templates/t.j2": "{{ 'hunter2' | ipnet_hostaddr(1) }}"},
    ],
)
def test_minion_errors_omit_file_contents(inventory, files):
    node = {"parameters": {"peers": "$[ exports:key ]", "_files": {"/t": {"template": "t.j2"}}}}
    inventory.write_files({"nodes/web.yml": node, "templates/t.j2": ""} | files)
    result = inventory.run_command("pillar", "-o", "json", "web")
    assert "_errors" in result.stdout and "hunter2" not in result.stdout


@pytest.mark.parametrize(
    "dependent_parameters",
    [
        {"peers": "$[ exports:key ]"},
        {"_files": {"/t": {"template": "t.j2"}}},
    ],
    ids=["query", "template"],
)
@pytest.mark.parametrize(
    "other",
    [
        {"classes": ["value"], "exports": {"key": "${key}"}},
        {"classes": ["value", "site.${value}"]},
    ],
    ids=["reference", "class name"],
)
def test_minion_errors_omit_names_derived_from_other_nodes(inventory, dependent_parameters, other):
    broken = {"value": "hunter2", "key": "${table:${value}}"}
    inventory.write_files(
        {
            "nodes/web.yml": {"parameters": dependent_parameters},
            "nodes/other.yml": other,
            "classes/value.yml": {"parameters": broken},
            "templates/t.j2": "{{ node_named('other').parameters.key }}",
        }
    )
    result = inventory.run_command("pillar", "-o", "json", "web")
    assert "the details stay on the master" in result.stdout and "hunter2" not in result.stdout


def test_minion_errors_omit_values_of_cluster_members(inventory):
    write_cluster(inventory, PAIR).run_expecting_success("net", "lock")
    broken = {"value": "hunter2", "_k3s": {"role": "prime", "labels": "${table:${value}}"}}
    inventory.write_files({"nodes/s1.yml": {"classes": ["k3s"], "parameters": broken}})
    result = inventory.run_command("pillar", "-o", "json", "a1")
    assert "error[unresolved-reference]" in result.stdout and "hunter2" not in result.stdout


def test_top_does_not_resolve_parameters(inventory):
    inventory.write_files({"nodes/broken.yml": INVALID_NODE})
    assert load_yaml(inventory.run_expecting_success("top")) == {"base": {"broken": ["rendered_files"]}}
