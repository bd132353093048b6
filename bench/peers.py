"""Times reclassify against the fastest other engine for each workload, and checks that they agree.

    cargo build --release && .venv/bin/python bench/peers.py

It installs the peers under .peers/ and needs ../shared. The peers take about seven minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import (
    BINARY,
    PEERS,
    REPOSITORY,
    generate_fleet,
    measure_interleaved,
    print_header,
    print_row,
    time_command,
)

PROGRAMS = {
    "kapicorp-reclass": PEERS / "kapicorp/bin/reclass",
    "ferroclass": PEERS / "ferroclass/bin/ferroclass",
}


@dataclass
class Workload:
    shape: str
    node_count: int
    peer: str
    target_ratio: int
    node: str | None = None

    def __str__(self) -> str:
        return f"{self.shape}, {self.node_count:,} nodes, `{'show' if self.node else 'inventory'}`"


WORKLOADS = [
    Workload("fuel", 24, "kapicorp-reclass", 50, "ctl01.mcp-odl-ha.local"),
    Workload("fuel", 24, "kapicorp-reclass", 60),
    Workload("fuel", 1000, "kapicorp-reclass", 200),
    Workload("roles", 1000, "ferroclass", 30),
    Workload("unique", 1000, "ferroclass", 15),
    Workload("queries", 1000, "ferroclass", 25),
    Workload("queries", 1000, "kapicorp-reclass", 100, "node00500"),
]


def install_peers() -> None:
    subprocess.run([REPOSITORY / "tools/install/reclass"], check=True)
    if not PROGRAMS["ferroclass"].exists():
        install = ["cargo", "install", "--locked", "ferroclass@0.12.0", "--root", str(PEERS / "ferroclass")]
        subprocess.run(install, check=True)


def load_parameters(output: Path) -> Any:
    """Returns each node's parameters, without `_reclass_`, in which the engines differ by design."""
    data = json.loads(output.read_bytes())
    nodes = data.get("nodes", {"": data})
    return {name: node["parameters"] | {"_reclass_": None} for name, node in nodes.items()}


def has_equal_parameters(actual: Path, reference: Path) -> bool:
    return bool(load_parameters(actual) == load_parameters(reference))


def benchmark_workload(workload: Workload, temporary_directory: Path) -> bool:
    root = generate_fleet(temporary_directory, workload.shape, workload.node_count)
    arguments, peer_arguments = (
        (["show", workload.node], ["-n", workload.node]) if workload.node else (["inventory"], ["-i"])
    )
    reclassify_command = [str(BINARY), *arguments, "-b", ".", "-o", "json"]
    peer_command = [str(PROGRAMS[workload.peer]), "-b", ".", "-o", "json", *peer_arguments]
    outputs = temporary_directory / "ours.json", temporary_directory / "theirs.json"
    for command, output in zip((reclassify_command, peer_command), outputs, strict=True):
        time_command(command, root, output_path=output)
    # Use a subprocess: this process's memory would count towards the peak of later runs.
    with ProcessPoolExecutor(1) as pool:
        is_equal = pool.submit(has_equal_parameters, *outputs).result()
    for output in outputs:
        output.unlink()
    actual, reference = measure_interleaved(
        (reclassify_command, root), (peer_command, root), budget_seconds=25
    )
    ratio = reference.seconds / actual.seconds
    print_row(
        workload,
        f"{workload.peer}: {reference}, {reference.peak_mb:.0f} MB",
        f"{actual}, {actual.peak_mb:.0f} MB",
        f"{ratio:.0f}x",
        f"{workload.target_ratio}x",
        "equal" if is_equal else "DIFFERENT",
    )
    return is_equal and ratio >= workload.target_ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="run only the rows that have all of these words")
    words = parser.parse_args().words
    install_peers()
    print_header("Workload", "Best peer", "reclassify", "Ratio", "Target", "Parameters")
    with tempfile.TemporaryDirectory() as temporary_directory:
        selected_workloads = [
            workload for workload in WORKLOADS if all(word in str(workload) for word in words)
        ]
        results = [benchmark_workload(workload, Path(temporary_directory)) for workload in selected_workloads]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
