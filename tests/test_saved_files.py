"""Node, class and settings files with different encodings, line endings and editor artifacts."""

import pytest

from support import assert_contains

FILES = {
    "reclass-config.yml": "default_environment: prod\n",
    "classes/größe/базовый.yml": "parameters:\n  text: |\n    one ${word}\n    two\n  word: 東京\n",
    "nodes/rack 1/n1.yml": "classes:\n  - größe.базовый\n",
}
FILE_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "markers": lambda text: f"---\n{text}...\n",
    "comments": lambda text: f"# about\n\n{text}\n# end",
    "tab after colon": lambda text: text.replace(": ", ":\t"),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variant_does_not_change_the_result(inventory, variant):
    inventory.write_files({name: FILE_VARIANTS[variant](text).encode() for name, text in FILES.items()})
    node = inventory.run_json("show", "n1")
    assert (node["parameters"]["text"], node["environment"]) == ("one 東京\ntwo\n", "prod")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_non_utf8_file_is_rejected(inventory, encoding):
    inventory.write_files({"nodes/n1.yml": "parameters:\n  size: größe\n".encode(encoding)})
    assert_contains(inventory.run_expecting_error("show", "n1"), "nodes/n1.yml", "not UTF-8")


def test_editor_backup_files_are_ignored(inventory):
    backup_names = ["n1.yml~", ".n1.yml.swp", "#n1.yml#", "._n1.yml", "n1.yml.orig"]
    inventory.write_files({f"nodes/{name}": b"\xff" for name in backup_names} | {"nodes/n1.yml": ""})
    (inventory.root / "nodes/.#n1.yml").symlink_to("user@host.1234")
    assert list(inventory.run_json("inventory")["nodes"]) == ["n1"]


def test_symlinks_to_files_and_directories_are_followed(inventory):
    inventory.write_files(
        {"elsewhere/app.yml": "parameters: {v: 1}", "elsewhere/node": "classes: [a.app, b.app]"}
    )
    for name in "ab":
        (inventory.root / "classes" / name).symlink_to("../elsewhere")
    (inventory.root / "nodes/n1.yml").symlink_to("../elsewhere/node")
    assert inventory.run_json("show", "n1", "v") == 1
    (inventory.root / "nodes/n2.yml").symlink_to("absent")
    assert_contains(inventory.run_expecting_error("show", "n2"), "cannot read nodes/n2.yml")


def test_unresolved_merge_conflict_is_reported(inventory):
    inventory.write_files(
        {"nodes/n1.yml": "parameters:\n<<<<<<< HEAD\n  a: 1\n=======\n  a: 2\n>>>>>>> other\n"}
    )
    assert_contains(inventory.run_expecting_error("show", "n1"), "merge conflict")


@pytest.mark.parametrize(
    "name, text, line",
    [
        ("nodes/n1.yml", "parameters:\n  a:\xa01\n  b: 2\n", 2),
        ("nodes/n1.yml", "classes: [c]\nparameters:\n  dict:\n    a:\xa01\n", 4),
        ("reclass-config.yml", "output:\xa0json\ngroup_errors: true\n", 1),
        ("templates/t.j2", "{% if\xa0true %}{% endif %}", 1),
    ],
)
def test_error_reports_an_adjacent_no_break_space(inventory, name, text, line):
    node = {"parameters": {"_files": {"/etc/t": {"template": "t.j2"}}}}
    inventory.write_files(
        {"classes/c.yml": "parameters: {dict: {}}", "nodes/n1.yml": node, name: text.encode()}
    )
    assert_contains(inventory.run_expecting_error("render"), name, f"line {line} holds U+00A0")


@pytest.mark.parametrize(
    "text, expected_count",
    [
        ("a:\n    b:\xa01", 1),
        ("a:\n    -\xa01", 1),
        ("\xa0\xa0a: 1", 1),
        ("a: b\u200b", 1),
        ("a: 5\xa0km", 0),
    ],
)
def test_check_reports_non_ascii_whitespace_in_valid_yaml(inventory, text, expected_count):
    inventory.write_files({"nodes/n1.yml": f"parameters:\n  {text}\n".encode()})
    assert [finding["code"] for finding in inventory.run_json("check")] == ["yaml-surprise"] * expected_count
