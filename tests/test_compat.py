import json
import re
import subprocess

import pytest

from conformance_cases import iter_cases_with, to_comparable, write_case
from support import BINARY, assert_contains, build_environment, load_yaml
from wheel_build import get_peer_program

TIMESTAMP_PATTERN = re.compile(r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}")


def run(inventory, *command, cwd=None):
    home = inventory.root.parent / "home"
    options = {"capture_output": True, "text": True, "env": build_environment(HOME=str(home))}
    return subprocess.run(command, cwd=cwd or inventory.root, **options)


def create_program_link(directory, name):
    directory.mkdir(exist_ok=True)
    (directory / name).symlink_to(BINARY)
    return directory / name


@pytest.mark.parametrize("is_link", [False, True], ids=["compat", "link"])
@pytest.mark.parametrize("case", list(iter_cases_with("command")))
def test_command_output_matches_reclass(inventory, tmp_path, case, is_link):
    write_case(inventory, case)
    name, *flags = case["command"]
    program = [create_program_link(tmp_path / "bin", name)] if is_link else [BINARY, "compat", name]
    result = run(inventory, *program, *flags)

    assert result.returncode == case["expect"]["exit"], result.stderr
    actual = TIMESTAMP_PATTERN.sub("TIME", result.stdout).replace(str(inventory.root), "/ROOT")
    expected = case["expect"]["stdout"]
    parse_output = json.loads if expected.startswith(('{"', "{\n")) else load_yaml
    assert to_comparable(parse_output(actual)) == to_comparable(parse_output(expected))


def test_settings_are_searched_for_in_reclass_order(inventory, tmp_path):
    inventory.write_files({"nodes/a.yml": "", "../work/.keep": ""})
    program = create_program_link(inventory.root, "reclass-salt")
    for directory in ("inventory", "home", "work"):
        inventory.write_files({f"../{directory}/reclass-config.yml": {"default_environment": directory}})
        assert load_yaml(run(inventory, program, "--top", cwd=tmp_path / "work").stdout) == {
            directory: {"a": []}
        }


def test_base_in_settings_file_is_relative_to_working_directory(inventory, tmp_path):
    inventory.write_files(
        {"nodes/a.yml": "", "../home/reclass-config.yml": {"inventory_base_uri": "inventory"}}
    )
    result = run(inventory, BINARY, "compat", "reclass", "-i", cwd=tmp_path)
    assert list(load_yaml(result.stdout)["nodes"]) == ["a"]


@pytest.mark.parametrize(
    "flags",
    [
        "-b . -n good -i",
        "-b . -n good extra",
        "-b absent -n good",
        "-b . -n orphan",
        "-b . -z yes -x other -n orphan",
        "-b . -z yes -n orphan",
        "-b absent -b . -1 -y -n good",
        "-b . -i",
    ],
)
def test_exit_status_equals_reclass(inventory, flags):
    inventory.write_files(
        {"nodes/good.yml": {"parameters": {"a": 1}}, "nodes/orphan.yml": {"classes": ["missing"]}}
    )
    expected = run(inventory, get_peer_program("reclass", "reclass"), *flags.split())
    assert run(inventory, BINARY, "compat", "reclass", *flags.split()).returncode == expected.returncode


@pytest.mark.parametrize("command", [("reclass-salt", "--top"), ("reclass-ansible", "--list")])
def test_failed_node_fails_list_commands(inventory, command):
    inventory.write_files({"nodes/a.yml": {"parameters": {"a": "${missing}"}}})
    result = run(inventory, BINARY, "compat", *command, "-b", ".")
    assert (result.returncode, result.stdout) == (65, "")
    assert_contains(result.stderr, "missing", "nodes/a.yml")


def test_unknown_program_is_usage_error(inventory):
    result = inventory.run_command("compat", "recluse")
    assert result.returncode == 2
    assert_contains(result.stderr, "reclass-salt")


@pytest.mark.parametrize(
    "parameters",
    [
        {"_files": ["/etc/motd"]},
        {"_files": {"/etc/motd": {"template": "motd.j2"}}, "_rendered": 1},
        {"_k3s": {"version": "v1"}},
        {"_k3s": {"role": "agent", "config": {"token": "a", "agent-token": "b"}}},
    ],
)
def test_reserved_keys_are_plain_parameters(inventory, parameters):
    inventory.write_files({"nodes/a.yml": {"parameters": parameters}, "templates/motd.j2": "text"})

    def get_output(program, *flags):
        return json.loads(inventory.run_expecting_success("compat", program, "-b", ".", "-o", "json", *flags))

    for actual in (
        get_output("reclass-salt", "--pillar", "a"),
        get_output("reclass-ansible", "--host", "a"),
        get_output("reclass", "--nodeinfo", "a")["parameters"],
        get_output("reclass", "--inventory")["nodes"]["a"]["parameters"],
    ):
        assert {key: actual[key] for key in actual.keys() - {"_reclass_", "__reclass__"}} == parameters
    assert get_output("reclass-salt", "--top") == {"base": {"a": []}}
