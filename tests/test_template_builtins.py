"""Jinja2's filters, tests and functions, and Python's methods and formatting, against the real ones."""

import inspect
import itertools
import random
import re

import jinja2
import pytest

import template_builtin_cases as cases
from support import assert_contains
from template_differential import (
    Failure,
    build_template,
    format_differences,
    render_templates,
    render_with_jinja,
)
from test_limits import run_with_memory_limit

JINJA = jinja2.Environment()
BOTH_MODES = pytest.mark.parametrize("is_strict", [False, True], ids=["model", "node file"])
METHOD_TABLES = {str: cases.STRING_METHODS, list: cases.LIST_METHODS, dict: cases.DICT_METHODS}


def get_parameters(function):
    """The named parameters of `function`, or none if it is written in C and has no signature."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [item for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]


def get_argument_names(function):
    """The parameters of a filter or test after the context, if it takes one, and the input."""
    # A filter with an async variant receives a context that its signature may omit.
    takes_context = hasattr(inspect.unwrap(function), "jinja_pass_arg")
    return [item.name for item in get_parameters(function)[1 + takes_context :]]


def generate_calls(table):
    for name, name_cases in table.items():
        for case in name_cases:
            for value, arguments in case.generate_calls():
                yield name, value, arguments, case.suffix


def is_null_refused(template, result):
    """Whether a node file refused to convert a literal null to text, where Jinja2 writes `None`."""
    has_null_operand = re.search(r"\(none\) \| |% \(?none", template)
    return bool(has_null_operand) and result == Failure() and '"template-null"' in result.message


def assert_same_results(inventory, templates, is_strict=True):
    templates = list(dict.fromkeys(templates))
    expected = render_with_jinja(templates, cases.VARIABLES, is_strict)
    syntax_errors = [template for template in templates if "TemplateSyntaxError" in repr(expected[template])]
    assert not syntax_errors
    actual = render_templates(inventory, templates, cases.VARIABLES, is_strict)
    refused = [
        template for template in templates if is_strict and is_null_refused(template, actual[template])
    ]
    differences = format_differences(actual, expected, refused)
    print(f"compared {len(templates)} templates, {len(refused)} refused for null")
    assert not differences, differences


def build_expression_template(expression, is_strict):
    """A node file refuses an undefined member of a list, which Jinja2 prints as `Undefined`."""
    if is_strict:
        return f"{{% set result = {expression} %}}{{{{ [result] if result is defined else result }}}}"
    return build_template(expression)


@pytest.mark.parametrize(
    ("functions", "table", "refused"),
    [(JINJA.filters, cases.FILTERS, cases.REFUSED_FILTERS), (JINJA.tests, cases.TESTS, cases.REFUSED_TESTS)],
    ids=["filters", "tests"],
)
def test_cases_cover_every_name_and_parameter(functions, table, refused):
    assert sorted([*table, *refused]) == sorted(functions)
    for name, name_cases in table.items():
        covered = max((list(case.parameters) for case in name_cases), key=len)
        assert covered == get_argument_names(functions[name]), name


def test_cases_cover_every_function_and_method():
    assert sorted([*cases.FUNCTIONS, *cases.REFUSED_FUNCTIONS]) == sorted(JINJA.globals)
    for python_type, table in METHOD_TABLES.items():
        refused = cases.REFUSED_STRING_METHODS if python_type is str else []
        assert sorted([*table, *refused]) == [name for name in dir(python_type) if not name.startswith("_")]
        for name, name_cases in table.items():
            parameters = get_parameters(getattr(python_type(), name))
            positional_count = sum(item.kind != item.KEYWORD_ONLY for item in parameters)
            assert max(len(case.parameters) for case in name_cases) >= positional_count, name


@BOTH_MODES
def test_filters(inventory, is_strict):
    expressions = (
        f"({value}) | {name}({arguments}) {suffix}"
        for name, value, arguments, suffix in generate_calls(cases.FILTERS)
    )
    assert_same_results(
        inventory, [build_expression_template(item, is_strict) for item in expressions], is_strict
    )


@BOTH_MODES
def test_tests(inventory, is_strict):
    expressions = (
        f"({value}) is {name}({arguments})"
        if name.isidentifier()
        else f"[{value}] | select('{name}', {arguments}) | list"
        for name, value, arguments, _ in generate_calls(cases.TESTS)
    )
    assert_same_results(inventory, map(build_template, expressions), is_strict)


def test_functions(inventory):
    templates = [
        build_template(f"{name}({arguments}){suffix} | default('none')")
        for name, _, arguments, suffix in generate_calls(cases.FUNCTIONS)
    ]
    templates += [
        "{% set c = cycler(1, 2) %}{{ c.next() }}{{ c.current }}{% do c.reset() %}{{ c.next() }}{{ c.next() }}{{ c.next() }}",
        "{% set j = joiner() %}{{ j() }}a{{ j() }}b{% set j = joiner(sep='-') %}{{ j() }}c{{ j() }}",
        "{{ range(9223372036854775807, -9223372036854775807, -9223372036854775807) | list }}",
    ]
    assert_same_results(inventory, templates)


@pytest.mark.parametrize("python_type", METHOD_TABLES, ids=lambda python_type: python_type.__name__)
def test_methods(inventory, python_type):
    templates = [
        f"{{% set value = {value} %}}{{{{ [value.{name}({arguments}) {suffix}, value] }}}}"
        for name, value, arguments, suffix in generate_calls(METHOD_TABLES[python_type])
        # Python accepts this keyword from version 3.13.
        if not (name == "replace" and "=" in arguments)
    ]
    assert_same_results(inventory, templates)


FORMATTED_VALUES = "0; 7; -1234567; 233; true; 0.0; 2.5; -1234.5678; 100.0; 1e-5; 1e20; 'é'; 'abc'; none; [1]"


def sample_formats(parts, count):
    """`count` random pairs of a specifier, with one string from each of `parts`, and a value."""
    generator = random.Random(1)
    values = FORMATTED_VALUES.split("; ")
    return [("".join(map(generator.choice, parts)), generator.choice(values)) for _ in range(count)]


def test_percent_operator(inventory):
    parts = [
        ["", "", "-", "0", "+", " ", "#", "+0", "-0", "#0"],
        ["", "9"],
        ["", "", ".", ".2", ".12"],
        "sdiuoxXeEfFgGcra",
    ]
    expressions = [f"'%{specifier}' % ({value},)" for specifier, value in sample_formats(parts, 700)]
    formats = "'a'; '%%'; '%'; '%y'; '%s'; '%s%s'; '%*d'; '%.*f'; '%ld'; '%(a)s'; '%(a)s%s'; '%(é)s'; '%(a'"
    values = "(); 1; (-4, 2); (1, 2, 3); d; [1, 2]; none; missing"
    expressions += map(" % ".join, itertools.product(formats.split("; "), values.split("; ")[:-1]))
    expressions += ["('%.70000f' % 0.1) | length", "('%.70000e' % 1) | length", "('%s' | safe % '<') ~ ''"]
    assert_same_results(inventory, map(build_template, expressions))


def test_format_specifiers(inventory):
    parts = [
        ["", "", "", "<", ">", "^", "=", "é^", "0=", "0>"],
        ["", "", "", "+", " ", "-"],
        ["", "", "", "#"],
        ["", "", "8", "08", "012", "015"],
        ["", "", "", ",", "_"],
        ["", "", "", ".0", ".3", ".9"],
        ["", "", "", "", *"sbcdoxXneEfFgG%"],
    ]
    expressions = [f"'{{:{specifier}}}'.format({value})" for specifier, value in sample_formats(parts, 1200)]
    assert_same_results(inventory, map(build_template, expressions))


def test_autoescape_keeps_escaped_strings(inventory):
    expressions = [
        "['<', '<' | safe] | join('&')",
        "'<' | safe | upper | trim",
        "'<' | replace('a', '<' | safe)",
    ]
    templates = [f"{{% autoescape true %}}{{{{ {item} }}}}{{% endautoescape %}}" for item in expressions]
    assert_same_results(inventory, templates)


def test_unique_compares_dicts_as_ansible_does(inventory):
    template = "{{ [{'a': 1, 'b': 2}, {'b': 2, 'a': 1}, {}] | unique | list }}"
    assert render_templates(inventory, [template], {}) == {template: "[{'a': 1, 'b': 2}, {}]"}


def test_unsupported_calls_are_refused_by_name(inventory):
    names = {f"{value} | {name}": name for name, value in cases.REFUSED_FILTERS.items()}
    names |= {f"{value} is {name}": name for name, value in cases.REFUSED_TESTS.items()}
    names |= {f"{name}()": name for name in cases.REFUSED_FUNCTIONS}
    names |= {f"'a'.{name}({arguments})": name for name, arguments in cases.REFUSED_STRING_METHODS.items()}
    names |= {f"'²一'[{index}].{name}()": name for index, name in enumerate(["isdigit", "isnumeric"])}
    names |= {"'ß'.casefold()": "casefold", "[1] | batch(0)": "batch", "[1] | slice(-1)": "slice"}
    names |= {"[1] | map('nosuch')": "nosuch", "[1] | select('nosuch')": "nosuch", "('9' * 40) | int": "int"}
    results = render_templates(inventory, map(build_template, names), {})
    for expression, name in names.items():
        result = results[build_template(expression)]
        assert result == Failure(), expression
        assert_contains(result.message, name)


HUGE_ARGUMENTS = """
'{:N}'.format(1); '{:0N,}'.format(1); '{:.Nf}'.format(1); '{:.Ng}'.format(1.5); '{:{}}'.format('a', N)
'%Ns' % 1; '%.Nd' % 1; '%.Ne' % 1; '%*d' % (-N, 1); '%.*f' % (N, 1); '%Nd' | format(1)
'a'.center(N); 'a'.ljust(N); 'a'.zfill(N); '\\t'.expandtabs(N); 'a' | center(N); 'a' | indent(N)
[1] | batch(N, 0); [1] | slice(N); range(N); range(N, -N, -1); [[1]] | tojson(N)
"""


@pytest.mark.parametrize("number", [99_999_999_999, 2**63 - 1, 2**64, 10**30])
def test_huge_arguments_are_errors(inventory, number):
    expressions = HUGE_ARGUMENTS.strip().replace("\n", "; ").replace("N", str(number)).split("; ")
    results = render_templates(inventory, map(build_template, expressions), {})
    assert [template for template, result in results.items() if result != Failure()] == []


@pytest.mark.parametrize(
    "expression",
    [
        "text.join(text)",
        "text | join(text)",
        "text | replace('', text)",
        "text | wordwrap(1, wrapstring=text)",
        "text | replace('x', '\\n') | indent(text, blank=true)",
        "('{0}' * 99999).format(text)",
        "('%(a)s' * 99999) % {'a': text}",
        "text | map('replace', 'x', text) | list",
        "([text] * 99999) | join",
        "([text] * 99999) | sort",
    ],
)
def test_quadratic_results_exceed_the_limit(inventory, expression):
    template = f"{{% set text = 'x' * 999999 %}}{{{{ ({expression}) | length }}}}"
    inventory.write_files(
        {"nodes/n.yml": {"parameters": {"_files": {"/f": {"template": "t.j2"}}}}, "templates/t.j2": template}
    )
    result = run_with_memory_limit(inventory, "render")
    assert result.returncode == 1, result.stderr
    assert_contains(result.stderr, "limit exceeded")
