"""Tests address spaces, offsets, `allocate`, and subnets from a supernet."""

import pytest

from net_support import (
    LOCK,
    MAP,
    add_nodes,
    add_rack_nodes,
    create_rack_network,
    get_addresses,
    get_net_parameter,
    read_lock_lines,
    set_networks,
)
from pages import run_page
from support import assert_contains


def list_subnet_lines(inventory, lock=LOCK):
    return [line for line in read_lock_lines(inventory, lock) if " subnet" in line]


def write_two_maps(inventory, **second_map_keys):
    add_nodes(inventory, "r1-a", "r2-a")
    second_map = {"nodes": ["r2-*"], "networks": {"lan": {"cidr": "10.0.1.0/25"}}, **second_map_keys}
    first_map = {"nodes": ["r1-*"], "networks": {"lan": {"cidr": "10.0.1.0/26"}}}
    return inventory.write_files({"net_maps/rack1.yml": first_map, "net_maps/rack2.yml": second_map})


@pytest.mark.parametrize("command", [["render"], ["check"], ["net", "lock"], ["show", "r1-a"]])
def test_overlap_between_maps_of_one_address_space_is_rejected(inventory, command):
    result = write_two_maps(inventory).run_command(*command)
    assert result.returncode == 1
    assert_contains(result.stdout + result.stderr, "network-overlap", "rack1.yml:", "rack2.yml:")


def test_overlap_does_not_affect_the_nodes_of_other_maps(inventory):
    other_map = {"nodes": ["x"], "networks": {"lan": {"cidr": "10.9.0.0/24"}}}
    add_nodes(write_two_maps(inventory), "x").write_files({"net_maps/other.yml": other_map})
    assert get_net_parameter(inventory, "x")["lan"]["address"] == "10.9.0.2"


def test_different_address_spaces_may_reuse_a_range(inventory):
    write_two_maps(inventory, address_space="remote").run_expecting_success("render")
    assert get_addresses(inventory, "lan") == {"r1-a": "10.0.1.2", "r2-a": "10.0.1.2"}
    spaces = [network["address_space"] for network in inventory.run_json("net")["networks"]]
    assert spaces == ["default", "remote"]


def test_offsets_apply_to_each_family(inventory):
    network = {
        "cidr": ["10.0.0.64/26", "fd00::/120"],
        "gateway": -1,
        "range": "10..19",
        "reserved": [10, "11..12"],
        "pools": {"dhcp": "40..-2"},
        "dns": 3,
        "hosts": ["api"],
        "fixed": {"api": "5"},
    }
    net = get_net_parameter(set_networks(add_nodes(inventory, "a"), mgmt=network), "a")["mgmt"]
    assert (net["address"], net["address6"]) == ("10.0.0.77", "fd00::d")
    assert (net["gateway"], net["gateway6"]) == ("10.0.0.126", "fd00::ff")
    assert (net["hosts"], net["hosts6"]) == ({"api": "10.0.0.69"}, {"api": "fd00::5"})
    assert net["pools"] == {"dhcp": {"start": "10.0.0.104", "end": "10.0.0.125"}}
    assert net["dns"] == ["10.0.0.67", "fd00::3"]


def test_gateway_offset_combines_with_a_link_local_address(inventory):
    cidrs = [{"from": "10.16.0.0/16", "prefix": 24}, {"from": "fd00::/48", "prefix": 64}]
    set_networks(add_nodes(inventory, "a"), mgmt={"cidr": cidrs, "gateway": [1, "fe80::1"]})
    net = get_net_parameter(inventory, "a")["mgmt"]
    assert (net["gateway"], net["gateway6"]) == ("10.16.0.1", "fe80::1")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"gateway": 64}, "is an offset outside its network"),
        ({"gateway": -64}, "is an offset outside its network"),
        ({"gateway": [1, 2]}, "second gateway"),
        ({"range": "20..10"}, "from a lower to a higher offset"),
        ({"gateway": "10.16.0.1"}, "must be an offset"),
        ({"fixed": {"a": "10.16.0.9"}}, "must be an offset"),
        ({"fixed": {"typo": 9}}, "unknown name `typo`"),
        ({"cidr": "10.0.0.0/24"}, "has `per`, but no supernet"),
        ({"cidr": {"from": "10.16.0.0/16", "prefix": 8}}, "must be from 16 to 32"),
        ({"cidr": {"from": "10.16.0.0/16", "prefix": 300}}, "must be from 16 to 32"),
        ({"cidr": {"from": "10.16.0.1/16", "prefix": 24}}, "host bits are set"),
        ({"cidr": {"from": "10.16.0.0/16"}}, "lacks the key `prefix`"),
        ({"cidr": {"from": "10.16.0.0/16", "prefx": 24}}, "is not a known key"),
        ({"allocate": False, "fixed": {"a": 9}}, "`allocate` is false"),
    ],
)
def test_invalid_definition_is_rejected(inventory, keys, expected):
    set_networks(add_rack_nodes(inventory, a="r1"), mgmt=create_rack_network(**keys))
    assert_contains(inventory.run_expecting_error("net", "lock"), expected, "lab.yml:")
    assert not (inventory.root / LOCK).exists()


def test_members_share_a_host_address_without_allocation(inventory):
    add_nodes(inventory, "ns1", "ns2", parameters={"loopback": "${_net:service:hosts:resolver}"})
    set_networks(inventory, service={"cidr": "203.0.113.53/32", "allocate": False, "hosts": ["resolver"]})
    inventory.run_expecting_success("render")
    assert [inventory.run_json("show", node, "loopback") for node in ("ns1", "ns2")] == ["203.0.113.53"] * 2
    assert "address" not in get_net_parameter(inventory, "ns1")["service"]
    assert read_lock_lines(inventory) == ["service 203.0.113.53 host resolver"]


def test_address_fixed_for_two_nodes_suggests_allocate_false(inventory):
    network = {"cidr": "203.0.113.53/32", "fixed": {"ns1": "203.0.113.53", "ns2": "203.0.113.53"}}
    set_networks(add_nodes(inventory, "ns1", "ns2"), service=network)
    assert_contains(inventory.run_expecting_error("render"), "address-twice", "allocate: false")


def test_each_value_gets_a_subnet_in_natural_order(inventory):
    cidrs = [{"from": "10.16.0.0/16", "prefix": 26}, {"from": "fd00:16::/48", "prefix": 64}]
    add_rack_nodes(inventory, a="r10", b="r2", c="r2", d=7)
    set_networks(inventory, mgmt=create_rack_network(cidr=cidrs, fixed={"a": 20, "b": 20}))
    inventory.run_expecting_success("render")
    assert inventory.read_file(LOCK).splitlines()[1] == "version 2"
    assert get_addresses(inventory) == {
        "a": "10.16.0.148",
        "b": "10.16.0.84",
        "c": "10.16.0.74",
        "d": "10.16.0.10",
    }
    assert get_addresses(inventory, key="gateway6")["a"] == "fd00:16:0:2::1"
    assert [network["per_value"] for network in inventory.run_json("net")["networks"]] == ["7", "r2", "r10"]


def test_maps_of_one_address_space_share_a_supernet(inventory):
    add_nodes(inventory, "a", "b")
    first = {
        "small": {"cidr": {"from": "10.0.0.0/16", "prefix": 26}},
        "typed": {"cidr": "10.0.1.0/28", "primary": True},
    }
    second = {
        name: {"cidr": {"from": "10.0.0.0/16", "prefix": size}} for name, size in [("x", 24), ("y", 26)]
    }
    inventory.write_files({"net_maps/a.yml": {"networks": first}, "net_maps/b.yml": {"networks": second}})
    inventory.run_expecting_success("net", "lock")
    assert list_subnet_lines(inventory, "net_maps/a.lock") == ["small 10.0.0.0/26 subnet"]
    assert list_subnet_lines(inventory, "net_maps/b.lock") == [
        "x 10.0.2.0/24 subnet",
        "y 10.0.0.64/26 subnet",
    ]


@pytest.mark.parametrize("allocate", [True, False])
def test_unlocked_subnet_is_a_preview(inventory, allocate):
    set_networks(add_rack_nodes(inventory, a="r1"), mgmt=create_rack_network(allocate=allocate))
    assert "address-preview" in inventory.run_command("show", "a").stderr
    assert inventory.run_json("net")["networks"][0]["subnets"][0]["state"] == "preview"
    assert "address-unlocked" in inventory.run_expecting_error("render", "--locked")
    assert "address-unlocked" in inventory.run_command("pillar", "a").stdout
    assert not (inventory.root / LOCK).exists()


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, "is not defined"),
        ({"rack": ""}, "is empty"),
        ({"rack": None}, "selects the subnet, is"),
        ({"rack": ["r1"]}, "selects the subnet, is"),
        ({"rack": "${_net:mgmt:cidr}"}, "cannot depend on it"),
        ({"rack": "${_net:mgmt:nodes:a}"}, "cannot depend on it"),
        ({"rack": "$[ exports:rack ]"}, "cannot depend on a query"),
    ],
)
def test_invalid_value_fails_only_its_node_and_new_addresses(inventory, parameters, expected):
    set_networks(add_rack_nodes(inventory, a="r1"), mgmt=create_rack_network())
    inventory.run_expecting_success("net", "lock")
    lock = inventory.read_file(LOCK)
    add_nodes(inventory, "broken", parameters=parameters)
    assert_contains(inventory.run_expecting_error("show", "broken"), expected, "lab.yml:")
    assert get_net_parameter(inventory, "a")["mgmt"]["address"] == "10.16.0.10"
    for command in (["render"], ["net", "lock"], ["net", "prune", "--yes"]):
        inventory.run_expecting_error(*command)
    assert inventory.read_file(LOCK) == lock


def test_reference_to_a_node_of_another_subnet(inventory):
    set_networks(add_rack_nodes(inventory, b="r2"), mgmt=create_rack_network())
    parameters = {"rack": "r${number}", "number": 1, "peer": "${_net:mgmt:nodes:b}"}
    assert add_nodes(inventory, "a", parameters=parameters).run_json("show", "a", "peer") == "10.16.0.74"


def test_hosts_of_each_subnet_have_distinct_names(inventory):
    add_rack_nodes(inventory, a="r1", b="r2")
    set_networks(inventory, mgmt=create_rack_network(hosts=["tor"], fixed={"tor": 2}))
    inventory.run_expecting_success("render")
    lines = [line for line in inventory.read_file("rendered/hosts").splitlines() if "tor" in line]
    assert lines == ["10.16.0.2 mgmt.tor.r1.lab", "10.16.0.66 mgmt.tor.r2.lab"]


def test_selectors_match_through_the_index(inventory):
    selectors = {
        "prefix": {"nodes": ["r1-*"]},
        "suffix": {"nodes": ["*.fra"]},
        "infix": {"nodes": ["*-b?*"]},
        "bracket": {"nodes": ["[rs]2-*"]},
        "exact": {"nodes": ["s2-b1"]},
        "by_class": {"classes": ["web"]},
    }
    networks = {name: {"cidr": f"10.0.{i}.0/24", **keys} for i, (name, keys) in enumerate(selectors.items())}
    inventory.write_files({"classes/web.yml": {}, MAP: {"networks": networks}})
    add_nodes(add_nodes(inventory, "r1-a.fra", classes=["web"]), "s2-b1")
    assert set(get_net_parameter(inventory, "r1-a.fra")) == {"prefix", "suffix", "by_class"}
    assert set(get_net_parameter(inventory, "s2-b1")) == {"infix", "bracket", "exact"}


def test_documented_examples(inventory):
    run_page(inventory, "docs/subnets.md")
