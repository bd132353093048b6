"""Tests that `diff` and the example runner reject the same changes to a running cluster."""

import json
import runpy
import shutil

import pytest

from k3s_support import TRIO, get_install_step, read_config, read_directory, read_plan, write_cluster
from review_support import commit_all, replace_in_file
from support import REPOSITORY, Inventory, assert_contains
from test_k3s_ansible import RUNNER, list_restarted_nodes, run_ansible

FILTERS = runpy.run_path(str(RUNNER / "filter_plugins/preconditions.py"))
# An inventory, and in `machines` what the runner of plan format 1 left on its node.
FORMAT_1_STATE = REPOSITORY / "tests/cases/k3s/runner-state-1"
ETCD = {"datastore": "etcd"}


def build_external_settings(endpoint):
    return {"config": {"datastore-endpoint": endpoint}}


# The old and new `_k3s` of a single server, and the preconditions that the change violates.
CHANGES = [
    ({}, {}, []),
    ({}, {"version": "v1.34.4+k3s1"}, []),
    ({}, {"version": "v1.35.0+k3s1"}, []),
    ({"version": "v1.34.9+k3s1"}, {"version": "v1.34.10+k3s1"}, []),
    ({}, {"version": "v1.34.2+k3s1"}, ["version"]),
    ({}, {"version": "v1.31.9+k3s1"}, ["version"]),
    ({}, {"version": "v1.36.0+k3s1"}, ["version"]),
    ({}, {"cluster": "other"}, ["cluster"]),
    ({}, {"config": {"data-dir": "/srv/k3s"}}, ["data_directory"]),
    ({}, {"config": {"data-dir": "/var/lib/rancher/k3s/", "cluster-cidr": "10.42.0.0/16"}}, []),
    ({}, {"config": {"cluster-cidr": "10.52.0.0/16"}}, ["pod_ranges"]),
    ({"config": {"service-cidr": "10.53.0.0/16"}}, {}, ["service_ranges"]),
    ({"network": "six"}, {"network": "six", "labels": {"a": "b"}}, []),
    (
        {"network": "dual"},
        {"network": "dual", "config": {"cluster-cidr": ["10.42.0.0/16", "fd00:42::/56"]}},
        ["pod_ranges", "service_ranges"],
    ),
    ({}, ETCD, []),
    (ETCD, {}, ["datastore"]),
    (ETCD, build_external_settings("postgres://db/k3s"), ["datastore"]),
    (build_external_settings("postgres://db/k3s"), ETCD, ["datastore"]),
    (
        build_external_settings("postgres://u:SECRET@db/k3s"),
        build_external_settings("postgres://u:SECRET@2@db/k3s?sslmode=require"),
        [],
    ),
    (
        build_external_settings("postgres://u:SECRET@db/k3s"),
        build_external_settings("postgres://u:SECRET@db/other"),
        ["datastore_endpoint"],
    ),
    ({"config": {"token": "SECRET-1"}}, {"config": {"token": "SECRET-2"}}, ["token"]),
    ({"config": {"token": "SECRET-1"}}, {}, []),
    ({}, {"network": "admin"}, []),
    (ETCD, ETCD | {"network": "admin"}, ["etcd_address"]),
]


def render_install_step(inventory, settings):
    """Returns the plan, the install step and the config.yaml of the server s1."""
    write_cluster(inventory, common=settings).run_expecting_success("render")
    plan = read_plan(inventory, settings.get("cluster", "lab"))
    assert "SECRET" not in json.dumps(plan)
    return plan, plan["steps"][0], read_config(inventory, "s1")


def list_unsafe_changes(inventory):
    return [(change["kind"], change["nodes"]) for change in inventory.run_json("diff")["unsafe_changes"]]


@pytest.mark.parametrize(("old", "new", "expected"), CHANGES)
def test_diff_and_runner_filters_agree(inventory, old, new, expected):
    _, old_step, old_config = render_install_step(inventory, old)
    commit_all(inventory)
    plan, step, config = render_install_step(inventory, new)
    assert list_unsafe_changes(inventory) == [(kind, ["s1"]) for kind in expected]
    result = inventory.run_command("diff", "--fail-on-unsafe")
    assert result.returncode == bool(expected) and "SECRET" not in result.stdout

    recorded_values = FILTERS["compute_planned_values"](old_step, old_config, "SECRET-1")
    planned_values = FILTERS["compute_planned_values"](step, config, "SECRET-1")
    messages = FILTERS["list_violations"](step, recorded_values, planned_values, plan["procedures"], "")
    assert [message.split()[4] for message in messages] == expected
    old_state = {
        "unit": "k3s",
        "version": old_step["version"],
        "others": [FILTERS["compute_digest"]("SECRET-1")],
    }
    assert FILTERS["derive_recorded_values"](old_state, old_config) | {"cluster": "lab"} == recorded_values


def test_long_token_form_equals_its_password():
    compute_token_digest = FILTERS["compute_token_digest"]
    assert compute_token_digest(f"K10{'a' * 64}::server:b:c\n") == compute_token_digest("b:c")


def test_diff_groups_nodes_and_names_the_line(inventory):
    commit_all(write_cluster(inventory, TRIO))
    replace_in_file(inventory, "classes/k3s.yml", "v1.34.3", "v1.31.9")
    expected = "! version: k3s is downgraded, or skips a minor release at classes/k3s.yml:4\n  Upgrade by one"
    assert inventory.run_expecting_success("diff").startswith(
        f"3 nodes with an unsafe change: s1 s2 s3\n{expected}"
    )
    assert_contains(inventory.run_expecting_success("diff", "-o", "markdown"), "1 unsafe change.**", expected)
    assert inventory.run_command("diff", "--fail-on-unsafe", "--ignore", "_k3s").returncode == 1
    assert inventory.run_command("diff", "--fail-on-unsafe", "--against", "saved").returncode == 2


def test_deleting_servers_must_not_fall_back_to_sqlite(inventory):
    absent = {"role": "server", "state": "absent"}
    commit_all(write_cluster(inventory, TRIO))
    assert list_unsafe_changes(write_cluster(inventory, {"s2": absent, "s3": absent})) == []
    commit_all(inventory)
    assert list_unsafe_changes(write_cluster(inventory, {"s2": {"role": "agent", "network": "admin"}})) == []
    for node in ("s2", "s3"):
        (inventory.root / f"nodes/{node}.yml").unlink()
    assert list_unsafe_changes(inventory) == [("datastore", ["s1"])]


def test_role_change_is_unsafe_only_between_server_and_agent(inventory):
    commit_all(write_cluster(inventory, TRIO))
    write_cluster(inventory, {"s1": {"role": "server"}, "s2": {"role": "prime"}, "s3": {"role": "agent"}})
    assert list_unsafe_changes(inventory) == [("unit", ["s3"])]


LAN = {"cidr": "192.0.2.0/24", "interface": "eth0", "gateway": "192.0.2.1", "fixed": {"n1": "192.0.2.10"}}
WAN = {"cidr": "198.51.100.0/24", "interface": "eth1"}


@pytest.mark.parametrize(
    ("networks", "expected"),
    [
        ({"lan": LAN | {"fixed": {"n1": "192.0.2.11"}}}, ["address"]),
        ({"wan": WAN}, ["address", "default_route"]),
        ({"lan": LAN | {"interface": "eth2"}}, ["device"]),
        ({"lan": LAN | {"vlan": 30}}, ["device"]),
        ({"lan": LAN | {"bridge": "br0"}}, ["device"]),
        ({"lan": LAN | {"gateway": "192.0.2.254"}}, ["default_route"]),
        ({"lan": LAN, "wan": WAN | {"gateway": "198.51.100.1", "default_route": True}}, ["default_route"]),
        ({"lan": LAN, "wan": WAN}, []),
        ({"renamed": LAN}, []),
        ({"lan": LAN | {"cidr": ["192.0.2.0/24", "2001:db8::/64"], "dns": ["192.0.2.53"]}}, []),
    ],
)
def test_diff_reports_link_changes(inventory, networks, expected):
    commit_all(inventory.write_files({"nodes/n1.yml": {}, "net_maps/site.yml": {"networks": {"lan": LAN}}}))
    inventory.write_files({"net_maps/site.yml": {"networks": networks}})
    changes = inventory.run_json("diff")["unsafe_changes"]
    assert [change["kind"] for change in changes] == expected
    assert all(change["position"].startswith("net_maps/site.yml:") for change in changes)


ZONE = """\
@ IN SOA ns admin ( ; SOA a b 1 2 3 4 5
  7 1h 15m 1w 300 )
www A 192.0.2.1
txt TXT "v=1; p=none"
"""


@pytest.mark.parametrize(
    ("zone", "is_unsafe"),
    [
        (ZONE.replace("192.0.2.1", "192.0.2.2"), True),
        (ZONE.replace("p=none", "p=reject"), True),
        (ZONE.replace(" 7 ", " 6 "), True),
        (ZONE.replace("192.0.2.1", "192.0.2.2").replace(" 7 ", " 8 "), False),
        (ZONE.replace("www A", "; a comment\nwww\tA"), False),
        ("no zone", False),
    ],
)
def test_diff_reports_a_changed_zone_with_the_same_serial(inventory, zone, is_unsafe):
    def write_zone(text):
        return inventory.write_files(
            {"nodes/ns.yml": {"parameters": {"_files": {"/etc/db": {"data": text}}}}}
        )

    commit_all(write_zone(ZONE))
    assert list_unsafe_changes(write_zone(zone)) == [("zone_serial", ["ns"])] * is_unsafe


def rehearse_plan(inventory, plan="rendered/k3s/lab/plan.json", **variables):
    paths = {"plan": str(inventory.root / plan), "rehearsal": str(inventory.root / "machines")}
    extra_variables = json.dumps(paths | {"token": "SECRET-1"} | variables)
    result = run_ansible(
        inventory, "ansible-playbook", "-c", "local", RUNNER / "playbook.yml", "-e", extra_variables
    )
    assert "SECRET" not in result.stdout
    return result


def assert_runner_stops(inventory, names, **variables):
    inventory.run_expecting_success("render")
    [plan] = inventory.root.glob("rendered/k3s/*/plan.json")
    procedures = json.loads(plan.read_text())["procedures"]
    snapshot = inventory.take_snapshot("machines")
    result = rehearse_plan(inventory, plan, **variables)
    assert result.returncode != 0 and inventory.take_snapshot("machines") == snapshot, result.stdout
    for name in names:
        assert_contains(result.stdout, f"Unsafe change on s1: {name} changes", procedures[name])


@pytest.fixture(scope="module")
def installed_directory(tmp_path_factory):
    """Returns the directory of `FORMAT_1_STATE` after the current runner has run on it."""
    inventory = Inventory(shutil.copytree(FORMAT_1_STATE, tmp_path_factory.mktemp("installed") / "inventory"))
    inventory.run_expecting_success("render")
    result = rehearse_plan(inventory)
    assert result.returncode == 0, result.stdout
    return inventory.root


def test_runner_upgrades_the_state_of_format_1(installed_directory):
    machine = read_directory(installed_directory / "machines/s1/etc")
    state = json.loads(machine["rancher/k3s/started.json"])
    step = get_install_step(Inventory(installed_directory), "s1")
    assert list(state["preconditions"]) == [precondition["name"] for precondition in step["preconditions"]]
    assert_contains(
        machine["systemd/system/k3s.service"],
        *(
            f"EnvironmentFile=-/etc/{path}\n"
            for path in ("default/%N", "sysconfig/%N", "systemd/system/%N.service.env")
        ),
        *("LimitNOFILE=1048576", "LimitNPROC=infinity", "LimitCORE=infinity", "TimeoutStartSec=0"),
    )


@pytest.mark.parametrize(
    ("name", "path", "old", "new"),
    [
        ("version", "classes/lab.yml", "v1.34.3", "v1.31.3"),
        ("version", "classes/lab.yml", "v1.34.3", "v1.36.3"),
        ("cluster", "classes/lab.yml", "cluster: lab", "cluster: other"),
        ("pod_ranges", "classes/lab.yml", "etcd", "etcd, config: {cluster-cidr: 10.52.0.0/16}"),
        ("service_ranges", "classes/lab.yml", "etcd", "etcd, config: {service-cidr: 10.53.0.0/16}"),
        ("datastore", "classes/lab.yml", "etcd", "sqlite"),
        ("token", "classes/lab.yml", "etcd", "etcd, config: {token: SECRET-2}"),
        ("etcd_address", "classes/lab.yml", "etcd", "etcd, config: {node-ip: 192.0.2.99}"),
    ],
)
def test_runner_stops_before_it_changes_a_file(installed_directory, inventory, name, path, old, new):
    shutil.copytree(installed_directory, inventory.root, dirs_exist_ok=True)
    replace_in_file(inventory, path, old, new)
    assert_runner_stops(inventory, [name])


def test_runner_checks_the_state_of_format_1_before_it_installs_another_node(inventory):
    shutil.copytree(FORMAT_1_STATE, inventory.root, dirs_exist_ok=True)
    replace_in_file(inventory, "classes/lab.yml", "v1.34.3", "v1.33.3")
    server = {"role": "server", "config": {"node-ip": "192.0.2.99"}}
    inventory.write_files(
        {
            "nodes/s0.yml": {"classes": ["lab"]},
            "nodes/s1.yml": {"classes": ["lab"], "parameters": {"_k3s": server}},
        }
    )
    assert_runner_stops(inventory, ["version", "token", "etcd_address"], token="SECRET-2")


def test_runner_executes_a_stored_plan_of_format_1(inventory):
    result = rehearse_plan(inventory, REPOSITORY / "tests/stored/1/rendered/k3s/lab/plan.json")
    assert result.returncode == 0 and list_restarted_nodes(result.stdout) == ["server", "agent"], (
        result.stdout
    )
