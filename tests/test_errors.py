"""The content, grouping and exit status of error reports."""

import os
import pty
import subprocess

from support import BINARY, assert_contains, build_environment


def test_reference_error_has_node_key_line_and_suggestion(inventory):
    inventory.write_files(
        {
            "classes/web.yml": """
                parameters:
                  _param: {domain: example.org}
                  web:
                    url: https://${_param:domian}/
            """,
            "nodes/n1.yml": "classes: [web]",
        }
    )
    assert_contains(
        inventory.run_expecting_error("show", "n1"),
        "in node n1",
        "`web:url`",
        "classes/web.yml:4",
        "url: https://${_param:domian}/",
        "did you mean `_param:domain`?",
    )


def test_missing_class_node_and_key_suggest_a_name(inventory):
    inventory.write_files(
        {
            "classes/role/web.yml": "parameters: {port: 1}",
            "nodes/good.lab.yml": "classes: [role.web]",
            "nodes/bad.yml": "classes:\n  - role.wbe",
        }
    )
    assert_contains(
        inventory.run_expecting_error("show", "bad"), "nodes/bad.yml:2", "did you mean `role.web`?"
    )
    assert_contains(inventory.run_expecting_error("show", "god.lab"), "did you mean `good.lab`?")
    assert_contains(inventory.run_expecting_error("show", "good"), "did you mean `good.lab`?")
    assert_contains(inventory.run_expecting_error("show", "good.lab", "prot"), "did you mean `port`?")


def test_type_conflict_lists_every_layer(inventory):
    inventory.write_files(
        {
            "classes/a.yml": "parameters:\n  v: [a]",
            "classes/b.yml": "parameters:\n\n  v: [b]",
            "nodes/n1.yml": "classes: [a, b]\nparameters:\n\n  v: text",
        }
    )
    assert_contains(
        inventory.run_expecting_error("show", "n1"),
        "classes/a.yml:2",
        "classes/b.yml:3",
        "nodes/n1.yml:4",
        "`~v`",
    )


def test_reference_cycle_lists_every_reference(inventory):
    inventory.write_files({"nodes/n1.yml": "parameters:\n  b: ${c}\n  c: x${a}\n  a: ${b}"})
    stderr = inventory.run_expecting_error("show", "n1")
    assert_contains(stderr, "a -> b -> c -> a", "n1.yml:2", "n1.yml:3", "n1.yml:4")
    assert stderr.count("error[") == 1


def test_independent_errors_are_reported_without_cascading_errors(inventory):
    inventory.write_files(
        {
            "nodes/a.yml": "parameters:\n  x: ${one}-${two}\n  y: ${x}",
            "nodes/b.yml": "classes: [three, four]",
            "nodes/c.yml": "parameters: {p: '${five', q: '${}'}",
            "nodes/d.yml": "parameters: [",
        }
    )
    stderr = inventory.run_expecting_error("inventory")
    assert_contains(stderr, "`one`", "`two`", "`three`", "`four`", "`p`", "`q`", "nodes/d.yml:1")
    assert stderr.count("error[") == 7


def test_error_in_a_shared_class_is_reported_once(inventory):
    inventory.write_files({f"nodes/n{index}.yml": "classes: [shared]" for index in range(500)})
    inventory.write_files({"classes/shared.yml": "parameters:\n  x: ${missing}"})
    stderr = inventory.run_expecting_error("inventory")
    assert stderr.count("error[") == 1
    assert_contains(stderr, "in 500 nodes")


def test_color_is_enabled_only_on_a_terminal(inventory):
    key = "k" * 150
    inventory.write_files({"nodes/n1.yml": f"parameters:\n  {key}: ${{missing}}"})
    piped_stderr = inventory.run_expecting_error("show", "n1")
    assert "\x1b" not in piped_stderr and f"`{key}` refers to `missing`, which does not exist" in piped_stderr
    reader, terminal = pty.openpty()
    variables = {name: value for name, value in build_environment(TERM="xterm").items() if name != "NO_COLOR"}
    subprocess.run([BINARY, "show", "n1"], cwd=inventory.root, stderr=terminal, env=variables)
    assert b"\x1b[" in os.read(reader, 4096)


def test_closed_stdout_pipe_exits_successfully(inventory):
    inventory.write_files(
        {f"nodes/n{index}.yml": {"parameters": {"text": "x" * 50_000}} for index in range(100)}
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BINARY, "inventory"], cwd=inventory.root, **pipes) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_is_an_error(inventory):
    inventory.write_files({"nodes/n1.yml": ""})
    with open("/dev/full", "w") as full_device:
        result = subprocess.run(
            [BINARY, "show", "n1"], cwd=inventory.root, stdout=full_device, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and b"stdout" in result.stderr


def test_usage_error_exits_with_status_2(inventory):
    assert inventory.run_command("show").returncode == 2
    assert inventory.run_command("inventory", "-o", "xml").returncode == 2


def test_invalid_setting_error_has_its_line(inventory):
    inventory.write_files({"reclass-config.yml": "dialect: kapitn\ncompose_node_name: 'false'\nunknown: 1"})
    stderr = inventory.run_expecting_error("inventory")
    assert_contains(stderr, "reclass-config.yml:1", "did you mean `kapitan`?", "reclass-config.yml:2")
    assert stderr.count("error[") == 2
