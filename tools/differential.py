"""Compares reclassify with real reclass on seeded random inventories.

tools/install/reclass && cargo build --release
.venv/bin/python tools/differential.py --dialect reclass --count 2000
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from random_inventory import write_inventory

REPOSITORY = Path(__file__).resolve().parent.parent
PEER_OF_DIALECT = {"reclass": "reclass", "kapitan": "kapicorp"}
Outcomes = dict[str, tuple[str, Any]]


@dataclass
class Comparison:
    nodes: Counter[str] = field(default_factory=Counter)
    whole_inventories_rendered: int = 0
    differences: list[str] = field(default_factory=list)


def get_reference_python(dialect: str) -> Path:
    peers = Path(os.environ.get("RECLASSIFY_PEERS", REPOSITORY / ".peers"))
    return peers / PEER_OF_DIALECT[dialect] / "bin/python"


def render_with_reclassify(binary: Path, root: str, nodes: list[str]) -> Outcomes:
    def run_reclassify(*arguments: str) -> tuple[str, Any]:
        result = subprocess.run([binary, "-b", root, *arguments], capture_output=True, text=True)
        if result.returncode == 0:
            return "rendered", yaml.load(result.stdout, Loader=yaml.CSafeLoader)
        return "refused" if result.returncode == 1 else "crashed", result.stderr

    outcome, document = run_reclassify("inventory")
    return {
        node: (outcome, document["nodes"][node]) if outcome == "rendered" else run_reclassify("show", node)
        for node in nodes
    }


def classify_outcomes(actual: tuple[str, Any], expected: tuple[str, Any, str | None]) -> str:
    actual_outcome, actual_detail = actual
    expected_outcome, expected_detail, known_bug = expected
    if actual_outcome == expected_outcome == "refused":
        return "refused by both"
    # Comparing the printed form also compares types and the order of keys.
    if repr(actual_detail) == repr(expected_detail):
        return "equal"
    return f"known bug in reclass: {known_bug}" if known_bug and actual_outcome != "crashed" else "different"


def compare_inventories(binary: Path, dialect: str, seeds: range, directory: Path) -> Comparison:
    roots = [str(directory / str(seed)) for seed in seeds]
    for seed, root in zip(seeds, roots, strict=True):
        write_inventory(Path(root), seed, dialect)
    oracle = [get_reference_python(dialect), Path(__file__).with_name("reclass_oracle.py"), *roots]
    reference = pickle.loads(
        subprocess.run(list(map(str, oracle)), stdout=subprocess.PIPE, check=True).stdout
    )
    comparison = Comparison()
    for root, expected in reference.items():
        actual = render_with_reclassify(binary, root, list(expected))
        verdicts = {node: classify_outcomes(actual[node], expected[node]) for node in expected}
        comparison.nodes.update(verdicts.values())
        comparison.whole_inventories_rendered += set(verdicts.values()) == {"equal"}
        comparison.differences += [
            f"{root} {node}\n  actual:   {actual[node]}\n  expected: {expected[node]}"
            for node, verdict in verdicts.items()
            if verdict == "different"
        ]
    return comparison


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dialect", choices=PEER_OF_DIALECT, default="reclass")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/reclassify")
    parser.add_argument("--keep", type=Path, help="write the inventories to this directory and keep them")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        seeds = range(args.first, args.first + args.count)
        comparison = compare_inventories(
            args.binary, args.dialect, seeds, args.keep or Path(temporary_directory)
        )
    print(*comparison.differences, sep="\n")
    print(
        f"{args.count} inventories, of which {comparison.whole_inventories_rendered} render identically for all nodes"
    )
    for name, count in comparison.nodes.most_common():
        print(f"{count:6} nodes: {name}")
    return bool(comparison.differences)


if __name__ == "__main__":
    sys.exit(main())
