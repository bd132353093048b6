"""Values round-trip between PyYAML and reclassify with their types."""

import datetime
import json
import random

import pytest
import yaml

from conformance_cases import to_comparable
from support import load_yaml

FRAGMENTS = [
    *" \n\t\r:#-?'\"\\|>&*!%@`,[]{}=~.0_+eé✓\x00\x1b\x7f\x85\xa0\u2028\ufeff😀",
    *["yes", "No", "null", "0644", "1e3", "22:22", "2031-04-05", "<<", "---", "...", "a", "word", ": ", " #"],
]
TIME_ZONE = datetime.timezone(datetime.timedelta(hours=-3, minutes=-30))
JSON_SCALARS = [None, True, 0, -5, 2**70, 1.0, -0.0, 1e16, 1.5e-7, float("inf"), float("nan")]
YAML_ONLY_SCALARS = [
    datetime.date(31, 4, 5),
    datetime.datetime(2031, 4, 5, 6, 7, 8, 90, TIME_ZONE),
    b"\xff\x00",
    {"x", 1},
    set(),
]


def generate_string(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(0, 5))) if rng.random() > 0.01 else "long key " * 150


def generate_value(rng, scalars, keys, depth=3):
    selector = rng.random()
    if depth and selector < 0.25:
        return [generate_value(rng, scalars, keys, depth - 1) for _ in range(rng.randint(0, 3))]
    if depth and selector < 0.5:
        names = [
            rng.choice([generate_string(rng), generate_string(rng), *keys]) for _ in range(rng.randint(0, 3))
        ]
        return {name: generate_value(rng, scalars, keys, depth - 1) for name in names}
    return generate_string(rng) if selector < 0.85 else rng.choice(scalars)


def render_values(inventory, values, output_format):
    # Inside a list, keys keep their types and prefixes.
    document = yaml.dump({"parameters": {"v": values}}, Dumper=yaml.CSafeDumper, sort_keys=False)
    return inventory.write_files({"nodes/n.yml": document.encode()}).run_expecting_success(
        "show", "n", "v", "-o", output_format
    )


@pytest.mark.parametrize("seed", range(5))
def test_yaml_output_round_trips(inventory, seed):
    rng = random.Random(seed)
    values = [
        generate_value(rng, JSON_SCALARS + YAML_ONLY_SCALARS, [7, None, False, YAML_ONLY_SCALARS[0]])
        for _ in range(1500)
    ]
    output = render_values(inventory, values, "yaml")
    for actual, expected in zip(load_yaml(output), values, strict=True):
        assert to_comparable(actual) == to_comparable(expected)


@pytest.mark.parametrize("seed", range(3))
def test_json_output_round_trips(inventory, seed):
    rng = random.Random(seed)
    values = [generate_value(rng, JSON_SCALARS, []) for _ in range(1500)]
    assert to_comparable(json.loads(render_values(inventory, values, "json"))) == to_comparable(values)


def test_plain_scalar_types_match_pyyaml(inventory):
    rng = random.Random(0)
    fragments = [*"0123456789._-+:eExb", "0", "1", ".", "59", "inf", "nan", "2031-04-05", "T06:07:08", "Z"]
    expected = {}
    for _ in range(30_000):
        source = "".join(rng.choices(fragments, k=rng.randint(1, 6)))
        try:
            [scalar] = load_yaml(f"- {source}\n")
        except (yaml.YAMLError, ValueError):
            continue
        expected[source] = scalar
    inventory.write_files(
        {"nodes/n.yml": "parameters:\n v:\n" + "".join(f" - {source}\n" for source in expected)}
    )
    for source, actual in zip(
        expected, load_yaml(inventory.run_expecting_success("show", "n", "v")), strict=True
    ):
        assert to_comparable(actual) == to_comparable(expected[source]), source
