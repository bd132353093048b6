"""Maps that take their networks from a Pharos PDF and IDF."""

import json
import shutil

import pytest

from fuel import LABS, build_model_flags, get_fuel_path, get_pdf_path
from net_support import MAP, add_nodes, create_small_lab, get_addresses, get_net_parameter, write_lab
from review_support import replace_in_file
from support import assert_contains, load_yaml


def test_machine_parameters_come_from_the_descriptors(inventory):
    write_lab(inventory, *create_small_lab()).run_expecting_success("render")
    parameters = inventory.run_json("show", "m2.example")["parameters"]
    assert parameters["_lab"] == {"arch": "aarch64", "bmc_address": "10.1.0.4"}
    assert list(parameters["_net"]) == ["admin", "private"]
    assert parameters["_net"]["private"] == {
        "address": "10.2.0.3",
        "cidr": "10.2.0.0/24",
        "prefix": 24,
        "netmask": "255.255.255.0",
        "vlan": 1000,
        "vlan_range": {"start": 1000, "end": 1030},
        "mac": "aa:00:00:00:02:01",
        "interface": "eth1",
        "device": "eth1.1000",
    }
    assert not [
        path for path in (inventory.root / "rendered").rglob("*.*") if "bmc-secret" in path.read_text()
    ]


def test_lab_addresses_are_excluded_from_allocation(inventory):
    assert get_addresses(write_lab(inventory, *create_small_lab()), "admin") == {
        "m1": "10.1.0.9",
        "m2.example": "10.1.0.10",
    }
    write_lab(inventory, *create_small_lab(), networks={"admin": {"fixed": {"m1": "10.1.0.4"}}})
    assert_contains(inventory.run_expecting_error("render"), "is the BMC of `m2`", "lab.yml:", "pod.yaml:")


def test_pdf_address_on_any_nic_is_fixed(inventory):
    pdf, idf = create_small_lab()
    pdf["nodes"][1]["interfaces"][0]["address"] = "10.2.0.2/24"
    add_nodes(write_lab(inventory, pdf, idf), "guest")
    assert get_addresses(inventory, "private") == {
        "guest": "10.2.0.3",
        "m1": "10.2.0.4",
        "m2.example": "10.2.0.2",
    }
    assert "mac" not in get_net_parameter(inventory, "guest")["private"]


def test_duplicate_pdf_address_requires_a_fixed_entry(inventory):
    pdf, idf = create_small_lab()
    for machine in pdf["nodes"]:
        machine["interfaces"][1]["address"] = "10.2.0.7"
    assert_contains(
        write_lab(inventory, pdf, idf).run_expecting_error("render"), "hold the same address", "`fixed`"
    )
    write_lab(inventory, pdf, idf, networks={"private": {"fixed": {"m1": "10.2.0.8"}}}).run_expecting_success(
        "render"
    )
    assert get_addresses(inventory, "private") == {"m1": "10.2.0.8", "m2.example": "10.2.0.7"}


def test_map_adds_overrides_and_removes_networks(inventory):
    networks = {
        "admin": {"interface": "bond0", "vlan": 7},
        "private": False,
        "extra": {"cidr": "10.3.0.0/24"},
    }
    net = get_net_parameter(write_lab(inventory, *create_small_lab(), networks=networks), "m1")
    assert (list(net), net["admin"]["device"]) == (["admin", "extra"], "bond0.7")


@pytest.mark.parametrize(
    "overrides",
    [
        {"mask": "255.255.255.0"},
        {"mask": "24"},
        {"network": "10.1.0.0/24"},
        {"network": "10.1.0.0/24", "mask": None},
        {"vlan": "Native", "interface": "0"},
        {"vlan": None, "gateway": "10.1.0.8/24"},
        {"gateway": " 10.1.0.8 ", "dns": None},
        {"ip-range": "10.1.0.2 - 10.1.0.254"},
    ],
)
def test_idf_value_variants_give_the_same_result(inventory, overrides):
    pdf, idf = create_small_lab()
    expected = get_net_parameter(write_lab(inventory, pdf, idf), "m1")
    idf["idf"]["net_config"]["admin"] |= overrides
    pdf["nodes"][0]["interfaces"][0] = {"mac_address": "AA-00-00-00-01-00", "address": ""}
    pdf["nodes"][0]["remote_management"]["address"] += "/24"
    assert get_net_parameter(write_lab(inventory, pdf, idf), "m1") == expected


@pytest.mark.parametrize(
    ("path", "expected_message"),
    [
        ("idf idf", "lacks `idf.net_config`"),
        ("idf idf net_config", "lacks `idf.net_config`"),
        ("idf idf net_config admin mask", "`idf:net_config:admin` lacks the key `mask`"),
        ("idf idf net_config admin network", "lacks the key `network`"),
        ("pdf nodes", "lacks the key `nodes`"),
    ],
)
def test_missing_key_is_reported(inventory, path, expected_message):
    pdf, idf = create_small_lab()
    *parent_keys, key = path.split()
    section = {"pdf": pdf, "idf": idf}
    for parent_key in parent_keys:
        section = section[parent_key]
    section["other"] = section.pop(key)
    assert_contains(
        write_lab(inventory, pdf, idf).run_expecting_error("render"), expected_message, "pod.yaml:"
    )


def test_optional_keys_may_be_absent(inventory):
    _, idf = create_small_lab()
    write_lab(inventory, {"nodes": [{"name": "m1"}]}, idf).run_expecting_success("render")
    assert get_net_parameter(inventory, "m1")["admin"]["interface"] == "eno1"


def test_missing_idf_is_reported(inventory):
    (write_lab(inventory, *create_small_lab()).root / "lab/idf-pod.yaml").unlink()
    assert_contains(inventory.run_expecting_error("render"), "idf-pod.yaml", "lab.yml:1")


def test_duplicate_key_and_octal_literal_in_idf_are_reported(inventory):
    replace_in_file(
        write_lab(inventory, *create_small_lab()),
        "lab/idf-pod.yaml",
        "vlan: native",
        "vlan: 7\n      vlan: 8",
    )
    assert_contains(inventory.run_command("show", "m1").stderr, "warning[repeated-key]", "idf-pod.yaml:")
    replace_in_file(inventory, "lab/idf-pod.yaml", "vlan: 8", "vlan: 010")
    assert_contains(inventory.run_expecting_error("show", "m1"), "leading zero")


@pytest.mark.parametrize(
    ("file", "key", "misspelling"),
    [
        ("idf-pod", "gateway", "gatway"),
        ("idf-pod", "ip-range", "ip_range"),
        ("idf-pod", "vlan", "vlan\u00a0"),
        ("pod", "jumphost", "Jumphost"),
        ("pod", "remote_management", "remote_managment"),
        ("pod", "address", "adress"),
    ],
)
def test_misspelled_key_is_rejected(inventory, file, key, misspelling):
    replace_in_file(
        write_lab(inventory, *create_small_lab()), f"lab/{file}.yaml", f"{key}:", f"{misspelling}:"
    )
    assert_contains(inventory.run_expecting_error("render"), f"did you mean `{key}`", f"lab/{file}.yaml:")


SCENARIO = "os-nosdn-nofeature-ha"


def build_fuel_flags(lab):
    return build_model_flags(lab, get_fuel_path(f"cases/lf-pod2--{SCENARIO}/vars.yaml"), SCENARIO)


@pytest.mark.parametrize("lab", LABS)
def test_fuel_lab_networks_pools_and_compute_nodes_match_the_corpus(inventory, lab):
    inventory.write_files({MAP: {"pdf": str(get_pdf_path(lab))}})
    if lab in json.loads(get_fuel_path("addresses/derived/_unrenderable.json").read_text()):
        # Fuel cannot render these labs, so the corpus has no addresses to compare.
        overlap = "` overlap"
        errors = {"nokia-pod1": "the IDF lacks `idf.", "ericsson-pod2": overlap, "zte-pod9": overlap}
        if lab in errors:
            assert_contains(
                inventory.run_expecting_error("net"), errors[lab], f"idf-{get_pdf_path(lab).name}"
            )
        else:
            assert inventory.run_json("net")["networks"]
        return
    plan = json.loads(get_fuel_path(f"addresses/derived/{lab}.json").read_text())
    computes = plan.pop("compute")
    cidrs = {
        network["name"]: network["subnets"][0]["cidr"] for network in inventory.run_json("net")["networks"]
    }
    assert all(cidrs[name] == plan[f"net_{name}"] for name in ("admin", "mgmt", "private", "public"))
    values = "".join(f"{key}: {{{{ nm.{key} }}}}\n" for key in plan)
    inventory.write_files({"plan.j2": "{% import 'net_map.j2' as nm with context %}\n" + values})
    assert load_yaml(inventory.run_expecting_success("expand", "plan.j2", *build_fuel_flags(lab))) == plan
    template = get_fuel_path("model/classes/cluster/all-mcp-arch-common/infra/config_pdf.yml.j2")
    storage = load_yaml(inventory.run_expecting_success("expand", template, *build_fuel_flags(lab)))[
        "parameters"
    ]["reclass"]["storage"]
    actual = {entry["name"]: entry["params"] for entry in storage["node"].values() if "name" in entry}
    for name, expected in computes.items():
        assert expected.items() <= actual[name].items()


def test_adopting_a_fuel_deployment_changes_no_address(inventory):
    generator = "cfg01.mcp-ovs-ha.local"
    (inventory.root / "classes").rmdir()
    (inventory.root / "classes").symlink_to(get_fuel_path("model/classes"))
    shutil.copy(get_fuel_path(f"model/nodes/{generator}.yml"), inventory.root / "nodes")
    shutil.copy(get_fuel_path("model/reclass-config.yml"), inventory.root)
    flags = [*build_fuel_flags("lf-pod2"), "--generate-from", generator]
    inventory.write_files({MAP: {"pdf": str(get_pdf_path("lf-pod2"))}})
    adopted = inventory.run_command("net", "adopt", "mgmt", "--from", "_param:single_address", *flags)
    skipped_nodes = adopted.stderr.partition("their addresses: ")[2].strip().split(", ")
    nodes = add_nodes(inventory, "new").run_json("inventory", *flags)["nodes"]
    new = nodes.pop("new")["parameters"]["_net"]["mgmt"]["address"]
    assert (len(nodes), len(skipped_nodes)) == (21, 4)
    for name, node in nodes.items():
        address, original_address = (
            node["parameters"].pop("_net")["mgmt"]["address"],
            node["parameters"]["_param"]["single_address"],
        )
        assert (
            not original_address.startswith("10.167.4.")
            if name in skipped_nodes
            else address == original_address
        )
        assert f'"{new}"' not in json.dumps(node)
