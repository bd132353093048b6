"""Compares public inventories with the output that reclass produced for them."""

import pytest

from corpora import assert_same_nodes, list_directories, load_expected_nodes, write_plain_fuel
from support import Inventory, get_shared_path, load_yaml


@pytest.mark.parametrize("name", list_directories("corpus/inventories"))
def test_public_inventory_matches_reclass_output(name):
    directory = get_shared_path(f"corpus/inventories/{name}")
    nodes = Inventory(directory).run_json("inventory")["nodes"]
    assert_same_nodes(nodes, load_expected_nodes(directory / "expected"))


@pytest.mark.parametrize("case", list_directories("corpus/fuel/cases"))
def test_expanded_fuel_case_matches_reclass_output(case, tmp_path):
    expected = load_expected_nodes(get_shared_path(f"corpus/fuel/cases/{case}/expected/nodes"))
    fuel = write_plain_fuel(tmp_path, case)
    assert_same_nodes(fuel.run_json("inventory")["nodes"], expected)
    assert_same_nodes(load_yaml(fuel.run_expecting_success("inventory", "-o", "yaml"))["nodes"], expected)
