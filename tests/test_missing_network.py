"""A lock file entry for a network that its map lacks fails every interface."""

import json

import pytest

from net_support import add_nodes, extract_suggested_commands, get_net_parameter
from support import BINARY, assert_contains
from test_compat import run
from test_python import api, create_cached_inventory  # noqa: F401

STORAGE_MAP = "net_maps/storage.yml"
STORAGE_LOCK = "net_maps/storage.lock"
STORAGE = {"stor": {"cidr": "10.9.0.0/24"}}
BACKUP = {"backup": {"cidr": "10.8.0.0/24", "nodes": ["b"]}}
MAP_EDITS = {
    "empty file": ("", "lock-without-network"),
    "only a comment": ("# networks:\n", "lock-without-network"),
    "no networks": ({"networks": {}}, "lock-without-network"),
    "one network removed": ({"networks": BACKUP}, "lock-without-network"),
    "selector narrowed too": ({"nodes": ["b"], "networks": BACKUP}, "lock-without-network"),
    "deleted": (None, "lock-without-map"),
}
COMMANDS = [
    "pillar a",
    "show a",
    "inventory",
    "render --node a",
    "explain a _net",
    "find --param _net:stor",
    "ansible --list",
    "ansible --host a",
    "compat reclass -b . -n a",
    "compat reclass -b . -i",
    "compat reclass-salt -b . -p a",
    "compat reclass-ansible -b . --host a",
]


@pytest.fixture
def locked_inventory(inventory):
    maps = {
        "net_maps/lab.yml": {"networks": {"lan": {"cidr": "10.0.0.0/24", "primary": True}}},
        STORAGE_MAP: {"networks": STORAGE | BACKUP},
    }
    add_nodes(inventory.write_files(maps), "a", "b").run_expecting_success("net", "lock")
    return inventory


def apply_map_edit(inventory, edit_name):
    """Applies an entry of MAP_EDITS and returns the expected diagnostic code."""
    content, expected_code = MAP_EDITS[edit_name]
    if content is None:
        (inventory.root / STORAGE_MAP).unlink()
    else:
        inventory.write_files({STORAGE_MAP: content})
    return expected_code


@pytest.mark.parametrize("edit_name", MAP_EDITS)
def test_every_command_fails(locked_inventory, edit_name):
    expected_code = apply_map_edit(locked_inventory, edit_name)
    for command in COMMANDS:
        result = run(locked_inventory, BINARY, *command.split())
        assert result.returncode == (65 if command.startswith("compat") else 1), command
        assert_contains(result.stdout + result.stderr, f"error[{expected_code}]")


@pytest.mark.parametrize("edit_name", MAP_EDITS)
def test_warm_python_inventory_fails_and_recovers(api, locked_inventory, edit_name):  # noqa: F811
    python_inventory = create_cached_inventory(api, locked_inventory.root, "a")
    expected_pillar, original_map = python_inventory.pillar("a"), locked_inventory.read_file(STORAGE_MAP)
    expected_code = apply_map_edit(locked_inventory, edit_name)
    for send_request in (
        lambda: python_inventory.pillar("a"),
        lambda: python_inventory.node("a"),
        python_inventory.fleet,
    ):
        with pytest.raises(api.InventoryError, match=expected_code):
            send_request()
    locked_inventory.write_files({STORAGE_MAP: original_map})
    assert python_inventory.pillar("a") == expected_pillar


def test_unreadable_lock_of_an_empty_map_fails(locked_inventory):
    locked_inventory.write_files(
        {STORAGE_MAP: "", STORAGE_LOCK: locked_inventory.read_file(STORAGE_LOCK) + "truncated\n"}
    )
    assert_contains(locked_inventory.run_expecting_error("show", "a"), STORAGE_LOCK)


def test_node_outside_the_map_fails_only_if_it_references_the_network(locked_inventory):
    add_nodes(locked_inventory, "outside")
    add_nodes(locked_inventory, "client", parameters={"server": "${_net:stor:nodes:a}"})
    locked_inventory.write_files(
        {STORAGE_MAP: {"nodes": ["a", "b"], "networks": STORAGE | BACKUP}}
    ).run_expecting_success("net", "lock")
    expected_pillar = locked_inventory.run_json("pillar", "outside")
    locked_inventory.write_files({STORAGE_MAP: {"nodes": ["a", "b"]}})
    assert locked_inventory.run_json("pillar", "outside") == expected_pillar
    assert_contains(locked_inventory.run_expecting_error("show", "client"), "lock-without-network")


def test_pillar_reads_no_other_node(locked_inventory):
    locked_inventory.write_files({STORAGE_MAP: "", "nodes/b.yml": "classes: ["})
    (error,) = json.loads(locked_inventory.run_command("pillar", "-o", "json", "a").stdout)["_errors"]
    assert_contains(error, "lock-without-network")


def test_suggested_release_command_repairs_the_lock(locked_inventory):
    locked_inventory.write_files({STORAGE_MAP: {"networks": BACKUP}})
    locked_inventory.run_expecting_success(
        *extract_suggested_commands(locked_inventory.run_expecting_error("show", "a"))[-1]
    )
    assert list(get_net_parameter(locked_inventory, "a")) == ["lan"]
