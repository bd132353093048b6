"""Tests the `nftables` generator. `nft` runs only in network namespaces that have no outside link."""

import json
import subprocess
import sys

import pytest

from k3s_support import PAIR, TRIO, write_cluster
from pages import run_page
from support import REPOSITORY, assert_contains, skip_unless
from validators import build_peer_command

UNSHARE = ["unshare", "--map-root-user", "--net"]
FIREWALL = "rendered/files/s1/etc/nftables.conf"


def write_firewall_node(inventory, allow, **parameters):
    files = {"/etc/nftables.conf": {"generator": "nftables", "options": {"allow": allow}}}
    classes = ["k3s"] if "_k3s" in parameters else []
    return inventory.write_files(
        {"nodes/s1.yml": {"classes": classes, "parameters": parameters | {"_files": files}}}
    )


def probe_firewall(inventory, probes):
    """Loads the firewall of s1, and returns the `(source, destination, port)` probes that connect."""
    skip_unless(subprocess.run([*UNSHARE, "true"]).returncode == 0, "network namespaces")
    load_command = [*build_peer_command("nft"), "--file", str(inventory.root / FIREWALL)]
    command = [
        *UNSHARE,
        sys.executable,
        REPOSITORY / "tests/firewall_probe.py",
        json.dumps([load_command, probes]),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return [tuple(probe) for probe in json.loads(result.stdout)]


def test_peers_reach_listed_ports_and_other_hosts_do_not(inventory):
    common = {"network": "dual", "config": {"cluster-cidr": ["10.42.0.0/16", "fd00:42::/56"]}}
    write_cluster(inventory, TRIO | PAIR, common).run_expecting_success("net", "lock")
    allow = {
        "clients": {"port": 6443, "from": ["10.0.4.200/30", "fd00:4::200"]},
        "web": {"port": [80, "8000-8099"]},
        "metrics": {"port": 9100, "from": "servers"},
        "vrrp": {"protocol": "vrrp", "from": "servers"},
        "admin": {"protocol": "any", "from": "10.0.4.250"},
        "unset": None,
    }
    write_firewall_node(inventory, allow, _k3s={"role": "prime"}, ansible_port=2222).run_expecting_success(
        "render"
    )
    # Addresses are allocated in name order: a1, s1, s2.
    sources = {
        "10.0.4.2": [2222, 6443, 10250, 8050],
        "10.0.4.4": [2222, 6443, 10250, 8050, 2379, 9100],
        "10.0.4.99": [2222, 8050],
        "10.0.4.201": [2222, 6443, 8050],
        "10.0.4.250": [22, 2222, 2379, 6443, 8050, 9100, 10250],
        "fd00:4::2": [2222, 6443, 10250, 8050],
        "fd00:4::99": [2222, 8050],
    }
    probes = [
        (source, "fd00:4::3" if ":" in source else "10.0.4.3", port)
        for source in sources
        for port in sources["10.0.4.250"]
    ]
    assert probe_firewall(inventory, probes) == [probe for probe in probes if probe[2] in sources[probe[0]]]


def test_node_outside_a_cluster_gets_ssh_and_its_own_rules(inventory):
    write_firewall_node(inventory, {"web": {"port": 443}}).run_expecting_success("render")
    probes = [("10.0.4.9", "10.0.4.3", port) for port in (22, 443, 6443)]
    assert probe_firewall(inventory, probes) == probes[:2]


@pytest.mark.parametrize(
    ("allow", "message"),
    [
        ({'a" accept': {"port": 1}}, "must have a name"),
        ({"a": {}}, "port"),
        ({"a": {"port": 0}}, "must be a port"),
        ({"a": {"port": "90-80"}}, "must be a port"),
        ({"a": {"port": []}}, "must not be empty"),
        ({"a": {"port": 1, "from": []}}, "must not be empty"),
        ({"a": {"port": 1, "from": None}}, "from"),
        ({"a": {"port": 1, "from": "nodes"}}, "must be an address, a CIDR or a peer group"),
        ({"a": {"port": 1, "form": "10.0.0.1"}}, "from"),
        ({"a": {"protocol": "any"}}, "from"),
        ({"a": {"protocol": "any", "port": 1}}, "requires the protocol"),
    ],
)
def test_invalid_rule_is_refused(inventory, allow, message):
    assert_contains(
        write_firewall_node(inventory, allow).run_expecting_error("render"), message, "nodes/s1.yml:"
    )


def test_firewall_is_refused_if_a_peer_is_invalid(inventory):
    write_cluster(inventory, PAIR | {"a1": {"role": "agent", "version": "1"}})
    write_firewall_node(inventory, {}, _k3s={"role": "prime"})
    assert_contains(inventory.run_expecting_error("render", "--node", "s1"), "the cluster needs node a1")


def test_documented_example_is_current(inventory):
    run_page(inventory, "docs/firewall.md")
