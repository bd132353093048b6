"""What `init --pdf` takes from a lab, what it warns of, and the jumphost's services."""

import copy

import pytest

from dhcp_namespaces import IsolatedNetwork
from net_support import LOCK, get_net_parameter, move_node
from review_support import replace_in_file
from support import Inventory, assert_contains
from validators import generate_networkd_units, validate_rendered_files

PDF = {
    "jumphost": {
        "name": "jump",
        "interfaces": [{"mac_address": "02:00:00:00:00:01", "address": "192.168.11.1"}],
    },
    "nodes": [
        {"name": "n1", "node": {"arch": "x86_64"}, "interfaces": [{"mac_address": "02:00:00:00:01:01"}]}
    ],
}
IDF = {
    "net_config": {"admin": {"interface": 0, "vlan": "native", "network": "192.168.11.0", "mask": 24}},
    "fuel": {"network": {"node": [{"interfaces": ["eno1"]}]}},
}


@pytest.fixture
def pdf():
    return copy.deepcopy(PDF)


@pytest.fixture
def idf():
    return copy.deepcopy(IDF)


def init_lab(directory, pdf, idf):
    """Returns the checked, rendered and validated inventory, and each warning of `init`."""
    parent = Inventory(directory).write_files({"pod.yaml": pdf, "idf-pod.yaml": {"idf": idf}})
    result = parent.run_command("init", "lab", "--pdf", "pod.yaml")
    assert result.returncode == 0, result.stderr
    lab = Inventory(directory / "lab")
    lab.run_expecting_success("check", "--strict")
    lab.run_expecting_success("render")
    assert validate_rendered_files(lab.root / "rendered")["dnsmasq"] == 1
    return lab, result.stderr.split("warning[")[1:]


def assert_warnings(warnings, *messages):
    """Requires exactly one warning for each of `messages`, with a line of the PDF and one of the IDF."""
    assert len(warnings) == len(messages), warnings
    for message in messages:
        [warning] = [warning for warning in warnings if message in warning]
        assert_contains(warning, " pod.yaml:", " idf-pod.yaml:")


def test_jumphost_gives_a_bare_machine_its_locked_address_and_name(tmp_path, pdf, idf):
    lab, warnings = init_lab(tmp_path, pdf, idf)
    assert not warnings
    assert "admin 192.168.11.2 node n1" in lab.read_file(LOCK)
    assert '"192.168.11.2"' in lab.read_file("rendered/k3s/lab/plan.json")
    with IsolatedNetwork(tmp_path) as network:
        jumphost, machine = network.create_namespace(), network.create_namespace()
        jumphost.connect_to(machine, "pxebr", "eno1")
        jumphost.run_ip("address add 192.168.11.1/24 dev pxebr")
        network.start_dnsmasq(
            jumphost, f"--conf-file={lab.root}/rendered/files/jump/etc/dnsmasq.d/reclassify.conf"
        )
        for architecture, boot_file in {
            "0000": "pxelinux.0",
            "0007": "bootx64.efi",
            "000b": "bootaa64.efi",
        }.items():
            lease = network.request_lease(machine, "eno1", "02:00:00:00:01:01", "-x", f"93:{architecture}")
            assert lease == {
                "ip": "192.168.11.2",
                "subnet": "255.255.255.0",
                "dns": "192.168.11.1",
                "domain": "lab.internal",
                "hostname": "n1",
                "boot_file": boot_file,
            }
        machine.run_ip("address add 192.168.11.2/24 dev eno1")
        assert "Address: 192.168.11.2\n" in machine.query_dns("n1.lab.internal", lease["dns"])
        assert "name = n1.lab.internal" in machine.query_dns("192.168.11.2", lease["dns"])


def test_disagreements_and_dropped_networks_are_reported(tmp_path, pdf, idf):
    pdf["nodes"][0]["interfaces"] += [
        {"mac_address": "02:00:00:00:01:02", "vlan": 450, "address": "192.168.0.4"},
        {"mac_address": "02:00:00:00:01:03", "vlan": "native", "address": "10.2.0.21"},
    ]
    idf["net_config"] |= {
        "mgmt": {"interface": 1, "vlan": 450, "network": "192.168.3.0", "mask": 24},
        "storage": {"interface": 1, "vlan": 184, "network": "10.2.0.0", "mask": 24},
        "public": {"interface": 4, "network": "203.0.113.0", "mask": 24, "gateway": "203.0.113.1"},
    }
    idf["fuel"]["network"] = {"interface_mtu": 9000, "node": [{"interfaces": ["eno1", "eno2", "eno3"]}]}
    lab, warnings = init_lab(tmp_path, pdf, idf)
    assert_warnings(
        warnings,
        "the network `public` is dropped",
        "the address of NIC 1 is ignored",
        "an address of `storage` on NIC 2, but the network is on NIC 1",
        "NIC 2 untagged, but `storage` is on VLAN 184",
    )
    units = generate_networkd_units(lab.root / "rendered/files/n1")
    assert all("MTUBytes=9000" in units[f"{device}.network"] for device in ("eno1", "eno2", "eno2.450"))


def test_overlapping_network_is_dropped_and_its_gateway_is_kept(tmp_path, pdf, idf):
    idf["net_config"] = {"public": idf["net_config"]["admin"] | {"gateway": "192.168.11.254"}} | idf[
        "net_config"
    ]
    lab, [warning] = init_lab(tmp_path, pdf, idf)
    assert "`public` is dropped: it overlaps `admin`" in warning
    assert {name: net["gateway"] for name, net in get_net_parameter(lab, "n1").items()} == {
        "admin": "192.168.11.254"
    }


def test_warning_of_the_lab_is_reported_once_by_init(tmp_path, pdf, idf):
    idf["net_config"]["admin"]["gateway"] = "192.168.12.1"
    lab, [warning] = init_lab(tmp_path, pdf, idf)
    assert warning.startswith("gateway-outside-network")
    replace_in_file(lab, "net_maps/lab.yml", "gateway-outside-network", "network-overlap")
    assert_contains(lab.run_expecting_error("check"), "ignore_warnings", "lab.yml:")


def test_jumphost_has_its_bridge_and_the_first_address_by_default(tmp_path, pdf, idf):
    del pdf["jumphost"]["interfaces"][0]["address"]
    idf["fuel"]["jumphost"] = {"bridges": {"admin": "pxebr", "mgmt": None, "public": ""}}
    lab, warnings = init_lab(tmp_path, pdf, idf)
    assert_warnings(warnings, "the jumphost no address on `admin`, so it gets 192.168.11.1")
    admin = get_net_parameter(lab, "jump")["admin"]
    assert (admin["address"], admin["bridge"]) == ("192.168.11.1", "pxebr")
    assert "bridge" not in get_net_parameter(lab, "n1")["admin"]
    assert not (lab.root / "rendered/files/jump/etc/netplan").exists()


def test_null_interface_name_is_accepted(tmp_path, pdf, idf):
    del pdf["jumphost"]
    pdf["nodes"][0]["interfaces"].append({"mac_address": "02:00:00:00:01:02"})
    idf["net_config"]["admin"]["interface"] = 1
    idf["fuel"]["network"]["node"] = [{"interfaces": [None, "eno2"], "busaddr": [None, "0000:01:00.1"]}]
    lab, [warning] = init_lab(tmp_path, pdf, idf)
    assert "the PDF has no `jumphost`" in warning
    assert get_net_parameter(lab, "n1")["admin"]["device"] == "eno2"


def test_nic_without_a_name_is_matched_by_mac(tmp_path, pdf, idf):
    del idf["fuel"]
    lab, _ = init_lab(tmp_path, pdf, idf)
    units = generate_networkd_units(lab.root / "rendered/files/n1")
    [unit] = [text for name, text in units.items() if name.endswith(".network")]
    assert_contains(unit, "MACAddress=02:00:00:00:01:01", "Address=192.168.11.2/24")


def test_nic_that_the_pdf_repeats_for_each_vlan_has_one_name(tmp_path, pdf, idf):
    macs = ["02:00:00:00:01:01", "02:00:00:00:01:01", "02:00:00:00:01:02"]
    pdf["nodes"][0]["interfaces"] = [{"mac_address": mac} for mac in macs]
    for index, name in enumerate(["mgmt", "public"], 1):
        idf["net_config"][name] = {
            "interface": index,
            "vlan": index,
            "network": f"10.{index}.0.0",
            "mask": 24,
        }
    idf["fuel"]["network"]["node"] = [{"interfaces": ["eno1", "eno2"]}]
    lab, warnings = init_lab(tmp_path, pdf, idf)
    assert_warnings(warnings, "the PDF repeats NICs")
    assert [net["device"] for net in get_net_parameter(lab, "n1").values()] == ["eno1", "eno1.1", "eno2.2"]


def test_duplicate_mac_is_unused_unless_it_identifies_the_nic(tmp_path, pdf, idf):
    pdf["nodes"].append(copy.deepcopy(pdf["nodes"][0]) | {"name": "n2"})
    idf["fuel"]["network"]["node"].append({"interfaces": ["eno1"]})
    lab, [warning] = init_lab(tmp_path, pdf, idf)
    assert warning.startswith("duplicate-mac")
    assert "02:00:00:00:01:01" not in lab.read_file("rendered/files/jump/etc/dnsmasq.d/reclassify.conf")
    del idf["fuel"]
    parent = Inventory(tmp_path).write_files({"idf-pod.yaml": {"idf": idf}})
    assert_contains(parent.run_expecting_error("init", "other", "--pdf", "pod.yaml"), "error[duplicate-mac]")
    assert not (tmp_path / "other").exists()


def test_renamed_node_stays_its_machine(tmp_path, pdf, idf):
    lab, _ = init_lab(tmp_path, pdf, idf)
    expected = get_net_parameter(lab, "n1")
    move_node(lab, "n1", "ctl01")
    lab.run_expecting_success("net", "rename", "n1", "ctl01")
    lab.run_expecting_success("check", "--strict")
    assert get_net_parameter(lab, "ctl01") == expected
    assert lab.run_json("show", "ctl01", "_lab") == {"arch": "x86_64", "machine": "n1"}


@pytest.mark.parametrize(
    ("machine", "expected_words"),
    [
        ("n1", ["`n1` and `other` are both the machine `n1`", "n1.yml:"]),
        ("jumpp", ["is not the name of a machine", "did you mean `jump`"]),
        ("${name}", ["is not the name of a machine", "literally"]),
    ],
)
def test_invalid_machine_binding_is_rejected(tmp_path, pdf, idf, machine, expected_words):
    lab, _ = init_lab(tmp_path, pdf, idf)
    lab.write_files({"nodes/other.yml": {"parameters": {"name": "n1", "_lab": {"machine": machine}}}})
    assert_contains(lab.run_expecting_error("render"), "other.yml:", *expected_words)
