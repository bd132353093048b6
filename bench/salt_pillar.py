"""Times Salt's `ext_pillar` call for Fuel's ctl01, in reclass 1.7.0 and in this Python's reclassify.

Run it with a Python in which the wheel is installed. Salt itself is not needed.
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from reclassify_salt.pillar.reclassify_adapter import ext_pillar
from timing import PEERS, generate_fleet, print_header, print_row

REFERENCE_SCRIPT = """
import sys, timeit
from reclass.adapters.salt import ext_pillar
call = lambda: ext_pillar(sys.argv[1], {}, inventory_base_uri=sys.argv[2], ignore_class_notfound=True)
print(sorted(timeit.repeat(call, "import gc; gc.enable()", number=1, repeat=5))[2])
"""


def measure_median_ms(
    call: Callable[[], object], run_count: int, prepare: Callable[[], object] = lambda: None
) -> float:
    def measure_call_ms() -> float:
        prepare()
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) * 1000

    return statistics.median(measure_call_ms() for _ in range(run_count))


def benchmark_pillar(root: Path) -> None:
    files = sorted((root / "nodes").rglob("*.yml"))
    file = next(file for file in files if file.name.startswith("ctl01."))

    def request_pillar(node: Path = file) -> object:
        return ext_pillar(node.stem, {}, inventory_base_uri=str(root), ignore_class_notfound=True)

    after_edit_ms = measure_median_ms(request_pillar, 21, lambda: file.write_text(file.read_text() + "\n"))
    # Fill the cache with all other minions, as on a running master.
    for other in files:
        request_pillar(other)
    cached_ms = measure_median_ms(request_pillar, 1001)
    reference = [PEERS / "reclass/bin/python", "-c", REFERENCE_SCRIPT, file.stem, root]
    reference_ms = float(subprocess.check_output(list(map(str, reference)), stderr=subprocess.DEVNULL)) * 1000
    print_row(
        len(files),
        f"{reference_ms:.0f} ms",
        f"{after_edit_ms:.1f} ms",
        f"{cached_ms:.2f} ms",
        f"{reference_ms / cached_ms:.0f}x",
    )


def main() -> None:
    print_header("Nodes", "reclass 1.7.0", "After an edit", "Warm", "Warm against reclass")
    with tempfile.TemporaryDirectory() as directory:
        for node_count in (0, 10_000):
            benchmark_pillar(generate_fleet(Path(directory), "fuel", node_count))


if __name__ == "__main__":
    main()
