"""Lints and hints for misspelt keys, misplaced sections and containers in text."""

import pytest

from support import assert_contains
from test_check import list_finding_locations, list_findings


def write_override(inventory, inherited, own, **files):
    node = {"classes": ["base"], "parameters": own}
    return inventory.write_files({"classes/base.yml": {"parameters": inherited}, "nodes/n.yml": node} | files)


@pytest.mark.parametrize(
    "key",
    ["worker_proceses", "worker_processess", "wroker_processes", "worker_prozesses", "worker-processes",
     "workerprocesses", "~worker_proceses", "Worker_processes"],
)  # fmt: skip
def test_key_near_an_inherited_sibling_is_reported(inventory, key):
    write_override(inventory, {"nginx": {"worker_processes": 2}}, {"nginx": {key: 8}})
    (finding,) = list_findings(inventory)
    assert (finding["code"], finding["help"]) == ("misspelt-key", "did you mean `worker_processes`?")
    assert [location["path"] for location in finding["places"]] == ["nodes/n.yml", "classes/base.yml"]


@pytest.mark.parametrize(
    ("inherited", "own"),
    [
        ({"node01_address": 1}, {"node02_address": 2}),
        ({"server": 1}, {"server2": 2}),
        ({"disk_sda": 1}, {"disk_sdb": 2}),
        ({"host": 1}, {"post": 2}),
        ({"/etc/shadow": 1}, {"/etc/gshadow": 2}),
        ({"module": {"a": 1}}, {"modules": ["a"]}),
        ({"server": 1}, {"server": 2, "servers": 3}),
        ({"server": 1, "servers": 1}, {"servers": 3}),
        ({"a": {"server": 1}}, {"b": {"servers": 2}}),
        ({"server": 1}, {"servers": 2, "reader": "${servers}"}),
        ({"server": 1}, {"servers": 2, "suffix": "s", "reader": "${server${suffix}}"}),
    ],
)
def test_distinct_or_referenced_keys_are_not_misspelt(inventory, inherited, own):
    assert list_findings(write_override(inventory, inherited, own)) == []


def test_sibling_in_an_unrelated_node_is_not_inherited(inventory):
    inventory.write_files(
        {"nodes/a.yml": "parameters: {server: 1}", "nodes/b.yml": "parameters: {servers: 1}"}
    )
    assert list_findings(inventory) == []


def test_misspelt_key_in_a_class_is_reported_once(inventory):
    inventory.write_files(
        {
            "classes/base.yml": "parameters: {_param: {ntp_server: a}, ntp: '${_param:ntp_server}'}",
            "classes/site.yml": "classes: [base]\nparameters: {_param: {ntp_sever: b}}",
            "nodes/a.yml": "classes: [site]",
            "nodes/b.yml": "classes: [site]\nparameters: {_param: {ntp_sever: c}}",
        }
    )
    assert list_finding_locations(inventory, "misspelt-key") == ["classes/site.yml:2"]


@pytest.mark.parametrize("inherited", [{}, {"_param": {}}])
def test_params_is_reported_unless_referenced(inventory, inherited):
    write_override(inventory, inherited, {"_params": {"a": 1}})
    assert [finding["help"] for finding in list_findings(inventory)] == ["did you mean `_param`?"]
    write_override(inventory, inherited, {"_params": {"a": 1}, "b": "${_params:a}"})
    assert list_findings(inventory) == []


@pytest.mark.parametrize(
    ("parameters", "expected_count"),
    [
        ({"classes": ["base"]}, 1),
        ({"parameters": {"a": 1}}, 1),
        ({"classes": ["gold", "silver"]}, 0),
        ({"classes": ["base"], "copy": "${classes}"}, 0),
        ({"reclass": {"classes": ["base"]}}, 0),
    ],
)
def test_section_below_parameters_is_reported(inventory, parameters, expected_count):
    write_override(inventory, {}, parameters)
    assert len(list_finding_locations(inventory, "misplaced-section")) == expected_count


@pytest.mark.parametrize("value", [["a"], {"a": 1}])
def test_container_in_text_names_each_node_of_a_shared_class_list(inventory, value):
    inventory.write_files({"classes/base.yml": {"parameters": {"hosts": value, "text": "--hosts=${hosts}"}}})
    inventory.write_files({f"nodes/n{number}.yml": "classes: [base]" for number in range(6)})
    inventory.write_files({"nodes/overridden.yml": "classes: [base]\nparameters: {text: plain}"})
    inventory.write_files({"nodes/scalar.yml": "classes: [base]\nparameters: {~hosts: a}"})
    (finding,) = list_findings(inventory)
    assert (finding["code"], finding["nodes"]) == ("container-in-text", [f"n{number}" for number in range(6)])
    assert list_findings(inventory, "--ignore", "container-in-text") == []
    assert inventory.run_command("inventory").stderr == ""


@pytest.mark.parametrize(
    "line",
    [
        "a: ${hosts}",
        "a: x ${hosts:0}",
        "a: |\n    ${hosts}",
        "a: x ${hosts}  # reclassify: ignore[container-in-text]",
    ],
)
def test_deliberate_container_reference_is_not_reported(inventory, line):
    inventory.write_files({"nodes/n.yml": f"parameters:\n  hosts: [a]\n  {line}\n"})
    assert list_findings(inventory) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["explain", "n", "_param.port"],
        ["show", "n", "_param.port"],
        ["show", "broken"],
        ["find", "--sets", "_param.port"],
        ["find", "--node", "n", "--param", "_param.port=80"],
    ],
)
def test_dotted_key_path_gets_a_hint(inventory, arguments):
    inventory.write_files(
        {
            "nodes/n.yml": "parameters: {_param: {port: 80}}",
            "nodes/broken.yml": "parameters: {_param: {port: 80}, a: '${_param.port}'}",
        }
    )
    assert_contains(inventory.run_command(*arguments).stderr, "did you mean `_param:port`?")


def test_each_of_many_missing_references_gets_its_suggestion(inventory):
    numbers = range(200)
    parameters = {f"address_{number}": 1 for number in numbers}
    parameters |= {f"reader_{number}": f"${{adress_{number}}}" for number in numbers}
    inventory.write_files({"nodes/n.yml": {"parameters": parameters}})
    expected = [f"did you mean `address_{number}`?" for number in numbers]
    assert [finding["help"] for finding in list_findings(inventory)] == expected
