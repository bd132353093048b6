"""A node's result depends neither on which other nodes are rendered nor on the thread count."""

import json
import random
import re

import pytest

from random_inventory import write_inventory
from support import Inventory, load_yaml

SEEDS = range(1000, 1060)
# `size` decides whether a node exceeds a limit, and `label` whether it prints null.
TEMPLATE = "{% include 'part.j2' %}{{ label }} {{ _reclass_.name.full }} {{ ('x' * size * size) | length }}\n"
LIMIT_SIZE = 9_000


def write_inventory_with_templates(root, seed):
    """Writes a random inventory whose nodes have files. Returns the nodes whose template must fail."""
    write_inventory(root, seed)
    generator = random.Random(seed)
    inventory = Inventory(root)
    inventory.write_files(
        {
            "templates/t.j2": TEMPLATE,
            "templates/part.j2": "{% set label = 'part' %}{{ 'x'.zfill(size ** 3) | length }}",
        }
    )
    failing_names = set()
    # Copies make groups large enough that later nodes start from shared resolved classes.
    for node in sorted((root / "nodes").iterdir()):
        for prefix in "xyz":
            size, label = generator.choice([(1, "a"), (2, "b"), (3, "c"), (LIMIT_SIZE, "d"), (1, None)])
            parameters = {"size": size, "label": label, "_files": {"/file": {"template": "t.j2"}}}
            name = prefix + node.stem
            inventory.write_files({f"classes/files_{name}.yml": {"parameters": parameters}})
            text, count = re.subn(
                r"(?m)^classes:.*(\n[ -].*)*",
                lambda match, name=name: add_class(match[0], f"files_{name}"),
                node.read_text(),
            )
            node.with_stem(name).write_text(
                text if count else f"classes: [files_{name}]\n{text.removeprefix('{}')}"
            )
            if size == LIMIT_SIZE or label is None:
                failing_names.add(name)
    return failing_names


def add_class(classes_yaml, name):
    return "classes: " + json.dumps([*(load_yaml(classes_yaml)["classes"] or []), name])


def get_error_lines(result):
    return [line for line in result.stderr.splitlines() if line.startswith("error[")]


def compare_single_nodes_with_inventory(root, seed):
    """Returns how many nodes had their values compared, and how many their files."""
    failing_names = write_inventory_with_templates(root, seed)
    inventory = Inventory(root)
    serial, parallel = (inventory.run_command("check", "--jobs", jobs) for jobs in (1, 5))
    assert (serial.returncode, serial.stdout, serial.stderr) == (
        parallel.returncode,
        parallel.stdout,
        parallel.stderr,
    )
    names = sorted(path.stem for path in (root / "nodes").glob("[yz]*"))
    show_results = {name: inventory.run_command("show", name) for name in names}
    serial_inventory, parallel_inventory = (
        inventory.run_command("inventory", "--jobs", jobs) for jobs in (1, 5)
    )
    assert (serial_inventory.returncode, serial_inventory.stderr) == (
        parallel_inventory.returncode,
        parallel_inventory.stderr,
    )
    for result in show_results.values():
        assert set(get_error_lines(result)) <= set(get_error_lines(parallel_inventory))
    valid_names = [name for name in names if show_results[name].returncode == 0]
    compared_names = set()
    if parallel_inventory.returncode == 0:
        assert serial_inventory.stdout == parallel_inventory.stdout
        assert valid_names == names
        nodes = load_yaml(parallel_inventory.stdout)["nodes"]
        for name in names:
            assert repr(load_yaml(show_results[name].stdout)) == repr(nodes[name])
        compared_names.update(names)
    expand_results = {
        name: inventory.run_command("expand", "templates/t.j2", "--node", name) for name in valid_names
    }
    renderable_names = [name for name in valid_names if name not in failing_names]
    assert [name for name in valid_names if expand_results[name].returncode == 0] == renderable_names
    for result in expand_results.values():
        assert all(line in serial.stdout + serial.stderr for line in get_error_lines(result))
    # `inventory` has no valid output if any node fails, but a partial `render` does.
    if renderable_names:
        selection = [argument for name in renderable_names for argument in ("--node", name)]
        inventory.run_expecting_success("render", "--jobs", 5, *selection)
    for name in renderable_names:
        assert inventory.read_file(f"rendered/nodes/{name}.yml") == show_results[name].stdout
        assert inventory.read_file(f"rendered/files/{name}/file") == expand_results[name].stdout
    compared_names.update(renderable_names)
    return len(compared_names), len(renderable_names)


def test_single_node_output_equals_inventory_output(tmp_path):
    counts = []
    for seed in SEEDS:
        print("seed", seed)
        (tmp_path / str(seed)).mkdir()
        counts.append(compare_single_nodes_with_inventory(tmp_path / str(seed), seed))
    assert sum(value_count > 0 for value_count, _ in counts) >= 45
    assert sum(file_count > 0 for _, file_count in counts) >= 40


@pytest.mark.parametrize("jobs", [1, 4])
def test_limit_fails_only_the_nodes_that_exceed_it(inventory, jobs):
    template = "{% for i in range(size | default(1)) %}{{ 'x' * 1000000 }}{% endfor %}"
    inventory.write_files(
        {
            "templates/t.j2": template,
            "classes/c.yml": {"parameters": {"_files": {"/f": {"template": "t.j2"}}}},
        }
    )
    for index in range(8):
        parameters = {"size": 40} if index in (0, 5) else {}
        inventory.write_files({f"nodes/node{index}.yml": {"classes": ["c"], "parameters": parameters}})
    errors = inventory.run_expecting_error("check", "--jobs", jobs)
    assert set(re.findall(r"node\d", errors)) == {"node0", "node5"}


@pytest.mark.parametrize("output_format", ["json", "yaml"])
def test_shared_dict_is_encoded_correctly_at_every_depth(inventory, output_format):
    table = {f"key{i}": f"line\n{i}\n" for i in range(30)}
    parameters = {"table": table, "again": "${table}", "deep": {"er": "${table}", "list": ["${table}"] * 3}}
    inventory.write_files({"classes/c.yml": {"parameters": parameters}})
    inventory.write_files({f"nodes/n{i}.yml": {"classes": ["c"]} for i in range(6)})
    for node in load_yaml(inventory.run_expecting_success("inventory", "-o", output_format))[
        "nodes"
    ].values():
        assert node["parameters"]["again"] == table
        assert node["parameters"]["deep"] == {"er": table, "list": [table] * 3}


# More rows than a key index needs, and more slots than a node copies from its shared classes.
TABLE_ROW_COUNT = 3000
TABLE_HOSTS = [f"h{index}" for index in (0, 1, 63, 64, 1500, 2998, 2999)]


def write_table_inventory(inventory, domain, node_parameters):
    """Writes a class with a table of hosts, and a node with `node_parameters` for each of `TABLE_HOSTS`."""
    rows = {f"h{index}": {"rack": index, "name": f"h{index}.{domain}"} for index in range(TABLE_ROW_COUNT)}
    parameters = {"domain": "lab", "table": rows, "row": "${table:${host}}"}
    exports = {"name": "${table:${host}:name}", "table": {host: 1 for host in list(rows)[:100]}}
    inventory.write_files({"classes/table.yml": json.dumps({"parameters": parameters, "exports": exports})})
    for host in TABLE_HOSTS:
        node = {"classes": ["table"], "parameters": {"host": host} | node_parameters.get(host, {})}
        inventory.write_files({f"nodes/{host}.yml": node})


@pytest.mark.parametrize("domain", ["lab", "${domain}"])
def test_nodes_that_modify_a_large_table_do_not_affect_other_nodes(inventory, domain):
    node_parameters = {
        "h0": {"names": "$[ exports:name ]", "flags": "$[ exports:table:h99 ]"},
        "h63": {"fallback": "${table:absent:rack::7}", "copy": "${table}", "last": "${copy:h2999:rack}"},
        "h64": {"table": {"h64": {"rack": -1}, "h2999": {"rack": -2}, "added": {"rack": -3}}},
        "h1500": {"domain": "site"},
        "h2998": {"~table": {"h2998": {"name": "replaced"}}},
    }
    write_table_inventory(inventory, domain, node_parameters)
    nodes = inventory.run_json("inventory", "--jobs", 1)["nodes"]
    expected_rows = {host: {"rack": int(host[1:]), "name": f"{host}.lab"} for host in TABLE_HOSTS}
    expected_rows["h64"]["rack"] = -1
    expected_rows["h1500"]["name"] = "h1500." + domain.replace("${domain}", "site")
    expected_rows["h2998"] = {"name": "replaced"}
    assert {host: node["parameters"]["row"] for host, node in nodes.items()} == expected_rows
    assert nodes["h0"]["parameters"]["names"] == {host: row["name"] for host, row in expected_rows.items()}
    assert nodes["h0"]["parameters"]["flags"] == dict.fromkeys(TABLE_HOSTS, 1)
    assert [nodes["h63"]["parameters"][key] for key in ("fallback", "last")] == [7, 2999]
    for host in node_parameters:
        assert inventory.run_json("show", host) == nodes[host]


def test_missing_key_in_a_large_table_has_a_suggestion(inventory):
    write_table_inventory(inventory, "lab", {"h0": {"rack": "${table:h2999x:rack}"}})
    assert "did you mean `table:h2999:rack`?" in inventory.run_expecting_error("show", "h0")
    assert "h2999" in inventory.run_expecting_error("explain", "h1", "table:h2999x").replace("h2999x", "")


def test_secret_from_a_large_table_is_masked(inventory):
    rows = {f"key{index}": f"value{index}" for index in range(100)}
    inventory.write_files({"classes/c.yml": {"parameters": {"passwords": rows, "row": "${passwords:key7}"}}})
    inventory.write_files({f"nodes/n{index}.yml": {"classes": ["c"]} for index in range(5)})
    assert "value7" not in inventory.run_expecting_success("explain", "n0", "row")
    assert "value7" not in inventory.run_expecting_success("find", "--param", "row")
    assert "value7" not in inventory.run_expecting_success("report", "--out", "-")
    assert "value7" in inventory.run_expecting_success("report", "--out", "-", "--reveal")
