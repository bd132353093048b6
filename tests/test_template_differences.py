"""Constructs that MiniJinja evaluates differently from Jinja2: each has Jinja2's result or is an error."""

import datetime

import pytest

from support import assert_contains
from template_differential import Failure, format_differences, render_templates, render_with_jinja

VARIABLES = {"d": {"items": 1, "values": [2]}, "plain": {"a": 1}, "l": [1, 2]}
DATES_YAML = "day: 2024-02-03\nlater: 2024-10-01\ntime: 2024-02-03 04:05:06\n"
DATES = {
    "day": datetime.date(2024, 2, 3),
    "later": datetime.date(2024, 10, 1),
    "time": datetime.datetime(2024, 2, 3, 4, 5, 6),
}
EQUAL_TEMPLATES = [
    "{{ d['items'] }} {{ d.items() | list }} {{ [d] | map(attribute='items') | list }}",
    "{% set ns = namespace(items=[1]) %}{% set ns.items = ns.items + [2] %}{{ ns.items }}",
    "{% for x in l %}{% do l.remove(x) %}{% break %}{% endfor %}{{ l }}",
    "{% for x in l | list %}{% do l.append(x) %}{% endfor %}{{ l }}",
    "{% for x in l -%} {{ x }} {%- endfor -%} {% do l.append(3) %}{% for x in l %}{{ x }}{% endfor %}",
]
REFUSED_TEMPLATES = {
    "{{ d.items }}": "['items']",
    "{{ [d][0].values | default(1) }}": "['values']",
    "{% for x in l %}{% do l.append(x) %}{% endfor %}": "changed its length",
    "{% for x in l if x %}{% do l.pop() %}{% endfor %}": "changed its length",
    "{% macro m() %}{% include 'x' without context %}{% endmacro %}": "without context",
    "{% set x %}{% include 'x' without context %}{% endset %}": "without context",
    "{% filter upper %}{% include 'x' without context %}{% endfilter %}": "without context",
    "{% for x in l %}{{ loop.cycle() }}{% endfor %}": ": `cycle` needs at least one item",
}
DATE_EXPRESSIONS = """
conf.day; conf.time; [conf.day, conf.time]; conf.day.year; conf.time.minute; conf.day is string; conf.day ~ ''
conf.day == '2024-02-03'; conf.day == conf.day; conf.day < conf.later; conf.day < conf.time; conf.day < '2025'
conf.day + 'x'; conf.day | length; [conf.later, conf.day] | sort | first; conf.day | string | length; not conf.day
"""
BOTH_MODES = pytest.mark.parametrize("is_strict", [False, True], ids=["model", "node file"])


@BOTH_MODES
def test_unambiguous_forms_equal_jinja(inventory, is_strict):
    expected = render_with_jinja(EQUAL_TEMPLATES, VARIABLES, is_strict)
    assert Failure() not in expected.values()
    actual = render_templates(inventory, EQUAL_TEMPLATES, VARIABLES, is_strict)
    assert not format_differences(actual, expected)


@BOTH_MODES
def test_differing_forms_fail_with_a_reason(inventory, is_strict):
    results = render_templates(inventory, REFUSED_TEMPLATES, VARIABLES, is_strict)
    for template, reason in REFUSED_TEMPLATES.items():
        assert results[template] == Failure(), template
        assert_contains(results[template].message, reason)


def test_missing_key_with_a_method_name_is_undefined(inventory):
    templates = ["{{ plain.items }}", "{{ missing.items.a | default(1) }}"]
    failure, defaulted = render_templates(inventory, templates, VARIABLES).values()
    assert_contains(failure.message, "items` is undefined")
    assert "__" not in failure.message
    assert defaulted == "1"


def test_dates_equal_jinja(inventory):
    expressions = [text for line in DATE_EXPRESSIONS.strip().splitlines() for text in line.split("; ")]
    templates = [f"{{{{ {expression} }}}}" for expression in expressions]
    actual = {}
    for template in templates:
        inventory.write_files({"t.j2": template, "dates.yml": DATES_YAML})
        result = inventory.run_command("expand", "t.j2", "--vars", "dates.yml")
        actual[template] = result.stdout if result.returncode == 0 else Failure(result.stderr)
    assert not format_differences(actual, render_with_jinja(templates, {"conf": DATES}, is_strict=False))


def test_dates_are_serialized_as_in_ansible(inventory):
    template = "{{ conf.time | to_json }} {{ {'a': conf.day} | to_nice_yaml }}"
    inventory.write_files({"t.j2": template, "dates.yml": DATES_YAML})
    output = inventory.run_expecting_success("expand", "t.j2", "--vars", "dates.yml")
    assert output == '"2024-02-03T04:05:06" a: 2024-02-03\n'
