"""`_files`: templates and data for each node."""

import json

import pytest

from support import assert_contains, load_yaml

PARAMETERS = {
    "d": {"b": [1], "a": {"x": 1}},
    "on": "yes",
    "l": ["a,b", "no", 1],
    "rows": [{"x": 1}, {"y": 2}],
}


def write_node_template(inventory, template, parameters=PARAMETERS):
    files = {"_files": {"/etc/out": {"template": "t.j2"}}}
    return inventory.write_files(
        {"nodes/a.yml": {"parameters": parameters | files}, "templates/t.j2": template}
    )


def render_node_file(inventory, path="a/etc/out", *flags):
    inventory.run_expecting_success("render", *flags)
    return inventory.read_file(f"rendered/files/{path}")


def test_data_is_serialized_by_format_or_extension(inventory):
    files = {
        "/etc/a.yml": {"data": "${d}"},
        "/etc/a.json": {"data": "${d}"},
        "/etc/a b.conf": {"data": "${d}", "format": "json", "mode": "0755"},
        "/etc/text.yml": {"data": "{{ literal }}: ${on}"},
        "/etc/empty": {"data": ""},
        "/etc/absent": None,
    }
    inventory.write_files(
        {"nodes/a.yml": {"parameters": PARAMETERS | {"_files": files}}}
    ).run_expecting_success("render")
    output_directory = inventory.root / "rendered/files/a/etc"
    texts = {path.name: path.read_text() for path in output_directory.iterdir()}
    assert load_yaml(texts.pop("a.yml")) == json.loads(texts.pop("a.json")) == PARAMETERS["d"]
    assert json.loads(texts.pop("a b.conf")) == PARAMETERS["d"]
    assert texts == {"text.yml": "{{ literal }}: yes", "empty": ""}
    assert {path.stat().st_mode & 0o777 for path in output_directory.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (b"a\n", "a\n"),
        (b"a", "a"),
        (b"a\rb\r", "a\nb\n"),
        (b"", ""),
        ("\tgröße 東京".encode(), "\tgröße 東京"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb\n"),
        (b"{% if on %}a\n{% endif %}\n", "a\n"),
    ],
)
def test_trailing_newline_matches_the_template(inventory, template, text):
    render_node_file(write_node_template(inventory, template))
    assert (inventory.root / "rendered/files/a/etc/out").read_bytes() == text.encode()


EXPRESSIONS = {
    "nope | default('x')": "x",
    "nope.a['b'].c | default(d.q.r | d(1))": "1",
    "nope.a is defined or (d.a).x is undefined": "False",
    "d | combine({'a': {'y': 2}, 'b': [2]})": "{'b': [2], 'a': {'y': 2}}",
    "d | combine({'a': {'y': 2}, 'b': [2]}, recursive=true)": "{'b': [2], 'a': {'x': 1, 'y': 2}}",
    "d | combine({'b': [2, 1]}, list_merge='append_rp')": "{'b': [2, 1], 'a': {'x': 1}}",
    "rows | combine": "{'x': 1, 'y': 2}",
    "[on | bool, 'False' | bool, 0 | bool, none | bool]": "[True, False, False, False]",
    "(on | bool) | ternary('y', nope) ~ none | ternary(1, 2, 3)": "y3",
    "{'b': true, 'a': 1} | key_value_list": "['a=1', 'b=true']",
    "d.a | dict2items": "[{'key': 'x', 'value': 1}]",
    "d | dict2items(key_name='k') | items2dict(key_name='k') == d": "True",
    "[1, [2, [none, 3]]] | flatten": "[1, 2, 3]",
    "d | to_nice_yaml(indent=2) | from_yaml == d": "True",
    "l | to_yaml | from_yaml == l and '\\n' not in l | to_yaml | trim": "True",
    "d | to_json": '{"b": [1], "a": {"x": 1}}',
    "(d | to_nice_json | from_json).keys() | list": "['a', 'b']",
    "'é' | b64encode ~ 'w6k=\\n' | b64decode": "w6k=é",
    "'a' | hash('md5') ~ ' ' ~ ('a' | hash)[:6]": "0cc175b9c0f1b6a831c399e269772661 86f7e4",
    "none | quote": "''",
    "'<&\\\\u003c' | to_json": '"<&\\\\u003c"',
    "'a b; c' | quote": "'a b; c'",
    "'web12' | regex_replace('^(\\\\D+)(\\\\d+)$', '\\\\2-\\\\1') ~ 'a1' | regex_search('\\\\d')": "12-web1",
    "['ab', 'ba'] | select('match', 'B', ignorecase=true) | list": "['ba']",
}


def test_ansible_filters_return_expected_values(inventory):
    lines = render_node_file(
        write_node_template(inventory, "\n".join(f"{{{{ {text} }}}}" for text in EXPRESSIONS))
    ).splitlines()
    assert dict(zip(EXPRESSIONS, lines, strict=True)) == EXPRESSIONS


UNDEFINED_EXPRESSIONS = """
nope; d.nope; nope.a; l[7]; 1 if nope else 2; nope == 1; nope ~ 'x'; nope | upper; nope | length; nope | int; [nope]
nope | list; nope | join; [nope] | join; ','.join([nope]); {'a': nope} | to_json; nope | to_yaml; nope | tojson
rows | map(attribute='x') | join; rows | map(attribute='x') | list; rows | map(attribute='x') | sum; nope | bool
rows | join(attribute='x'); rows | sum(attribute='x'); rows | sort(attribute='x'); rows | selectattr('x') | list
rows | selectattr('x', 'eq', 1) | list; rows | groupby('x'); rows | unique(attribute='x') | list; rows | max(attribute='x')
nope | ternary(1, 2); d | combine(nope); nope | default(omit); '%s' % nope; '{}'.format(nope); nope | indent
nope | replace('a', 'b'); 'a' | replace('a', nope); l | join(nope); nope | urlencode; nope | trim; nope | first
[nope] ~ ''; nope is eq 1; nope is in l; nope in l; d[nope]; d.get(nope); nope | b64encode; nope | dict2items
nope | from_yaml; nope | center; nope | truncate; nope | escape; nope | safe; nope | pprint; on.replace('y', nope)
d[nope] | default(1) ~ nope; range(nope); l | batch(nope) | list; 1.5 | round(nope); on.split(nope); l[nope:]
1 is eq nope; (none or nope) | urlencode; (nope if on else 1) | pprint; [nope] | upper; [] | first | urlencode
"""


def test_undefined_value_is_an_error_in_every_expression(inventory):
    expressions = [text for line in UNDEFINED_EXPRESSIONS.strip().splitlines() for text in line.split("; ")]
    results = {
        text: write_node_template(inventory, f"a\n{{{{ {text} }}}}").run_command("render")
        for text in expressions
    }
    accepted_expressions = [
        text for text, result in results.items() if "templates/t.j2:2" not in result.stderr
    ]
    assert not accepted_expressions, "; ".join(accepted_expressions)
    assert_contains(results["d.nope"].stderr, "`d.nope` is undefined", "in node a")


def test_parameter_mutations_are_isolated_per_file(inventory):
    files = {path: {"template": "t.j2"} for path in ("/one", "/two")}
    inventory.write_files(
        {
            "nodes/a.yml": {"parameters": {"l": [], "_files": files}},
            "templates/t.j2": "{% do l.append(1) %}{{ l }}",
        }
    )
    assert render_node_file(inventory, "a/one") == render_node_file(inventory, "a/two") == "[1]"


OTHER_NODES = {
    "classes/base.yml": {"parameters": {"port": 1}, "applications": ["app"]},
    "classes/db.yml": {
        "classes": ["base"],
        "parameters": {"url": "${host}:${port}"},
        "exports": {"e": "${host}"},
    },
    "classes/unused.yml": {},
    "nodes/db2.yml": {"classes": ["db"], "parameters": {"host": "two", "l": [1]}},
    "nodes/db1.yml": {
        "classes": ["db"],
        "parameters": {"host": "one", "broken": "${nope}"},
        "environment": "dev",
    },
}


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("nodes_with('base') | map(attribute='parameters.url') | join(' ')", "one:1 two:1"),
        ("all_nodes() | map(attribute='name') | list", "['a', 'db1', 'db2']"),
        ("nodes_with('unused') | length", "0"),
        ("[node_named('db1').exports.e, node_named('db1').environment]", "['one', 'dev']"),
        ("node_named('db1').classes + node_named('db1').applications", "['base', 'db', 'app']"),
        ("node_named('db2').parameters | list", "['_reclass_', 'port', 'url', 'host', 'l']"),
        ("node_named('db1').parameters.nope.x | default(1)", "1"),
        ("all_nodes() | selectattr('parameters.l', 'defined') | join", "adb2"),
    ],
)
def test_node_lookups_resolve_only_accessed_parameters(inventory, expression, text):
    write_node_template(inventory.write_files(OTHER_NODES), f"{{{{ {expression} }}}}")
    assert render_node_file(inventory, "a/etc/out", "--node", "a") == text
    assert inventory.run_expecting_success("expand", "templates/t.j2", "--node", "a") == text


@pytest.mark.parametrize(
    ("expression", "expected_substrings"),
    [
        ("node_named('bd1')", ["cannot find node `bd1`", "`db1`"]),
        ("nodes_with('bass')", ["no class `bass`", "`base`"]),
        ("node_named('db1').parameters.broken | default(1)", ["cannot read node db1", "nodes/db1.yml:"]),
        ("nodes_with('db') | map(attribute='parameters.broken', default=1) | list", ["cannot read node db1"]),
        ("node_named('db2').parameters.l.append(1)", ["append"]),
    ],
)
def test_failed_node_lookup_is_an_error(inventory, expression, expected_substrings):
    write_node_template(inventory.write_files(OTHER_NODES), f"{{{{ {expression} }}}}")
    assert_contains(
        inventory.run_expecting_error("render", "--node", "a"), "templates/t.j2:1", *expected_substrings
    )


@pytest.mark.parametrize(
    ("files", "expected_substrings"),
    [
        *(
            ({path: {"data": "x"}}, ["file-path"])
            for path in ["a", "/../a", "/a/../b", "/a//b", "/a/", "/", "/a\n", "/" + "a" * 256]
        ),
        ({"/a": {"data": "x"}, "/a/b": {"data": "x"}}, ["/a/b"]),
        ({"/a": {"data": "x", "mode": 0o644}}, ["file-mode", "'0644'"]),
        ({"/a": {"data": "x", "mode": "0999"}}, ["file-mode"]),
        ({"/a": {"data": "x", "template": "t.j2"}}, ["both"]),
        ({"/a": {"data": {"a": 1}}}, ["format: yaml"]),
        ({"/a": {"tempalte": "t.j2"}}, ["did you mean `template`"]),
        ({"/a": {"template": "tt.j2"}}, ["did you mean `t.j2`"]),
        ({"/a": {"template": "../nodes/a.yml"}}, ["template-path"]),
        ({"/a": {}}, ["needs `template`, `data` or `generator`"]),
    ],
)
def test_invalid_file_entry_is_an_error(inventory, files, expected_substrings):
    inventory.write_files({"nodes/a.yml": {"parameters": {"_files": files}}, "templates/t.j2": ""})
    assert_contains(inventory.run_expecting_error("render"), "nodes/a.yml:", *expected_substrings)
    assert not (inventory.root / "rendered").exists()


@pytest.mark.parametrize("name", ["../private/x", "sub/../../private/x", "ABSOLUTE", "link", "directory/x"])
@pytest.mark.parametrize("statement", ["include '{}' ignore missing", "import '{}' as m", "extends '{}'"])
def test_import_outside_the_template_path_is_an_error(inventory, name, statement):
    name = name.replace("ABSOLUTE", str(inventory.root / "private/x"))
    write_node_template(inventory, "{% " + statement.format(name) + " %}").write_files(
        {"private/x": "not for templates"}
    )
    (inventory.root / "templates/link").symlink_to("../private/x")
    (inventory.root / "templates/directory").symlink_to("../private")
    assert_contains(inventory.run_expecting_error("render"), "template-path", "templates/t.j2:1")


def test_symlinks_within_the_template_path_are_followed(inventory):
    write_node_template(inventory, "{% include 'link' %}").write_files({"lib/x": "{{ on }}"})
    (inventory.root / "templates").rename(inventory.root / "real")
    (inventory.root / "templates").symlink_to("real")
    (inventory.root / "templates/link").symlink_to("../lib/x")
    assert render_node_file(inventory, "a/etc/out", "--template-path", "lib") == "yes"


def test_non_utf8_template_is_an_error(inventory):
    assert_contains(
        write_node_template(inventory, "größe".encode("latin-1")).run_expecting_error("render"),
        "templates/t.j2 is not UTF-8",
    )


def test_symlink_loop_in_the_template_path_is_an_error(inventory):
    write_node_template(inventory, "{% include 'loop' ignore missing %}")
    (inventory.root / "templates/loop").symlink_to("loop")
    assert_contains(inventory.run_expecting_error("render"), "cannot read templates/loop")


def test_symlink_in_the_output_directory_is_not_followed(inventory, tmp_path):
    render_node_file(write_node_template(inventory, "one"))
    output_directory = inventory.root / "rendered/files/a/etc"
    output_directory.symlink_to(output_directory.rename(tmp_path / "outside"))
    write_node_template(inventory, "two").run_command("render")
    assert [path.read_text() for path in (tmp_path / "outside").iterdir()] == ["one"]


def test_step_limit_error_is_reported_once_for_all_nodes(inventory):
    inventory.write_files({"classes/c.yml": {"parameters": {"_files": {"/a": {"template": "t.j2"}}}}})
    inventory.write_files({f"nodes/n{number}.yml": {"classes": ["c"]} for number in range(300)})
    inventory.write_files(
        {"templates/t.j2": "{% for a in range(99999) %}{{ ('x' * 999999)[0] }}{% endfor %}"}
    )
    assert_contains(
        inventory.run_expecting_error("render"), "steps in the template templates/t.j2", "in 300 nodes"
    )
