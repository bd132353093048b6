"""explain agrees with show, and diff with the rendered output, on seeded random inventories."""

import json
import random

import pytest
import yaml

from random_inventory import SCALARS, write_inventory
from review_support import commit_all
from support import Inventory


def iter_key_paths(value, parent_path=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield (*parent_path, key)
        yield from iter_key_paths(member, (*parent_path, key))


@pytest.mark.parametrize("seed", range(40))
def test_explain_value_equals_show_value(tmp_path, seed):
    write_inventory(tmp_path, seed)
    inventory = Inventory(tmp_path)
    rng = random.Random(seed)
    node = rng.choice(sorted((tmp_path / "nodes").iterdir())).stem
    node_result = inventory.run_command("show", node, "-o", "json")
    if node_result.returncode:
        results = [inventory.run_command("explain", node, f"k{i}") for i in range(4)]
        assert all(result.returncode == 0 or "error" in result.stderr for result in results)
        return
    keys = [":".join(map(str, path)) for path in iter_key_paths(json.loads(node_result.stdout)["parameters"])]
    for key in rng.sample(keys, 12):
        show_result, explain_result = (
            inventory.run_command(command, node, key, "-o", "json") for command in ("show", "explain")
        )
        assert show_result.returncode == explain_result.returncode, key
        if show_result.returncode == 0:
            trace = json.loads(explain_result.stdout)
            assert json.dumps(trace["value"]) == json.dumps(json.loads(show_result.stdout)), key
            assert any(not layer["overridden"] for layer in trace["layers"]), key


def mutate_random_file(root, rng):
    """Applies one random edit, which a later layer may override."""
    file = rng.choice(sorted([*root.glob("classes/**/*.y*ml"), *root.glob("nodes/*.yml")]))
    document = yaml.safe_load(file.read_text())
    *parent_path, last_key = rng.choice(list(iter_key_paths(document)))
    parent = document
    for segment in parent_path:
        parent = parent[segment]
    value = parent.pop(last_key)
    value = rng.choice([value, rng.choice(SCALARS), value if isinstance(value, dict | list) else 1.0])
    if rng.random() < 0.8:
        if isinstance(parent, list):
            parent.append(value)
        else:
            parent[last_key] = value
    file.write_text(yaml.safe_dump(document, sort_keys=False))


def test_diff_is_empty_exactly_when_the_outputs_are_equal(tmp_path):
    outcomes = []
    for seed in range(40):
        write_inventory(tmp_path / str(seed), seed)
        inventory = commit_all(Inventory(tmp_path / str(seed)))
        rng = random.Random(seed)
        old_result = inventory.run_command("inventory")
        for _ in range(0 if old_result.returncode else 8):
            mutate_random_file(inventory.root, rng)
            new_result = inventory.run_command("inventory")
            diff = inventory.run_command("diff", "--exit-code")
            is_equal = new_result.returncode == 0 and new_result.stdout == old_result.stdout
            assert (diff.stdout == "", diff.returncode == 0) == (is_equal, is_equal), seed
            outcomes.append(is_equal)
            if new_result.returncode:
                break
            old_result = new_result
            commit_all(inventory)
    assert min(outcomes.count(True), outcomes.count(False)) >= 20
