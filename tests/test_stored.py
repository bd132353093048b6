"""Tests that the lock files and output directories of each released format remain readable."""

import json
import shutil

import pytest

from net_support import LOCK, add_nodes, read_lock_lines, remove_node
from support import REPOSITORY, Inventory

FORMATS = sorted((REPOSITORY / "tests/stored").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda directory: directory.name)
def stored_inventory(request, tmp_path):
    return Inventory(shutil.copytree(request.param, tmp_path / "inventory"))


def read_address_owners(inventory):
    networks = json.loads(inventory.read_file("rendered/addresses.json"))["networks"]
    subnets = [subnet for network in networks for subnet in network["subnets"]]
    return {owner["address"]: owner["name"] for subnet in subnets for owner in subnet["owners"]}


def test_locked_addresses_are_preserved(stored_inventory):
    before = read_address_owners(stored_inventory)
    lock = stored_inventory.read_file(LOCK)
    (stored_inventory.root / "rendered/addresses.json").unlink()
    stored_inventory.run_expecting_success("render", "--locked")
    assert read_address_owners(stored_inventory) == before
    assert stored_inventory.read_file(LOCK) == lock


def test_rewritten_lock_file_preserves_entries(stored_inventory):
    before = set(read_lock_lines(stored_inventory))
    add_nodes(stored_inventory, "newcomer").run_expecting_success("net", "lock")
    assert before < set(read_lock_lines(stored_inventory))


def test_existing_manifest_is_recognized(stored_inventory):
    stored_inventory.write_files({"rendered/nodes/notes.txt": "mine"})
    remove_node(stored_inventory, "agent")
    stored_inventory.run_expecting_success("render")
    assert not list(stored_inventory.root.glob("rendered/**/agent*"))
    assert stored_inventory.read_file("rendered/nodes/notes.txt") == "mine"
