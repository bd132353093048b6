"""Tests the plan's removal of nodes, labels and taints, its logins and its wait for the endpoint."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from k3s_support import PAIR, TRIO, get_install_step, read_config, read_plan, write_cluster
from support import assert_contains, load_yaml
from test_k3s_ansible import RUNNER, run_ansible

ABSENT_SERVER = {"role": "server", "state": "absent"}
ABSENT_AGENT = {"role": "agent", "state": "absent"}


def test_absent_servers_leave_before_others_join_and_agents_after(inventory):
    nodes = TRIO | {"s0": ABSENT_SERVER, "a0": ABSENT_AGENT, "a1": {"role": "agent"}}
    write_cluster(inventory, nodes).run_expecting_success("render")
    steps = [f"{step['action']} {step['node_name']}@{step['host']}" for step in read_plan(inventory)["steps"]]
    assert steps == [
        *("install s1@s1", "drain s0@s1", "delete s0@s1", "stop s0@s0", "delete s0@s1"),
        *("install s2@s2", "install s3@s3", "install a1@a1", "drain a0@s1", "stop a0@a0", "delete a0@s1"),
        *("prune s1@s1", "prune s2@s1", "prune s3@s1", "prune a1@s1", "label s1@s1"),
    ]
    assert len(read_plan(inventory)["peers"]["servers"]) == 4
    assert not (inventory.root / "rendered/files/s0").exists()
    groups = load_yaml(inventory.read_file("rendered/k3s/lab/inventory.yml"))["k3s_cluster"]["children"]
    assert [list(group["hosts"]) for group in groups.values()] == [["s1", "s2", "s3"], ["a1"]]


def test_last_present_server_keeps_etcd(inventory):
    write_cluster(inventory, TRIO | {"s2": ABSENT_SERVER, "s3": ABSENT_SERVER}).run_expecting_success(
        "render"
    )
    assert read_config(inventory, "s1")["cluster-init"] is True


@pytest.mark.parametrize(
    ("nodes", "common", "message"),
    [
        ({"s1": {"state": "absent"}}, {}, "cannot be `absent` on the prime"),
        (PAIR | {"a1": {"role": "agent", "state": "gone"}}, {}, "absent"),
        (PAIR | {"a0": ABSENT_AGENT | {"config": {"node-name": "a1"}}}, {}, "the same node name"),
        (PAIR | {"a0": ABSENT_AGENT | {"config": {"node-ip": "10.0.0.3"}}}, {}, "the same address"),
        (PAIR | {"a0": ABSENT_AGENT | {"config": {"with-node-id": True}}}, {}, "cannot remove a node"),
        (TRIO | {"s2": ABSENT_SERVER}, {"api_endpoint": "s2"}, "is the cluster's `api_endpoint`"),
        ({"s1": {"login": {"user": "{{ admin }}"}}}, {}, "must be a user name"),
        ({"s1": {"login": {"port": 70000}}}, {}, "must be a port"),
        ({"s1": {"login": {"password": "x"}}}, {}, "password"),
    ],
)
def test_invalid_state_or_login_is_refused(inventory, nodes, common, message):
    write_cluster(inventory, nodes, common).run_expecting_success("net", "lock")
    assert_contains(inventory.run_expecting_error("render"), message, "nodes/")


def test_login_defaults_to_the_ansible_parameters(inventory):
    write_cluster(inventory, PAIR | {"a2": {"role": "agent"}})
    for node, k3s in PAIR.items():
        login = {"login": {"user": "admin"}} if node == "a1" else {}
        parameters = {"ansible_user": "pi", "ansible_port": "2222", "_k3s": k3s | login}
        inventory.write_files({f"nodes/{node}.yml": {"classes": ["k3s"], "parameters": parameters}})
    inventory.run_expecting_success("render")
    groups = load_yaml(inventory.read_file("rendered/k3s/lab/inventory.yml"))["k3s_cluster"]["children"]
    hosts = groups["server"]["hosts"] | groups["agent"]["hosts"]
    for node, (user, port) in {"s1": ("pi", 2222), "a1": ("admin", 2222), "a2": (None, None)}.items():
        assert get_install_step(inventory, node)["login"] == {"user": user, "port": port}
        assert (hosts[node].get("ansible_user"), hosts[node].get("ansible_port")) == (user, port)


def test_joining_nodes_probe_the_endpoint(inventory):
    write_cluster(inventory, TRIO | PAIR, {"api_endpoint": "10.0.0.200"}).run_expecting_success("net", "lock")
    inventory.run_expecting_success("render")
    probes = [get_install_step(inventory, node)["join"] for node in ("s1", "s2", "s3", "a1")]
    assert probes == [None] + [{"url": "https://10.0.0.200:6443/ping", "timeout_seconds": 300}] * 3


def test_runner_waits_until_the_endpoint_is_ready(inventory):
    statuses = [503, 200]

    class EndpointHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), EndpointHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        step = {"join": {"url": f"http://127.0.0.1:{server.server_port}/ping", "timeout_seconds": 10}}
        tasks = [{"import_tasks": str(RUNNER / "join.yml")}]
        play = {"hosts": "localhost", "gather_facts": False, "vars": {"step": step}, "tasks": tasks}
        inventory.write_files({"join.yml": [play]})
        result = run_ansible(inventory, "ansible-playbook", "-c", "local", "join.yml")
        server.shutdown()
    assert result.returncode == 0 and statuses == [], result.stdout


def test_runner_passes_the_login_to_ansible(inventory):
    write_cluster(inventory, PAIR | {"a1": PAIR["a1"] | {"login": {"user": "pi", "port": 2222}}})
    inventory.run_expecting_success("render")
    task = {"debug": {"msg": "login {{ ansible_user | default('-') }} {{ ansible_port | default('-') }}"}}
    plays = [
        {"import_playbook": str(RUNNER / "playbook.yml")},
        {"hosts": "members", "gather_facts": False, "tags": "login", "tasks": [task]},
    ]
    variables = {
        "plan": f"{inventory.root}/rendered/k3s/lab/plan.json",
        "rehearsal": f"{inventory.root}/machines",
    }
    inventory.write_files({"login.yml": plays})
    result = run_ansible(
        inventory, "ansible-playbook", "-c", "local", "login.yml", "--tags=login", "-e", json.dumps(variables)
    )
    assert result.returncode == 0 and result.stdout.count("login pi 2222") == 1, result.stdout
