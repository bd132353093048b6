"""Errors point at the reference itself, and `explain` recovers from a malformed reference."""

import json

import pytest

from support import assert_contains

MISSING = "${_param:missing}"


def get_primary_location(inventory):
    findings = json.loads(inventory.run_command("check", "-o", "json").stdout)
    [location] = [finding["places"][0] for finding in findings if finding["severity"] == "error"]
    return location["line"], location["column"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("reference", [MISSING, "${}", "$[ exports:a b ]"])
@pytest.mark.parametrize(
    "value",
    [
        "é ${a} @ z",
        "first\n    second @",
        "'it''s\n\n    ''@'''",
        '"\\u00e9\\t\\"x\\" \\\n    \\ @"',
        "| # ${_param:missing}\n    one\n    \\${_param:missing}\n\n      é @\n    last",
        ">-\n    one\n    two @",
        "\n    - x\n    - |\n      one\n      @",
        "[x, {y: 'é @'}]",
        "&anchor !!str\n    x @",
    ],
)
def test_error_is_reported_at_the_reference(inventory, value, reference, newline):
    template = f"parameters:\n  a: 1\n  _param: {{}}\n  text: {value}\n"
    inventory.write_files({"nodes/n.yml": template.replace("@", reference).replace("\n", newline).encode()})
    preceding_lines = template.split("@")[0].split("\n")
    assert get_primary_location(inventory) == (len(preceding_lines), len(preceding_lines[-1]) + 1)


@pytest.mark.parametrize(
    ("text", "underline"),
    [
        ("x ${a:${missing}} y", "      ^^^^^^^^^^"),
        ("x ${a} ${a y", "       ^^^^^"),
    ],
)
def test_only_the_reference_is_underlined(inventory, text, underline):
    inventory.write_files({"nodes/n.yml": f"parameters:\n  a: 1\n  b: |\n    one\n    {text}\n    two\n"})
    assert f"5 |     {text}\n  |     {underline}\n" in inventory.run_expecting_error("show", "n")


def test_error_in_an_alias_is_reported_at_its_key(inventory):
    inventory.write_files({"nodes/n.yml": f"unused: &a x {MISSING}\nparameters:\n  b: *a\n"})
    assert get_primary_location(inventory) == (3, 3)


@pytest.mark.parametrize("reference", [MISSING, "${unclosed"])
@pytest.mark.parametrize("key", ["password", "text"])
def test_line_of_a_secret_block_scalar_is_masked(inventory, key, reference):
    node = (
        f"parameters:\n  token: ${{{key}}}\n  {key}: |\n    one\n    two\n    hunter2: hunter3 {reference}\n"
    )
    inventory.write_files({"nodes/n.yml": node})
    errors = inventory.run_expecting_error("explain", "n", key)
    assert "nodes/n.yml:6" in errors and "hunter" not in errors


def test_explain_recovers_from_a_malformed_reference(inventory):
    inventory.write_files(
        {
            "classes/c.yml": "parameters:\n  port: 80\n  broken: ${port\n  copy: ${broken}\n",
            "nodes/n.yml": "classes: [c]\nparameters: {url: 'web:${port}'}",
            "net_maps/m.yml": "networks: {lan: {cidr: 10.0.0.0/24, classes: [c]}}",
        }
    )
    result = inventory.run_command("explain", "n", "url")
    assert result.returncode == 0 and "web:80" in result.stdout
    assert_contains(result.stderr, "warning[syntax]: `broken`: unterminated", "classes/c.yml:3:11")
    for key in ("broken", "copy"):
        errors = inventory.run_expecting_error("explain", "n", key)
        assert "error[syntax]: `broken`: unterminated" in errors and "warning[syntax]" not in errors
    # Output for machines still fails, even if the malformed value is overridden.
    inventory.write_files({"nodes/n.yml": "classes: [c]\nparameters: {~broken: 1}"})
    assert "error[syntax]" in inventory.run_expecting_error("show", "n", "port")
