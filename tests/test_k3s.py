"""Tests the rendered k3s node files and cluster plans."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from k3s_support import (
    PAIR,
    TRIO,
    VERSION,
    copy_example,
    get_install_step,
    read_config,
    read_directory,
    read_plan,
    write_cluster,
)
from support import assert_contains, load_yaml
from validators import generate_networkd_units

FIXTURES = Path(__file__).parent / "k3s"
CLUSTER_NODES = TRIO | {"a1": {"role": "agent"}}
MANIFESTS = "rendered/files/s1/var/lib/rancher/k3s/server/manifests"


def render_cluster(inventory, nodes=None, common=None):
    write_cluster(inventory, nodes, common).run_expecting_success("render")
    return inventory


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_output_matches_fixture(inventory, name):
    """UPDATE_FIXTURES=1 regenerates the expected output."""
    shutil.copytree(FIXTURES / name, inventory.root, dirs_exist_ok=True)
    result = inventory.run_command("render")
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    files = read_directory(inventory.root / "rendered").items()
    output = "".join(f"==> {path}\n{text}" for path, text in files if path.startswith(("files/", "k3s/")))
    if os.environ.get("UPDATE_FIXTURES"):
        (FIXTURES / name / "expected.txt").write_text(output)
    assert output == (FIXTURES / name / "expected.txt").read_text()


def test_example_renders_in_ci_without_warnings_or_input_changes(inventory):
    inputs = read_directory(copy_example(inventory).root)
    result = inventory.run_command("render", "nodes/", env={"CI": "true"})
    assert result.returncode == 0 and result.stderr.startswith("Rendered 8 nodes"), result.stderr
    inventory.run_expecting_success("check", "--strict")
    assert inputs == {
        path: text for path, text in read_directory(inventory.root).items() if "rendered/" not in path
    }
    assert [read_plan(inventory, name)["datastore"] for name in ("lab", "edge")] == ["etcd", "sqlite"]
    before = inventory.take_snapshot()
    inventory.run_expecting_success("render", "nodes/")
    assert inventory.take_snapshot() == before


def test_node_ip_option_replaces_network_map(inventory):
    k3s = {"cluster": "home", "version": VERSION, "config": {"node-ip": "FD00::0A"}}
    inventory.write_files(
        {"nodes/Pi.yml": {"parameters": {"_k3s": k3s}}, "classes/none.yml": {}}
    ).run_expecting_success("render")
    assert read_config(inventory, "Pi") == {
        "node-name": "pi",
        "token-file": "/etc/rancher/k3s/token",
        "node-ip": "fd00::a",
        "tls-san": ["fd00::a"],
    }


def test_single_network_is_selected_by_default(inventory):
    write_cluster(
        inventory, common={"network": None}, networks={"lan": {"cidr": "10.9.0.0/24"}}
    ).run_expecting_success("render")
    assert read_config(inventory, "s1")["node-ip"] == "10.9.0.2"


def test_dual_stack_network_defaults_to_ipv4_cluster(inventory):
    assert read_config(render_cluster(inventory, common={"network": "dual"}), "s1")["node-ip"] == "10.0.4.2"


def test_single_server_supports_etcd(inventory):
    assert read_config(render_cluster(inventory, common={"datastore": "etcd"}), "s1")["cluster-init"] is True


@pytest.mark.parametrize(
    ("endpoint", "url", "name"),
    [
        ("API.example", "https://api.example:6443", "api.example"),
        ("api.example:443", "https://api.example:443", "api.example"),
        ("FD00::1", "https://[fd00::1]:6443", "fd00::1"),
        ("[fd00::1]:8443", "https://[fd00::1]:8443", "fd00::1"),
    ],
)
def test_api_endpoint_sets_server_url_and_tls_san(inventory, endpoint, url, name):
    render_cluster(inventory, CLUSTER_NODES | {"s1": {"role": "prime", "api_endpoint": endpoint}})
    assert [read_config(inventory, node).get("server") for node in CLUSTER_NODES] == [None, url, url, url]
    assert [read_config(inventory, node).get("tls-san") for node in CLUSTER_NODES] == [[name]] * 3 + [None]


def test_endpoint_server_joins_the_prime(inventory):
    render_cluster(inventory, TRIO, {"api_endpoint": "${_net:mgmt:nodes:s2}"})
    assert read_config(inventory, "s2")["server"] == "https://10.0.0.2:6443"
    assert read_config(inventory, "s3")["server"] == "https://10.0.0.3:6443"


def test_options_are_filtered_by_role(inventory):
    config = {"disable": "traefik, metrics-server", "disable-apiserver-lb": True, "debug": True, "v": None}
    render_cluster(
        inventory,
        CLUSTER_NODES,
        {"config": config, "etcd_args": {"x": 1}, "unchecked_config": {"new-key": [1, "a"]}},
    )
    server, agent = read_config(inventory, "s2"), read_config(inventory, "a1")
    assert server.keys() - agent.keys() == {"disable", "etcd-arg", "tls-san"}
    assert agent.keys() - server.keys() == {"disable-apiserver-lb"}
    assert server["disable"] == ["traefik", "metrics-server"]
    assert agent["new-key"] == [1, "a"] and "v" not in agent


def test_argument_dicts_merge_and_render_as_flags(inventory):
    common = {"kubelet_args": {"max-pods": 100, "v": 2, "system-reserved": {"cpu": 1, "memory": "1Gi"}}}
    node_k3s = {
        "kubelet_args": {
            "--fail-swap-on": False,
            "v": None,
            "system-reserved": {"memory": "2Gi"},
            "eviction-hard": {"nodefs.available": "5%"},
            "tls-cipher-suites+": ["A", "B"],
        },
        "config": {"kubelet-arg": ["--enable-server"]},
    }
    assert read_config(render_cluster(inventory, {"s1": node_k3s}, common), "s1")["kubelet-arg"] == [
        "enable-server=true",
        "max-pods=100",
        "system-reserved=cpu=1,memory=2Gi",
        "fail-swap-on=false",
        "eviction-hard=nodefs.available<5%",
        "tls-cipher-suites+=A,B",
    ]


LABELED_AGENT = {
    "role": "agent",
    "labels": {"z": True, "a": "", "node-role.kubernetes.io/db": 1, "gone": None},
    "taints": [{"key": "db", "value": "pg", "effect": "NoSchedule"}, "db=pg:NoSchedule", "x:NoExecute"],
    "config": {"node-label": "kubernetes.io/role=db"},
}


def test_restricted_labels_are_set_after_the_join(inventory):
    render_cluster(inventory, {"s1": {"role": "prime"}, "a1": LABELED_AGENT})
    assert read_config(inventory, "a1")["node-label"] == ["a=", "z=true"]
    assert read_config(inventory, "a1")["node-taint"] == ["db=pg:NoSchedule", "x:NoExecute"]
    assert [" ".join(step["command"][4:]) for step in read_plan(inventory)["steps"][4:]] == [
        "node s1 node-role.kubernetes.io/prime=true",
        "node a1 kubernetes.io/role=db node-role.kubernetes.io/db=1",
        "node a1 db=pg:NoSchedule x:NoExecute",
    ]


def test_restricted_labels_render_as_node_manifests(inventory):
    nodes = {"s1": {"role": "prime"}, "a.x": LABELED_AGENT, "a-x": LABELED_AGENT, "plain": {"role": "agent"}}
    files = read_directory(
        render_cluster(inventory, nodes, {"restricted_labels": "manifest"}).root / MANIFESTS
    )
    assert len({name.split(".")[0] for name in files}) == 3
    objects = {manifest["metadata"]["name"]: manifest for manifest in map(load_yaml, files.values())}
    assert objects["a.x"]["metadata"]["labels"] == {
        "kubernetes.io/role": "db",
        "node-role.kubernetes.io/db": "1",
    }
    assert objects["a.x"]["spec"]["taints"] == [
        LABELED_AGENT["taints"][0],
        {"key": "x", "effect": "NoExecute"},
    ]
    assert len(get_install_step(inventory, "s1")["files"]) == 1
    assert {
        Path(step["files"][0]["path"]).name for step in read_plan(inventory)["steps"][8:11]
    } == files.keys()


def test_manifests_render_on_prime_and_registries_on_all_members(inventory):
    registries = {"mirrors": {"*": {"endpoint": ["http://mirror:5000"]}}}
    manifests = {"mine": [{"apiVersion": "v1", "kind": "A"}, "kind: B"]}
    render_cluster(inventory, CLUSTER_NODES, {"registries": registries, "manifests": manifests})
    assert read_directory(inventory.root / MANIFESTS) == {
        "mine.yaml": "apiVersion: v1\nkind: A\n---\nkind: B\n"
    }
    assert not (inventory.root / "rendered/files/s2/var").exists()
    assert load_yaml(inventory.read_file("rendered/files/a1/etc/rancher/k3s/registries.yaml")) == registries


def test_plan_flags_files_that_require_restart(inventory):
    files = {"/etc/motd": {"data": "x", "mode": "0644"}, "/etc/audit.yaml": {"data": "x"}}
    files["/etc/default/k3s"] = {"data": "HTTPS_PROXY=x"}
    k3s = {"kube_apiserver_args": {"audit-policy-file": "/etc/audit.yaml"}}
    write_cluster(inventory).write_files(
        {"nodes/s1.yml": {"classes": ["k3s"], "parameters": {"_files": files, "_k3s": k3s}}}
    )
    inventory.run_expecting_success("render")
    planned_files = get_install_step(inventory, "s1")["files"]
    assert [(file["mode"], file["restart"]) for file in planned_files] == [
        ("0600", True),
        ("0644", False),
        *[("0600", True)] * 2,
    ]
    assert {
        (inventory.root / "rendered/k3s/lab" / file["source"]).stat().st_mode & 0o777
        for file in planned_files
    } == {0o600}


@pytest.mark.parametrize(
    ("arch", "binary", "checksum_arch"),
    [("x86_64", "k3s", "amd64"), ("aarch64", "k3s-arm64", "arm64"), ("armv7l", "k3s-armhf", "arm")],
)
def test_download_urls_depend_on_architecture(inventory, arch, binary, checksum_arch):
    download = get_install_step(
        render_cluster(inventory, common={"arch": arch, "download_url": "https://m/"}), "s1"
    )["download"]
    assert download["url"] == f"https://m/v1.34.3%2Bk3s1/{binary}"
    assert download["checksum_url"] == f"https://m/v1.34.3%2Bk3s1/sha256sum-{checksum_arch}.txt"


def test_port_rules_depend_on_options(inventory):
    config = {"flannel-backend": "wireguard-native", "embedded-registry": True, "https-listen-port": 7443}
    render_cluster(inventory, CLUSTER_NODES, {"config": config})
    ports = {
        node: {rule["port"] for rule in get_install_step(inventory, node)["ports"]} - {None}
        for node in CLUSTER_NODES
    }
    assert ports["a1"] == {10250, 51820, 5001, 7443}
    assert ports["s2"] == ports["a1"] | {2379, 2380}


def test_server_secrets_are_removed_from_agents(inventory):
    secrets = {
        "token": "SECRET-1",
        "datastore-endpoint": "mysql://k3s:SECRET-2@db",
        "agent-token": "for-agents",
    }
    render_cluster(
        inventory, CLUSTER_NODES, {"config": secrets, "unchecked_config": {"etcd-s3-secret-key": "SECRET-3"}}
    )
    pillar = inventory.run_expecting_success("show", "a1") + inventory.read_file("rendered/nodes/a1.yml")
    assert "SECRET" not in pillar and "for-agents" not in pillar
    assert "SECRET" not in str(read_config(inventory, "a1")) + str(read_plan(inventory))
    assert read_config(inventory, "a1")["token"] == "for-agents" and "token-file" not in read_config(
        inventory, "a1"
    )
    assert secrets.items() <= read_config(inventory, "s2").items()


def test_agent_token_uses_separate_file(inventory):
    render_cluster(inventory, CLUSTER_NODES, {"agent_token": True})
    assert [secret["name"] for secret in get_install_step(inventory, "s2")["secrets"]] == [
        "token",
        "agent-token",
    ]
    assert get_install_step(inventory, "a1")["secrets"] == [
        {"name": "agent-token", "path": read_config(inventory, "a1")["token-file"]}
    ]


def test_single_node_render_matches_full_render_and_omits_plan(inventory):
    expected = read_directory(render_cluster(inventory, CLUSTER_NODES).root / "rendered/files")
    for node in CLUSTER_NODES:
        assert_contains(
            inventory.run_command("render", "--node", node, "--out", "parts").stderr,
            "plan of cluster lab was not updated",
        )
    assert read_directory(inventory.root / "parts/files") == expected
    assert not (inventory.root / "parts/k3s").exists()


def test_partial_render_writes_plan_of_complete_cluster(inventory):
    expected = read_plan(render_cluster(inventory, CLUSTER_NODES | {"other": {"cluster": "other"}}))
    shutil.rmtree(inventory.root / "rendered")
    inventory.run_expecting_success("render", "--node", "[sa]?")
    assert read_plan(inventory) == expected and not (inventory.root / "rendered/k3s/other").exists()


def test_plan_of_removed_cluster_is_deleted(inventory):
    render_cluster(inventory).write_files({"nodes/s1.yml": {}}).run_expecting_success("render")
    assert not (inventory.root / "rendered/k3s").exists() and not (inventory.root / "rendered/files").exists()


@pytest.mark.parametrize(
    "invalid_node",
    [
        "parameters: [",
        {"classes": ["absent"]},
        {"classes": ["k3s"], "parameters": {"_k3s": {"role": "agent", "labels": "${absent}"}}},
        {"classes": ["k3s"], "parameters": {"_k3s": {"role": "agent", "labels": {"a b": "c"}}}},
        {"classes": ["k3s"], "parameters": {"_k3s": {"role": "agent", "version": "v9.0.0+k3s1"}}},
    ],
)
def test_invalid_node_does_not_fail_other_members(inventory, invalid_node):
    before = read_directory(
        render_cluster(inventory, CLUSTER_NODES | {"z": {"role": "agent"}}).root / "rendered"
    )
    inventory.write_files({"nodes/z.yml": invalid_node}).run_expecting_success("render", "--node", "[sa]?")
    after = read_directory(inventory.root / "rendered")
    assert all(after[path] == text for path, text in before.items() if path.startswith(("files/", "k3s/")))
    assert inventory.run_expecting_error("render").count("error[") == 1


def test_agent_depends_only_on_k3s_parameter_of_prime(inventory):
    write_cluster(inventory, CLUSTER_NODES)
    inventory.write_files(
        {"nodes/s1.yml": {"classes": ["k3s"], "parameters": {"_k3s": {"role": "prime"}, "x": "${y}"}}}
    )
    inventory.run_expecting_success("render", "--node", "a1")
    write_cluster(inventory, {"s1": {"role": "prime", "network": "${y}"}})
    assert_contains(
        inventory.run_expecting_error("render", "--node", "a1"), "nodes/s1.yml:6", "the cluster needs node s1"
    )


def test_sqlite_is_not_inferred_when_a_node_fails_to_load(inventory):
    render_cluster(inventory, {"s1": {"role": "prime"}, "s2": {"role": "server"}, "a1": {"role": "agent"}})
    inventory.write_files({"nodes/s2.yml": "parameters: ["})
    assert_contains(inventory.run_expecting_error("render", "--node", "s1"), "may depend on node s2")
    inventory.run_expecting_success("render", "--node", "a1")


def test_unlocked_agent_address_does_not_fail_other_members(inventory):
    write_cluster(render_cluster(inventory, {"s1": {"role": "prime"}}), {"a1": {"role": "agent"}})
    inventory.run_expecting_success("render", "--locked", "--node", "s1")
    assert [install["host"] for install in read_plan(inventory)["steps"]] == ["s1"] * 3


def test_plan_size_is_linear_in_node_count(inventory):
    def measure_plan_size(agent_count):
        render_cluster(
            inventory, TRIO | {f"a{number:03}": {"role": "agent"} for number in range(agent_count)}
        )
        return len(inventory.read_file("rendered/k3s/lab/plan.json"))

    assert measure_plan_size(20) * 10 > measure_plan_size(200)


def test_netplan_accepts_example_addresses(inventory):
    copy_example(inventory).run_expecting_success("render")
    files = generate_networkd_units(inventory.root / "rendered/files/wrk01.north.example")
    assert_contains(
        files["eno1.network"], "Address=192.168.11.13/24", "Gateway=192.168.11.1", "DNS=192.168.11.1"
    )
    assert_contains(files["eno1.400.network"], "Address=203.0.113.4/26")
    config = read_config(inventory, "wrk01.north.example")
    assert_contains(files[f"{config['flannel-iface']}.network"], f"Address={config['node-ip']}/24")


def test_every_k3s_option_is_accepted_and_filtered_by_role(inventory):
    """k3s_options.json was transcribed from k3s's source independently of src/k3s/options.rs."""
    options = json.loads(Path(__file__).with_name("k3s_options.json").read_text())["options"]
    samples = {"bool": False, "int": 1, "duration": "5m", "string": "x"}
    derived_option_pattern = re.compile(
        r"^(cluster-(init|cidr|dns)|server|service-cidr|node-(.*ip|name|taint)|advertise-address)$|token"
    )
    value_overrides = {
        "apiserver-bind-address": "::",
        "bind-address": "::",
        "container-runtime-endpoint": "/c",
        "data-dir": "/d",
        "datastore-endpoint": "mysql://db",
        "disable": "traefik",
        "etcd-s3-proxy": "none",
        "etcd-snapshot-schedule-cron": "@daily",
        "image-service-endpoint": "/i",
        "kube-apiserver-arg": "v=1",
        "kubelet-arg": "v=1",
        "private-registry": "/r",
        "service-node-port-range": "1-2",
        "etcd-s3-access-key": "s3-a",
        "etcd-s3-secret-key": "s3-b",
        "vmodule": "a=1",
        "vpn-auth": "name=tailscale,joinKey=k",
        "write-kubeconfig-mode": "0600",
    }
    config = {
        key: value_overrides.get(key) or option.get("values", [samples[option["type"]]])[-1]
        for key, option in options.items()
        if not (option.get("never_emit") or option["deprecated"] or derived_option_pattern.search(key))
    }
    render_cluster(inventory, PAIR, {"config": config, "version": "v1.37.0+k3s1"})
    assert len(config) > 90
    for node, role in (("s1", "server"), ("a1", "agent")):
        assert read_config(inventory, node).keys() & config.keys() == {
            key for key in config if role in options[key]["roles"]
        }
