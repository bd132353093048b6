"""The `explain` command."""

import json

import pytest

from review_support import commit_all
from support import assert_contains
from test_limits import OVERSIZED_INPUTS, run_with_memory_limit


def summarize_layers(trace):
    return [(layer.get("position"), layer["action"], layer["overridden"]) for layer in trace["layers"]]


def write_layers(inventory, *parameters):
    """Writes the node `n`. The last of `parameters` goes in its file, and the others in the classes c0, c1..."""
    classes = {f"classes/c{i}.yml": {"parameters": layer} for i, layer in enumerate(parameters[:-1])}
    node = {"parameters": parameters[-1], "classes": [f"c{i}" for i in range(len(classes))]}
    return inventory.write_files(classes | {"nodes/n.yml": node})


def test_each_layer_reports_its_action(inventory):
    write_layers(inventory, {"a": [1]}, {"a": [2]}, {"~a": [3]}, {"a": ["${b}"], "b": 4})
    trace = inventory.run_json("explain", "n", "a")
    assert trace["value"] == [3, 4]
    assert summarize_layers(trace) == [
        ("classes/c0.yml:2", "set", True),
        ("classes/c1.yml:2", "merge", True),
        ("classes/c2.yml:2", "replace", False),
        ("nodes/n.yml:2", "merge", False),
    ]
    assert [(source["key"], source["value"]) for source in trace["sources"]] == [("b", 4)]


def test_value_discarded_by_dict_override_is_reported(inventory):
    write_layers(inventory, {"a": {"b": 1, "c": 1}}, {"~a": {"b": 2}})
    trace = inventory.run_json("explain", "n", "a:b")
    assert [(layer["key"], layer["action"], layer["overridden"]) for layer in trace["layers"]] == [
        ("a:b", "set", True),
        ("a", "replace", False),
        ("a:b", "set", False),
    ]
    result = inventory.run_command("explain", "n", "a:c")
    assert result.returncode == 1
    assert_contains(
        result.stdout, "a:c has no value", "classes/c0.yml:4 sets it to 1 (overridden)", "replaces a with"
    )


def test_key_is_traced_through_referenced_dicts(inventory):
    write_layers(inventory, {"a": "${b}", "b": "${c}", "c": {"x": "${d}"}, "d": 5})
    trace = inventory.run_json("explain", "n", "a:x")
    assert trace["value"] == 5
    assert [source["key"] for source in trace["sources"]] == ["b:x", "c:x", "d"]


def test_nested_references_defaults_and_queries_are_traced(inventory):
    text = "${table:${pick}} ${absent::7} $[ exports:rack ]"
    write_layers(inventory, {"a": text, "table": {"left": 1}, "pick": "left"})
    inventory.write_files({"nodes/peer.yml": {"exports": {"rack": "r1"}}})
    trace = inventory.run_json("explain", "n", "a")
    assert trace["layers"][0]["references"] == [
        {"reference": "${table:${pick}}", "key": "table:left"},
        {"reference": "${pick}", "key": "pick"},
        {"reference": "${absent::7}", "key": "absent", "default": 7},
        {"reference": "$[ exports:rack ]", "nodes": [{"node": "peer", "position": "nodes/peer.yml:2"}]},
    ]


@pytest.mark.parametrize(
    ("parameters", "key", "code", "expected_text"),
    [
        (
            [{"a": "${b}", "b": "${missing}"}],
            "a",
            "unresolved-reference",
            "${missing} fails, as there is no missing",
        ),
        ([{"a": "${b}", "b": "${a}"}], "a", "reference-cycle", "nodes/n.yml:3 fails to set it to"),
        ([{"a": {"x": 1}}, {"a": [1]}], "a:x", "type-conflict", "nodes/n.yml:2 cannot merge into a [1]"),
        ([{"=a": 1}, {"a": 2}], "a", "constant-changed", "sets it to 1 (constant)"),
        ([{"a": {"b": "${a}"}}], "a:b:b", "reference-cycle", "nodes/n.yml:3"),
    ],
)
def test_unresolvable_value_is_traced(inventory, parameters, key, code, expected_text):
    result = write_layers(inventory, *parameters).run_command("explain", "n", key)
    assert result.returncode == 1
    assert_contains(result.stdout, f"{key} has no value", expected_text)
    assert_contains(result.stderr, code)
    assert json.loads(inventory.run_command("explain", "n", key, "-o", "json").stdout)["resolved"] is False


def test_error_in_unrelated_key_is_ignored(inventory):
    assert write_layers(inventory, {"a": 1, "b": "${missing}"}).run_json("explain", "n", "a")["value"] == 1


def test_misspelled_key_gets_a_suggestion(inventory):
    assert_contains(
        write_layers(inventory, {"domain": 1}).run_expecting_error("explain", "n", "domian"),
        "did you mean `domain`",
    )


def test_address_is_traced_to_network_map_and_lock_file(inventory):
    write_layers(inventory, {"own": "${_net:mgmt:address}", "other": "${_net:mgmt:nodes:peer}"})
    inventory.write_files(
        {"nodes/peer.yml": {}, "net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}}
    )
    assert_contains(
        inventory.run_expecting_success("explain", "n", "own"),
        "net_maps/lab.yml:2 declares the network mgmt",
        "preview",
    )
    inventory.run_expecting_success("net", "lock")
    lock_lines = inventory.read_file("net_maps/lab.lock").splitlines()
    for key, owner in (("own", "n"), ("other", "peer")):
        (source,) = inventory.run_json("explain", "n", key)["sources"]
        address = source["address"]
        assert (address["map"], address["owner"], address["state"]) == ("lab", owner, "locked")
        assert source["value"] in lock_lines[int(address["position"].removeprefix("net_maps/lab.lock:")) - 1]


def test_device_is_traced_to_interface_and_vlan(inventory):
    write_layers(inventory, {"_net": {"mgmt": {"interface": "${nic}"}}, "nic": "eth0"})
    inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24", "vlan": 7}}}})
    trace = inventory.run_json("explain", "n", "_net:mgmt:device")
    assert trace["value"] == "eth0.7"
    assert {source["key"] for source in trace["sources"]} == {"_net:mgmt:interface", "nic", "_net:mgmt:vlan"}


def test_generated_value_is_traced_to_generator_node(inventory):
    inventory.write_files(
        {
            "reclass-config.yml": {"generate_from": "cfg", "vars": ["vars.yml"]},
            "vars.yml": {"names": ["a", "b", "c"]},
            "nodes/cfg.yml.j2": """
                parameters:
                  ips: {a: 1, b: 2, c: 3}
                  reclass:
                    storage:
                      node:
                      {%- for name in conf.names %}
                        {{ name }}: {name: {{ name }}, domain: lab, params: {ip: '${ips:{{ name }}}', rack: 7}}
                      {%- endfor %}
                """,
        }
    )
    trace = inventory.run_json("explain", "b.lab", "_param:ip")
    source = "reclass:storage:node:b:params:ip"
    assert trace["layers"][0]["made_from"] == [{"node": "cfg", "key": source}]
    assert [
        (source_trace["node"], source_trace["key"], source_trace["value"])
        for source_trace in trace["sources"]
    ] == [
        ("cfg", source, 2),
        ("cfg", "ips:b", 2),
    ]


def test_class_is_traced_to_each_include(inventory):
    inventory.write_files(
        {
            "nodes/n.yml": {"classes": ["role", "base"]},
            "classes/role.yml": {"classes": ["base"]},
            "classes/base.yml": {},
            "reclass-config.yml": {"class_mappings": ["* role"]},
        }
    )
    chains = inventory.run_json("explain", "n", "--class", "base")["chains"]
    assert [(chain["outcome"], [step["position"] for step in chain["includes"]]) for chain in chains] == [
        ("merged", ["reclass-config.yml:2", "classes/role.yml:2"]),
        ("repeated", ["nodes/n.yml:3"]),
    ]
    assert_contains(
        inventory.run_expecting_error("explain", "n", "--class", "bas"), "does not have", "`base`"
    )


def test_long_reference_chain_is_traced_completely(inventory):
    write_layers(inventory, {f"k{i}": f"${{k{i + 1}}}" for i in range(3000)} | {"k3000": "end"})
    assert len(inventory.run_json("explain", "n", "k0")["sources"]) == 3000


@pytest.mark.parametrize(
    ("limit_name", "key"),
    [
        ("references in lists", "a60"),
        ("references in text", "a60"),
        ("chain of references", "a0"),
        ("nesting by references", "a0"),
    ],
)
def test_value_exceeding_a_limit_is_rejected_without_a_trace(inventory, limit_name, key):
    result = run_with_memory_limit(inventory.write_files(OVERSIZED_INPUTS[limit_name]()), "explain", "n", key)
    assert (result.returncode, result.stdout) == (1, "")
    assert_contains(result.stderr, "limit exceeded", "nodes/n.yml")


@pytest.mark.parametrize("value", ["${copy0}", "${missing}"], ids=["resolved", "unresolved"])
def test_traced_values_exceeding_the_total_limit_are_rejected(inventory, value):
    lists = {f"list{index + 1}": [f"${{list{index}}}"] * 2 for index in range(19)}
    copies = {f"copy{index}": f"${{copy{index + 1}}}" for index in range(1000)}
    write_layers(
        inventory, {"list0": "ab", **lists, **copies, "copy1000": "${list19}", "x": [value, "${copy0}"]}
    )
    result = run_with_memory_limit(inventory, "explain", "n", "x")
    assert (result.returncode, result.stdout) == (1, "")
    assert_contains(result.stderr, "limit exceeded", "one explanation", "nodes/n.yml")


@pytest.mark.parametrize("command", ["find --param a60", "diff", "report --out -"])
def test_other_analysis_commands_reject_a_value_exceeding_a_limit(inventory, command):
    commit_all(inventory.write_files({"nodes/n.yml": ""}))
    result = run_with_memory_limit(
        inventory.write_files(OVERSIZED_INPUTS["references in lists"]()), *command.split()
    )
    assert result.returncode != 0
    assert_contains(result.stderr, "limit exceeded", "nodes/n.yml")
