"""Templated nodes and classes, and generated nodes."""

import pytest

from support import assert_contains
from test_saved_files import FILE_VARIANTS

LAB = {
    "labs/pod1.yaml": {"nodes": [{"name": "m1"}, {"name": "m2"}], "site": "pdf"},
    "labs/idf-pod1.yaml": {"idf": {"net": "10.1.0.0/24"}},
    "nodes/a.yml": {"classes": ["lab"]},
    "classes/lab.yml": {"parameters": {"from": "plain"}},
    "classes/lab.yml.j2": """
        parameters:
          site: {{ conf.site }}
        {%- for node in conf.nodes %}
          {{ node.name }}: {{ conf.idf.net | ipnet_hostaddr(loop.index) }}
        {%- endfor %}
    """,
}
PDF = ["--pdf", "labs/pod1.yaml"]


def render_parameters(inventory, node, *flags):
    return {
        key: value
        for key, value in inventory.run_json("show", node, *flags)["parameters"].items()
        if key != "_reclass_"
    }


def test_templates_are_ignored_without_pdf_or_vars(inventory):
    inventory.write_files(LAB | {"nodes/b.yml.j2": "parameters: {count: {{ conf.nodes | length }} }"})
    assert render_parameters(inventory, "a") == {"from": "plain"}
    assert list(inventory.run_json("inventory")["nodes"]) == ["a"]
    assert render_parameters(inventory, "a", *PDF) == {"site": "pdf", "m1": "10.1.0.1", "m2": "10.1.0.2"}
    assert render_parameters(inventory, "b", *PDF) == {"count": 2}


def test_flags_extend_or_override_template_settings(inventory):
    settings = {"pdf": "labs/pod1.yaml", "idf": "other.yaml", "vars": "one.yml.j2", "template_path": ["lib"]}
    inventory.write_files(
        LAB | {"reclass-config.yml": settings, "other.yaml": {"idf": {"net": "10.2.0.0/24"}}}
    )
    inventory.write_files({"one.yml.j2": "site: {{ conf.site }}-{% include 'x.j2' %}", "lib/x.j2": "one"})
    inventory.write_files({"two.yml.j2": "site: {{ conf.site }}-two"})
    assert render_parameters(inventory, "a") == {"site": "pdf-one", "m1": "10.2.0.1", "m2": "10.2.0.2"}
    assert render_parameters(inventory, "a", "--vars", "two.yml.j2")["site"] == "pdf-one-two"
    assert render_parameters(inventory, "a", *PDF)["m1"] == "10.1.0.1"


def test_conf_mutations_are_isolated_per_template(inventory):
    appending_template = "{% do conf.nodes.append(1) %}parameters: {NAME: {{ conf.nodes | length }} }"
    inventory.write_files(
        LAB | {f"classes/{name}.yml.j2": appending_template.replace("NAME", name) for name in "xz"}
    )
    inventory.write_files({"nodes/a.yml": {"classes": ["x", "z"]}})
    assert render_parameters(inventory, "a", *PDF) == {"x": 3, "z": 3}


@pytest.mark.parametrize(
    "text", ["{{ conf.nope }}: 1", "a: 1\n  {{ conf.nope }}:\n    b: 2", "a: { {{ conf.nope }}: 1}"]
)
def test_undefined_mapping_key_is_an_error(inventory, text):
    inventory.write_files(LAB | {"classes/lab.yml.j2": f"parameters:\n  {text}"})
    assert_contains(inventory.run_expecting_error("show", "a", *PDF), "no key before", "classes/lab.yml.j2:")


def test_template_error_fails_only_its_nodes_despite_ignore_class_notfound(inventory):
    inventory.write_files(LAB | {"reclass-config.yml": {"ignore_class_notfound": True}, "nodes/b.yml": {}})
    (inventory.root / "labs/idf-pod1.yaml").unlink()
    assert_contains(
        inventory.run_expecting_error("show", "a", *PDF),
        "classes/lab.yml.j2:4",
        "`conf.idf` is undefined",
        "no IDF",
    )
    inventory.run_expecting_success("render", "--node", "b", *PDF)


@pytest.mark.parametrize("invalid_value", ["${missing}", "[unclosed", "{{ conf.x.y }}"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_errors_report_the_template_line(inventory, invalid_value, newline):
    lines = ["\ufeff{# a", "#}", "parameters:", "{%- for i in range(9) %}", "  k{{ i }}: 1", "{%- endfor -%}"]
    lines += ["", "  {{ '\\n' }}  x: 1", f"  bad: {invalid_value}"]
    inventory.write_files(LAB | {"classes/lab.yml.j2": newline.join(lines).encode()})
    assert_contains(
        inventory.run_expecting_error("show", "a", *PDF), "classes/lab.yml.j2:9", f"bad: {invalid_value}"
    )


NON_ASCII_FILES = {
    "my vars/größe.yml": "word: 東京\ntext: |\n  one\n  two\nlast: 1\n",
    "my vars/more.yml.j2": "more: {{ conf.word }}!\n",
    "my lib/значение.j2": "key: {% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}\n",
    "nodes/a.yml.j2": "{% import 'значение.j2' as m %}\nparameters:\n  v: [{{ m.twice(conf.more) }}, {{ conf.text | tojson }}]\n",
}


@pytest.mark.parametrize("file_style", FILE_VARIANTS)
def test_line_endings_and_encodings_do_not_change_the_result(inventory, file_style):
    inventory.write_files(
        {name: FILE_VARIANTS[file_style](text).encode() for name, text in NON_ASCII_FILES.items()}
    )
    inventory.write_files(
        {"empty.yml": "# nothing yet", "nodes/a.yml.j2~": b"\xff", "nodes/.a.yml.j2.swp": b"\xff"}
    )
    (inventory.root / "link.yml").symlink_to("my vars/größe.yml")
    files = [word for name in ("link.yml", "my vars/more.yml.j2", "empty.yml") for word in ("--vars", name)]
    nodes = inventory.run_json("inventory", *files, "--template-path", "my lib")["nodes"]
    assert {name: node["parameters"]["v"] for name, node in nodes.items()} == {
        "a": ["東京!東京!", "one\ntwo\n"]
    }


@pytest.mark.parametrize(
    ("text", "expected_substrings"),
    [
        ("a: größe".encode("latin-1"), "not UTF-8"),
        (b"- a", "dict"),
        (b"A=1\nB=2", "dict"),
        (b"a:\n\tb: 1", "tab"),
    ],
)
@pytest.mark.parametrize("name", ["v.yml", "v.yml.j2"])
def test_invalid_vars_file_is_an_error(inventory, name, text, expected_substrings):
    inventory.write_files({name: text, "nodes/a.yml.j2": ""})
    assert_contains(
        inventory.run_expecting_error("inventory", "--vars", name), f"{name}:", expected_substrings
    )


def write_generator_node(inventory, entries):
    storage = {"reclass": {"storage": {"node": entries}}}
    return inventory.write_files(
        {"nodes/cfg.yml": {"parameters": storage}, "classes/x.yml": {}, "classes/z.yml": {}}
    )


def render_generated_nodes(inventory):
    nodes = inventory.run_json("inventory", "--generate-from", "cfg")["nodes"]
    return {name: node for name, node in nodes.items() if name != "cfg"}


def test_entries_with_the_same_name_are_merged(inventory):
    first = {"name": "a", "domain": "lab", "classes": ["x"], "params": {"p": 1, "q": "7", "hex": '"0x708"'}}
    second = {
        "name": "a",
        "domain": "lab",
        "classes": ["z"],
        "params": {"p": "\\${_param:q}"},
        "cluster": "c",
    }
    write_generator_node(inventory, {"one": first, "two": second}).write_files(
        {"nodes/_generated/a.lab.yml": {"classes": ["old"]}}
    )
    node = render_generated_nodes(inventory)["a.lab"]
    assert node["classes"] == ["x", "z"]
    assert node["parameters"]["_param"] == {"p": 7, "q": 7, "hex": "0x708"}
    assert node["parameters"]["linux"]["system"] == {
        "name": "a",
        "domain": "lab",
        "cluster": "c",
        "environment": "prd",
    }


def test_repeat_expands_counters_and_address_ranges(inventory):
    repeat = {
        "count": 3,
        "start": 9,
        "digits": 2,
        "ip_ranges": {"ip": "10.0.0.254 - 10.0.0.255,10.0.5.1-10.0.5.9"},
        "network_ranges": {"net": "10.1.0.1/24-10.1.9.1/24"},
        "params": {
            "id": {"value": "n<<count>>", "start": 100},
            "both": {"value": "<<ip>> <<net>>"},
            "peer": {"value": "p<<count>>", "interpolate": True},
        },
    }
    entry = {
        "name": "cmp<<count>>",
        "domain": "lab",
        "repeat": repeat,
        "params": {"p1": "a", "p2": "b", "p3": "c", "id": 0},
    }
    nodes = render_generated_nodes(write_generator_node(inventory, {"rack": entry}))
    assert {
        name: [node["parameters"]["_param"][key] for key in repeat["params"]] for name, node in nodes.items()
    } == {
        "cmp09.lab": ["n100", "10.0.0.254 10.1.0.1", "a"],
        "cmp10.lab": ["n101", "10.0.0.255 10.1.1.1", "b"],
        "cmp11.lab": ["n102", "10.0.5.1 10.1.2.1", "c"],
    }


def test_queries_include_generated_nodes(inventory):
    write_generator_node(inventory, {"a": {"name": "a", "domain": "lab", "classes": ["x"]}})
    inventory.write_files(
        {"classes/x.yml": {"exports": {"e": 1}}, "nodes/q.yml": {"parameters": {"all": "$[ exports:e ]"}}}
    )
    assert render_generated_nodes(inventory)["q"]["parameters"]["all"] == {"a.lab": 1}


@pytest.mark.parametrize(
    ("entry", "expected_substrings"),
    [
        ({"name": "../../x"}, ["invalid file name"]),
        ({"name": None}, ["lacks the key `name`"]),
        ({"name": "twin"}, ["generated", "nodes/twin.lab.yml"]),
        ({"params": {"p": "a: b"}}, ["params:p", "invalid YAML"]),
        ({"params": {"p": "a\nother: b"}}, ["params:p", "invalid YAML"]),
        ({"classes": ["nope"]}, ["no class `nope`"]),
        ({"repeat": {"count": 2}}, ["generated twice"]),
        ({"repeat": {"count": 3, "ip_ranges": {"a": "10.0.0.1-10.0.0.2"}}}, ["1 missing"]),
    ],
)
def test_invalid_generator_entry_is_an_error(inventory, entry, expected_substrings):
    write_generator_node(inventory, {"e": {"name": "a", "domain": "lab"} | entry}).write_files(
        {"nodes/twin.lab.yml": {}}
    )
    assert_contains(
        inventory.run_expecting_error("render", "--generate-from", "cfg"),
        "nodes/cfg.yml:",
        *expected_substrings,
    )
    assert not (inventory.root / "rendered").exists()


def test_missing_generator_node_or_entries_is_an_error(inventory):
    inventory.write_files({"nodes/cfg.yml": {"parameters": {}}})
    assert_contains(
        inventory.run_expecting_error("inventory", "--generate-from", "cfg"), "reclass:storage:node"
    )
    assert_contains(
        inventory.run_expecting_error("inventory", "--generate-from", "cgf"), "did you mean `cfg`"
    )
