"""Special files, symbolic link loops and merge tags among the inputs, and output paths inside them."""

import os
import socket

import pytest

from support import assert_contains, load_yaml

TIMEOUT_PREFIX = ["timeout", "30"]
MODEL = {
    "reclass-config.yml": "{vars: vars.yml, template_path: [more_templates]}",
    "vars.yml": "{}",
    "classes/base.yml": "{schemas: {v: schemas/v.yml}, parameters: {v: 1}}",
    "classes/unused.yml": "{}",
    "schemas/v.yml": "type: integer",
    "nodes/a.yml": "{classes: [base], parameters: {_files: {/etc/t: {template: t.j2}}}}",
    "templates/t.j2": "text",
    "net_maps/lab.yml": "networks: {mgmt: {cidr: 192.0.2.0/24}}",
}


def create_socket(path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)


@pytest.mark.parametrize("path", [*MODEL, "net_maps/lab.lock"])
@pytest.mark.parametrize(
    ("file_type", "create_file"),
    [("FIFO", os.mkfifo), ("socket", create_socket), ("device", lambda path: os.symlink("/dev/null", path))],
)
def test_special_file_is_rejected(inventory, monkeypatch, path, file_type, create_file):
    monkeypatch.chdir(inventory.write_files(MODEL | {"classes/template.yml.j2": "{}"}).root)
    (inventory.root / path).unlink(missing_ok=True)
    create_file(path)
    stderr = inventory.run_expecting_error("check", under=TIMEOUT_PREFIX)
    if (path, file_type) == ("templates/t.j2", "device"):
        assert_contains(stderr, "a link that leads out of the template path")
    else:
        assert_contains(stderr, "error[special-file]", path, file_type)


@pytest.mark.parametrize("path", ["net_maps", "rendered", "rendered/.reclassify.json"])
def test_render_does_not_block_on_a_fifo(inventory, path):
    inventory.write_files({"nodes/a.yml": "{}"})
    (inventory.root / path).parent.mkdir(exist_ok=True)
    os.mkfifo(inventory.root / path)
    assert_contains(inventory.run_expecting_error("render", under=TIMEOUT_PREFIX), path)


def test_render_replaces_a_fifo_at_the_address_file_path(inventory):
    inventory.write_files(MODEL).run_expecting_success("render")
    (inventory.root / "net_maps/lab.lock").unlink()
    [address_file] = (inventory.root / "rendered").rglob("addresses.json")
    address_file.unlink()
    os.mkfifo(address_file)
    assert_contains(inventory.run_expecting_error("render", under=TIMEOUT_PREFIX), "lock-lost", "FIFO")
    inventory.run_expecting_success("net", "lock", under=TIMEOUT_PREFIX)
    inventory.run_expecting_success("render", under=TIMEOUT_PREFIX)
    assert address_file.is_file()


def test_single_read_input_accepts_a_pipe_with_a_writer(inventory):
    inventory.write_files({"nodes/a.yml": "{}"})
    assert inventory.run_expecting_success("expand", "/dev/stdin", input="{{ 1 + 1 }}") == "2"
    inventory.run_expecting_success(
        "diff", "--against", "/dev/stdin", input=inventory.run_expecting_success("inventory")
    )
    os.mkfifo(inventory.root / "pipe")
    for command in (["expand"], ["diff", "--against"]):
        result = inventory.run_command(*command, "pipe", under=TIMEOUT_PREFIX)
        assert result.returncode != 0
        assert_contains(result.stderr, "FIFO")


@pytest.mark.parametrize("command", [["render", "--out"], ["report", "--out"], ["init"], ["man"]])
@pytest.mark.parametrize(
    "output_path",
    [
        "net_maps",
        "net_maps/new/deeper",
        "templates/new",
        "more_templates",
        "nodes",
        "classes/new",
        "absent/../net_maps",
        "link",
        "link/new",
        "dangling_link",
    ],
)
def test_no_command_writes_into_an_input_directory(inventory, command, output_path):
    inventory.write_files(MODEL)
    (inventory.root / "link").symlink_to("net_maps")
    (inventory.root / "dangling_link").symlink_to("templates/absent")
    expected_snapshot = inventory.take_snapshot()
    assert_contains(
        inventory.run_expecting_error(*command, output_path, under=TIMEOUT_PREFIX),
        "an input of the inventory",
    )
    assert inventory.take_snapshot() == expected_snapshot


def test_symlinked_class_directory_is_an_input_directory(inventory):
    inventory.write_files(MODEL | {"formula/db.yml": "{}"})
    (inventory.root / "classes/service").symlink_to("../formula")
    assert_contains(inventory.run_expecting_error("render", "--out", "formula/out"), "lies inside formula")


def test_a_template_path_may_contain_the_whole_inventory(inventory):
    inventory.write_files(MODEL).run_expecting_success("render", "--template-path", ".")
    assert inventory.read_file("rendered/files/a/etc/t") == "text"


@pytest.mark.parametrize(
    "links",
    [
        {"classes/self": "."},
        {"classes/one": ".", "classes/two": "."},
        {"classes/sub/up": ".."},
        {"classes/x/to_y": "../y", "classes/y/to_x": "../x"},
        {"nodes/self": "."},
    ],
)
def test_a_symlink_loop_is_a_warning(inventory, links):
    inventory.write_files({"classes/a.yml": "parameters: {v: 1}", "nodes/n.yml": "classes: [a]"})
    for link, target in links.items():
        (inventory.root / link).parent.mkdir(exist_ok=True)
        (inventory.root / link).symlink_to(target)
    result = inventory.run_command("show", "n", "v")
    assert (result.returncode, load_yaml(result.stdout)) == (0, 1)
    assert_contains(result.stderr, "warning[symlink-loop]", *links)
    assert [finding["code"] for finding in inventory.run_json("check")] == ["symlink-loop"] * len(links)
    assert list(inventory.run_json("inventory")["nodes"]) == ["n"]


def test_a_class_can_be_named_through_a_symlink_loop(inventory):
    inventory.write_files({"classes/a.yml": "parameters: {v: 1}", "nodes/n.yml": "classes: [system.a]"})
    (inventory.root / "classes/system").symlink_to(".")
    assert inventory.run_json("show", "n", "v") == 1
    assert "unused-class" not in inventory.run_command("check").stderr


def test_too_many_symlink_loops_are_an_error(inventory):
    names = [f"d{index}" for index in range(14)]
    for name in names:
        (inventory.root / "classes" / name).mkdir()
        for target in names:
            (inventory.root / "classes" / name / target).symlink_to(f"../{target}")
    assert_contains(inventory.run_expecting_error("inventory", under=TIMEOUT_PREFIX), "more than 1000 loops")


@pytest.mark.parametrize(
    "key", ["!!merge <<", "!!merge '<<'", "!!merge any", "!<tag:yaml.org,2002:merge> <<", "! <<", "!!str <<"]
)
def test_tagged_merge_key_matches_pyyaml(inventory, key):
    text = f"base: &base {{a: 1, b: 1}}\nparameters:\n  v:\n    {key}: *base\n    b: 2\n"
    inventory.write_files({"nodes/a.yml": text})
    assert inventory.run_json("show", "a", "v") == load_yaml(text)["parameters"]["v"]


def test_a_merge_tag_on_a_value_is_an_error(inventory):
    inventory.write_files({"nodes/a.yml": "parameters: {v: !!merge <<}"})
    assert_contains(inventory.run_expecting_error("show", "a"), "does not fit this value")


@pytest.mark.parametrize(
    "variable", ["${HOME:-/root}", "${HOME}", "${user:=root}", "${file%.txt}", "${1}", "${PATH:0:3}"]
)
def test_shell_variable_error_suggests_escaping(inventory, variable):
    parameters = {"home": "/home/a", "user": {"name": "a"}}
    inventory.write_files({"nodes/n.yml": {"parameters": parameters | {"cmd": f"cd {variable}"}}})
    assert_contains(inventory.run_expecting_error("show", "n"), f"`\\{variable}`")
    inventory.write_files({"nodes/n.yml": {"parameters": parameters | {"cmd": f"cd \\{variable}"}}})
    assert inventory.run_json("show", "n", "cmd") == f"cd {variable}"


def test_misspelt_reference_error_does_not_suggest_escaping(inventory):
    inventory.write_files({"nodes/n.yml": {"parameters": {"port": 1, "a": "${prot}", "b": "${_param:x}"}}})
    assert "escape" not in inventory.run_expecting_error("show", "n")
