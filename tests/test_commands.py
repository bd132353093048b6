"""Tests of `show`, `inventory` and `tree`, and of how commands find the inventory."""

import json

import pytest
import yaml

from support import Inventory, assert_contains, load_yaml


@pytest.fixture
def sample_inventory(inventory):
    return inventory.write_files(
        {
            "classes/base.yml": {"applications": ["ntp"], "parameters": {"list": [{"k": 1}]}},
            "classes/role/web.yml": {"classes": ["base"]},
            "classes/site.yml": {"classes": ["base"]},
            "classes/unused.yml": "",
            "nodes/web1.yml": {"classes": ["role.web", "site"]},
            "nodes/web2.yml": {"classes": ["role.web", "site"]},
            "nodes/eu/gw.yml": {"classes": ["site"]},
        }
    )


def test_show_prints_one_parameter(sample_inventory):
    assert sample_inventory.run_expecting_success("show", "web1", "list") == "- k: 1\n"
    assert sample_inventory.run_json("show", "web1", "list:-1:k") == 1


def test_inventory_lists_nodes_by_class_and_application(sample_inventory):
    document = sample_inventory.run_json("inventory")
    assert document == load_yaml(sample_inventory.run_expecting_success("inventory"))
    assert document["nodes"]["gw"] == sample_inventory.run_json("show", "gw")
    assert document["classes"]["role.web"] == ["web1", "web2"]
    assert document["applications"] == {"ntp": ["gw", "web1", "web2"]}


def test_empty_inventory_has_empty_sections(inventory):
    expected = {"nodes": {}, "classes": {}, "applications": {}}
    assert (
        inventory.run_json("inventory") == load_yaml(inventory.run_expecting_success("inventory")) == expected
    )


@pytest.mark.parametrize(("output_format", "parse_output"), [("yaml", load_yaml), ("json", json.loads)])
def test_output_of_failed_stream_is_unparsable(sample_inventory, output_format, parse_output):
    sample_inventory.write_files({"nodes/zz.yml": "classes: [missing]"})
    result = sample_inventory.run_command("inventory", "-o", output_format)
    assert result.returncode == 1 and "web1" in result.stdout
    with pytest.raises((yaml.YAMLError, json.JSONDecodeError)):
        parse_output(result.stdout)


def test_output_settings_select_default_format(sample_inventory):
    sample_inventory.write_files({"reclass-config.yml": {"output": "json", "pretty_print": False}})
    assert sample_inventory.run_expecting_success("show", "gw", "list") == '[{"k":1}]\n'
    assert sample_inventory.run_expecting_success("show", "gw", "list", "-o", "yaml") == "- k: 1\n"


def test_root_is_found_by_ancestor_search_flag_or_environment(sample_inventory, tmp_path):
    sample_inventory.write_files({"classes/nodes/x.yml": ""})
    expected = sample_inventory.run_expecting_success("show", "gw")
    assert Inventory(sample_inventory.root / "classes/role").run_expecting_success("show", "gw") == expected
    parent_directory = Inventory(tmp_path)
    assert parent_directory.run_expecting_success("show", "gw", "-b", "inventory") == expected
    assert (
        parent_directory.run_expecting_success(
            "show", "gw", env={"RECLASSIFY_BASE": str(sample_inventory.root)}
        )
        == expected
    )
    assert_contains(parent_directory.run_expecting_error("show", "gw"), "--base")


def test_tree_text_groups_nodes_with_equal_trees(sample_inventory):
    assert sample_inventory.run_expecting_success("tree").splitlines() == [
        "gw",
        "└── site",
        "    └── base",
        "",
        "web1",
        "web2",
        "├── role.web",
        "│   └── base",
        "└── site",
        "    └── base (merged above)",
    ]
    assert sample_inventory.run_expecting_success("tree", "gw") == "gw\n└── site\n    └── base\n"


def test_tree_json_has_includes_and_merge_order(sample_inventory):
    tree = sample_inventory.run_json("tree")
    assert tree["nodes"]["web1"] == {
        "includes": ["role.web", "site"],
        "merge_order": ["base", "role.web", "site"],
    }
    assert tree["classes"] == {"base": {"includes": []}} | dict.fromkeys(
        ["role.web", "site"], {"includes": ["base"]}
    )


def test_tree_class_filter_lists_descendants(sample_inventory):
    assert sample_inventory.run_expecting_success("tree", "--class", "role.web") == "node  web1\nnode  web2\n"
    assert sample_inventory.run_expecting_success("tree", "gw", "--class", "base") == "node  gw\nclass site\n"
    assert sample_inventory.run_expecting_success("tree", "--class", "unused") == ""
    assert_contains(sample_inventory.run_expecting_error("tree", "--class", "bse"), "did you mean `base`?")


def test_names_are_escaped_in_diagrams(inventory):
    inventory.write_files({"classes/end.yml": "", 'nodes/a"]<b>\\.yml': "classes: [end]"})
    assert inventory.run_expecting_success("tree", "-o", "dot").splitlines()[2:5] == [
        '  v0 [label="a\\"]<b>\\\\", shape=box]',
        '  v1 [label="end", shape=ellipse]',
        "  v0 -> v1",
    ]
    assert inventory.run_expecting_success("tree", "-o", "mermaid").splitlines() == [
        "flowchart LR",
        '  v0["a#34;#93;#60;b#62;#92;"]',
        '  v1(["end"])',
        "  v0 --> v1",
    ]
