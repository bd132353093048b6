"""Templates that must fail with a reason: null as text, bad filters, and input that crashed the engine."""

import pytest

from support import assert_contains
from test_node_files import render_node_file, write_node_template

PARAMETERS = {"empty": None, "rows": [{"key": None}], "release": "v1.34.3"}
NESTED_SUM = "(" * 40 + "1" + (" * 1" * 200 + ")") * 40


def create_elif_chain(count):
    return "{% if false %}" + "{% elif false %}" * count + "{% else %}last{% endif %}"


def create_nested_value(step):
    loop = f"{{% for i in range(99999) %}}{{% for j in range(99) %}}{step}{{% endfor %}}{{% endfor %}}"
    return f"{{% set ns = namespace(a=[]) %}}{{% set root = ns.a %}}{loop}"


CRASHES = {
    "elif chain": (create_elif_chain(3_000), "`elif` branches"),
    "nested elif chains": (("{% if false %}" + "{% elif false %}" * 900) * 100, "`elif` branches"),
    "nested statements": ("{% if true %}" * 5_000, "recursion"),
    "nested brackets": ("{{ " + "[" * 5_000 + " }}", "limit exceeded"),
    "nested operator chains": (f"{{{{ {NESTED_SUM} }}}}", "limit exceeded"),
    "unary chain": ("{{ " + "not " * 50_000 + "1 }}", "limit exceeded"),
    "empty cycle": ("{% for a in [1] %}{{ loop.cycle() }}{% endfor %}", "at least one item"),
    "empty cycle by splat": ("{% for a in [1] %}{{ loop.cycle(*[]) }}{% endfor %}", "at least one item"),
    "import as a constant": ("{% import 't.j2' as 1 %}", "variable name"),
    "break in else": ("{% for a in [] %}{% else %}{% break %}{% endfor %}", "`break`"),
    "break in set": ("{% for a in [1] %}{% set x %}{% break %}{% endset %}{% endfor %}", "`break`"),
    "nested tuples": (create_nested_value("{% set ns.a = (ns.a,) %}"), "limit exceeded"),
    "nested namespaces": (create_nested_value("{% set ns.a = namespace(a=ns.a) %}"), "limit exceeded"),
    "nested appends": (
        create_nested_value("{% do ns.a.append([]) %}{% set ns.a = ns.a[0] %}"),
        "limit exceeded",
    ),
    "cyclic namespaces": (
        "{% set p = namespace() %}{% set q = namespace() %}{% set p.a = p %}{% set q.a = q %}{{ p == q }}",
        "limit exceeded",
    ),
    "cycle through a list": (
        "{% set p = namespace() %}{% set q = namespace() %}{% set p.a = [p] %}{% set q.a = [q] %}{{ p == q }}",
        "limit exceeded",
    ),
}


@pytest.mark.parametrize("kind", CRASHES)
def test_pathological_template_is_an_error(inventory, kind):
    template, reason = CRASHES[kind]
    assert_contains(write_node_template(inventory, template).run_expecting_error("check"), "t.j2", reason)


def test_the_longest_elif_chain_expands(inventory):
    assert render_node_file(write_node_template(inventory, create_elif_chain(1_000) * 2)) == "lastlast"


@pytest.mark.parametrize(
    "expression",
    [
        "empty",
        "release | regex_search('-rc[0-9]+')",
        "'a' ~ empty",
        "(empty and 1) ~ 'a'",
        "[1, empty] | join(',')",
        "rows | join(',', attribute='key')",
        "','.join([empty])",
        "empty | string",
        "empty | upper",
        "[empty] | map('string') | list",
        "'a' | replace('a', empty)",
        "'%s' % empty",
        "'%s %s' % (1, empty)",
        "'%(key)s' % rows[0]",
        "'%s' | format(empty)",
        "'{x}'.format(x=empty)",
    ],
)
def test_a_node_file_cannot_write_null(inventory, expression):
    write_node_template(inventory, f"\n\n{{{{ {expression} }}}}".encode(), PARAMETERS)
    assert_contains(inventory.run_expecting_error("render"), "template-null", "t.j2:3")


def test_null_can_be_tested_replaced_and_serialized(inventory):
    template = "{{ empty is none }} {{ empty | default('x', true) }} {{ empty | to_json }} {{ rows.append(1) }}{{ rows[1] }}"
    assert render_node_file(write_node_template(inventory, template, PARAMETERS)) == "True x null 1"


def test_a_model_template_prints_null_as_jinja_does(inventory):
    inventory.write_files({"t.j2": "{{ none }} {{ none ~ 1 }} {{ [none] | join }} {{ [].append(1) }}"})
    assert inventory.run_expecting_success("expand", "t.j2") == "None None1 None None"


@pytest.mark.parametrize(
    ("expression", "expected_substrings"),
    [
        ("[1] | map('nosuch') | list", ["filter `map`", "nosuch"]),
        ("[1] | select('nosuch') | list", ["filter `select`", "nosuch"]),
        ("rows | selectattr('key', 'nosuch') | list", ["filter `selectattr`", "nosuch"]),
        ("1 | nosuch", ["filter nosuch is unknown"]),
        ("'a' | upper(1, 2) | lower", ["filter `upper`", "argument"]),
        ("'{' | from_json", ["filter `from_json`"]),
    ],
)
def test_an_error_names_its_filter(inventory, expression, expected_substrings):
    assert_contains(
        write_node_template(inventory, f"{{{{ {expression} }}}}", PARAMETERS).run_expecting_error("render"),
        *expected_substrings,
    )
