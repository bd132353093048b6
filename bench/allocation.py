"""Times `net lock` for a large fleet on three dual-stack networks, as a whole process."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import BINARY, measure_command, print_header, print_row

NETWORKS = {
    name: {"cidr": [f"10.{16 * number}.0.0/12", f"fd00:{number}::/64"]}
    for number, name in enumerate(["admin", "mgmt", "public"], 1)
}
HEADER_LINE_COUNT = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=50_000)
    node_count = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for name in ("nodes", "classes", "net_maps"):
            (root / name).mkdir()
        for number in range(node_count):
            (root / f"nodes/node{number}.rack{number % 100}.example.yml").touch()
        (root / "net_maps/site.yml").write_text(json.dumps({"networks": NETWORKS}))
        lock = root / "net_maps/site.lock"

        def benchmark_case(case: str, lock_text: str | None, owner_count: int) -> None:
            def restore_lock_file() -> None:
                lock.unlink(missing_ok=True)
                if lock_text:
                    lock.write_text(lock_text)

            timing = measure_command([BINARY, "net", "lock"], root, restore_lock_file, budget_seconds=5)
            addresses = [line.split()[1] for line in lock.read_text().splitlines()[HEADER_LINE_COUNT:]]
            assert len(set(addresses)) == len(addresses) == owner_count * 2 * len(NETWORKS)
            print_row(case, timing, f"{timing.cpu_seconds * 1000:.0f} ms", f"{timing.peak_mb:.0f} MB")

        print_header(f"`net lock`, {node_count:,} nodes", "Time", "CPU", "Memory")
        benchmark_case("Every address is new", None, node_count)
        locked = lock.read_text()
        benchmark_case("None is new", locked, node_count)
        (root / "nodes/another.yml").touch()
        benchmark_case("One node is new", locked, node_count + 1)


if __name__ == "__main__":
    main()
