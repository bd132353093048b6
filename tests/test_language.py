"""Language features that the conformance cases do not cover."""

import pytest

from support import assert_contains


def render_parameters(inventory, parameters):
    inventory.write_files({"nodes/n1.yml": {"parameters": parameters}})
    return inventory.run_json("show", "n1")["parameters"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$<_param:port>", 443),
        ("a$<_param:port>b", "a443b"),
        ("$<_param:${_param:which}>", 443),
        ("${_param:$<_param:which>}", 443),
        ("$<_param:$<_param:which>>", 443),
        ("$<_reclass_:name:short>", "n1"),
        ("$<_param:absent::7>", 7),
        ("$<_param:a\\>b>", "odd"),
        ("\\$<_param:port>", "$<_param:port>"),
        ("\\\\$<_param:port>", "\\443"),
        ("cc $< -o $@ $<TARGET_FILE:app> \\$<x>", "cc $< -o $@ $<TARGET_FILE:app> \\$<x>"),
        ("$< > ${_param:port} \\\\>", "$< > 443 \\\\>"),
        ("${absent::http://${_param:which}:80}", "http://port:80"),
        ("${absent::[${_param:port}, 2]}", [443, 2]),
        ("${_param:port::${absent}}", 443),
    ],
)
def test_reference_resolves_to_expected_value(inventory, text, expected):
    parameters = {"_param": {"port": 443, "which": "port", "a>b": "odd"}, "out": text}
    assert render_parameters(inventory, parameters)["out"] == expected


def test_unclosed_angle_reference_is_rejected(inventory):
    inventory.write_files({"nodes/n1.yml": "parameters: {out: $<_param:x}"})
    assert_contains(
        inventory.run_expecting_error("show", "n1"), "error[syntax]", "unterminated `$<`: expected `>`"
    )


def test_referenced_dict_can_refer_to_the_referring_key(inventory):
    inventory.write_files(
        {"classes/a.yml": {"parameters": {"defaults": {"url": "x${app:name}"}, "app": "${defaults}"}}}
    )
    inventory.write_files({"nodes/n1.yml": {"classes": ["a"], "parameters": {"app": {"name": "y"}}}})
    assert inventory.run_json("show", "n1", "app") == {"url": "xy", "name": "y"}


def test_node_value_overrides_reference_default_in_shared_classes(inventory):
    inventory.write_files({"classes/a.yml": {"parameters": {"d": {"x": 1}, "out": "${d:k::default}"}}})
    inventory.write_files({f"nodes/n{i}.yml": {"classes": ["a"]} for i in range(5)})
    inventory.write_files({"nodes/n5.yml": {"classes": ["a"], "parameters": {"d": {"k": "override"}}}})
    nodes = inventory.run_json("inventory")["nodes"]
    assert [node["parameters"]["out"] for node in nodes.values()] == ["default"] * 5 + ["override"]


def create_trail_classes(*names):
    """Returns class files that each append their name to the list `trail`."""
    return {f"classes/{name}.yml": {"parameters": {"trail": [name]}} for name in names}


def test_wildcard_includes_directory_in_name_order(inventory):
    inventory.write_files(create_trail_classes("db/20-b", "db/10-a", "db/sub/c", "db/init", "dbx/no"))
    inventory.write_files({"nodes/n1.yml": {"classes": ["db.*", "empty.*"]}})
    node = inventory.run_json("show", "n1")
    assert node["parameters"]["trail"] == ["db/10-a", "db/20-b", "db/sub/c"]
    assert node["classes"] == ["db.10-a", "db.20-b", "db.sub.c"]


@pytest.mark.parametrize(("class_path", "name"), [("db/init", "db"), ("db/all", "db.all")])
def test_class_can_include_its_directory(inventory, class_path, name):
    inventory.write_files(
        create_trail_classes("db/a", "db/z", "other") | {f"classes/{class_path}.yml": {"classes": [".*"]}}
    )
    inventory.write_files({"nodes/n1.yml": {"classes": [name]}})
    assert inventory.run_json("show", "n1", "trail") == ["db/a", "db/z"]


def test_class_name_accepts_angle_references_and_wildcards(inventory):
    inventory.write_files(
        create_trail_classes("site/oslo/a")
        | {"classes/where.yml": {"parameters": {"_param": {"site": "oslo"}}}}
    )
    inventory.write_files({"nodes/n1.yml": {"classes": ["where", "site.$<_param:site>.*"]}})
    assert inventory.run_json("show", "n1", "trail") == ["site/oslo/a"]


def test_class_name_prefers_value_in_scope_to_default(inventory):
    inventory.write_files(create_trail_classes("os/alpine", "os/void"))
    inventory.write_files(
        {
            "classes/site.yml": {"parameters": {"distro": "void"}},
            "classes/role.yml": {"classes": ["os.${distro::alpine}"]},
            "nodes/n1.yml": {"classes": ["site", "role"]},
        }
    )
    assert inventory.run_json("show", "n1", "trail") == ["os/void"]


def test_kapitan_dialect_composes_node_names_and_resolves_class_names(inventory):
    inventory.write_files(create_trail_classes("os/void"))
    inventory.write_files(
        {
            "reclass-config.yml": {"dialect": "kapitan", "compose_node_name": True},
            "classes/site.yml": {"parameters": {"distro": "void"}},
            "classes/role.yml": {"classes": ["os.${distro}"]},
            "classes/bundle.yml": {"classes": ["site", "role"]},
            "nodes/eu/gw.yml": {"classes": ["bundle"]},
        }
    )
    parameters = inventory.run_json("show", "eu.gw")["parameters"]
    assert parameters["_reclass_"]["name"] == {
        "full": "eu.gw",
        "short": "gw",
        "path": "eu/gw",
        "parts": ["eu", "gw"],
    }
    assert parameters["trail"] == ["os/void"]


def test_missing_reference_in_export_fails_the_query(inventory):
    inventory.write_files(
        {
            "nodes/n1.yml": {"parameters": {"all": "$[ exports:ip ]"}},
            "nodes/n2.yml": {"exports": {"ip": "${address}"}, "parameters": {"address": "${missing}"}},
        }
    )
    assert_contains(inventory.run_expecting_error("show", "n1"), "query-failed", "n2", "`missing`")


def test_queried_export_cannot_depend_on_a_query(inventory):
    inventory.write_files(
        {"nodes/n1.yml": {"exports": {"v": "${all}"}, "parameters": {"all": "$[ exports:v ]"}}}
    )
    assert_contains(inventory.run_expecting_error("show", "n1"), "cannot itself depend on a query")


def test_shell_arithmetic_is_rejected_as_a_query(inventory):
    inventory.write_files({"nodes/n1.yml": {"parameters": {"script": "echo $[1+2]"}}})
    assert_contains(inventory.run_expecting_error("show", "n1"), "query-expression", "put `\\` before it")
