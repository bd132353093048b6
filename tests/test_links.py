"""A node's links: the link keys of `_net`, `_bonds`, routes, and the `netplan` generator."""

import pytest

from net_support import MAP, add_nodes, get_net_parameter, set_networks
from pages import run_page
from support import REPOSITORY, assert_contains, load_yaml
from validators import generate_networkd_units

NETPLAN = "/etc/netplan/60-reclassify.yaml"
LAN = {"cidr": "10.0.1.0/24", "gateway": "10.0.1.1", "interface": "eno1"}
WAN = {"cidr": "10.0.2.0/24", "gateway": "10.0.2.1", "interface": "eno2"}
STORAGE = {"cidr": "10.0.3.0/24", "interface": "eno1"}
BOND = {"bond0": {"interfaces": ["eno1", "eno2"]}}
MAC = "02:00:00:00:01:01"


def write_node(inventory, networks, parameters=None, **options):
    """Writes a map with `networks`, and the node `a` with `parameters` and a netplan file."""
    files = {NETPLAN: {"generator": "netplan", "options": options}}
    return add_nodes(
        set_networks(inventory, **networks), "a", parameters={"_files": files} | (parameters or {})
    )


def render_netplan(inventory):
    """Returns the `network` of the netplan file of `a`, and the units that netplan generates from it."""
    inventory.run_expecting_success("render")
    units = generate_networkd_units(inventory.root / "rendered/files/a")
    return load_yaml(inventory.read_file(f"rendered/files/a{NETPLAN}"))["network"], units


def get_mtus(network):
    sections = [devices for name, devices in network.items() if name != "version"]
    return {name: device.get("mtu") for devices in sections for name, device in devices.items()}


def test_documented_examples(inventory):
    run_page(inventory, "docs/links.md")
    generate_networkd_units(inventory.root / "rendered/files/db1")


def test_net_parameter_has_each_link_key(inventory):
    link = {"mtu": 9000, "bridge": "br0", "domain": "lan.example", "primary": True, "default_route": True}
    routes = [{"to": "oob"}, {"to": "172.20.0.0/16", "via": -1, "metric": 5}]
    oob = {"cidr": "10.0.9.0/24", "bmc": True, "interface": "eno1"}
    net = get_net_parameter(write_node(inventory, {"lan": LAN | link | {"routes": routes}, "oob": oob}), "a")
    assert net["lan"].items() >= (link | {"device": "br0"}).items()
    assert net["lan"]["routes"] == [
        {"to": "10.0.9.0/24", "via": "10.0.1.1"},
        {"to": "172.20.0.0/16", "via": "10.0.1.254", "metric": 5},
    ]
    assert net["oob"]["bmc"] is True and "device" not in net["oob"]


def test_bridge_on_vlan_on_bond(inventory):
    mgmt = LAN | {"interface": "bond0", "vlan": 20, "bridge": "br-mgmt", "mtu": 9000, "domain": "lan.example"}
    bond = {"interfaces": ["eno1", MAC], "mode": "802.3ad", "lacp_rate": "fast", "hash_policy": "layer3+4"}
    network, units = render_netplan(write_node(inventory, {"mgmt": mgmt}, {"_bonds": {"bond0": bond}}))
    assert get_mtus(network) == dict.fromkeys(
        ["eno1", "enx020000000101", "bond0", "bond0.20", "br-mgmt"], 9000
    )
    assert_contains(
        units["bond0.netdev"], "Mode=802.3ad", "LACPTransmitRate=fast", "MIIMonitorSec=100ms", "layer3+4"
    )
    assert_contains(units["enx020000000101.network"], f"MACAddress={MAC}", "Bond=bond0")
    assert_contains(units["bond0.20.network"], "Bridge=br-mgmt")
    assert_contains(
        units["br-mgmt.network"], "Address=10.0.1.2/24", "Gateway=10.0.1.1", "Domains=lan.example"
    )


def test_extra_may_define_the_interface_as_another_kind(inventory):
    extra = {"ethernets": {"eno1": {}, "eno2": {}}, "bonds": {"bond0": {"interfaces": ["eno1", "eno2"]}}}
    network, units = render_netplan(
        write_node(inventory, {"mgmt": LAN | {"vlan": 20, "interface": "bond0"}}, extra=extra)
    )
    assert list(network["ethernets"]) == ["eno1", "eno2"]
    assert_contains(units["bond0.network"], "VLAN=bond0.20")


def test_extra_appends_lists_and_null_removes_a_key(inventory):
    extra = {"ethernets": {"eno1": {"addresses": ["10.9.0.1/32"], "routes": None, "optional": True}}}
    network, _ = render_netplan(write_node(inventory, {"lan": LAN}, extra=extra))
    assert network["ethernets"]["eno1"] == {
        "dhcp4": False,
        "addresses": ["10.0.1.2/24", "10.9.0.1/32"],
        "optional": True,
    }


def test_jumbo_frames_raise_the_parent_but_not_its_other_networks(inventory):
    networks = {
        "lan": LAN,
        "storage": STORAGE | {"vlan": 30, "mtu": 9000},
        "plain": {"cidr": "10.0.4.0/24", "interface": "eno1", "vlan": 40},
        "small": {"cidr": "10.0.5.0/24", "interface": "eno2", "vlan": 50, "mtu": 1400},
    }
    network, _ = render_netplan(write_node(inventory, networks))
    assert get_mtus(network) == {
        "eno1": 9000,
        "eno1.30": 9000,
        "eno1.40": 1500,
        "eno2": None,
        "eno2.50": 1400,
    }
    assert network["ethernets"]["eno1"]["routes"] == [{"to": "default", "via": "10.0.1.1", "mtu": 1500}]


def test_nic_without_a_name_is_matched_by_mac(inventory):
    networks = {"lan": {"cidr": "10.0.1.0/24"}, "storage": {"cidr": "10.0.3.0/24", "vlan": 30}}
    overrides = {"lan": {"mac": MAC}, "storage": {"mac": MAC.replace(":", "-")}}
    network, units = render_netplan(write_node(inventory, networks, {"_net": overrides}))
    assert list(network["ethernets"]) == ["enx020000000101"]
    assert_contains(
        units["enx020000000101.network"], f"MACAddress={MAC}", "Address=10.0.1.2/24", "VLAN=vlan30"
    )
    assert get_net_parameter(inventory, "a")["storage"]["device"] == "vlan30"


def test_class_overrides_mtu_bridge_and_routes(inventory):
    lan = LAN | {"mtu": 1400, "routes": [{"to": "172.20.0.0/16"}]}
    networks = {"lan": lan, "far": {"cidr": "10.7.0.0/24", "nodes": ["b"]}}
    overrides = {
        "lan": {"mtu": 9000, "bridge": "br0", "routes": [{"to": "far", "via": 9}]},
        "far": {"mtu": 9000},
    }
    network, _ = render_netplan(write_node(inventory, networks, {"_net": overrides}))
    assert get_mtus(network) == {"eno1": 9000, "br0": 9000}
    assert network["bridges"]["br0"]["routes"][1:] == [
        {"to": "172.20.0.0/16", "via": "10.0.1.1"},
        {"to": "10.7.0.0/24", "via": "10.0.1.9"},
    ]
    assert get_net_parameter(inventory, "a")["lan"]["device"] == "br0"


def test_dual_stack_route_to_a_network_of_another_map(inventory):
    ams = {"nodes": ["other"], "networks": {"lan": {"cidr": ["10.8.0.0/24", "fd00:8::/64"]}}}
    lan = {"cidr": ["10.0.1.0/24", "fd00:1::/64"], "gateway": ["10.9.0.1", "fe80::1"], "interface": "eno1"}
    write_node(
        inventory.write_files({"net_maps/ams.yml": ams}), {"lan": lan | {"routes": [{"to": "ams/lan"}]}}
    )
    assert render_netplan(inventory)[0]["ethernets"]["eno1"]["routes"] == [
        {"to": "default", "via": "10.9.0.1", "on-link": True},
        {"to": "default", "via": "fe80::1"},
        {"to": "10.8.0.0/24", "via": "10.9.0.1", "on-link": True},
        {"to": "fd00:8::/64", "via": "fe80::1"},
    ]


def test_node_replaces_the_routes_and_removes_the_bond_of_a_class(inventory):
    parameters = {"_bonds": {"~bond0": None}, "_net": {"lan": {"~routes": [{"to": "172.21.0.0/16"}]}}}
    write_node(inventory, {"lan": LAN | {"routes": [{"to": "172.20.0.0/16"}]}}, parameters)
    node = load_yaml(inventory.read_file("nodes/a.yml")) | {"classes": ["hardware"]}
    inventory.write_files({"classes/hardware.yml": {"parameters": {"_bonds": BOND}}, "nodes/a.yml": node})
    network, _ = render_netplan(inventory)
    assert "bonds" not in network
    assert [route["to"] for route in network["ethernets"]["eno1"]["routes"]] == ["default", "172.21.0.0/16"]


def test_network_without_allocation_gives_the_host_no_address_or_route(inventory):
    guests = WAN | {"allocate": False, "bridge": "br0"}
    write_node(inventory, {"lan": LAN}).write_files({"net_maps/vm.yml": {"networks": {"guests": guests}}})
    assert render_netplan(inventory)[0]["bridges"] == {"br0": {"interfaces": ["eno2"]}}


def test_bmc_address_stays_off_the_host(inventory):
    network, _ = render_netplan(write_node(inventory, {"oob": WAN | {"bmc": True}, "lan": LAN}))
    assert list(network["ethernets"]) == ["eno1"]
    assert_contains(inventory.read_file("rendered/hosts"), "10.0.2.2 oob.a\n", "10.0.1.2 a lan.a\n")


@pytest.mark.parametrize("other_map", ["ceph", "zfs"])
def test_default_route_and_name_do_not_depend_on_file_names(inventory, other_map):
    write_node(inventory, {"lan": LAN}).write_files({f"net_maps/{other_map}.yml": {"networks": {"wan": WAN}}})
    assert_contains(inventory.run_expecting_error("render"), "ambiguous-default-route", "ambiguous-primary")
    set_networks(inventory, lan=LAN | {"default_route": True, "primary": True})
    _, units = render_netplan(inventory)
    assert "Gateway=10.0.1.1" in units["eno1.network"] and "Gateway" not in units["eno2.network"]
    assert_contains(inventory.read_file("rendered/hosts"), "10.0.1.2 a lan.a\n", "10.0.2.2 wan.a\n")


@pytest.mark.parametrize(
    ("lan_keys", "parameters"),
    [
        ({"default_route": False}, {}),
        ({}, {"_net": {"wan": {"default_route": True}}}),
        ({"default_route": True}, {"_net": {"lan": {"default_route": False}}}),
        ({"default_route": True}, {"netplan": {"default_route": "wan"}}),
    ],
)
def test_default_route_selection(inventory, lan_keys, parameters):
    _, units = render_netplan(write_node(inventory, {"lan": LAN | lan_keys, "wan": WAN}, parameters))
    assert "Gateway=10.0.2.1" in units["eno2.network"] and "Gateway" not in units["eno1.network"]


def test_router_has_no_route_through_itself(inventory):
    lan = LAN | {"fixed": {"a": "10.0.1.1"}, "routes": [{"to": "172.20.0.0/16"}]}
    _, units = render_netplan(write_node(inventory, {"lan": lan, "wan": WAN}))
    assert "Gateway=10.0.2.1" in units["eno2.network"] and "Gateway" not in units["eno1.network"]


def test_k3s_network_is_first_on_a_shared_device(inventory):
    k3s = {"cluster": "lab", "version": "v1.34.3+k3s1", "network": "storage"}
    network, _ = render_netplan(write_node(inventory, {"lan": LAN, "storage": STORAGE}, {"_k3s": k3s}))
    assert network["ethernets"]["eno1"]["addresses"] == ["10.0.3.2/24", "10.0.1.2/24"]


def test_released_template_still_renders(inventory):
    template = (REPOSITORY / "tests/cases/network/released-netplan.yaml.j2").read_bytes()
    parameters = {"_files": {NETPLAN: {"template": "netplan.j2"}}, "netplan": {"default_route": "wan"}}
    write_node(inventory, {"lan": LAN, "wan": WAN | {"vlan": 7}}, parameters)
    _, units = render_netplan(inventory.write_files({"templates/netplan.j2": template}))
    assert_contains(units["eno2.7.network"], "Address=10.0.2.2/24", "Gateway=10.0.2.1")


def test_net_and_bonds_are_ordinary_parameters_without_maps(inventory):
    add_nodes(inventory, "a", parameters={"_net": {"x": {"cidr": 1}}, "_bonds": [1]}).run_expecting_success(
        "render"
    )


def override_lan(**keys):
    return {"lan": LAN}, {"_net": {"lan": keys}}


def add_route(**route):
    return {"lan": LAN | {"routes": [route]}}, {}


def define_bond(**keys):
    return {"lan": LAN | {"interface": "bond0"}}, {"_bonds": {"bond0": BOND["bond0"] | keys}}


# Each case has networks, parameters, the expected code and text, and the number of reported lines.
INVALID_LINKS = {
    "two gateways": ({"lan": LAN, "wan": WAN}, {}, "ambiguous-default-route", "a `gateway`", 2),
    "two default routes": (
        {"lan": LAN | {"default_route": True}, "wan": WAN | {"default_route": True}},
        {},
        "ambiguous-default-route",
        "both have `default_route`",
        2,
    ),
    "default route without gateway": (
        {"lan": STORAGE | {"default_route": True}},
        {},
        "bad-route",
        "no `gateway`",
        2,
    ),
    "two primaries": (
        {"lan": LAN | {"primary": True}, "storage": STORAGE | {"primary": True}},
        {},
        "ambiguous-primary",
        "both have",
        2,
    ),
    "via off the network": (*add_route(to="172.20.0.0/16", via="10.0.2.1"), "bad-route", "not a host", 2),
    "via is the broadcast address": (*add_route(to="172.20.0.0/16", via=255), "bad-route", "not a host", 2),
    "via of a class": (
        *override_lan(routes=[{"to": "172.20.0.0/16", "via": "10.0.2.1"}]),
        "bad-route",
        "not a host",
        2,
    ),
    "route of another family": (*add_route(to="fd00::/8"), "bad-route", "no next hop", 2),
    "unknown route target": (*add_route(to="ams/lan"), "bad-route", "is not a CIDR", 1),
    "second default route": (*add_route(to="0.0.0.0/0", via=9), "bad-route", "same destination", 2),
    "NIC in two bonds": (
        {"lan": LAN | {"interface": "bond0"}},
        {"_bonds": BOND | {"bond1": {"interfaces": ["eno2"]}}},
        "bad-link",
        "listed twice",
        2,
    ),
    "addressed bond member": ({"lan": LAN}, {"_bonds": BOND}, "bad-link", "also has a network", 2),
    "VLAN on a bond member": ({"lan": LAN | {"vlan": 5}}, {"_bonds": BOND}, "bad-link", "also has a VLAN", 2),
    "bond in itself": (*define_bond(interfaces=["bond0"]), "bad-link", "is not a NIC", 2),
    "empty bond": (*define_bond(interfaces=[]), "bad-link", "must not be empty", 1),
    "unknown bond mode": (*define_bond(mode="lacp"), "bad-link", "802.3ad", 1),
    "LACP rate without LACP": (*define_bond(lacp_rate="fast"), "bad-link", "is only for", 1),
    "VLAN twice": (
        {"lan": LAN | {"vlan": 5}, "storage": STORAGE | {"vlan": 5}},
        {},
        "bad-link",
        "one VLAN on one link",
        2,
    ),
    "addressed bridge port": (
        {"lan": LAN | {"bridge": "br0"}, "storage": STORAGE},
        {},
        "bad-link",
        "also has a network",
        2,
    ),
    "bridge with two ports": (
        {"lan": LAN | {"bridge": "br0"}, "storage": STORAGE | {"bridge": "br0", "vlan": 5}},
        {},
        "bad-link",
        "same name",
        2,
    ),
    "device cycle": (
        {"lan": LAN | {"interface": "br0", "vlan": 5, "bridge": "br0"}},
        {},
        "bad-link",
        "cycle",
        2,
    ),
    "two MTUs on a device": (
        {"lan": LAN | {"mtu": 1500}, "storage": STORAGE | {"mtu": 9000}},
        {},
        "bad-link",
        "differ in `mtu`",
        2,
    ),
    "MTU too small for IPv6": (
        {"lan": {"cidr": "fd00::/64", "interface": "eno1", "mtu": 1000}},
        {},
        "bad-link",
        "1280",
        2,
    ),
    "long device name": (*override_lan(interface="a-very-long-interface"), "bad-link", "device name", 1),
    "glob in a device name": (*override_lan(interface="en*"), "bad-link", "device name", 1),
    "invalid MAC": (*override_lan(mac="02:00"), "bad-link", "MAC address", 1),
    "invalid VLAN": (*override_lan(vlan=5000), "bad-map", "4094", 1),
    "unknown key": (*override_lan(interfce="eno2"), "unknown-key", "did you mean `interface`", 1),
    "unknown network": (
        {"lan": LAN},
        {"_net": {"lam": {"mtu": 9000}}},
        "network-not-found",
        "did you mean `lan`",
        1,
    ),
    "read-only key": (*override_lan(bmc=True), "address-override", "only the map", 2),
    "primary BMC": ({"lan": LAN | {"bmc": True, "primary": True}}, {}, "bad-map", "`bmc` network", 2),
}


@pytest.mark.parametrize("case", INVALID_LINKS)
def test_invalid_link_is_refused_without_a_netplan_file(inventory, case):
    networks, parameters, code, text, line_count = INVALID_LINKS[case]
    add_nodes(set_networks(inventory, **networks), "a", parameters=parameters)
    assert_contains(inventory.run_expecting_error("render"), f"[{code}]", text)
    error = inventory.run_expecting_error("check")
    assert_contains(error, f"[{code}]", text)
    assert error.count("--> ") + error.count("::: ") >= line_count, error
    assert not (inventory.root / MAP).with_suffix(".lock").exists()


@pytest.mark.parametrize("command", ["render", "check", "net audit"])
def test_mac_on_two_nodes_is_refused(inventory, command):
    add_nodes(
        set_networks(inventory, lan=LAN), "a", parameters={"_net": {"lan": {"mac": "0A:00:00:00:01:01"}}}
    )
    add_nodes(inventory, "b", parameters={"_bonds": {"bond0": {"interfaces": ["0a-00-00-00-01-01"]}}})
    assert_contains(
        inventory.run_expecting_error(*command.split()), "duplicate-mac", "nodes/a.yml", "nodes/b.yml"
    )


@pytest.mark.parametrize(
    ("network", "options", "expected"),
    [
        ({"cidr": "10.0.1.0/24"}, {}, "needs the `interface` or `mac` of `lan`"),
        (LAN, {"extras": {}}, "did you mean `extra`"),
        (LAN, {"extra": {"ethernet": {}}}, "did you mean `ethernets`"),
        (LAN | {"bridge": "br0"}, {"extra": {"ethernets": {"br0": {}}}}, "already defined under `bridges`"),
    ],
)
def test_generator_refuses_invalid_input(inventory, network, options, expected):
    assert_contains(
        write_node(inventory, {"lan": network}, **options).run_expecting_error("render"), expected
    )
