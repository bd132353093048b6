"""The `dnsmasq` and `dns_zone` generators, and the networks in templates."""

import ipaddress
import re

import pytest

from dhcp_namespaces import IsolatedNetwork
from net_support import MAP, add_nodes, get_addresses, remove_node, set_networks
from support import assert_contains
from validators import validate_dnsmasq_file, validate_zone_file

LAN = {"cidr": "10.1.0.0/24", "interface": "eno1", "domain": "lan.example"}


def declare_file(inventory, generator, node="srv", parameters=None, **options):
    files = {"/out": {"generator": generator, "options": options}}
    return inventory.write_files(
        {f"nodes/{node}.yml": {"parameters": {"_files": files, **(parameters or {})}}}
    )


def add_client(inventory, name, mac, network="lan", **parameters):
    return add_nodes(inventory, name, parameters={"_net": {network: {"mac": mac}}, **parameters})


def render_dnsmasq_lines(inventory, node="srv"):
    inventory.run_expecting_success("render")
    path = inventory.root / f"rendered/files/{node}/out"
    validate_dnsmasq_file(path)
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def render_zone_records(inventory):
    inventory.run_expecting_success("render")
    return validate_zone_file(inventory.root / "rendered/files/srv/out")


def test_dual_stack_network_gets_ranges_options_reservations_and_names(inventory):
    lan = LAN | {
        "cidr": ["10.1.0.0/24", "fd00:1::/64"],
        "gateway": "10.1.0.1",
        "dns": ["10.9.0.53", "fd00:9::53"],
        "mtu": 9000,
        "pools": {"dhcp": "10.1.0.100-10.1.0.199"},
        "hosts": ["k3s_api"],
    }
    add_client(set_networks(inventory, lan=lan), "Web_1.fra", "AA-00-00-00-00-01")
    boot = {"bios": "pxelinux.0", "server": "10.9.0.69"}
    declare_file(inventory, "dnsmasq", networks=["lan"], boot=boot, lease_time=600, extra=["log-dhcp"])
    assert render_dnsmasq_lines(inventory) == [
        "bind-dynamic",
        "listen-address=10.1.0.4",
        "listen-address=fd00:1::4",
        "dhcp-match=set:bios,option:client-arch,0",
        "dhcp-boot=tag:bios,pxelinux.0,,10.9.0.69",
        "dhcp-range=set:net-10.1.0.0-24,10.1.0.100,10.1.0.199,255.255.255.0,600",
        "dhcp-option=tag:net-10.1.0.0-24,option:router,10.1.0.1",
        "dhcp-option=tag:net-10.1.0.0-24,option:dns-server,10.9.0.53",
        "dhcp-option=tag:net-10.1.0.0-24,option:mtu,9000",
        "domain=lan.example,10.1.0.0/24",
        "dhcp-range=set:net-fd00-1---64,fd00:1::,static,64,600",
        "dhcp-option=tag:net-fd00-1---64,option6:dns-server,[fd00:9::53]",
        'dhcp-option=tag:net-fd00-1---64,option6:domain-search,"lan.example"',
        "dhcp-host=aa:00:00:00:00:01,10.1.0.2,[fd00:1::2],web-1",
        "domain-needed",
        "local=/lan.example/",
        "host-record=web-1.lan.example,10.1.0.2,fd00:1::2",
        "host-record=k3s-api.lan.example,10.1.0.3,fd00:1::3",
        "host-record=srv.lan.example,10.1.0.4,fd00:1::4",
        "log-dhcp",
    ]


@pytest.mark.parametrize("name", ["42", "12h", "ignore", "infinite"])
def test_reservation_omits_a_name_that_dnsmasq_would_misread(inventory, name):
    add_client(set_networks(inventory, lan=LAN), name, "aa:00:00:00:00:01")
    lines = render_dnsmasq_lines(declare_file(inventory, "dnsmasq", networks="lan"))
    assert {"dhcp-host=aa:00:00:00:00:01,10.1.0.2", f"host-record={name}.lan.example,10.1.0.2"} <= set(lines)


def test_invalid_mac_is_rejected_and_a_removed_node_is_omitted(inventory):
    declare_file(set_networks(inventory, lan=LAN), "dnsmasq", networks="lan")
    add_client(inventory, "old", "aa:00:00:00:00:01,ignore")
    assert_contains(inventory.run_expecting_error("render"), "MAC address", "old.yml:")
    assert "old" in "".join(render_dnsmasq_lines(add_client(inventory, "old", "aa:00:00:00:00:01")))
    remove_node(inventory, "old")
    assert "old" not in "".join(render_dnsmasq_lines(inventory))


def test_pool_that_contains_the_gateway_is_rejected(inventory):
    set_networks(inventory, lan=LAN | {"gateway": "10.1.0.254", "pools": {"dhcp": "10.1.0.100-10.1.0.254"}})
    error = declare_file(inventory, "dnsmasq", networks="lan").run_expecting_error("check")
    assert_contains(error, "contains 10.1.0.254, which is the gateway", "lab.yml:")


def write_two_sites(inventory):
    """Writes two sites that use the same range and domain."""
    for number, site in enumerate(["ams", "fra"], 1):
        site_map = {"nodes": [f"*.{site}"], "address_space": site, "networks": {"lan": LAN}}
        inventory.write_files({f"net_maps/{site}.yml": site_map})
        mac = {"_net": {"lan": {"mac": f"02:00:00:00:0{number}:01"}}}
        declare_file(inventory, "dnsmasq", f"n{number}.{site}", mac, networks=["lan"])
    return inventory


def test_server_never_lists_another_address_space(inventory):
    lines = render_dnsmasq_lines(write_two_sites(inventory), "n2.fra")
    assert [line for line in lines if line.startswith(("dhcp-host", "host-record"))] == [
        "dhcp-host=02:00:00:00:02:01,10.1.0.2,n2",
        "host-record=n2.lan.example,10.1.0.2",
    ]
    declare_file(inventory, "dnsmasq", "n2.fra", networks=["lan", "ams/lan"])
    assert_contains(inventory.run_expecting_error("render"), "address space", "n2.fra.yml:", "ams.yml:")


def test_zone_never_mixes_address_spaces(inventory):
    options = {"zone": "1.10.in-addr.arpa", "serial": 1, "name_servers": ["ns.example"]}
    declare_file(write_two_sites(inventory), "dns_zone", **options)
    assert_contains(inventory.run_expecting_error("render"), "several address spaces", "ams.yml:", "fra.yml:")
    records = render_zone_records(declare_file(inventory, "dns_zone", address_space="fra", **options))
    assert records[2:] == [("2.0.1.10.in-addr.arpa.", "PTR", "n2.lan.example.")]


@pytest.mark.parametrize(
    ("generator", "options", "expected_message"),
    [
        ("dnsmasq", {}, "lacks the key `networks`"),
        ("dnsmasq", {"networks": []}, "at least one network"),
        ("dnsmasq", {"networks": ["lann"]}, "did you mean `lan`"),
        ("dnsmasq", {"networks": "lan", "pool": "guests"}, "is not a pool"),
        ("dnsmasq", {"networks": "lan", "lease_time": 5}, "must be from 120"),
        ("dnsmasq", {"networks": "lan", "boot": {"bios": "a\nport=0"}}, "must be a path"),
        ("dnsmasq", {"networks": "lan", "boot": {"bois": "a"}}, "is not a known key"),
        ("dns_zone", {"zone": "lan.example"}, "lacks the key `serial`"),
        ("dns_zone", {"zone": "lan.example", "serial": 2**32}, "must be from 0 to 4294967295"),
        ("dns_zone", {"zone": "an.example", "serial": 1}, "contains no name"),
        ("dns_zone", {"zone": "a b", "serial": 1}, "is not a valid DNS name"),
        ("dns_zone", {"zone": "example", "serial": 1, "name_servers": "ns.example"}, "without an address"),
    ],
)
def test_invalid_options_are_rejected(inventory, generator, options, expected_message):
    declare_file(set_networks(inventory, lan=LAN), generator, **options)
    assert_contains(inventory.run_expecting_error("check"), expected_message, "srv.yml:")


@pytest.mark.parametrize(
    ("generator", "options"),
    [("dnsmasq", {"networks": "lan"}), ("dns_zone", {"zone": "example", "serial": 1})],
)
@pytest.mark.parametrize(
    ("networks", "node", "expected_message"),
    [
        ({"lan": LAN | {"hosts": ["k3s_api"]}}, "k3s-api", "the same DNS name `k3s-api.lan.example`"),
        ({"lan": LAN}, "SRV.fra", "the same DNS name `srv.lan.example`"),
        ({"lan": LAN, "san": LAN | {"cidr": "10.2.0.0/24"}}, "a", "different values of `domain`"),
        ({"lan": LAN}, "a" * 64, "has no valid DNS name"),
    ],
)
def test_colliding_and_unmappable_names_are_rejected(
    inventory, generator, options, networks, node, expected_message
):
    declare_file(add_nodes(set_networks(inventory, **networks), node), generator, **options)
    assert_contains(inventory.run_expecting_error("check"), expected_message)


def test_forward_and_reverse_zones(inventory):
    lan = LAN | {"cidr": ["10.1.0.0/24", "fd00:1::/64"], "primary": True}
    oob = {"cidr": "10.1.1.0/24", "bmc": True, "domain": "oob.example", "nodes": ["db*"]}
    add_nodes(set_networks(inventory, lan=lan, oob=oob), "db_1.fra.example")
    assert set(render_zone_records(declare_file(inventory, "dns_zone", zone="Example.", serial=7))) == {
        ("example.", "SOA", "srv.lan.example. hostmaster.lan.example. 7 3600 900 1209600 300"),
        ("example.", "NS", "srv.lan.example."),
        ("db-1.fra.example.", "A", "10.1.0.2"),
        ("db-1.fra.example.", "AAAA", "fd00:1::2"),
        ("db-1.lan.example.", "A", "10.1.0.2"),
        ("db-1.lan.example.", "AAAA", "fd00:1::2"),
        ("db-1.oob.example.", "A", "10.1.1.2"),
        ("srv.lan.example.", "A", "10.1.0.3"),
        ("srv.lan.example.", "AAAA", "fd00:1::3"),
    }
    for zone, names in {
        "1.10.in-addr.arpa": {"10.1.0.2": "db-1.lan", "10.1.0.3": "srv.lan", "10.1.1.2": "db-1.oob"},
        "d.f.ip6.arpa": {"fd00:1::2": "db-1.lan", "fd00:1::3": "srv.lan"},
    }.items():
        assert render_zone_records(declare_file(inventory, "dns_zone", zone=zone, serial=7))[2:] == [
            (f"{ipaddress.ip_address(address).reverse_pointer}.", "PTR", f"{name}.example.")
            for address, name in names.items()
        ]


def test_one_server_serves_racks_through_a_relay(inventory, tmp_path):
    racks = {
        "cidr": {"from": "10.16.0.0/16", "prefix": 26},
        "per": "rack",
        "gateway": 1,
        "hosts": ["tor"],
        "domain": "mgmt.example",
        "mtu": 1400,
        "nodes": ["n*"],
    }
    inventory.write_files(
        {MAP: {"networks": {"mgmt": racks, "core": {"cidr": "10.1.0.0/24", "nodes": ["srv"]}}}}
    )
    for number in (1, 2):
        add_client(inventory, f"n{number}", f"02:00:00:00:00:0{number}", "mgmt", rack=f"r{number}")
    lines = render_dnsmasq_lines(declare_file(inventory, "dnsmasq", networks=["mgmt"]))
    assert "host-record=tor-r2.mgmt.example,10.16.0.67" in lines
    with IsolatedNetwork(tmp_path) as network:
        server, relay, client = (network.create_namespace() for _ in range(3))
        relay.connect_to(server, "uplink", "eth0")
        relay.connect_to(client, "rack2", "eth0")
        relay.run_ip("address add 10.1.0.1/24 dev uplink")
        relay.run_ip("address add 10.16.0.65/26 dev rack2")
        server.run_ip("address add 10.1.0.2/24 dev eth0")
        server.run_ip("route add 10.16.0.0/16 via 10.1.0.1")
        network.start_dnsmasq(server, f"--conf-file={inventory.root}/rendered/files/srv/out")
        network.start_dnsmasq(relay, "--conf-file=/dev/null", "--port=0", "--dhcp-relay=10.16.0.65,10.1.0.2")
        assert network.request_lease(client, "eth0", "02:00:00:00:00:02") == {
            "ip": get_addresses(inventory)["n2"],
            "subnet": "255.255.255.192",
            "router": "10.16.0.65",
            "dns": "10.1.0.2",
            "domain": "mgmt.example",
            "hostname": "n2",
            "mtu": "1400",
        }


def expand_template(inventory, text):
    return (
        add_nodes(inventory, "n_1")
        .write_files({"templates/t.j2": text})
        .run_command("expand", "templates/t.j2", "--node", "n_1")
    )


def test_templates_get_the_networks_with_their_owners(inventory):
    set_networks(inventory, lan=LAN | {"hosts": ["vip"], "pools": {"dhcp": "10.1.0.50-10.1.0.60"}})
    template = """
        {%- for network in all_networks() %}{% for subnet in network.subnets -%}
        {{ network.name }} {{ subnet.cidr }} {{ subnet.pools.dhcp.end }}
        {%- for owner in subnet.owners %} {{ owner.kind }}:{{ owner.name }}:{{ owner.address }}:{{ owner.dns_name }}
        {%- endfor %}{% endfor %}{% endfor %}"""
    assert expand_template(inventory, template).stdout.split() == [
        "lan",
        "10.1.0.0/24",
        "10.1.0.60",
        "node:n_1:10.1.0.2:n-1.lan.example",
        "host:vip:10.1.0.3:vip.lan.example",
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'10.16.0.0/16' | ipnet_subnet(26, 5)", "10.16.1.64/26"),
        ("'fd00::/48' | ipnet_subnet(64, -1)", "fd00:0:0:ffff::/64"),
        ("'::/0' | ipnet_subnet(0, 0)", "::/0"),
        ("'10.16.0.0/24' | ipnet_subnet(26, 4)", None),
        ("'10.16.0.0/24' | ipnet_subnet(26, -5)", None),
        ("'10.16.0.0/24' | ipnet_subnet(16, 0)", None),
        ("'10.16.0.0/24' | ipnet_subnet(33, 0)", None),
        ("'10.16.2.0/23' | ipnet_reverse_zones | join(' ')", "2.16.10.in-addr.arpa 3.16.10.in-addr.arpa"),
        ("'10.16.2.64/26' | ipnet_reverse_zones | join(' ')", "2.16.10.in-addr.arpa"),
        ("'fd00:16::/32' | ipnet_reverse_zones | join(' ')", "6.1.0.0.0.0.d.f.ip6.arpa"),
        ("'10.16.2.7' | ipaddr_reverse_name", "7.2.16.10.in-addr.arpa"),
        ("'_K3s_API' | dns_label", "k3s-api"),
        ("'__' | dns_label", None),
    ],
)
def test_subnet_and_name_filters(inventory, expression, expected):
    result = expand_template(inventory, "{{ " + expression + " }}")
    if expected is None:
        assert result.returncode == 1 and re.search("has no /|cannot be mapped", result.stderr), result.stderr
    else:
        assert result.stdout.strip() == expected, result.stderr
