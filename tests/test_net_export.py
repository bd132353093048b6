"""`net` by node, as CSV and as graphs, and `net export netbox`."""

import csv
import io

import pytest

from pages import run_page
from support import assert_contains


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_export(inventory, name):
    return [list(row.values()) for row in parse_csv(inventory.read_file(f"netbox/{name}.csv"))]


def test_documented_examples_match_output(inventory):
    run_page(inventory, "docs/network-views.md")


def test_rows_by_node_show_class_overrides_and_both_families(inventory):
    network = {"cidr": ["10.0.0.0/24", "fd00::/64"], "interface": "eth0", "vlan": 10}
    overrides = {"interface": "eth1", "vlan": 20, "mac": "52:54:00:aa:00:01"}
    inventory.write_files(
        {
            "net_maps/lab.yml": {"networks": {"mgmt": network, "other": {"cidr": "10.1.0.0/24"}}},
            "nodes/a.yml": {"parameters": {"_net": {"mgmt": overrides}}},
        }
    )
    rows = inventory.run_json("net", "--by", "node", "--network", "mgmt")
    assert [(row["address"], row["prefix"]) for row in rows] == [("10.0.0.2", 24), ("fd00::2", 64)]
    assert {(row["device"], row["vlan"], row["mac"], row["state"]) for row in rows} == {
        ("eth1.20", 20, "52:54:00:aa:00:01", "preview")
    }


@pytest.mark.parametrize("grouping,column", [("network", "owner"), ("node", "node")])
def test_csv_cells_are_not_formulas(inventory, grouping, column):
    names = ["=1+1", "+a", "-a", "@a", 'b,"c']
    inventory.write_files({f"nodes/{name}.yml": "" for name in names})
    inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}})
    rows = parse_csv(inventory.run_expecting_success("net", "--by", grouping, "-o", "csv"))
    assert {row[column] for row in rows} == {"'=1+1", "'+a", "'-a", "'@a", 'b,"c'}


def test_graph_labels_are_escaped(inventory):
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}, 'nodes/a"]<b>.yml': ""}
    )
    assert_contains(inventory.run_expecting_success("net", "-o", "dot"), 'v1 [label="a\\"]<b>", shape=box]')
    assert inventory.run_expecting_success("net", "-o", "mermaid").splitlines() == [
        "flowchart LR",
        '  subgraph map0["lab"]',
        '    v0(["mgmt<br>10.0.0.0/24"])',
        '    v1["a#34;#93;#60;b#62;"]',
        "  end",
        '  v0 ---|"10.0.0.2"| v1',
    ]


@pytest.mark.parametrize("flags", [("-o", "dot"), ("--by", "node", "-o", "csv")])
def test_failed_node_prints_no_partial_data(inventory, flags):
    inventory.write_files(
        {
            "net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}},
            "nodes/a.yml": "",
            "nodes/b.yml": "parameters: {x: '${y}'}",
        }
    )
    result = inventory.run_command("net", *flags)
    assert (result.returncode, result.stdout) == (1, "")


def test_netbox_ranges_do_not_overlap(inventory):
    networks = {
        "mgmt": {
            "cidr": "10.0.0.0/24",
            "vlan": 10,
            "pools": {"dhcp": "10.0.0.100-10.0.0.149"},
            "reserved": ["10.0.0.140-10.0.0.160", "10.0.0.9"],
        },
        "v6": {"cidr": "fd00::/64", "gateway": "fe80::1", "reserved": ["fd00::1:0:0-fd00::2:0:0"]},
    }
    inventory.write_files({"net_maps/lab.yml": {"networks": networks}, "nodes/a.yml": ""})
    inventory.run_expecting_success("net", "lock")
    assert_contains(inventory.run_command("net", "export", "netbox", "netbox").stderr, "Omitted fd00::1:0:0-")
    assert read_export(inventory, "3-vlans") == [["lab", "10", "mgmt", "active"]]
    assert [row[:4] for row in read_export(inventory, "5-ip-ranges")] == [
        ["10.0.0.100/24", "10.0.0.149/24", "", "active"],
        ["10.0.0.150/24", "10.0.0.160/24", "", "reserved"],
    ]
    assert [row[:3] for row in read_export(inventory, "6-ip-addresses")] == [
        ["10.0.0.2/24", "", "active"],
        ["10.0.0.9/24", "", "reserved"],
        ["fd00::2/64", "", "active"],
    ]


def test_subnets_of_a_supernet_and_networks_without_allocation(inventory):
    networks = {
        "mgmt": {"cidr": {"from": "10.16.0.0/16", "prefix": 26}, "per": "rack"},
        "anycast": {"cidr": "203.0.113.53/32", "allocate": False, "hosts": ["resolver"]},
    }
    inventory.write_files({"net_maps/lab.yml": {"address_space": "east", "networks": networks}})
    inventory.write_files({f"nodes/{rack}.yml": {"parameters": {"rack": rack}} for rack in ("r1", "r2")})
    inventory.run_expecting_success("net", "lock")
    rows = inventory.run_json("net", "--by", "node")
    assert [(row["network"], row["per_value"], row["address"]) for row in rows if row["node"] == "r2"] == [
        ("mgmt", "r2", "10.16.0.66"),
        ("anycast", None, None),
    ]
    inventory.run_expecting_success("net", "export", "netbox", "netbox")
    assert read_export(inventory, "1-vrfs") == [["east", "true"]]
    assert [row[:3] for row in read_export(inventory, "4-prefixes")] == [
        ["10.16.0.0/16", "east", "container"],
        ["10.16.0.0/26", "east", "active"],
        ["10.16.0.64/26", "east", "active"],
        ["203.0.113.53/32", "east", "active"],
    ]


def test_netbox_export_needs_locks_and_replaces_only_an_export(inventory):
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}, "nodes/a.yml": ""}
    )
    command = ("net", "export", "netbox")
    assert_contains(inventory.run_expecting_error(*command, "netbox"), "address-unlocked", "net lock")
    inventory.run_expecting_success("net", "lock")
    for _ in range(2):
        inventory.run_expecting_success(*command, "netbox")
    inventory.write_files({"notes/4-prefixes.csv": "user data"})
    assert_contains(inventory.run_expecting_error(*command, "notes"), "error[output-file]")
    assert [path.read_text() for path in (inventory.root / "notes").iterdir()] == ["user data"]
    assert_contains(inventory.run_expecting_error(*command, "nodes/netbox"), "an input of the inventory")
