"""Times a whole Python process that gets the fleet as objects, with reclassify and with reclass-rs.

Run it with a Python in which the wheel, PyYAML and reclass-rs 0.11.0 are installed.
"""

import sys
import tempfile
from pathlib import Path

from timing import generate_fleet, measure_command, print_header, print_row

RECLASSIFY_SCRIPT = "import reclassify; reclassify.Inventory('.').fleet()"
PEER_SCRIPT = "import reclass_rs; reclass_rs.Reclass('.', ignore_class_notfound=True).inventory().as_dict()"
# reclass-rs would take many minutes for 1,000 Fuel nodes.
FLEETS = [("fuel", 24, True), ("fuel", 1000, False), ("roles", 1000, True), ("unique", 1000, True)]


def main() -> None:
    print_header("`Inventory.fleet()`", "reclassify", "reclass-rs", "Ratio")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for shape, node_count, has_peer in FLEETS:
            root = generate_fleet(Path(temporary_directory), shape, node_count)
            timing = measure_command([sys.executable, "-c", RECLASSIFY_SCRIPT], root)
            cells = ["", ""]
            if has_peer:
                peer_timing = measure_command([sys.executable, "-c", PEER_SCRIPT], root)
                cells = [
                    f"{peer_timing}, {peer_timing.peak_mb:.0f} MB",
                    f"{peer_timing.seconds / timing.seconds:.0f}x",
                ]
            print_row(f"{shape}, {node_count:,} nodes", f"{timing}, {timing.peak_mb:.0f} MB", *cells)


if __name__ == "__main__":
    main()
