"""`net audit`, on small plans and on those of the OPNFV Fuel labs."""

import json
import re
from collections import Counter

import pytest

from fuel import LABS, build_model_flags, get_fuel_path
from net_support import add_nodes, create_small_lab, set_networks, write_lab
from support import Inventory, assert_contains


def run_audit(inventory, *arguments):
    result = inventory.run_command("net", "audit", "-o", "json", *arguments)
    findings = json.loads(result.stdout)
    assert result.returncode == any(finding["severity"] == "error" for finding in findings)
    return findings


def get_finding_codes(inventory, *arguments):
    return sorted(finding["code"] for finding in run_audit(inventory, *arguments))


def write_site_class_and_nodes(inventory, parameters, **nodes):
    inventory.write_files({"classes/site.yml": {"parameters": parameters}})
    for name, node_parameters in nodes.items():
        add_nodes(inventory, name, classes=["site"], parameters=node_parameters)
    return inventory


def test_inherited_definitions_and_references_are_not_duplicates(inventory):
    site = {
        "vip": "10.0.0.9",
        "a_ip": "10.0.0.2",
        "b_ip": "10.0.0.3",
        "api_ip": "${vip}",
        "lo_ip": "127.0.0.1",
    }
    write_site_class_and_nodes(
        inventory, site, a={"own_ip": "${a_ip}"}, b={"own_ip": "${b_ip}", "x_ip": "127.0.0.1"}
    )
    assert get_finding_codes(inventory, "--from", "*ip") == []


@pytest.mark.parametrize(
    ("site", "nodes"),
    [
        ({}, {"a": {"ip": "10.0.0.2"}, "b": {"ip": "10.0.0.2/24"}}),
        ({}, {"a": {"ip": "fd00::a"}, "b": {"ip": "FD00:0::A"}}),
        ({"vip": "10.0.0.2"}, {"a": {"ip": "10.0.0.2"}, "b": {}}),
        ({"first": "10.0.0.2"}, {"a": {"ip": "${first}"}, "b": {"ip": "${first}"}}),
        ({"ip": "10.0.0.${n}"}, {"a": {"n": 2}, "b": {"n": 2}, "c": {"n": 3}}),
    ],
)
def test_duplicate_address_is_reported(inventory, site, nodes):
    [finding] = run_audit(write_site_class_and_nodes(inventory, site, **nodes), "--from", "*ip")
    assert (finding["code"], len(finding["places"])) == ("address-twice", 2)


def test_networks_pools_and_gateways_in_parameters_are_checked(inventory):
    plan = {
        "lan": "10.0.0.0/16",
        "dmz": "10.0.5.0/24",
        "lan_mask": "255.255.0.0",
        "dmz_mask": "255.255.0.0",
        "dhcp": {"start": "10.0.0.100", "end": "10.0.0.200"},
        "floating": "10.0.0.200 - 10.0.0.210",
        "lan_gw": "10.0.0.101",
        "printer": "10.0.0.205",
        "dmz_gateway": "10.0.5.1",
        "proxy": "10.0.5.1",
        "malformed": "10.0.5.300",
        "unset": None,
        "domain": "lab.example",
    }
    assert get_finding_codes(
        write_site_class_and_nodes(inventory, {"plan": plan}, a={}, b={}), "--from", "plan"
    ) == [
        "address-in-pool",
        "bad-address",
        "empty-value",
        "gateway-collision",
        "gateway-in-pool",
        "network-overlap",
        "pool-overlap",
    ]


def test_parameter_addresses_are_checked_against_the_map(inventory):
    node_parameters = {"ip": "10.0.0.2", "peer_ip": "${_net:mgmt:nodes:b}"}
    write_site_class_and_nodes(inventory, {"vip": "10.0.0.3", "nas_ip": "10.0.0.9"}, a=node_parameters, b={})
    set_networks(inventory, mgmt={"cidr": "10.0.0.0/24"}).run_expecting_success("net", "lock")
    message = inventory.run_expecting_error("net", "audit", "--from", "*ip")
    assert_contains(
        message, "node `b` and `vip` both have 10.0.0.3", "site.yml:2", "lab.lock:4", "1 error, 1 warning"
    )
    assert_contains(message, "`nas_ip` has 10.0.0.9, which `mgmt` can allocate")
    inventory.run_expecting_success("net", "adopt", "mgmt", "--from", "ip")
    assert get_finding_codes(inventory, "--from", "*ip") == ["address-handed-out"]


def test_different_sites_may_share_addresses(inventory):
    for name in "ab":
        networks = {
            "mgmt": {"cidr": "10.0.0.0/24", "gateway": "10.0.0.1", "pools": {"dhcp": "10.0.0.128/25"}}
        }
        add_nodes(inventory, name).write_files(
            {f"net_maps/{name}.yml": {"nodes": [name], "address_space": name, "networks": networks}}
        )
    assert (get_finding_codes(inventory), get_finding_codes(inventory, "--map", "a")) == (
        ["network-overlap"],
        [],
    )


def test_lab_is_audited_with_and_without_an_inventory(inventory, tmp_path):
    pdf, idf = create_small_lab()
    assert get_finding_codes(write_lab(inventory, pdf, idf)) == []
    first, second = pdf["nodes"]
    second["interfaces"][1]["mac_address"] = first["interfaces"][0]["mac_address"].upper()
    second["remote_management"]["address"] = "10.1.0.8"
    first["remote_management"]["address"] = "10.1.0.5"
    idf["idf"]["net_config"]["private"]["interface"] = 2
    expected = ["bmc-collision", "duplicate-mac", "interface-index-out-of-range", "jumphost-collision"]
    assert get_finding_codes(write_lab(inventory, pdf, idf)) == expected
    assert get_finding_codes(Inventory(tmp_path), "--pdf", "inventory/lab/pod.yaml") == expected
    assert get_finding_codes(inventory, "--pdf", "lab/pod.yaml") == expected
    inventory.write_files(
        dict(zip(["other.yaml", "idf-other.yaml"], [pdf, create_small_lab()[1]], strict=True))
    )
    assert get_finding_codes(inventory, "--pdf", "other.yaml").count("duplicate-mac") == 2
    assert "bmc-secret" not in inventory.run_expecting_error("net", "audit")


def test_audit_without_input_fails(inventory):
    assert_contains(add_nodes(inventory, "a").run_expecting_error("net", "audit"), "--from")
    assert_contains(
        inventory.run_expecting_error("net", "audit", "--from", "ip"), "no node has a parameter `ip`"
    )


def test_secrets_are_masked(inventory):
    inventory.write_files({"nodes/a.yml": "parameters: {ip: 10.0.0.2, vip: 10.0.0.2, password: hunter22}"})
    assert "hunter22" not in inventory.run_expecting_error("net", "audit", "--from", "*ip")


# Findings that the corpus's model-labelled list lacks. Each can be verified in the lab's files.
VIRTUAL_LAB_FINDINGS = {"duplicate-mac": 1, "interface-index-out-of-range": 1}
UNRENDERABLE_LAB_FINDINGS = {
    "ericsson-pod2": {"bad-address": 1, "network-overlap": 1},
    "huawei-pod1": {},
    "nokia-pod1": {"missing-key": 1},
    "zte-pod2": {},
    "zte-pod3": {"network-overlap": 1},
    "zte-pod9": {"network-overlap": 2},
}
UNLISTED_FINDINGS = {
    "bii-pod1": {"address-twice": 1},
    "lf-pod4": {"interface-index-out-of-range": 1},
    "ool-pod1": {"bad-lab": 2},
}


@pytest.mark.parametrize("lab", LABS)
def test_fuel_lab_findings_match_the_corpus(lab, tmp_path):
    scenario = "os-nosdn-nofeature-ha"
    inventory = Inventory(tmp_path)
    corpus_findings = json.loads(get_fuel_path("addresses/derived/_findings.json").read_text()).get(lab)
    # Fuel's control network is in no parameter and no IDF, so a map declares finding.
    set_networks(inventory, mcpcontrol={"cidr": "10.20.0.0/24", "nodes": [], "reserved": "10.20.0.0/24"})
    for name in ("nodes", "classes"):
        (tmp_path / name).symlink_to(get_fuel_path("model") / name)
    inventory.write_files({"reclass-config.yml": get_fuel_path("model/reclass-config.yml").read_bytes()})
    flags = build_model_flags(lab, get_fuel_path(f"cases/lf-pod2--{scenario}/vars.yaml"), scenario)
    findings = run_audit(inventory, *flags, "--node", "cfg01.mcp-ovs-ha.local", "--from", "_param:opnfv_*")
    if corpus_findings is None:
        # Fuel's model cannot be expanded for these labs, so the corpus lists no findings.
        expected_counts = UNRENDERABLE_LAB_FINDINGS[lab] | {"template-undefined": 1}
        assert Counter(finding["code"] for finding in findings) == expected_counts
        return
    unlisted = VIRTUAL_LAB_FINDINGS if "virtual" in lab else UNLISTED_FINDINGS.get(lab, {})
    assert Counter(finding["code"] for finding in findings) == Counter(
        finding["kind"] for finding in corpus_findings
    ) + Counter(unlisted)
    for expected in corpus_findings:
        values = re.findall(r"[\d.]{7,}|(?:\w\w:){5}\w\w|opnfv_\w+", expected["detail"])
        values = values[1:] if expected["kind"] == "gateway-outside-network" else values
        texts = [json.dumps(finding) for finding in findings if finding["code"] == expected["kind"]]
        assert any(all(value in text for value in values) for text in texts), expected
