"""Tests the commands that change locked subnets, `net renumber`, and the adoption of ranges."""

import ipaddress
import itertools
import random
import subprocess

import pytest

from net_support import (
    LOCK,
    add_nodes,
    add_rack_nodes,
    create_rack_network,
    extract_suggested_commands,
    get_addresses,
    move_node,
    read_lock_lines,
    remove_node,
    set_networks,
)
from support import assert_contains


@pytest.fixture
def racks(inventory):
    set_networks(add_rack_nodes(inventory, a="r1", b="r1", c="r2"), mgmt=create_rack_network())
    inventory.run_expecting_success("net", "lock")
    return inventory


LOCKED_ADDRESSES = {"a": "10.16.0.10", "b": "10.16.0.11", "c": "10.16.0.74"}


def test_moved_node_keeps_its_old_address_until_prune(racks):
    assert "another subnet" in add_rack_nodes(racks, a="r2").run_command("render").stderr
    assert get_addresses(racks) == LOCKED_ADDRESSES | {"a": "10.16.0.75"}
    assert get_addresses(add_rack_nodes(racks, a="r1")) == LOCKED_ADDRESSES
    assert racks.run_expecting_success("net", "prune", "--yes") == "- lab mgmt 10.16.0.75 node a\n"


def test_subnet_without_members_is_held_until_prune(racks):
    add_rack_nodes(racks, c="r3").run_expecting_success("net", "lock")
    assert get_addresses(racks)["c"] == "10.16.0.138"
    result = racks.run_command("check")
    assert_contains(result.stdout + result.stderr, "address-stale", "1 stale subnet", "1 stale address")
    output = racks.run_expecting_success("net", "prune", "--yes")
    assert output == "- lab mgmt 10.16.0.64/26 subnet r2\n- lab mgmt 10.16.0.74 node c\n"
    assert get_addresses(add_rack_nodes(racks, d="r4"))["d"] == "10.16.0.74"


def test_check_warns_of_a_stale_address(inventory):
    set_networks(add_nodes(inventory, "a"), lan={"cidr": "10.0.1.0/24"})
    inventory.write_files({LOCK: "version 1\nlan 10.0.1.2 node a\nlan 10.0.1.3 node gone\n"})
    result = inventory.run_command("check")
    assert result.returncode == 0
    assert_contains(result.stdout + result.stderr, "address-stale", "lab.lock:3", "net prune")


@pytest.mark.parametrize("is_locked_meanwhile", [False, True])
def test_rename_of_a_value_keeps_its_subnet(racks, is_locked_meanwhile):
    expected = racks.read_file(LOCK).replace("subnet r1", 'subnet "row 1"')
    add_rack_nodes(racks, a="row 1", b="row 1")
    if is_locked_meanwhile:
        racks.run_expecting_success("net", "lock")
    racks.run_expecting_success("net", "rename", "r1", "row 1")
    assert racks.read_file(LOCK) == expected


def test_rename_rejects_a_value_that_is_in_use(racks):
    lock = racks.read_file(LOCK)
    assert "still has members" in racks.run_expecting_error("net", "rename", "r1", "r9")
    add_rack_nodes(racks, a="r2", b="r2")
    assert "has its own subnet" in racks.run_expecting_error("net", "rename", "r1", "r2")
    assert "has no members" in racks.run_expecting_error("net", "rename", "r1", "typo")
    assert racks.read_file(LOCK) == lock


def test_rename_of_a_network_or_node_keeps_subnets(racks):
    set_networks(racks, admin=create_rack_network())
    [command, _] = extract_suggested_commands(racks.run_expecting_error("net", "lock"))
    racks.run_expecting_success(*command)
    move_node(racks, "c", "z")
    racks.run_expecting_success("net", "rename", "c", "z")
    racks.run_expecting_success("render", "--locked")
    assert get_addresses(racks, "admin") == {"a": "10.16.0.10", "b": "10.16.0.11", "z": "10.16.0.74"}


@pytest.mark.parametrize("name", ["r2", "10.16.0.64/26"])
def test_release_of_a_subnet_releases_its_addresses(racks, name):
    output = racks.run_expecting_success("net", "release", name)
    assert output == "- lab mgmt 10.16.0.64/26 subnet r2\n- lab mgmt 10.16.0.74 node c\n"


def test_lock_without_subnets_returns_to_version_1(racks):
    racks.run_expecting_success("net", "release", "--network", "mgmt")
    assert racks.read_file(LOCK).splitlines()[1:] == ["version 1"]


def test_two_branches_that_each_add_a_rack(racks):
    def run_git(*arguments, check=True):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, cwd=racks.root, check=check, capture_output=True)

    def commit_files():
        racks.run_expecting_success("net", "lock")
        run_git("add", "-A")
        run_git("commit", "-m", "change")

    run_git("init", "-b", "main")
    commit_files()
    run_git("checkout", "-b", "other")
    add_rack_nodes(racks, y1="r4", y2="r4")
    commit_files()
    run_git("checkout", "main")
    add_rack_nodes(racks, x1="r3")
    commit_files()
    assert run_git("merge", "other", check=False).returncode == 1
    commands = extract_suggested_commands(racks.run_expecting_error("render"))
    racks.run_expecting_success(*next(command for command in commands if "r4" in command))
    racks.run_expecting_success("net", "lock")
    new_addresses = {"x1": "10.16.0.138", "y1": "10.16.0.202", "y2": "10.16.0.203"}
    assert get_addresses(racks) == LOCKED_ADDRESSES | new_addresses
    racks.run_expecting_success("check", "--strict")


def test_same_block_in_two_lock_files_is_rejected(racks):
    other_map = {"nodes": ["x"], "networks": {"lan": {"cidr": {"from": "10.16.0.0/16", "prefix": 25}}}}
    other_lock = "version 2\nlan 10.16.0.0/25 subnet\nlan 10.16.0.2 node x\n"
    add_rack_nodes(racks, x="r2").write_files({"net_maps/b.yml": other_map, "net_maps/b.lock": other_lock})
    message = racks.run_expecting_error("net", "lock")
    assert_contains(message, "network-overlap", "b.lock:2", "lab.lock:3")
    racks.run_expecting_success(*next(c for c in extract_suggested_commands(message) if "lan" in c))
    assert get_addresses(racks, "lan") == {"x": "10.16.0.130"}


def test_full_supernet_affects_only_the_new_value(racks):
    set_networks(racks, mgmt=create_rack_network(cidr={"from": "10.16.0.0/25", "prefix": 26}))
    add_rack_nodes(racks, c="r3")
    assert_contains(racks.run_expecting_error("render"), "network-full", "mgmt[r3]", "net prune")
    racks.run_expecting_success("pillar", "a")
    racks.run_expecting_success("net", "prune", "--yes")
    assert get_addresses(racks) == LOCKED_ADDRESSES


def test_lost_lock_with_subnets_is_detected(racks):
    racks.run_expecting_success("render")
    (racks.root / LOCK).unlink()
    assert "lock-lost" in add_rack_nodes(racks, d="r0").run_expecting_error("render")


def test_replacing_a_subnet_by_its_supernet_moves_no_address(inventory):
    set_networks(add_nodes(inventory, "a"), mgmt={"cidr": "10.16.7.0/24"}).run_expecting_success(
        "net", "lock"
    )
    set_networks(inventory, mgmt={"cidr": {"from": "10.16.0.0/16", "prefix": 24}})
    assert inventory.run_expecting_success("net", "lock") == "+ lab mgmt 10.16.7.0/24 subnet\n"


@pytest.fixture
def locked_lan(inventory):
    lock = "version 1\nlan 10.0.1.21 node db\nlan 10.0.1.40 node web\nlan 10.0.1.77 node app\n"
    return add_nodes(inventory, "web", "app", "db").write_files({LOCK: lock})


@pytest.mark.parametrize(
    ("cidr", "flags", "prefix"),
    [
        ("10.9.1.0/24", [], "10.9.1."),
        ("10.9.1.0/25", [], "10.9.1."),
        ("10.9.0.0/16", ["--from", "10.0.1.0/24"], "10.9.0."),
    ],
)
def test_renumber_keeps_offsets(locked_lan, cidr, flags, prefix):
    assert "net renumber lan" in set_networks(locked_lan, lan={"cidr": cidr}).run_expecting_error("render")
    locked_lan.run_expecting_success("net", "renumber", "lan", *flags)
    assert get_addresses(locked_lan, "lan") == {
        "db": prefix + "21",
        "web": prefix + "40",
        "app": prefix + "77",
    }


@pytest.mark.parametrize(
    ("network", "flags", "expected"),
    [
        ({"cidr": "10.0.1.0/24"}, [], "change its `cidr` in the map first"),
        ({"cidr": "10.9.0.0/16"}, [], "--from CIDR"),
        ({"cidr": "10.0.1.0/26"}, [], "--from CIDR"),
        ({"cidr": "10.9.1.0/26"}, ["--from", "10.0.1.0/24"], "no address at the offset 77"),
        ({"cidr": "10.9.1.0/24", "pools": {"dhcp": "30..50"}}, [], "in the pool `dhcp`"),
        ({"cidr": "10.9.1.0/24", "fixed": {"db": 40}}, [], "hold the same address"),
    ],
)
def test_rejected_renumber_changes_nothing(locked_lan, network, flags, expected):
    lock = set_networks(locked_lan, lan=network).read_file(LOCK)
    assert expected in locked_lan.run_expecting_error("net", "renumber", "lan", *flags)
    assert locked_lan.read_file(LOCK) == lock


@pytest.mark.parametrize(
    ("cidr", "expected"),
    [
        ({"from": "10.32.0.0/16", "prefix": 26}, {"a": "10.32.0.10", "b": "10.32.0.11", "c": "10.32.0.74"}),
        ({"from": "10.16.0.0/16", "prefix": 24}, {"a": "10.16.1.10", "b": "10.16.1.11", "c": "10.16.2.10"}),
    ],
)
def test_renumber_moves_subnets_with_their_addresses(racks, cidr, expected):
    set_networks(racks, mgmt=create_rack_network(cidr=cidr))
    [command] = extract_suggested_commands(racks.run_expecting_error("render"))
    racks.run_expecting_success(*command)
    racks.run_expecting_success("render", "--locked")
    assert get_addresses(racks) == expected


def test_first_render_stops_at_existing_addresses(inventory):
    set_networks(inventory, mgmt={"cidr": "10.0.0.0/24", "gateway": 1})
    add_nodes(inventory, "a", parameters={"ip": "10.0.0.${number}", "number": 2})
    assert_contains(inventory.run_expecting_error("render"), "address-not-held", "net adopt mgmt", "a.yml:")
    assert not (inventory.root / LOCK).exists()
    inventory.run_expecting_success("net", "lock")
    inventory.run_expecting_success("render")


def test_first_render_ignores_addresses_that_it_cannot_allocate(inventory):
    set_networks(inventory, mgmt={"cidr": "10.0.0.0/24", "gateway": 1, "reserved": [9]})
    values = ["${_net:mgmt:address}", "10.0.0.1", "10.0.0.9", "10.0.0.0/24", "10.0.0.0/8", "10.1.0.5"]
    add_nodes(inventory, "a", parameters={"values": values}).run_expecting_success("render")


@pytest.mark.parametrize(
    "parameters",
    [
        {"pool": "10.0.0.8-10.0.0.11"},
        {"pool": "range 10.0.0.8 - 10.0.0.11;"},
        {"pool": "10.0.0.8-11"},
        {"pool": "10.0.0.8/30"},
        {"pool": {"start": "10.0.0.8", "end": "10.0.0.11"}},
        {"dhcpFirstIp": "10.0.0.8", "dhcpLastIp": "10.0.0.11"},
    ],
)
def test_adoption_holds_a_whole_range(inventory, parameters):
    set_networks(inventory, mgmt={"cidr": "10.0.0.0/24"})
    add_nodes(inventory, "a", parameters={"ip": "10.0.0.20/24", "allow": "10.0.0.0/24", **parameters})
    inventory.run_expecting_success("net", "adopt", "mgmt", "--from", "ip")
    held = [line.split()[1] for line in read_lock_lines(inventory) if " held " in line]
    assert held == ["10.0.0.8", "10.0.0.9", "10.0.0.10", "10.0.0.11"]


def test_adoption_rejects_a_range_above_the_limit(inventory):
    set_networks(inventory, mgmt={"cidr": "fd00::/64"})
    add_nodes(inventory, "a", parameters={"ip": "fd00::5", "pool": "fd00::1:0-fd00::ffff:0"})
    assert_contains(inventory.run_expecting_error("net", "adopt", "mgmt", "--from", "ip"), "pools", "a.yml:")


def test_adoption_locks_the_blocks_that_racks_already_use(inventory):
    set_networks(inventory, mgmt=create_rack_network())
    add_nodes(inventory, "a", parameters={"rack": "r1", "ip": "10.16.9.20"})
    add_nodes(inventory, "b", parameters={"rack": "r2", "ip": "10.16.3.20"})
    assert "net adopt" in inventory.run_expecting_error("render")
    inventory.run_expecting_success("net", "adopt", "mgmt", "--from", "ip")
    inventory.run_expecting_success("render", "--locked")
    assert get_addresses(inventory) == {"a": "10.16.9.20", "b": "10.16.3.20"}


@pytest.mark.parametrize("seed", range(4))
def test_no_locked_subnet_or_address_moves(inventory, seed):
    """Applies random changes to two maps that share their supernets, and compares with a model."""
    generator = random.Random(seed)
    networks = {"east": {}, "west": {}}
    racks_by_node = {}
    previous_lines = set()
    addresses = {}

    def add_network(site):
        supernets = [
            {"from": "10.0.0.0/14", "prefix": generator.randint(23, 26)},
            {"from": "fd00::/48", "prefix": generator.choice([60, 64])},
        ]
        network = {"cidr": generator.sample(supernets, generator.randint(1, 2)), "hosts": ["vip"]}
        if generator.random() < 0.7:
            network["per"] = "rack"
        items = [*networks[site].items(), (f"n{len(networks[site])}", network)]
        networks[site] = dict(generator.sample(items, len(items)))
        inventory.write_files({f"net_maps/{site}.yml": {"nodes": [f"{site}-*"], "networks": networks[site]}})

    def place_node(site):
        name = f"{site}-{generator.randrange(6)}"
        racks_by_node[name] = f"r{generator.randrange(5)}"
        add_rack_nodes(inventory, **{name: racks_by_node[name]})

    def delete_node(_site):
        if len(racks_by_node) > 1:
            name = generator.choice(sorted(racks_by_node))
            del racks_by_node[name]
            remove_node(inventory, name)

    def read_all_lock_lines():
        locks = [f"net_maps/{site}.lock" for site in networks]
        return {(lock, line) for lock in locks for line in read_lock_lines(inventory, lock)}

    for site in networks:
        add_network(site)
        place_node(site)
    for _ in range(12):
        inventory.run_expecting_success("net", "lock")
        lines = read_all_lock_lines()
        assert previous_lines <= lines
        subnets = sorted(
            (ipaddress.ip_network(line.split()[1]) for _, line in lines if " subnet" in line),
            key=ipaddress.get_mixed_type_key,
        )
        assert not any(left.overlaps(right) for left, right in itertools.pairwise(subnets))
        if generator.random() < 0.3:
            inventory.run_expecting_success("net", "prune", "--yes")
        current = {}
        for name, node in inventory.run_json("inventory")["nodes"].items():
            for network, net in node["parameters"]["_net"].items():
                rack = racks_by_node[name] if "per" in networks[name.split("-")[0]][network] else None
                assert ipaddress.ip_address(net["address"]) in ipaddress.ip_network(net["cidr"])
                current[name, network, rack] = [
                    net.get(key) for key in ("address", "address6", "cidr", "hosts")
                ]
        assert all(addresses[key] == current[key] for key in addresses.keys() & current.keys())
        addresses = current
        previous_lines = read_all_lock_lines()
        for change in generator.choices([add_network, place_node, delete_node], [1, 5, 2], k=3):
            change(generator.choice(sorted(networks)))
