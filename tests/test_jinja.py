"""The template language, against real Jinja2."""

import copy
import random

import jinja2
import pytest

from support import assert_contains

CONF = {
    "n": 7,
    "f": 2.5,
    "s": "a b,c",
    "none": None,
    "l": [3, 1, 2],
    "d": {"b": 1, "a": {"x": "é<"}, "items": 2},
    "rows": [{"k": "x", "v": 1}, {"k": "y", "v": 2}, {"k": "x", "v": 3}],
}
EXPRESSIONS = r"""
c.n + 1 - 2 + c.f; c.n - -1; -c.n + 1; (c.n + 1) * (c.n - 1); c.n % 4; -c.n % 4; c.n % -4; c.f % -2; c.n % 0
c.n / 2; c.n // 2; -c.n // 2; c.n // -2; c.n / 0; c.n // 0; 2 ** 10; 2 ** -1; 1e20; 1e-5 + 0; 0.1 + 0.2; true + 1
c.n ~ c.s; c.s + 'x'; c.s + 1; c.l + [4]; [1]+[2]; (1, 2) + (3,); c.l + (1,); c.l * 2; '-' * 3; c.d + c.d
'%02d' % c.n; '%s-%s' % (1, 'a'); '%(b)s' % c.d; '%s' % c.l; '%d' % 'x'; '%s %s' % (1,); '%5.1f' | format(c.f)
c.n < 8; c.n+1<=8; (c.n)>(8); not c.n >= 8; 1 < c.n < 5; '10' > 9; c.none < 1; 'a' < 'b'; [1, 2] < [1, 3]
(c.n < 8) + 1; (1 + 1) < 3; (1 < 2) < 3; 1 + 2 < 4 and 5 - 1 > 3; 'y' if c.n - 7 else 'n'; 1 == 1.0; c.l == [3, 1, 2]
c.d == {'items': 2, 'b': 1, 'a': {'x': 'é<'}}; 1 in c.l; 'b' in c.d; 'q' not in c.s; 2 is in [1, 2]; {1: 2}[1]
c.l; c.d; c.none; [c.none, true, 1.0, "it's"]; c.l[-1]; c.l[1:]; c.l[::-1]; c.l[9]; c.s[1:3]; c.l.0; c.l[:1] + [0]
c.nope; c.nope.x; c.nope + 1; c.nope ~ 'x'; c.nope | int; c.nope | float; c.nope < 1; c.nope | length; c.nope | list
c.nope | default(1); c.none | default(1); '' | default(1, true); c.nope is defined; c.none.x; c.nope.split()
'native' | int; '12' | int; ' 12 ' | int; '1_000' | int; '1.9' | int; '0a' | int(0, 16); 'x' | int(5); c.l | int
'x' | float; '1.5' | float; c.none | float; c.none | int; c.f | round; 3.5 | round; 2.567 | round(1); c.f | int
c.l | sort; c.l | sort(reverse=true); c.l | join('-'); c.l | sum; c.l | max; c.l | first; c.l | last; c.d | length
c.l | reverse | list; c.d | dictsort; c.d | list; c.l | unique | list; c.l | batch(2) | list; c.l | string
c.rows | map(attribute='k') | join; c.rows | selectattr('v', 'gt', 1) | list; c.rows | sum(attribute='v')
c.rows | sort(attribute='k'); c.l | map('string') | list; c.l | select('odd') | list; ['b', 'A', 'c'] | sort
c.d | tojson; c.l | tojson(indent=2); c.s | tojson; c.s | urlencode; c.s | upper; c.s | title; c.s | replace(' ', '_')
'a\nb\n\nc' | indent; 'a\nb' | indent(2, true); 'a\nb\n' | indent(width=1); c.s | center(10); ' a ' | trim; c.n | abs
c.s.split(); c.s.split(','); 'a/b/c'.rsplit('/'); 'a/b/c'.rsplit('/', 1); ' a  b c '.rsplit(none, 1); ''.rsplit()
c.s.partition(','); c.s.rpartition('x'); c.s.index('b'); c.s.index('q'); '-7'.zfill(4); '7'.rjust(3, '0'); 'a'.ljust(3)
'ab'.center(5, '*'); c.s.removeprefix('a '); c.s.startswith('a'); '{}-{x}'.format(1, x=2); '.'.join(['a', 'b'])
c.l.index(2); c.l.index(9); c.l.count(1); c.d.get('q', 1); c.d.keys() | list; c.d.values() | list; c.d['items']
c.d is mapping; c.l is sequence; c.l is iterable; c.s is string; c.n is number; c.none is none; range(1, 7, 2) | list
'a\n\nb\n' | indent('> ', blank=true); c.n is sequence; c.s is sequence; c.d is sequence; c.s is iterable; true is number; dict(a=1)
c.n is divisibleby 7; c.n is divisibleby c.n and 0; 1 is in c.l; c.n is not eq(c.d.b); c.none is iterable; -c.n | abs
c.s.split(maxsplit=1); c.s.rsplit(' ', maxsplit=1); c.s.split(sep=','); (c.s * 9) | truncate(20, true, end='~')
(1 if false) ~ 'a'; (c.none or c.s) | upper; c.l[:1] ~ c.n ** 2 ~ none; [c.nope, 1] | select('defined') | first
1e20 ~ -1e-7 ~ c.f / 1e9 ~ (c.f + 1e20) ~ (c.n + 1) * 1e20 ~ [1e-7] ~ {'a': 1e20}; -c.f ~ c.n % 4 ~ (c.n < 1)
{'a': [1e20, '\u00a0']}; 1 + 2 ~ 3; 'a' + 2 ~ 3
1 < 2 < 'a'; 3 < 2 < c.nope.x; 1<(c.n)<=7==7; 1 in 'a1'; 1 not in c.s; 1 in c.none; c.nope in c.s; not(1)not in(c.l)
(1 in c.l) in [true]; 0 < 1 not in [2] == [2]; c.n - 6 in c.l + [1] and 'a' ~ '' in c.s | lower; c.nope in c.l
cycler(1, 2).next(); c.nope | default(c.nada) | default(1); (c.n if c.l else 0) | string ~ (c.l | first)
"""
STATEMENTS = [
    "{% set l = [] %}{% for i in range(3) %}{% do l.append(i) %}{% endfor %}{{ l }}",
    "{% for i in range(2) %}{% set l = [1] %}{% do l.append(i) %}{{ l }}{% endfor %}",
    "{% set a = {'l': []} %}{% set b = a.l %}{% do b.extend([1, 2]) %}{% do b.insert(-1, 0) %}{{ a }}",
    "{% set l = c.l | sort %}{% do l.append(0) %}{{ l.pop(0) }}{% do l.remove(3) %}{{ l }}{{ c.l }}",
    "{% set l = c.s.split() if c.n else [] %}{% do l.reverse() %}{{ l }}{% do l.sort() %}{{ l }}",
    "{% set d = dict(a=1) %}{% do d.update({'b': 2}, c=3) %}{% do d.update([('a', 0)]) %}{{ d.pop('b') }}{{ d }}",
    "{% set d = {} %}{% do d.setdefault('k', []).append(1) %}{% do d.setdefault('k', []).append(2) %}{{ d }}",
    "{% set d = c.d.copy() %}{% do d.clear() %}{% do c.l.append(4) %}{{ d }}{{ c.d | length }}{{ c.l }}",
    "{% set ns = namespace(l=[], n=0) %}{% for i in c.l %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}",
    "{% set a, b = 1 + 1, [2] %}{{ a }}{{ b }}{% with x = c.l[:1] %}{% do x.append(a) %}{{ x }}{% endwith %}",
    "{% macro m(a, b=[1]) %}{{ a + b[0] }}{{ caller() }}{% endmacro %}{% call m(1 + 1) %}{{ 2 - 1 }}{% endcall %}",
    "{% for k, v in c.d.a.items() if v > 'a' %}{{ loop.index + 1 }}{{ k }}{% else %}none{% endfor %}",
    "{% for key, rows in c.rows | groupby('k') %}{{ key }}{{ rows | length }}{% endfor %}",
    "{% set groups = c.rows | groupby('k') %}{{ groups[0].grouper }}{{ groups[1].list }}{{ groups }}",
    "{%if[1]%}a{%endif%}{%for x in[1]%}{{x+1}}{%endfor%}{{{'a':{'b':[1]}}}}{%set y=c.l|first%}{{y-1-}} x",
    "{%if c.n>1%}a{%elif c.n<1%}b{%endif%}{%if(c.n%2)%}c{%endif%}{{c.n+1 if c.n<9 else 0}}",
    "{% raw %}{{ a + [b] }}{% endraw %} {# [c] - d #} é{{ 'é' + \"]\" }} {{ [\n1,\n2] +\n[3] }}\n",
    "a\r\n  {%- if c.n %}\r\nb\r\n{% endif -%}\r\n c\r\n\r\n",
    "{% filter upper %}a{{ 1 + 1 }}{% endfilter %}{% set x %}{{ [1] }}{% endset %}{{ x }}",
    "a\rb{{ 1 }}\r",
    "{% set s = 'x' if false %}{{ s ~ 'a' }}{% for x in c.none or c.l if x > 1 %}{{ x }}{% endfor %}",
    "{{ " + " + ".join(["c.n"] * 100) + " }}",
]
TEMPLATES = [f"{{{{ {text} }}}}" for line in EXPRESSIONS.strip().splitlines() for text in line.split("; ")]
TEMPLATES.append("{% for x in c.none %}{% endfor %}")
# Jinja2 writes `None` for these, and a node file refuses to.
NULL_AS_TEXT = ["{{ c.none }}", "{{ c.none | default(1) }}", "{{ c.l[:1] ~ c.n ** 2 ~ none }}"]
BOTH_MODES = pytest.mark.parametrize("is_strict", [False, True], ids=["model", "node file"])


def expand_with_reclassify(inventory, template, is_strict=False):
    inventory.write_files({"templates/t.j2": ("{% set c = conf %}" + template).encode(), "vars.yml": CONF})
    inventory.write_files({"nodes/a.yml": {"parameters": {"conf": CONF}}})
    result = inventory.run_command(
        "expand", "templates/t.j2", *(["--node", "a"] if is_strict else ["--vars", "vars.yml"])
    )
    return result.stdout if result.returncode == 0 else None


def expand_with_jinja(template, is_strict=False):
    if is_strict and template in NULL_AS_TEXT:
        return None
    undefined = jinja2.StrictUndefined if is_strict else jinja2.Undefined
    jinja = jinja2.Environment(extensions=["jinja2.ext.do"], undefined=undefined)
    try:
        text = jinja.from_string(template).render(c=copy.deepcopy(CONF))
    except Exception:
        return None
    return text.removesuffix("\n") + "\n" if is_strict and template.endswith(("\n", "\r")) else text


def format_differences(inventory, templates, is_strict):
    results = {
        text: (expand_with_reclassify(inventory, text, is_strict), expand_with_jinja(text, is_strict))
        for text in templates
    }
    return "\n".join(f"{template}: {pair}" for template, pair in results.items() if pair[0] != pair[1])


@BOTH_MODES
def test_expressions_equal_jinja(inventory, is_strict):
    assert not format_differences(inventory, TEMPLATES, is_strict)


@BOTH_MODES
def test_statements_equal_jinja(inventory, is_strict):
    assert None not in map(expand_with_jinja, STATEMENTS)
    assert not format_differences(inventory, STATEMENTS, is_strict)


def generate_expression(generator, depth):
    if depth == 0:
        return generator.choice(["1", "c.n", "c.l[0]", "c.l|length", "-2", "[4][0]", "{'a':5}.a", "c.d['b']"])
    left, right, third = (generate_expression(generator, generator.randrange(depth)) for _ in range(3))
    operator = generator.choice(["+", "-", "+", "*", " and ", " or ", "<", ">=", "%"])
    if operator == "%":
        right = "3"
    text = generator.choice(["", " ", "\n"]).join([left, operator, right])
    forms = [
        "({})",
        "({})",
        "[{}][0]",
        "(({}))|int",
        "(1 if {} else " + third.replace("{", "{{").replace("}", "}}") + ")",
    ]
    return generator.choice(forms + ["{}"] * 4 * (operator not in ("<", ">="))).format(text)


@BOTH_MODES
def test_random_expressions_equal_jinja(inventory, is_strict):
    generator = random.Random(1)
    template = "\n".join(f"{{{{ ({generate_expression(generator, 5)}) | int }}}}" for _ in range(600))
    assert expand_with_reclassify(inventory, template, is_strict) == expand_with_jinja(template) is not None


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'10.0.0.0/24' | ipnet_hostaddr(5)", "10.0.0.5"),
        ("'10.0.0.0/255.255.255.0' | ipnet_hostmax - 1", "10.0.0.253"),
        ("'10.0.0.4/31' | ipnet_hostmin", "10.0.0.4"),
        ("'FD00::/64' | ipnet_hostaddr(-1)", "fd00::ffff:ffff:ffff:ffff"),
        ("'10.0.0.0/22' | ipnet_broadcast", "10.0.3.255"),
        ("'10.0.0.0/22' | ipnet_netmask ~ ' ' ~ 26 | netmask", "255.255.252.0 255.255.255.192"),
        ("'10.0.0.0/24' | ipnet_range_size('10.0.0.10 ', ' 10.0.0.19')", "10"),
        ("'10.0.0.0/24' | ipnet_contains_iprange('10.0.0.9', '10.0.1.1')", "False"),
        ("'10.0.0.255' | ipaddr_index('2')", "10.0.1.1"),
        ("('10.0.0.9/24' | ipmath(-8)).split('.')", "['10', '0', '0', '1']"),
        ("'arm64' | dpkg_arch(false) ~ '1.8TB' | storage_size_num", "aarch641800000000000.00"),
    ],
)
def test_address_filters_return_expected_values(inventory, expression, expected):
    assert expand_with_reclassify(inventory, f"{{{{ {expression} }}}}") == expected


@pytest.mark.parametrize(
    ("template", "expected_substrings"),
    [
        ("{{ '10.0.0.0/24' | ipnet_hostaddr(256) }}", ["has no address at index 256"]),
        ("{{ '10.0.0.0/24' | ipnet_hostmax + 2 }}", ["outside the network 10.0.0.0/24"]),
        ("{{ '10.0.0.250/24' | ipmath(10) }}", ["outside the network"]),
        ("{{ '10.0.0.1/24' | ipnet_hostmin }}", ["host bits"]),
        ("{{ conf.a.b + 1 }}", ["`conf.a` is undefined"]),
        ("{{ [1] + }}", ["template-syntax"]),
        ("{{ raise('no such site') }}", ["no such site"]),
        ("{{ [1] * 99999999999 }}", ["too large"]),
        ("{{ range(100001) }}", ["too many"]),
        ("{{ 1 | nope }}", ["nope"]),
        ("{% import 'nope.j2' as n %}", ["nope.j2", "--template-path"]),
        ("{{ node_named('a') }}", ["_files"]),
        ("{% set l = [] %}{% do l.append([l]) %}", ["cannot contain itself"]),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", ["recursion"]),
    ],
)
def test_errors_report_the_template_line(inventory, template, expected_substrings):
    inventory.write_files({"t.j2": f"{{{{ [1,\n2] }}}}\n{template}\n"})
    assert_contains(inventory.run_expecting_error("expand", "t.j2"), "t.j2:3", template, *expected_substrings)
