"""The parameters that a network map defines, and the validation of maps."""

import json

import pytest

from net_support import LOCK, MAP, add_nodes, get_addresses, get_net_parameter, read_lock_lines, set_networks
from pages import extract_files, list_blocks, run_consoles
from support import assert_contains


@pytest.fixture
def three_node_inventory(inventory):
    return add_nodes(inventory, "n1", "n2", "n10")


def test_every_network_key_appears_in_the_pillar(three_node_inventory):
    mgmt = {
        "cidr": ["fd00:4::/64", "10.4.0.0/24"],
        "gateway": ["10.4.0.10", "fe80::1"],
        "range": ["10.4.0.10-10.4.0.99", "fd00:4::100-fd00:4::1ff"],
        "reserved": ["10.4.0.12", "10.4.0.13-10.4.0.15"],
        "pools": {"dhcp": ["10.4.0.16/30", "fd00:4::1:0/112"]},
        "dns": ["10.4.0.20"],
        "hosts": ["api"],
        "fixed": {"n2": "10.4.0.200"},
        "vlan": 300,
        "interface": "eno1",
    }
    assert "warning" not in set_networks(three_node_inventory, mgmt=mgmt).run_command("render").stderr
    assert get_net_parameter(three_node_inventory, "n1")["mgmt"] == {
        "address": "10.4.0.21",
        "cidr": "10.4.0.0/24",
        "prefix": 24,
        "netmask": "255.255.255.0",
        "gateway": "10.4.0.10",
        "hosts": {"api": "10.4.0.11"},
        "pools": {"dhcp": {"start": "10.4.0.16", "end": "10.4.0.19"}},
        "address6": "fd00:4::101",
        "cidr6": "fd00:4::/64",
        "prefix6": 64,
        "netmask6": "ffff:ffff:ffff:ffff::",
        "gateway6": "fe80::1",
        "hosts6": {"api": "fd00:4::100"},
        "pools6": {"dhcp": {"start": "fd00:4::1:0", "end": "fd00:4::1:ffff"}},
        "dns": ["10.4.0.20"],
        "vlan": 300,
        "interface": "eno1",
        "device": "eno1.300",
    }
    assert get_addresses(three_node_inventory) == {"n1": "10.4.0.21", "n2": "10.4.0.200", "n10": "10.4.0.22"}


@pytest.mark.parametrize(
    ("cidr", "expected"),
    [
        ("10.0.0.0/24", ["10.0.0.2", "10.0.0.3"]),
        ("10.0.0.0/30", ["10.0.0.2"]),
        ("10.0.0.4/31", ["10.0.0.4", "10.0.0.5"]),
        ("255.255.255.255/32", ["255.255.255.255"]),
        ("fd00::/64", ["fd00::2", "fd00::3"]),
        ("fd00::/127", ["fd00::", "fd00::1"]),
        ("::/0", ["::2"]),
    ],
)
def test_default_range_depends_on_prefix_length(inventory, cidr, expected):
    set_networks(add_nodes(inventory, *"ab"[: len(expected)]), mgmt={"cidr": cidr}).run_expecting_success(
        "render"
    )
    assert list(get_addresses(inventory).values()) == expected


def test_inventory_without_maps_has_no_net_parameter(three_node_inventory):
    three_node_inventory.run_expecting_success("render")
    assert "_net" not in three_node_inventory.run_json("show", "n1")["parameters"]
    assert not (three_node_inventory.root / "rendered/hosts").exists()
    assert_contains(three_node_inventory.run_command("net").stderr, "no networks")


def test_membership_by_name_and_inherited_class(three_node_inventory):
    three_node_inventory.write_files({"classes/edge.yml": {}, "classes/proxy.yml": {"classes": ["edge"]}})
    add_nodes(three_node_inventory, "n2", "other", classes=["proxy"])
    networks = {"mgmt": {"cidr": "10.0.0.0/24"}, "public": {"cidr": "10.9.0.0/24", "classes": ["edge"]}}
    three_node_inventory.write_files({MAP: {"nodes": ["n*"], "networks": networks}})
    three_node_inventory.write_files(
        {"net_maps/far.yaml": {"nodes": "other", "networks": {"mgmt": {"cidr": "10.5.0.0/24"}}}}
    )
    assert get_addresses(three_node_inventory) == {
        "n1": "10.0.0.2",
        "n2": "10.0.0.3",
        "n10": "10.0.0.4",
        "other": "10.5.0.2",
    }
    assert get_addresses(three_node_inventory, "public") == {"n2": "10.9.0.2"}


def test_device_is_derived_from_overridden_interface(three_node_inventory):
    set_networks(three_node_inventory, mgmt={"cidr": "10.0.0.0/24", "vlan": 300, "interface": "eno1"})
    add_nodes(
        three_node_inventory,
        "n2",
        parameters={"nic": "enp129s0f1np1", "_net": {"mgmt": {"interface": "${nic}"}}},
    )
    add_nodes(three_node_inventory, "n10", parameters={"_net": {"mgmt": {"device": "br-mgmt"}}})
    assert get_addresses(three_node_inventory, key="device") == {
        "n1": "eno1.300",
        "n2": "vlan300",
        "n10": "br-mgmt",
    }


def test_address_override_is_rejected(three_node_inventory):
    add_nodes(three_node_inventory, "n1", parameters={"_net": {"mgmt": {"address": "10.0.0.3"}}})
    message = set_networks(three_node_inventory, mgmt={"cidr": "10.0.0.0/24"}).run_expecting_error("render")
    assert_contains(message, "only the map may set `_net:mgmt:address`", "nodes/n1.yml:4", "`fixed`")


def test_reference_to_another_nodes_address(three_node_inventory):
    set_networks(three_node_inventory, mgmt={"cidr": ["10.0.0.0/24", "fd00::/64"]})
    add_nodes(
        three_node_inventory, "n1", parameters={"peer": "${_net:mgmt:nodes:n10} $<_net:mgmt:nodes6:n2>"}
    )
    assert three_node_inventory.run_json("show", "n1", "peer") == "10.0.0.4 fd00::3"
    assert "nodes" not in get_net_parameter(three_node_inventory, "n1")["mgmt"]
    add_nodes(three_node_inventory, "n1", parameters={"peer": "${_net:mgmt:nodes:n100}"})
    assert_contains(
        three_node_inventory.run_expecting_error("show", "n1"), "node `n100`", "did you mean `n10`"
    )


INVALID_MAPS = {
    "duplicate address": (
        "fixed:\n  n1: 10.0.0.5\n  n2: 10.0.0.5",
        ["`n1` and node `n2` hold the same", ":5:", "6 |"],
    ),
    "outside": ("fixed: {n1: 10.0.1.5}", ["`networks:mgmt:fixed:n1` is outside", ":4:", "3 |"]),
    "reserved": (
        "fixed: {n1: 10.0.0.5}\nreserved: [10.0.0.4/30]",
        ["`n1` on `mgmt` is reserved", ":4:", "5 |"],
    ),
    "pool": ("fixed: {n1: 10.0.0.5}\npools: {dhcp: 10.0.0.5-10.0.0.9}", ["in the pool `dhcp`", ":4:", "5 |"]),
    "broadcast": ("fixed: {n1: 10.0.0.255}", ["broadcast"]),
    "two fixed": ("fixed: {n1: [10.0.0.5, 10.0.0.6]}", ["second address"]),
    "unknown fixed name": ("fixed: {n11: 10.0.0.5}", ["unknown name `n11`", "did you mean"]),
    "unknown key": (
        "gatway: 10.0.0.1",
        ["`networks:mgmt:gatway` is not a known key", "did you mean `gateway`"],
    ),
    "unknown class": ("classes: [edg]", ["class `edg`", ":4:"]),
    "full": ("range: 10.0.0.5-10.0.0.5", ["3 needed, 1 free, 2 short", "node `n2`", "net prune"]),
    "range outside": ("range: 10.0.0.5-10.0.1.5", ["is outside"]),
    "reversed range": ("range: 10.0.0.9-10.0.0.5", ["from a lower to a higher"]),
    "truncated range": ("range: 10.0.0.9-20", ["`first-last`"]),
    "leading zero": ("gateway: 10.0.0.010", ["is not a valid IP address"]),
    "gateway family": ("gateway: 'fd00::1'", ["family that `cidr` lacks"]),
    "pools overlap": ("pools: {a: 10.0.0.8/29, b: 10.0.0.15-10.0.0.20}", ["`a` and `b` of `mgmt` overlap"]),
    "vlan": ("vlan: 4095", ["1 to 4094"]),
    "duplicate host": ("hosts: [api, api]", ["duplicate name"]),
    "host with address": ("hosts: {api: 10.0.0.5}", ["its address in `fixed`"]),
    "bad glob": ("nodes: ['[n']", ["is not a valid glob"]),
}


@pytest.mark.parametrize("case", INVALID_MAPS)
@pytest.mark.parametrize("command", ["render", "net lock", "net"])
def test_invalid_map_is_rejected(three_node_inventory, case, command):
    keys, expected_text = INVALID_MAPS[case]
    text = "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n" + "".join(
        f"    {line}\n" for line in keys.splitlines()
    )
    assert_contains(
        three_node_inventory.write_files({MAP: text}).run_expecting_error(*command.split()),
        MAP,
        *expected_text,
    )
    assert (
        not (three_node_inventory.root / LOCK).exists()
        and not (three_node_inventory.root / "rendered").exists()
    )


@pytest.mark.parametrize(
    ("cidr", "expected_text"),
    [
        ("10.0.0.5/24", "the enclosing network is 10.0.0.0/24"),
        ("10.0.0.0", "with a prefix length"),
        (["10.0.0.0/24", "10.1.0.0/24"], "one IPv4 and one IPv6"),
        (None, "lacks the key `cidr`"),
    ],
)
def test_invalid_cidr_is_rejected(three_node_inventory, cidr, expected_text):
    assert_contains(
        set_networks(three_node_inventory, mgmt={"cidr": cidr}).run_expecting_error("render"), expected_text
    )


def test_overlapping_networks_are_rejected(three_node_inventory):
    set_networks(three_node_inventory, a={"cidr": "10.0.0.0/16"}, b={"cidr": "10.0.9.0/24"})
    assert_contains(
        three_node_inventory.run_expecting_error("render"), "`a` and `b` overlap", "lab.yml:5", "3 |"
    )


def test_duplicate_network_name_from_two_maps_is_rejected(three_node_inventory):
    set_networks(three_node_inventory, mgmt={"cidr": "10.0.0.0/24"})
    three_node_inventory.write_files(
        {"net_maps/far.yml": {"nodes": ["n2"], "networks": {"mgmt": {"cidr": "10.5.0.0/24"}}}}
    )
    for command in (["render"], ["net", "lock"]):
        assert_contains(
            three_node_inventory.run_expecting_error(*command),
            "two maps",
            "far.yml:4",
            "lab.yml:2",
            "in node n2",
        )


def test_gateway_outside_the_network_is_a_warning(three_node_inventory):
    result = set_networks(
        three_node_inventory, mgmt={"cidr": "10.0.0.0/24", "gateway": "10.9.0.1"}
    ).run_command("render")
    assert result.returncode == 0
    assert_contains(result.stderr, "warning[gateway-outside-network]")


def test_gateway_address_can_be_fixed_for_a_node(three_node_inventory):
    set_networks(
        three_node_inventory, mgmt={"cidr": "10.0.0.0/24", "gateway": "10.0.0.1", "fixed": {"n2": "10.0.0.1"}}
    )
    three_node_inventory.run_expecting_success("render")
    assert get_addresses(three_node_inventory)["n2"] == "10.0.0.1"


def test_net_json_output_equals_addresses_json(three_node_inventory):
    set_networks(
        three_node_inventory, mgmt={"cidr": ["10.0.0.0/29", "fd00::/48"]}, other={"cidr": "10.1.0.0/24"}
    ).run_expecting_success("render")
    data = three_node_inventory.run_json("net")
    assert data == json.loads(three_node_inventory.read_file("rendered/addresses.json"))
    ipv4_subnet, ipv6_subnet = data["networks"][0]["subnets"]
    assert (ipv4_subnet["free"], ipv4_subnet["free_ranges"], ipv6_subnet["free"]) == (
        2,
        ["10.0.0.5-10.0.0.6"],
        str(2**80 - 5),
    )
    assert ipv4_subnet["owners"][0] == {
        "address": "10.0.0.2",
        "kind": "node",
        "name": "n1",
        "state": "locked",
    }
    assert [
        network["name"] for network in three_node_inventory.run_json("net", "--network", "other")["networks"]
    ] == ["other"]
    assert_contains(
        three_node_inventory.run_expecting_error("net", "--network", "mgnt"), "did you mean `mgmt`"
    )
    assert_contains(three_node_inventory.run_expecting_error("net", "--map", "lap"), "did you mean `lab`")


def test_net_prints_no_json_for_an_invalid_map(three_node_inventory):
    set_networks(three_node_inventory, mgmt={"cidr": "10.0.0.0/30"})
    assert three_node_inventory.run_command("net", "-o", "json").stdout == ""


def test_hosts_file_has_short_and_qualified_names(inventory):
    set_networks(
        add_nodes(inventory, "n1"), a={"cidr": "10.0.0.0/24"}, b={"cidr": "10.1.0.0/24", "hosts": "api"}
    )
    inventory.run_expecting_success("render")
    assert inventory.read_file("rendered/hosts").splitlines() == [
        "# a in lab",
        "10.0.0.2 n1 a.n1",
        "# b in lab",
        "10.1.0.2 api b.api.lab",
        "10.1.0.3 b.n1",
    ]


def test_special_characters_in_names_are_quoted(inventory):
    names = ["a b", "x\n10.6.6.6 bank.example", "#c", 'q"', "y\r1", "z\u20281", "t\tab", "<<<<<<<"]
    networks = {"mgmt": {"cidr": "10.0.0.0/24", "hosts": names}, "o\n10.6.6.6 o": {"cidr": "10.1.0.0/24"}}
    set_networks(add_nodes(inventory, "größe", "two expected_text"), **networks).run_expecting_success(
        "render"
    )
    entries = [
        line for line in inventory.read_file("rendered/hosts").splitlines() if not line.startswith("#")
    ]
    assert [entry.split()[1:] for entry in entries] == [["größe", "mgmt.größe"]]
    assert len(read_lock_lines(inventory)) == len(names) + 4
    inventory.run_expecting_success("render", "--locked")
    assert sorted(get_net_parameter(inventory, "größe")["mgmt"]["hosts"]) == sorted(names)


def test_documented_example_runs(inventory):
    page = "docs/networks.md"
    run_consoles(add_nodes(inventory, "ctl01.lab", "wrk01.lab").write_files(extract_files(page)), page)
    assert list_blocks("docs/addresses.md", "text") == [inventory.read_file(LOCK)]
