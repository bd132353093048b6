"""Variable scope across includes, imports, macros and blocks, against real Jinja2."""

import itertools
import random

import jinja2
import pytest

from support import assert_contains

PARAMETERS = {"a": "A", "b": "B", "conf": {"key": "C"}}
PARTIALS = {
    "set.j2": "{% set a = 9100 %}{{ a }}",
    "print.j2": "<{{ a | default('-') }}{{ x | default('-') }}{{ conf is defined }}>",
    "loop.j2": "{{ loop is defined }}",
    "library.j2": "{% set shared = [] %}{% set _private = 1 %}{% import 'set.j2' as nested %}"
    "{% macro show() %}{{ a | default('-') }}{{ x | default('-') }}{{ range(2) | list }}{% endmacro %}body",
    "base.j2": "{% set y = 1 %}[{% block one %}{{ x }}{{ y }}{% endblock %}]",
}
TEMPLATES = [
    "{% include 'set.j2' %} {{ a | default('-') }}",
    "{% set x = 1 %}{% include 'print.j2' %}{% include 'print.j2' without context %}",
    "{% include ['no.j2', 'print.j2'] %}{% include ('no.j2') ignore missing without context %}",
    "a\n  {%- include\n'print.j2'\nwith context -%}\n b",
    "{% set x = 1 %}{% import 'library.j2' as m %}{{ m.show() }}{{ m }}{{ m._private is defined }}{{ m.nested is defined }}",
    "{% set x = 1 %}{% import 'library.j2' as m with context %}{% set x = 2 %}{{ m.show() }}",
    "{% set x = 1 %}{% from 'library.j2' import show as s, x as y with context %}{{ s() }}{{ y is defined }}",
    "{% import 'library.j2' as m %}{% do m.shared.append(1) %}{% from 'library.j2' import shared %}{{ shared }}",
    "{% set x = 1 %}{% macro m() %}{% include 'print.j2' %}{% endmacro %}{{ m() }}",
    "{% macro m(a) %}{% include 'print.j2' %}{% endmacro %}{{ m() }}{{ m(1) }}",
    "{% for x in [1] %}{% include 'loop.j2' %}{% endfor %}{% for x in [1] %}{{ loop.index }}{% include 'loop.j2' %}{% endfor %}",
    "{% set x = 1 %}{% with x = 2, y = x, (p, q) = (3, [4, 5]) %}{{ x }}{{ y }}{{ p }}{{ q }}{% endwith %}{{ x }}",
    "{% macro m(p, q=p + 1, r=(q * 2)) %}{{ p }}{{ q }}{{ r }}{% endmacro %}{{ m(1) }}{{ m(1, r=0) }}{{ m.name }}",
    "{% macro m(p=1) %}{{ p is defined }}{% endmacro %}{{ m() }}{{ m(missing) }}{{ m(p=missing) }}",
    "{% set x = [1, 2] %}{% macro m() %}{{ x[1:] }}{% endmacro %}{% macro n() %}{% set x = x + [3] %}{{ x }}{% endmacro %}{{ m() }}{{ n() }}",
    "{% set ns = namespace(n=0) %}{% macro m() %}{% set ns.n = 1 %}{% endmacro %}{{ m() }}{{ ns.n }}",
    "{% set x = 1 %}{% set y %}{% set x = 2 %}{% endset %}{% filter upper %}{% set x = 3 %}{% endfilter %}{{ x }}",
    "{% set x = 1 %}{% for i in [] %}{% else %}{% set x = 2 %}{{ x }}{% endfor %}{{ x }}",
    "{% for i in [1, 2, 3] %}{% with j = i %}{% if j == 1 %}{% continue %}{% endif %}{{ j }}{% break %}{% endwith %}{% endfor %}",
    "{% for x in [1] %}{% block p %}{{ x is defined }}{% endblock %}{% block q scoped %}{{ x }}{% endblock q %}{% endfor %}",
    "{% extends 'base.j2' %}{% set x = 2 %}{% block one %}{% set x = 3 %}{{ x }}{{ y }}{{ super() }}{% endblock %}",
    "{% set x = 0 %}{% for i in [[[]]] recursive %}{{ x }}{% set x = loop.depth %}{{ loop(i) }}{{ x }}{% endfor %}",
    "{% macro m() %}{{ caller(1) }}{% endmacro %}{% for i in [5] %}{% call(p, q=p + i) m() %}{{ q }}{{ loop.index }}{% endcall %}{% endfor %}",
    "{% for i in [1, 2] %}{{ loop.cycle(*['p', 'q']) }}{{ loop.cycle(3, 4) }}{% endfor %}",
]


def render_with_jinja(files, name, is_node_file):
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(files),
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=jinja2.StrictUndefined if is_node_file else jinja2.Undefined,
    )
    return environment.get_template(name).render(PARAMETERS if is_node_file else {"conf": PARAMETERS["conf"]})


def write_templates(inventory, files):
    inventory.write_files({f"templates/{name}": text.encode() for name, text in files.items()})
    inventory.write_files({"nodes/n.yml": {"parameters": PARAMETERS}, "vars.yml": PARAMETERS["conf"]})


def assert_equal_to_jinja(inventory, files, is_node_file):
    write_templates(inventory, files)
    flags = ["--node", "n"] if is_node_file else ["--vars", "vars.yml"]
    expected = render_with_jinja(files, "t.j2", is_node_file)
    assert inventory.run_expecting_success("expand", "templates/t.j2", *flags) == expected, files


@pytest.mark.parametrize("is_node_file", [False, True])
@pytest.mark.parametrize("template", TEMPLATES)
def test_scope_equals_jinja(inventory, template, is_node_file):
    assert_equal_to_jinja(inventory, PARTIALS | {"t.j2": template}, is_node_file)


class TemplateGenerator:
    """Generates the files `t.j2`, `1.j2` and `2.j2`. Each loads only later ones, so none recurses."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counter = itertools.count()

    def generate_files(self):
        return {
            name: self.generate_body(index, 3)
            + f"{{% macro f() %}}{self.generate_body(index, 1)}{{% endmacro %}}"
            for index, name in enumerate(["t.j2", "1.j2", "2.j2"])
        }

    def generate_value(self):
        name = self.random.choice("abxy")
        return self.random.choice([f"'{next(self.counter)}'", f"{name} | default('-')"])

    def generate_body(self, file_index, depth):
        count = self.random.randint(1, 4)
        return "".join(self.generate_statement(file_index, depth) for _ in range(count))

    def generate_statement(self, file_index, depth):
        name, other_name = self.random.sample("abxy", 2)
        value, other_value = self.generate_value(), self.generate_value()
        unique_name = f"m{next(self.counter)}"
        forms = [f"[{{{{ {name} | default('-') }}}}]", f"{{% set {name} = {value} %}}"] * 3
        if file_index < 2:
            target = f"'{self.random.randint(file_index + 1, 2)}.j2'"
            context = self.random.choice(["", " with context", " without context"])
            forms += [
                # Jinja2 writes an include without context past any enclosing macro or `set` block.
                f"{{% include {target}{context if depth == 3 else ''} %}}",
                f"{{% import {target} as m{context} %}}{{{{ m.f() }}}}{{{{ m.{name} | default('-') }}}}",
                f"{{% from {target} import f as g, {name}{context} %}}{{{{ g() }}}}",
            ]
        if depth > 0:
            forms += [
                f"{{% if {self.random.choice(['true', 'false'])} %}}BODY{{% else %}}BODY{{% endif %}}",
                f"{{% if {name} is defined %}}BODY{{% endif %}}",
                f"{{% for {name} in {self.random.choice(['[]', '[1, 2]'])} %}}BODY{{% else %}}BODY{{% endfor %}}",
                f"{{% with {name} = {value}, {other_name} = {other_value} %}}BODY{{% endwith %}}",
                f"{{% set {name} %}}BODY{{% endset %}}",
                "{% filter lower %}BODY{% endfilter %}",
                f"{{% macro {unique_name}({name}={value}) %}}MACRO{{% endmacro %}}BODY{{{{ {unique_name}() }}}}",
                f"{{% macro {unique_name}() %}}{{{{ caller(7) }}}}{{% endmacro %}}"
                f"{{% call({name}) {unique_name}() %}}MACRO{{% endcall %}}",
            ]
        if depth == 3:
            forms.append(
                f"{{% for {name} in [1] %}}{{% block {unique_name} scoped %}}BODY{{% endblock %}}{{% endfor %}}"
            )
            forms.append(
                f"{{% for {name} in [1] %}}{{% block {unique_name} %}}BODY{{% endblock %}}{{% endfor %}}"
            )
        text = self.random.choice(forms)
        for marker in ("BODY", "MACRO"):
            while marker in text:
                text = text.replace(marker, self.generate_body(file_index, depth - 1), 1)
        return text


@pytest.mark.parametrize("seed", range(120))
def test_generated_templates_equal_jinja(inventory, seed):
    assert_equal_to_jinja(inventory, TemplateGenerator(seed).generate_files(), is_node_file=seed % 4 > 0)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ missing }}", "`missing` is undefined"),
        ("{% for row in [{}] %}{{ row.key }}{% endfor %}", "`row.key` is undefined"),
        ("{% if false %}{% set x = 1 %}{% endif %}{{ x }}", "`x` is undefined\n"),
        ("{% from 'set.j2' import missing %}{{ missing }}", "`missing` is undefined"),
        ("{{ missing() }}", "missing is unknown"),
    ],
)
def test_errors_use_the_names_and_lines_of_the_template(inventory, template, expected):
    preamble = "{% macro m(p=[\n1]) %}{% endmacro %}{% import 'set.j2'\nas s %}\n"
    write_templates(inventory, PARTIALS | {"t.j2": preamble + template})
    assert_contains(
        inventory.run_expecting_error("expand", "templates/t.j2", "--node", "n"), expected, "t.j2:4"
    )
