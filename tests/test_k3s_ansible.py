"""Tests inventory.yml and the example playbook (in rehearsal mode) with Ansible. No node is contacted."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from k3s_support import PAIR, copy_example, read_config, read_directory, read_plan, write_cluster
from support import PEERS, REPOSITORY, assert_contains, build_environment, load_yaml, skip_unless

BIN = PEERS / "ansible-core" / "bin"
RUNNER = REPOSITORY / "examples" / "runner"
INVENTORY = "rendered/k3s/lab/inventory.yml"
TEMPLATE = "a{{ 6 * 7 }}{% x %}{#"


def run_ansible(inventory, program, *arguments):
    skip_unless((BIN / program).exists(), "tools/install/ansible-core")
    settings = {
        "ANSIBLE_HOME": str(inventory.root / ".ansible"),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_PIPELINING": "1",
    }
    settings |= {
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        "ANSIBLE_REMOTE_TMP": str(inventory.root / ".tmp"),
    }
    # A dependency of Ansible emits this warning for any input.
    settings["PYTHONWARNINGS"] = "ignore:DSA is deprecated"
    return subprocess.run(
        [BIN / program, *map(str, arguments)],
        cwd=inventory.root,
        env=build_environment(**settings),
        input="",
        capture_output=True,
        text=True,
        timeout=900,
    )


def test_ansible_parses_inventory_groups_and_variables(inventory):
    nodes = {
        "s1": {"role": "server"},
        "s2": {"role": "server"},
        "s3": {"role": "prime"},
        "agent": {"role": "agent"},
    }
    manifests = {"mine": {"apiVersion": "v1", "kind": "A"}}
    write_cluster(
        inventory, nodes, {"kubelet_args": {"provider-id": TEMPLATE}, "manifests": manifests}
    ).run_expecting_success("render")
    result = run_ansible(inventory, "ansible-inventory", "-i", INVENTORY, "--list")
    assert (result.returncode, result.stderr) == (0, "")
    groups = json.loads(result.stdout)
    assert groups["server"]["hosts"] == ["s3", "s1", "s2"] and groups["agent"]["hosts"] == ["agent_"]
    assert "token-file" not in result.stdout

    text, [manifest] = expand_host_variables(inventory, "s3.server_config_yaml", "s3.extra_manifests")
    assert load_yaml(text) | {"token-file": "/etc/rancher/k3s/token"} == read_config(inventory, "s3")
    assert load_yaml(inventory.read_file(manifest)) == manifests["mine"]


def expand_host_variables(inventory, *variables, **extra):
    """Returns the values of host `variables` after Ansible's template expansion."""
    expanded = "{{ [" + ", ".join(f"hostvars.{variable}" for variable in variables) + "] | to_json }}"
    task = {"copy": {"content": expanded, "dest": str(inventory.root / "variables.json")}}
    inventory.write_files(
        {"expand.yml": [{"hosts": "localhost", "gather_facts": False, "tasks": [task]}], "extra.yml": extra}
    )
    result = run_ansible(
        inventory, "ansible-playbook", "-c", "local", "-i", INVENTORY, "expand.yml", "-e", "@extra.yml"
    )
    assert result.returncode == 0, result.stdout
    return json.loads(inventory.read_file("variables.json"))


def test_inventory_passes_agent_token_and_custom_paths(inventory):
    config = {"data-dir": "/srv/k3s", "private-registry": "/etc/mine.yaml", "token": "#jinja2:x\n#"}
    registries = {"configs": {"hub": {"auth": {"password": TEMPLATE}}}}
    write_cluster(
        inventory, PAIR, {"agent_token": True, "config": config, "registries": registries}
    ).run_expecting_success("render")
    variables = ["s1.server_config_yaml", "a1.agent_config_yaml", "a1.registries_config_yaml"]
    *texts, token, data_directory = expand_host_variables(
        inventory, *variables, "s1.token", "a1.k3s_server_location", agent_token="a: 'b"
    )
    server, agent, actual_registries = map(load_yaml, texts)
    assert server["agent-token"] == agent["token"] == "a: 'b" and server["token"] == token == config["token"]
    assert (
        "private-registry" not in agent and actual_registries == registries and data_directory == "/srv/k3s"
    )


@pytest.mark.parametrize("name", ["lab", "edge"])
def test_ansible_reads_the_example_without_a_warning(inventory, name):
    copy_example(inventory).run_expecting_success("render")
    result = run_ansible(inventory, "ansible-inventory", "-i", f"rendered/k3s/{name}/inventory.yml", "--list")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["server"]["hosts"][0] == read_plan(inventory, name)["steps"][0]["host"]


def run_playbook(inventory, *flags):
    inventory.run_expecting_success("render")
    variables = {
        "plan": str(inventory.root / "rendered/k3s/lab/plan.json"),
        "rehearsal": str(inventory.root / "machines"),
    }
    variables |= {"token": "SECRET-1", "agent_token": "SECRET-2"}
    return run_ansible(
        inventory,
        "ansible-playbook",
        "-c",
        "local",
        RUNNER / "playbook.yml",
        "-e",
        json.dumps(variables),
        *flags,
    )


def list_restarted_nodes(output):
    return re.findall(r"Restarting \S+ on (\S+):", output)


def run_rehearsal(inventory, *flags):
    """Returns the nodes that would restart, in order, the reload commands, and stdout."""
    result = run_playbook(inventory, "--verbose", "--diff", *flags)
    assert result.returncode == 0 and "SECRET" not in result.stdout, result.stdout + result.stderr
    reload_commands = re.findall(r'"rehearsal is undefined", "item": {"command": "(\w+)', result.stdout)
    return list_restarted_nodes(result.stdout), reload_commands, result.stdout


def write_declared_files(inventory, files):
    inventory.write_files(
        {"nodes/s1.yml": {"classes": ["k3s"], "parameters": {"_k3s": PAIR["s1"], "_files": files}}}
    )


def test_playbook_copies_files_and_restarts_only_changed_nodes(inventory):
    common = {"agent_token": True, "restricted_labels": "manifest"}
    extras = {
        "registries": {"configs": {"hub": {"auth": {"password": "SECRET-3"}}}},
        "labels": {"k8s.io/x": "y"},
    }
    write_cluster(inventory, PAIR | {"a1": PAIR["a1"] | extras}, common)
    template_path, sysctls = f"/etc/{TEMPLATE} b", "/etc/sysctl.d/a.conf"
    write_declared_files(
        inventory, {template_path: {"data": TEMPLATE, "mode": "0640"}, sysctls: {"data": "a = 1"}}
    )
    assert run_rehearsal(inventory)[:2] == (["s1", "a1"], ["sysctl"])
    machines = read_directory(inventory.root / "machines")
    assert read_directory(inventory.root / "rendered/files").items() <= machines.items()
    assert (inventory.root / f"machines/s1{template_path}").stat().st_mode & 0o777 == 0o640
    assert machines["s1/etc/rancher/k3s/token"] == "SECRET-1"
    assert machines["a1/etc/rancher/k3s/agent-token"] == "SECRET-2"
    assert not [path for path, text in machines.items() if path.startswith("a1") and "SECRET-1" in text]
    assert_contains(machines["a1/etc/systemd/system/k3s-agent.service"], "/usr/local/bin/k3s agent")

    *actions, output = run_rehearsal(inventory)
    assert actions == [[], []] and len(re.findall(r"ok=\d+ +changed=0", output)) == 3

    write_cluster(inventory, PAIR, common)
    assert run_rehearsal(inventory)[:2] == (["a1"], ["sysctl"])
    removed_paths = sorted(machines.keys() - read_directory(inventory.root / "machines").keys())
    assert removed_paths[:2] == ["a1/etc/rancher/k3s/registries.yaml", f"s1{sysctls}"]
    assert len(removed_paths) == 3 and "manifests/node-a1-" in removed_paths[2]


def test_files_tag_skips_k3s_installation(inventory):
    write_declared_files(write_cluster(inventory), {"/etc/netplan/a.yaml": {"data": "network: {}"}})
    assert run_rehearsal(inventory, "--tags=files")[:2] == ([], ["netplan"])
    assert list(read_directory(inventory.root / "machines/s1/etc")) == [
        "netplan/a.yaml",
        "rancher/k3s/placed.json",
    ]


def test_playbook_rejects_path_with_variable_syntax(inventory):
    write_declared_files(write_cluster(inventory), {"/etc/$HOME": {"data": "x"}})
    result = run_playbook(inventory)
    assert result.returncode != 0 and "'$' not in" in result.stdout
    assert not (inventory.root / "machines").exists()


def test_playbook_rejects_change_between_agent_and_server(inventory):
    write_cluster(inventory).write_files(
        {"machines/s1/etc/rancher/k3s/started.json": '{"unit": "k3s-agent"}'}
    )
    result = run_playbook(inventory)
    assert result.returncode != 0 and "unit changes from k3s-agent to k3s" in result.stdout
    assert not (inventory.root / "machines/s1/etc/rancher/k3s/config.yaml").exists()


class PingHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/ping":
            self.send_response(200)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("data", "path", "should_fail"),
    [("absent", "ping", True), (".", "ping", False), ("absent", "no-response", False)],
)
def test_guard_fails_prime_without_data_if_a_server_responds(inventory, data, path, should_fail):
    with HTTPServer(("127.0.0.1", 0), PingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        guard = {
            "data": str(inventory.root / data),
            "servers": [f"http://127.0.0.1:{server.server_port}/{path}"],
        }
        tasks = [{"import_tasks": str(RUNNER / "guard.yml")}]
        play = {
            "hosts": "localhost",
            "gather_facts": False,
            "vars": {"step": {"guard": guard}},
            "tasks": tasks,
        }
        result = run_ansible(
            inventory.write_files({"guard.yml": [play]}), "ansible-playbook", "-c", "local", "guard.yml"
        )
        server.shutdown()
    assert (result.returncode != 0, "another server answers" in result.stdout) == (
        should_fail,
        should_fail,
    ), result.stdout
