"""Templates and generated nodes past a limit are refused by name, within 4 GB of address space."""

import pytest

from support import assert_contains
from test_limits import run_with_memory_limit

NESTED_LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}BODY{% endfor %}{% endfor %}"


def build_long_loop(body):
    return NESTED_LOOPS.replace("BODY", body)


def build_growth_loop(start, iteration_count, step):
    loop = f"{{% for i in range({iteration_count}) %}}{{% set ns.a = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(a={start}) %}}{loop}{{{{ ns.a }}}}"


ALIASES = "a0: &a0 [x]" + "".join(f"\\na{i + 1}: &a{i + 1} [*a{i}, *a{i}]" for i in range(19))
TEMPLATES = {
    "loops": build_long_loop(""),
    "many small writes": build_long_loop("{{ b }}\n"),
    "many large writes": build_long_loop("x" * 5000),
    "output": "{% for a in range(40) %}{{ 'x' * 1000000 }}{% endfor %}",
    "padding": "{{ 'x'.zfill(99999999999) }}",
    "format width": "{{ '%99999999999d' % 1 }}",
    "repeated text": "{{ 'x' * 99999999999 }}",
    "appending": "{% set l = [] %}" + build_long_loop("{% do l.append({'a': [b]}) %}"),
    "doubled text": build_growth_loop("'x'", 60, "ns.a + ns.a"),
    "joined text": build_growth_loop("'x'", 60, "ns.a ~ ns.a"),
    "replaced text": build_growth_loop("'x' * 99999", 3, "ns.a.replace('x', ns.a)"),
    "doubled list": build_growth_loop("[1]", 60, "ns.a + ns.a"),
    "shared list": build_growth_loop("[1]", 60, "[ns.a, ns.a]"),
    "nesting": build_growth_loop("[1]", 99999, "[ns.a]"),
    "patterns": build_long_loop("{{ 'a' | regex_search('[a-z]+' ~ b) is none }}"),
    "parsing": "{% set text = '- 1\\n' * 99999 %}" + build_long_loop("{{ text | from_yaml | length }}"),
    "aliases": build_long_loop(f"{{{{ '{ALIASES}' | from_yaml | length }}}}"),
    "writing": "{% set l = range(9999) | list %}" + build_long_loop("{{ l | to_yaml | length }}"),
    "hashing": "{% set text = 'x' * 999999 %}" + build_long_loop("{{ text | hash('sha256') }}"),
    "long expression": "{{ " + " ~ ".join(["1"] * 100_000) + " }}",
    "macro that calls itself": "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "template that includes itself": "{% include 't.j2' %}",
}


def build_generator_inventory(count, **keys):
    entry = {
        "name": "a<<count>>",
        "domain": "lab",
        "repeat": {"count": count, "ip_ranges": {"a": "::1-ff::"}},
    }
    node = {"parameters": {"reclass": {"storage": {"node": {"e": entry | keys}}}}}
    return {"nodes/n.yml": node, "reclass-config.yml": {"generate_from": "n"}}


def build_file_inventory(template, count=1):
    files = {f"/f{number}": {"template": "t.j2"} for number in range(count)}
    return {"nodes/n.yml": {"parameters": {"_files": files}}, "templates/t.j2": template}


INVENTORIES = {name: build_file_inventory(template) for name, template in TEMPLATES.items()} | {
    "templated node": {
        "nodes/n.yml.j2": build_long_loop("{{ b }}\n"),
        "v.yml": "",
        "reclass-config.yml": {"vars": "v.yml"},
    },
    "many large files": build_file_inventory("{{ 'x' * 30000000 }}", 200),
    "many nodes": build_generator_inventory(10**15),
    "large nodes": build_generator_inventory(100_000, params={f"p{number}": 1 for number in range(1000)}),
}


@pytest.mark.parametrize("kind", INVENTORIES)
def test_exceeded_limit_is_an_error(inventory, kind):
    result = run_with_memory_limit(inventory.write_files(INVENTORIES[kind]), "render")
    assert result.returncode == 1, result.stderr
    assert_contains(result.stderr, "limit exceeded", "t.j2" if kind in TEMPLATES else "n.yml")
    assert len(result.stderr) < 5_000
