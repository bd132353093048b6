"""Input that exceeds a limit is rejected with an error, within 4 GB of address space."""

import resource
import subprocess

import pytest

from support import BINARY, assert_contains, build_environment


def build_exponential_node(line_template):
    """Returns a node with 60 keys, each of which uses the previous key twice."""
    lines = [line_template.format(current=f"a{index}", previous=f"a{index - 1}") for index in range(1, 61)]
    return {"nodes/n.yml": "\n  ".join(["parameters:", "a0: &a0 [xxxxxxxx]", *lines])}


def build_reference_chain(length, value_template):
    lines = [f"a{index}: " + value_template.replace("NEXT", f"a{index + 1}") for index in range(length)]
    return {"nodes/n.yml": "\n  ".join(["parameters:", *lines, f"a{length}: end"])}


def build_include_chain(length):
    classes = {f"classes/c{index}.yml": f"classes: [c{index + 1}]" for index in range(length)}
    return classes | {f"classes/c{length}.yml": "parameters: {a0: end}", "nodes/n.yml": "classes: [c0]"}


OVERSIZED_INPUTS = {
    "aliases": lambda: build_exponential_node("{current}: &{current} [*{previous}, *{previous}]"),
    "references in lists": lambda: build_exponential_node(
        "{current}: ['${{{previous}}}', '${{{previous}}}']"
    ),
    "references in text": lambda: build_exponential_node("{current}: ${{{previous}}}${{{previous}}}"),
    "appended lists": lambda: build_exponential_node(
        "{current}: ${{{previous}}}\n  ={current}: ${{{previous}}}"
    ),
    "chain of references": lambda: build_reference_chain(25_000, "${NEXT}"),
    "nesting by references": lambda: build_reference_chain(500, "['${NEXT}']"),
    "nesting in the file": lambda: {"nodes/n.yml": "parameters:\n  a: " + "[" * 100_000 + "]" * 100_000},
    "references in references": lambda: {"nodes/n.yml": "parameters:\n  a: " + "${" * 50_000 + "}" * 50_000},
    "includes": lambda: build_include_chain(2_100),
    "digits": lambda: {"nodes/n.yml": "parameters:\n  a: " + "9" * 1_000_000},
    "file size": lambda: {"nodes/n.yml": b"#" * (65 << 20)},
}


def run_with_memory_limit(inventory, *arguments):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    options = {"capture_output": True, "text": True, "preexec_fn": limit_address_space, "timeout": 120}
    return subprocess.run([BINARY, *arguments], cwd=inventory.root, env=build_environment(), **options)


@pytest.mark.parametrize("case_name", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected(inventory, case_name):
    result = run_with_memory_limit(inventory.write_files(OVERSIZED_INPUTS[case_name]()), "show", "n")
    assert (result.returncode, result.stdout) == (1, "")
    assert_contains(result.stderr, "limit exceeded", ".yml")
    assert len(result.stderr) < 5_000


@pytest.mark.parametrize(
    "build_files", [lambda: build_reference_chain(15_000, "${NEXT}"), lambda: build_include_chain(1_900)]
)
def test_long_chains_below_the_limits_render_on_worker_threads(inventory, build_files):
    inventory.write_files(build_files())
    inventory.write_files({f"nodes/m{index}.yml": inventory.read_file("nodes/n.yml") for index in range(3)})
    assert {node["parameters"]["a0"] for node in inventory.run_json("inventory")["nodes"].values()} == {"end"}


def test_dicts_merged_into_their_own_members_are_a_cycle(inventory):
    members = {"x": "${d}", "y": "${d}"}
    inventory.write_files(
        {"nodes/n.yml": {"parameters": {"d": "${a}", "=d": "${b}", "a": members, "b": dict(members)}}}
    )
    assert_contains(inventory.run_expecting_error("show", "n"), "reference-cycle", "contains itself")
