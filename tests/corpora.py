"""Third-party inventories in ../shared, and their expected results."""

import gzip
import json

from conformance_cases import to_comparable
from support import SHARED, Inventory, get_shared_path


def list_directories(path):
    """Returns the subdirectory names of `path`, or a placeholder so that pytest reports a skip."""
    return sorted(directory.name for directory in (SHARED / path).glob("*/") if directory.is_dir()) or [
        "absent"
    ]


def load_expected_nodes(directory):
    files = directory.glob("*.json.gz")
    return {
        path.name.removesuffix(".json.gz"): json.loads(gzip.decompress(path.read_bytes())) for path in files
    }


def assert_same_nodes(nodes, expected):
    assert sorted(nodes) == sorted(expected)
    for name, node in nodes.items():
        assert to_comparable(node, keep_order=False) == to_comparable(expected[name], keep_order=False), name


def write_plain_fuel(directory, case="intel-pod18--os-odl-nofeature-ha"):
    """Writes `case` of the Fuel model to `directory`, with its templates already expanded."""
    expected = get_shared_path(f"corpus/fuel/cases/{case}/expected")
    generated = directory / "nodes/_generated"
    sources = [(get_shared_path("corpus/fuel/model"), directory), (expected / "expanded/model", directory)]
    for source, target in [*sources, (expected / "generated-nodes", generated)]:
        files = {path.relative_to(source): path.read_bytes() for path in source.rglob("*.yml")}
        Inventory(target).write_files(files)
    for master in (directory / "nodes").glob("cfg01.*"):
        if not (expected / "nodes" / f"{master.stem}.json.gz").exists():
            master.unlink()
    return Inventory(directory)
