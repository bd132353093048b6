"""`init`, and the netplan and DHCP classes that it writes."""

import ipaddress
import json
import re

import pytest

from fuel import LABS, get_pdf_path
from support import Inventory, assert_contains, load_yaml
from validators import generate_networkd_units, validate_dnsmasq_file

NETPLAN = "etc/netplan/60-reclassify.yaml"
DNSMASQ = "etc/dnsmasq.d/reclassify.conf"
# One IDF has no networks, and the other no `admin`.
REJECTED_LABS = ["nokia-pod1", "huawei-pod1"]


@pytest.fixture
def scaffold(tmp_path):
    assert_contains(
        Inventory(tmp_path).run_command("init", "my lab").stderr, "`reclassify render --base 'my lab'`"
    )
    return Inventory(tmp_path / "my lab")


def test_example_scaffold_renders_without_warnings(scaffold):
    scaffold.run_expecting_success("check", "--strict")
    result = scaffold.run_command("render")
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    config = load_yaml(scaffold.read_file("rendered/files/agent1/etc/rancher/k3s/config.yaml"))
    assert config["server"] == f"https://{scaffold.run_json('show', 'server1', '_net:lan:address')}:6443"


def test_init_does_not_modify_an_existing_inventory(inventory, tmp_path):
    inventory.write_files({"README": "mine"}).run_expecting_success("init", ".")
    inventory.write_files({"nodes/server1.yml": {"parameters": {"mine": 1}}})
    before = inventory.take_snapshot()
    assert_contains(inventory.run_expecting_error("init", "."), "already exists")
    assert_contains(inventory.run_expecting_error("init", "README/inner"), "cannot write")
    assert inventory.take_snapshot() == before


def test_netplan_and_dhcp_files_are_accepted_by_the_real_programs(scaffold):
    lan = {"cidr": "10.1.0.0/24", "gateway": "10.1.0.1", "interface": "eno1", "default_route": True}
    wan = {"cidr": ["10.2.0.0/24", "fd00:2::/64"], "gateway": ["10.9.0.1", "fd00:2::1"], "dns": ["10.2.0.53"]}
    networks = {"lan": lan, "second": {"cidr": "10.3.0.0/24", "interface": "eno1"}}
    networks["wan"] = wan | {"vlan": 300, "interface": "enp129s0f1np1"}
    netplan = {"default_route": "wan", "extra": {"ethernets": {"eno1": {"mtu": 9000}}}}
    server = {
        "classes": ["k3s.prime", "dhcp"],
        "parameters": {"netplan": netplan},
    }
    agent = {"classes": ["k3s.agent"], "parameters": {"_net": {"lan": {"mac": "AA:00:00:00:00:01"}}}}
    scaffold.write_files(
        {"net_maps/lab.yml": {"networks": networks}, "nodes/server1.yml": server, "nodes/agent1.yml": agent}
    )
    scaffold.write_files({"nodes/elsewhere.yml": {}}).run_expecting_success("render")
    assert load_yaml(scaffold.read_file(f"rendered/files/server1/{NETPLAN}"))["network"] == {
        "version": 2,
        "ethernets": {
            "eno1": {"dhcp4": False, "addresses": ["10.1.0.4/24", "10.3.0.4/24"], "mtu": 9000},
            "enp129s0f1np1": {},
        },
        "vlans": {
            "vlan300": {
                "id": 300,
                "link": "enp129s0f1np1",
                "dhcp4": False,
                "addresses": ["10.2.0.4/24", "fd00:2::4/64"],
                "nameservers": {"addresses": ["10.2.0.53"]},
                "routes": [
                    {"to": "default", "via": "10.9.0.1", "on-link": True},
                    {"to": "default", "via": "fd00:2::1"},
                ],
            }
        },
    }
    dnsmasq_file = scaffold.root / "rendered/files/server1" / DNSMASQ
    assert re.findall("dhcp-host=.*", dnsmasq_file.read_text()) == [
        "dhcp-host=aa:00:00:00:00:01,10.1.0.2,agent1"
    ]
    validate_dnsmasq_file(dnsmasq_file)
    assert_contains(
        generate_networkd_units(scaffold.root / "rendered/files/server1")["vlan300.netdev"], "Id=300"
    )
    assert_contains(
        generate_networkd_units(scaffold.root / "rendered/files/agent1")["eno1.network"], "Gateway=10.1.0.1"
    )


def extract_addresses(value):
    return set(re.findall(r"\d+\.\d+\.\d+\.\d+", json.dumps(value, default=str)))


@pytest.mark.parametrize("lab", LABS)
def test_fuel_lab_renders_after_init(lab, tmp_path):
    inventory = Inventory(tmp_path)
    path = get_pdf_path(lab)
    if lab in REJECTED_LABS:
        assert_contains(
            inventory.run_expecting_error("init", "lab", "--pdf", path),
            "the IDF lacks `idf.",
            f"idf-{path.name}",
        )
        assert not (tmp_path / "lab").exists()
        return
    inventory.run_expecting_success("init", "lab", "--pdf", path)
    inventory.run_expecting_success("check", "--strict", "--base", "lab")
    inventory.run_expecting_success("render", "--base", "lab")
    pdf, idf = (load_yaml(file.read_text()) for file in (path, path.with_name(f"idf-{path.name}")))
    networks = idf["idf"]["net_config"]
    used = extract_addresses(
        [pdf["jumphost"], [[net.get("gateway"), net.get("dns")] for net in networks.values()]]
    )
    used |= extract_addresses([machine["remote_management"].get("address") for machine in pdf["nodes"]])
    nodes = inventory.run_json("inventory", "--base", "lab")["nodes"]
    assert sorted(nodes) == sorted(machine["name"] for machine in [*pdf["nodes"], pdf["jumphost"]])
    plan = inventory.read_file("lab/rendered/k3s/lab/plan.json")
    dnsmasq_file = tmp_path / "lab/rendered/files" / pdf["jumphost"]["name"] / DNSMASQ
    validate_dnsmasq_file(dnsmasq_file)
    reservations = dnsmasq_file.read_text()
    used.add(nodes[pdf["jumphost"]["name"]]["parameters"]["_net"]["admin"]["address"])
    admin_macs = {
        machine["name"]: machine["interfaces"][networks["admin"]["interface"]]["mac_address"].lower()
        for machine in pdf["nodes"]
    }
    for machine in pdf["nodes"]:
        node_networks = nodes[machine["name"]]["parameters"]["_net"]
        other_addresses = extract_addresses(
            [other["interfaces"] for other in pdf["nodes"] if other is not machine]
        )
        units = generate_networkd_units(tmp_path / "lab/rendered/files" / machine["name"])
        for name, net in node_networks.items():
            assert net["address"] not in used | other_addresses
            assert ipaddress.ip_address(net["address"]) in ipaddress.ip_network(
                "{network}/{mask}".format(**networks[name])
            )
            # A NIC that is matched by its MAC address has no `device`.
            unit = units[f"{net['device']}.network"] if "device" in net else "".join(units.values())
            assert f"Address={net['address']}/{net['prefix']}" in unit
            used.add(net["address"])
        assert f'"{node_networks["admin"]["address"]}"' in plan
        mac = admin_macs[machine["name"]]
        is_usable = mac != "00:00:00:00:00:00" and list(admin_macs.values()).count(mac) == 1
        assert (f"={mac},{node_networks['admin']['address']}," in reservations) == is_usable


def create_lab_files(names, interfaces):
    networks = {
        name: {"interface": nic, "network": f"10.{nic}.0.0", "mask": 24}
        for nic, name in enumerate(["admin", "mgmt"])
    }
    fuel_section = {"network": {"node": [{"interfaces": interface_names} for interface_names in interfaces]}}
    idf = {"idf": {"net_config": networks, "fuel": fuel_section}}
    return {"a b/pod.yaml": {"nodes": [{"name": name} for name in names]}, "a b/other.yaml": idf}


LAB_FLAGS = ["--pdf", "a b/pod.yaml", "--idf", "a b/other.yaml"]


def test_lab_inventory_is_relocatable_and_tolerates_a_missing_interface(tmp_path):
    Inventory(tmp_path / "old").write_files(
        create_lab_files(["m1", "m2"], [["e0", "e1"], ["e0"]])
    ).run_expecting_success("init", "x/lab", *LAB_FLAGS)
    lab = Inventory((tmp_path / "old").rename(tmp_path / "new") / "x/lab")
    lab.run_expecting_success("render")
    assert [list(lab.run_json("show", name, "_net")) for name in ("m1", "m2")] == [
        ["admin", "mgmt"],
        ["admin"],
    ]
    assert [lab.run_json("show", "m2", f"_k3s:{key}") for key in ("role", "network")] == ["agent", "admin"]


def test_duplicate_pdf_address_is_replaced_for_both_machines(tmp_path):
    pdf_addresses = {"m1": "10.0.0.2", "m2": "10.0.0.2", "m3": "10.0.0.3"}
    machines = [
        {"name": name, "interfaces": [{"address": address}]} for name, address in pdf_addresses.items()
    ]
    inventory = Inventory(tmp_path).write_files(
        create_lab_files(pdf_addresses, [["e0"]] * 3) | {"a b/pod.yaml": {"nodes": machines}}
    )
    assert_contains(
        inventory.run_command("init", ".", *LAB_FLAGS).stderr, "warning[address-twice]", "`m2` gets 10.0.0.5"
    )
    inventory.run_expecting_success("render")
    assert [inventory.run_json("show", name, "_net:admin:address") for name in pdf_addresses] == [
        "10.0.0.4",
        "10.0.0.5",
        "10.0.0.3",
    ]


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [(["../m1"], "host name"), (["m1", "m2"], "`admin` interface of `m2`"), ([], "no machine")],
)
def test_invalid_machines_are_rejected(tmp_path, names, expected_message):
    assert_contains(
        Inventory(tmp_path)
        .write_files(create_lab_files(names, [["e0"]]))
        .run_expecting_error("init", "lab", *LAB_FLAGS),
        expected_message,
    )
    assert not (tmp_path / "lab").exists()
