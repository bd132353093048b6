"""Tests of how `render` updates the output directory."""

import json
import stat

import pytest

from support import Inventory, assert_contains


@pytest.fixture
def sample_inventory(inventory):
    nodes = {f"nodes/{path}.yml": {"classes": ["base"]} for path in ("a", "eu/b", "eu/c")}
    return inventory.write_files(nodes | {"classes/base.yml": {"parameters": {"v": 1}}})


def list_files(inventory, directory="rendered"):
    root = inventory.root / directory
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def modify_base_class(sample_inventory):
    sample_inventory.write_files({"classes/base.yml": {"parameters": {"v": 2}}})


def test_output_is_private_and_second_render_modifies_nothing(sample_inventory):
    assert_contains(sample_inventory.run_command("render", "nodes/").stderr, "Rendered 3 nodes into rendered")
    pillars = ["nodes/a.yml", "nodes/b.yml", "nodes/c.yml"]
    assert list_files(sample_inventory) == [
        ".gitignore",
        ".reclassify.json",
        *pillars,
        "tree.json",
        "tree.txt",
    ]
    assert sample_inventory.read_file("rendered/nodes/a.yml") == sample_inventory.run_expecting_success(
        "show", "a"
    )
    assert sample_inventory.read_file("rendered/tree.txt") == sample_inventory.run_expecting_success("tree")
    assert sample_inventory.read_file("rendered/.gitignore") == "*\n"
    for path in [sample_inventory.root / "rendered", *(sample_inventory.root / "rendered").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    initial_state = sample_inventory.take_snapshot()
    sample_inventory.run_expecting_success("render", "nodes/")
    assert sample_inventory.take_snapshot() == initial_state


def test_node_error_leaves_output_unchanged(sample_inventory):
    sample_inventory.write_files({"nodes/z.yml": "classes: [missing]"})
    sample_inventory.run_expecting_error("render", "--out", "deep/er")
    assert not (sample_inventory.root / "deep").exists()
    sample_inventory.run_expecting_success("render", "--node", "[abc]")
    initial_state = sample_inventory.take_snapshot("rendered/nodes"), list_files(sample_inventory)
    modify_base_class(sample_inventory)
    sample_inventory.run_expecting_error("render")
    assert (sample_inventory.take_snapshot("rendered/nodes"), list_files(sample_inventory)) == initial_state


def test_only_stale_files_in_manifest_are_removed(sample_inventory):
    sample_inventory.run_expecting_success("render")
    sample_inventory.write_files({"rendered/nodes/notes.txt": "user content"})
    (sample_inventory.root / "nodes/a.yml").unlink()
    sample_inventory.run_expecting_success("render", "-o", "json")
    assert list_files(sample_inventory, "rendered/nodes") == ["b.json", "c.json", "notes.txt"]


def test_file_outside_manifest_is_not_replaced(sample_inventory):
    sample_inventory.run_expecting_success("render")
    sample_inventory.write_files({"rendered/nodes/d.yml": "user content", "nodes/d.yml": ""})
    assert_contains(
        sample_inventory.run_expecting_error("render"), "rendered/nodes/d.yml", "did not write it"
    )
    assert sample_inventory.read_file("rendered/nodes/d.yml") == "user content"


def test_nonempty_or_input_directory_is_rejected_as_output(sample_inventory):
    sample_inventory.write_files({"other/keep.txt": "user content"})
    assert_contains(sample_inventory.run_expecting_error("render", "--out", "other"), "not empty")
    assert_contains(sample_inventory.run_expecting_error("render", "--out", "nodes/out"), "lies inside nodes")
    assert list_files(sample_inventory, "other") == ["keep.txt"]


@pytest.mark.parametrize("selection", [["nodes/eu"], ["--node", "b", "--node", "c*"], ["nodes/eu/../eu"]])
def test_partial_render_preserves_other_files(sample_inventory, selection):
    sample_inventory.run_expecting_success("render")
    initial_state = list_files(sample_inventory), sample_inventory.read_file("rendered/tree.txt")
    modify_base_class(sample_inventory)
    sample_inventory.write_files({"nodes/broken.yml": "classes: [missing]"})
    sample_inventory.run_expecting_success("render", *selection)
    assert (list_files(sample_inventory), sample_inventory.read_file("rendered/tree.txt")) == initial_state
    assert ["v: 2" in sample_inventory.read_file(f"rendered/nodes/{node}.yml") for node in "abc"] == [
        False,
        True,
        True,
    ]


def test_inventory_root_is_found_from_path_argument(sample_inventory, tmp_path):
    Inventory(tmp_path).run_expecting_success("render", "inventory/nodes/eu/b.yml")
    assert list_files(sample_inventory, "rendered/nodes") == ["b.yml"]


def test_empty_selection_is_an_error(sample_inventory):
    assert_contains(sample_inventory.run_expecting_error("render", "--node", "x*"), "no node matches")
    assert_contains(sample_inventory.run_expecting_error("render", "classes"), "expected the nodes directory")
    assert_contains(sample_inventory.run_expecting_error("render", "nodes/absent"), "nodes/absent")


def test_symlinks_in_output_are_not_followed(sample_inventory, tmp_path):
    external_directory = Inventory(tmp_path / "outside").write_files({"a.yml": "external content"})
    sample_inventory.run_expecting_success("render")
    pillar = sample_inventory.root / "rendered/nodes/a.yml"
    pillar.unlink()
    pillar.symlink_to(external_directory.root / "a.yml")
    sample_inventory.run_expecting_success("render")
    assert not pillar.is_symlink()
    (sample_inventory.root / "rendered/nodes").rename(tmp_path / "moved")
    (sample_inventory.root / "rendered/nodes").symlink_to(external_directory.root)
    assert_contains(sample_inventory.run_expecting_error("render"), "is a symbolic link")
    assert (
        list_files(external_directory, ".") == ["a.yml"]
        and external_directory.read_file("a.yml") == "external content"
    )


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [({"format": 1, "files": {"../nodes/a.yml": None}}, "not inside"), ({"format": 2, "files": []}, "newer")],
)
def test_invalid_manifest_is_rejected(sample_inventory, manifest, cause):
    sample_inventory.write_files({"rendered/.reclassify.json": json.dumps(manifest)})
    assert_contains(sample_inventory.run_expecting_error("render"), cause)
    assert (sample_inventory.root / "nodes/a.yml").exists()
