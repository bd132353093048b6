"""Times `check` on inventories with many errors or similar keys, at two sizes, to show linear growth."""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import BINARY, generate_fleet, measure_command, print_header, print_row


def write_broken_fuel(directory: Path, node_count: int) -> Path:
    """Writes a Fuel fleet in which no class includes `system.defaults`."""
    root = generate_fleet(directory, "fuel", node_count)
    for path in (root / "classes").rglob("*.yml"):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(line for line in lines if line.strip() != "- system.defaults"))
    return root


def write_node(directory: Path, parameters: object) -> Path:
    (directory / "nodes").mkdir()
    (directory / "nodes/n.yml").write_text(json.dumps({"parameters": parameters}, indent=1))
    return directory


def write_missing_references(directory: Path, count: int) -> Path:
    return write_node(directory, {f"service_{index}": f"${{address_{index}}}" for index in range(count)})


def write_unused_params(directory: Path, count: int) -> Path:
    params = {f"{name}_{index}": 1 for index in range(count) for name in ("address", "adress")}
    readers = [f"${{_param:address_{index}}}" for index in range(count)]
    return write_node(directory, {"_param": params, "readers": readers})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    node_count = parser.parse_args().nodes
    cases: list[tuple[str, Callable[[Path, int], Path], int, int]] = [
        ("Fuel nodes", lambda directory, count: generate_fleet(directory, "fuel", count), node_count, 0),
        ("Fuel nodes without `system.defaults`", write_broken_fuel, node_count, 1),
        ("missing references in one node", write_missing_references, 3000, 1),
        ("unused keys with a similar sibling", write_unused_params, 3000, 0),
    ]
    print_header("Input", "CPU time", "At a tenth of the size", "Ratio")
    for title, write_inventory, size, expected_status in cases:
        command = ["sh", "-c", f'"$0" check; test $? = {expected_status}', str(BINARY)]
        cpu_seconds = []
        for count in (size, size // 10):
            with tempfile.TemporaryDirectory() as directory:
                cpu_seconds.append(
                    measure_command(command, write_inventory(Path(directory), count)).cpu_seconds
                )
        large, small = cpu_seconds
        print_row(f"{size:,} {title}", f"{large:.3f} s", f"{small:.3f} s", f"{large / small:.1f}")


if __name__ == "__main__":
    main()
