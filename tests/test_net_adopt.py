"""`net adopt`: migrating literal addresses to a map changes no address."""

import pytest

from net_support import (
    LOCK,
    MAP,
    add_nodes,
    extract_suggested_commands,
    get_addresses,
    read_lock_lines,
    set_networks,
)
from support import assert_contains

MGMT = {"cidr": "10.0.0.0/24", "gateway": "10.0.0.1"}
ADOPT_ARGUMENTS = ["net", "adopt", "mgmt", "--from", "ip"]


def add_nodes_with_ip(inventory, **nodes):
    return inventory.write_files(
        {f"nodes/{name}.yml": {"parameters": {"ip": ip}} for name, ip in nodes.items()}
    )


@pytest.fixture
def mapped_inventory(inventory):
    return set_networks(add_nodes_with_ip(inventory, a="10.0.0.50", b="10.0.0.2/24"), mgmt=MGMT)


def test_every_pillar_address_is_adopted_or_held(mapped_inventory):
    other_parameters = {
        "vip": "10.0.0.3",
        "salt": {"masters": ["tcp://10.0.0.4:4506,10.0.0.5"]},
        "allow": {"10.0.0.6": True, "net": "10.0.0.0/24", "far": "110.0.0.7", "name": "api.10.0.0.8.example"},
        "references": ["${_net:mgmt:address}", "${_net:mgmt:gateway}", "10.0.0.50"],
    }
    add_nodes(mapped_inventory, "c", parameters={"ip": "10.0.0.${n}", "n": 9} | other_parameters)
    assert_contains(
        mapped_inventory.run_command(*ADOPT_ARGUMENTS).stderr, "Adopted 3 addresses and held 5 more"
    )
    assert read_lock_lines(mapped_inventory) == [
        "mgmt 10.0.0.2 node b",
        "mgmt 10.0.0.3 held vip",
        "mgmt 10.0.0.4 held salt:masters:0",
        "mgmt 10.0.0.5 held salt:masters:0",
        "mgmt 10.0.0.6 held allow:10.0.0.6",
        "mgmt 10.0.0.8 held allow:name",
        "mgmt 10.0.0.9 node c",
        "mgmt 10.0.0.50 node a",
    ]
    assert (
        mapped_inventory.run_expecting_success(*ADOPT_ARGUMENTS)
        == mapped_inventory.run_expecting_success("net", "prune", "--yes")
        == ""
    )
    mapped_inventory.run_expecting_success("render", "--locked")
    assert get_addresses(add_nodes(mapped_inventory, "d", "e"))["e"] == "10.0.0.10"


def test_fixed_host_replaces_held_address(mapped_inventory):
    add_nodes(mapped_inventory, "a", parameters={"ip": "10.0.0.50", "vip": "10.0.0.3"})
    assert_contains(
        set_networks(mapped_inventory, mgmt=MGMT | {"hosts": ["api"]}).run_command(*ADOPT_ARGUMENTS).stderr,
        "host `api`",
        "`fixed`",
    )
    set_networks(
        mapped_inventory, mgmt=MGMT | {"hosts": ["api"], "fixed": {"api": "10.0.0.3"}}
    ).run_expecting_success("render")
    assert [line for line in read_lock_lines(mapped_inventory) if "10.0.0.3" in line] == [
        "mgmt 10.0.0.3 host api"
    ]


def test_wildcard_key_adopts_dual_stack_addresses(inventory):
    nics = {"eth0": {"address": "192.168.0.1"}, "eth1": {"address": ["10.0.0.7", "FD00:0::7/64"]}}
    add_nodes(inventory, "a", parameters={"nics": nics, "api": "https://[fd00::2]:6443"})
    set_networks(inventory, mgmt={"cidr": ["10.0.0.0/24", "fd00::/64"]})
    inventory.run_expecting_success("net", "adopt", "mgmt", "--from", "nics:*:address")
    assert read_lock_lines(inventory) == [
        "mgmt 10.0.0.7 node a",
        "mgmt fd00::2 held api",
        "mgmt fd00::7 node a",
    ]


def test_skipped_members_are_listed(mapped_inventory):
    add_nodes_with_ip(
        mapped_inventory, same1="10.0.0.3", same2="10.0.0.3", far="10.9.0.1", router="10.0.0.1", dhcp="dhcp"
    )
    add_nodes(add_nodes_with_ip(mapped_inventory, two=["10.0.0.4", "10.0.0.5"]), "bare")
    result = mapped_inventory.run_command(*ADOPT_ARGUMENTS)
    assert result.returncode == 0
    assert_contains(
        result.stderr, "several nodes have 10.0.0.3", "is the gateway", "two addresses", "nodes/far.yml:2"
    )
    assert result.stderr.endswith(": bare, dhcp, far, router, same1, same2, two\n")
    assert [line.split()[2] for line in read_lock_lines(mapped_inventory)] == [
        "node",
        "held",
        "held",
        "held",
        "node",
    ]


def test_address_of_non_member_is_held(mapped_inventory):
    set_networks(mapped_inventory, mgmt=MGMT | {"nodes": ["a"]}).run_expecting_success(*ADOPT_ARGUMENTS)
    assert read_lock_lines(mapped_inventory) == ["mgmt 10.0.0.2 held ip", "mgmt 10.0.0.50 node a"]
    set_networks(mapped_inventory, mgmt=MGMT).run_expecting_success(*ADOPT_ARGUMENTS)
    assert read_lock_lines(mapped_inventory) == ["mgmt 10.0.0.2 node b", "mgmt 10.0.0.50 node a"]


def test_adoption_after_lock_suggests_a_working_command(mapped_inventory):
    mapped_inventory.run_expecting_success("net", "lock")
    mapped_inventory.run_expecting_success(
        *extract_suggested_commands(mapped_inventory.run_expecting_error(*ADOPT_ARGUMENTS))[0]
    )
    mapped_inventory.run_expecting_success(*ADOPT_ARGUMENTS)
    assert get_addresses(mapped_inventory) == {"a": "10.0.0.50", "b": "10.0.0.2"}


def test_failed_adoption_writes_no_lock_file(mapped_inventory):
    assert_contains(
        mapped_inventory.run_expecting_error("net", "adopt", "mgnt", "--from", "ip"), "did you mean `mgmt`"
    )
    assert_contains(
        mapped_inventory.run_expecting_error("net", "adopt", "mgmt", "--from", "id"),
        "no node has a parameter `id`",
    )
    assert_contains(
        add_nodes(mapped_inventory, "broken", parameters={"vip": "${lost}"}).run_expecting_error(
            *ADOPT_ARGUMENTS
        ),
        "lost",
    )
    assert [path.name for path in (mapped_inventory.root / MAP).parent.iterdir()] == ["lab.yml"]
    assert not (mapped_inventory.root / LOCK).exists()
