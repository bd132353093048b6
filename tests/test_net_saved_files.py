"""Encodings, whitespace and spelling variants in maps, lock files, PDFs and IDFs."""

import pytest

from net_support import (
    LOCK,
    MAP,
    add_nodes,
    create_small_lab,
    get_addresses,
    read_lock_lines,
    set_networks,
    write_lab,
)
from review_support import replace_in_file
from support import assert_contains
from test_saved_files import FILE_VARIANTS

FILES = [MAP, LOCK, "lab/pod.yaml", "lab/idf-pod.yaml"]


@pytest.fixture
def lab(inventory):
    write_lab(
        inventory, *create_small_lab(), networks={"größe": {"cidr": "fd00:a::/64"}}
    ).run_expecting_success("net", "lock")
    # Node `a` sorts first, so ignoring the lock file would change the other addresses.
    return add_nodes(inventory, "a")


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_format_variants_give_the_same_result(lab, variant):
    expected = lab.run_json("inventory")
    for name in FILES:
        lab.write_files({name: FILE_VARIANTS[variant](lab.read_file(name)).encode()})
    assert lab.run_json("inventory") == expected
    lab.run_expecting_success("render")
    assert lab.run_json("inventory") == expected


@pytest.mark.parametrize("name", FILES)
def test_utf16_file_is_rejected(lab, name):
    assert_contains(
        lab.write_files({name: lab.read_file(name).encode("utf-16")}).run_expecting_error("render"),
        name,
        "not UTF-8",
    )


def test_manually_edited_lock_file_is_parsed(lab):
    expected = lab.run_json("inventory")
    lines = read_lock_lines(lab)
    edited_lines = [
        f"  {line}  ".replace(" node ", "\tnode   ").replace("fd00:a:", "FD00:000A:0:") for line in lines
    ]
    lab.write_files({LOCK: "\n\n".join(["version  1", *reversed(edited_lines), lines[0]]).encode()})
    assert lab.run_json("inventory") == expected


def test_editor_and_backup_files_are_ignored(lab):
    names = ["lab.yml~", ".lab.yml.swp", "#lab.yml#", "._lab.yml", "lab.lock.orig", "._lab.lock", "README.md"]
    lab.write_files({f"net_maps/{name}": b"\xff" for name in names}).run_expecting_success("render")


def test_map_with_only_comments_is_empty(inventory):
    add_nodes(inventory, "a").write_files({MAP: "# to do\n"}).run_expecting_success("render")
    assert get_addresses(inventory) == {}


def test_symlinked_directories_and_spaces_in_paths(lab):
    expected = lab.run_json("inventory")
    (lab.root / "lab").rename(lab.root / "my läb")
    replace_in_file(lab, MAP, "../lab/", "../my läb/")
    (lab.root / "net_maps").symlink_to((lab.root / "net_maps").rename(lab.root / "the maps"))
    lab.run_expecting_success("render")
    assert lab.run_json("inventory") == expected


@pytest.mark.parametrize("separator", ["-", " - ", " – ", "\t-\t"])
def test_range_separators_and_upper_case_addresses(inventory, separator):
    mgmt = {
        "cidr": " FD00:A::/64",
        "range": f"FD00:A::A{separator}fd00:a:0::F",
        "fixed": {"b": "FD00:A::A/64"},
    }
    set_networks(add_nodes(inventory, "a", "b"), mgmt=mgmt)
    assert get_addresses(inventory) == {"a": "fd00:a::b", "b": "fd00:a::a"}


def test_unquoted_macs_and_numeric_names(inventory):
    write_lab(inventory, *create_small_lab())
    replace_in_file(inventory, "lab/pod.yaml", "aa:00:00:00:01:00", "52:54:00:12:34:56")
    assert get_addresses(inventory, "admin", "mac")["m1"] == "52:54:00:12:34:56"
    add_nodes(inventory, "101").write_files(
        {MAP: "networks: {300: {cidr: 10.0.0.0/24, fixed: {101: 10.0.0.9}}}"}
    )
    inventory.run_expecting_success("render")
    assert "300 10.0.0.9 node 101" in read_lock_lines(inventory)


@pytest.mark.parametrize(
    "text",
    [
        "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n  mgmt:\n    cidr: 10.1.0.0/24\n",
        "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n    reserved: [10.0.0.2]\n    reserved: [10.0.0.9]\n",
        "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n    fixed:\n      a: 10.0.0.5\n      a: 10.0.0.6\n",
    ],
)
def test_duplicate_key_in_a_map_is_rejected(inventory, text):
    assert_contains(
        add_nodes(inventory, "a").write_files({MAP: text}).run_expecting_error("render"),
        "duplicate key",
        "lab.yml:",
    )


def test_vlan_with_a_leading_zero_is_rejected(inventory):
    add_nodes(inventory, "a").write_files(
        {MAP: "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n    vlan: 0100\n"}
    )
    assert_contains(inventory.run_expecting_error("render"), "leading zero", "lab.yml:4")
