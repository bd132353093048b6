"""Compares Ansible's filters and tests with the real ansible-core."""

import json
import random
import re
import subprocess

import pytest

import ansible_filter_cases as cases
from support import PEERS, REPOSITORY, assert_contains, build_environment, load_yaml, skip_unless
from template_differential import Failure, format_differences, render_templates

SET_OPERATIONS = {"union", "intersect", "difference", "symmetric_difference"}
YAML_WRITERS = {"to_yaml", "to_nice_yaml"}
# The documentation names these options differently from the keyword that Ansible accepts.
OPTION_KEYWORDS = {"set_size": "r", "list_size": "r"}
PLUGINS = {
    (kind, name): [text.split(" ; ") for text in inputs_and_arguments]
    for kind, table in (("filter", cases.FILTERS), ("test", cases.TESTS))
    for name, inputs_and_arguments in table.items()
}


def run_ansible(inventory, templates=(), plugins=()):
    python = PEERS / "ansible-core/bin/python"
    skip_unless(python.exists(), "ansible-core (tools/install/ansible-core)")
    request = {"templates": list(templates), "variables": cases.VARIABLES, "plugins": list(plugins)}
    process = subprocess.run(
        # `-P` keeps the modules of this directory out of Ansible's import path.
        [python, "-P", REPOSITORY / "tests/ansible_reference.py"],
        input=json.dumps(request),
        env=build_environment(ANSIBLE_HOME=str(inventory.root / ".ansible"), LC_ALL="C.UTF-8"),
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def render_with_both(inventory, expressions):
    """Our results and Ansible's, by expression. A result is JSON text, which shows types and key order."""
    templates = {f"{{{{ [{expression}] | to_json }}}}": expression for expression in expressions}
    actual = render_templates(inventory, templates, cases.VARIABLES)
    expected = [
        Failure(result["error"]) if "error" in result else result["output"]
        for result in run_ansible(inventory, templates)["results"]
    ]
    actual = {expression: actual[template] for template, expression in templates.items()}
    return actual, dict(zip(actual, expected, strict=True))


def assert_same_results(actual, expected, refused=()):
    differences = format_differences(actual, expected, refused)
    assert not differences, differences


def build_calls(kind, name):
    inputs, argument_lists = PLUGINS[kind, name]
    operator = "|" if kind == "filter" else "is"
    return [f"({value}) {operator} {name}({arguments})" for value in inputs for arguments in argument_lists]


def normalize_result(name, result):
    """Removes what may differ: the order of a set, and the layout of YAML."""
    if isinstance(result, Failure) or name not in SET_OPERATIONS | YAML_WRITERS:
        return result
    [value] = json.loads(result)
    if name in YAML_WRITERS:
        return json.dumps(load_yaml(value))
    # Python's sets keep either of two equal items, such as `1` and `true`.
    return sorted(
        json.dumps(float(item) if isinstance(item, int) else item, sort_keys=True) for item in value
    )


def test_every_call_has_the_result_of_ansible(inventory):
    names = {call: name for kind, name in PLUGINS for call in build_calls(kind, name)}
    actual, expected = (
        {call: normalize_result(names.get(call), result) for call, result in results.items()}
        for results in render_with_both(inventory, [*names, *cases.OTHER_EXPRESSIONS])
    )
    null_calls = [
        call for call, name in names.items() if name in cases.STRING_FILTERS and call.startswith("(none)")
    ]
    assert_same_results(actual, expected, {*null_calls, *cases.INVALID_CALLS})
    assert {name for call, name in names.items() if expected[call] != Failure()} == set(names.values())
    assert Failure() not in [expected[expression] for expression in cases.OTHER_EXPRESSIONS]


def test_every_documented_argument_is_covered(inventory):
    uncovered = []
    for plugin, options in zip(PLUGINS, run_ansible(inventory, plugins=PLUGINS)["options"], strict=True):
        argument_lists = PLUGINS[plugin][1]
        for option in options:
            # A leading underscore marks a positional argument.
            pattern = (
                r"^(?!\w+=)." if option.startswith("_") else rf"\b{OPTION_KEYWORDS.get(option, option)}="
            )
            if not any(re.search(pattern, arguments) for arguments in argument_lists):
                uncovered.append((*plugin, option))
    assert not uncovered


def test_every_available_plugin_is_covered(inventory):
    [directory] = list(PEERS.glob("ansible-core/lib/*/site-packages/ansible/plugins")) or [None]
    skip_unless(directory, "ansible-core (tools/install/ansible-core)")
    plugins = {
        (path.parent.name, path.stem)
        for kind in ("filter", "test")
        for path in directory.glob(f"{kind}/*.yml")
    }
    assert len(plugins) > 100
    templates = {f"{{{{ '{name}' is {kind} }}}}": (kind, name) for kind, name in plugins}
    results = render_templates(inventory, templates, {})
    available = {templates[template] for template, result in results.items() if result == "True"}
    assert available == set(PLUGINS) & plugins


def test_unreliable_or_unsupported_calls_fail(inventory):
    actual, expected = render_with_both(inventory, cases.REFUSED_EXPRESSIONS)
    assert [expression for expression, result in expected.items() if result == Failure()] == []
    assert_same_results(actual, expected, cases.REFUSED_EXPRESSIONS)


def build_pattern_call(pattern, subjects):
    pattern, subjects = json.dumps(pattern), json.dumps(subjects)
    return (
        f"{subjects} | map('regex_findall', {pattern}) | list,"
        f" {subjects} | map('regex_replace', {pattern}, '<\\\\g<0>>') | list"
    )


def test_patterns_and_replacements_have_python_syntax(inventory):
    calls = [build_pattern_call(pattern, cases.PATTERN_SUBJECTS) for pattern in cases.PATTERNS]
    calls += [f"'ab a' | regex_replace('(?P<n>a)(b)?', {json.dumps(text)})" for text in cases.REPLACEMENTS]
    assert_same_results(*render_with_both(inventory, calls))


def generate_pattern(generator, depth):
    pattern = ""
    for _ in range(generator.randint(1, 3)):
        atom = generator.choice(["a", "b", ".", r"\w", r"\s", "[^a]", r"\n"])
        if depth and generator.random() < 0.3:
            branches = [generate_pattern(generator, depth - 1) for _ in range(generator.randint(1, 2))]
            atom = generator.choice(["(", "(?:"]) + "|".join(branches) + ")"
        pattern += atom + generator.choice(["", "", "", "*", "+", "?", "*?", "+?", "??", "{1,2}"])
        pattern += generator.choice([""] * 8 + ["$", "^", r"\b", "(?=a)", "(?<!b)"])
    return pattern


def has_empty_repetition(node):
    """Whether `node`, from Python's parse tree, repeats a group that can match the empty string."""
    match node:
        case (re._parser.MAX_REPEAT | re._parser.MIN_REPEAT, (_, max_count, body)):
            return (max_count > 1 and body.getwidth()[0] == 0) or has_empty_repetition(body)
        case re._parser.SubPattern() | list() | tuple():
            return any(map(has_empty_repetition, node))
    return False


def test_random_patterns_match_as_in_python(inventory):
    generator = random.Random(1)
    subjects = ["aab ba\n", "b\nabba a", "abé a\n\n"]
    patterns = [generate_pattern(generator, 1) for _ in range(300)]
    calls = {build_pattern_call(pattern, subjects): pattern for pattern in patterns}
    refused = {call for call, pattern in calls.items() if has_empty_repetition(re._parser.parse(pattern))}
    assert 0 < len(refused) < len(calls) / 5
    assert_same_results(*render_with_both(inventory, calls), refused)


def test_set_operations_keep_the_order_of_first_occurrence(inventory):
    template = "{% for name in names %}{{ [['c', 'a', 'c', 'b']] | map(name, ['d', 'a']) | first | join }} {% endfor %}"
    results = render_templates(inventory, [template], {"names": sorted(SET_OPERATIONS)})
    assert results[template].split() == ["cb", "a", "cbd", "cabd"]


@pytest.mark.parametrize(
    "expression",
    [
        "range(99) | permutations",
        "range(99) | combinations(50)",
        "[1] | product(repeat=9223372036854775807)",
        "'a' | comment(prefix_count=9223372036854775807)",
        "('\\n' * 99999) | comment(decoration='x' * 999999)",
        "[1] | to_json(indent=9223372036854775807)",
        "range(9999) | to_json(indent=999999)",
        "('a' * 99999) | regex_replace('', 'b' * 999999)",
        "('a' * 999999) | regex_replace('.+', '\\\\g<0>' * 99999)",
        "'a' | regex_search('(' * 9999 ~ ')' * 9999)",
        "'a' | regex_search('((a{999}){999}){999}')",
        "('[' * 99999) | from_json",
        "('[' * 99999) | from_yaml",
    ],
)
def test_excessive_input_is_an_error(inventory, expression):
    [result] = render_templates(inventory, [f"{{{{ ({expression}) | length }}}}"], {}).values()
    assert result == Failure()


def test_errors_name_the_filter_and_the_reason(inventory):
    expected_words = {
        "{{ 'a' | regex_search('\\\\h') }}": ["filter `regex_search`", "is not supported"],
        "{{ 'a' | regex_replace('a', '\\\\2') }}": ["filter `regex_replace`", "no group `2`"],
        "{{ '1.a' is version('1.2') }}": ["test `version`", "a number where the other has text"],
        "{{ 1 | basename }}": ["filter `basename`", "expected a string, got number"],
        "{{ 'a' is match('(a*)+') }}": ["test `match`", "can match the empty string"],
        "{{ {'a': none} | key_value_list }}": ["key_value_list", "a null value is written as text"],
        "{{ 'x' | ipnet_hostmin }}": ["filter `ipnet_hostmin`", "invalid address"],
    }
    for template, result in render_templates(inventory, expected_words, {}).items():
        assert_contains(result.message, *expected_words[template])
