"""Process timing and table output for the benchmarks in this directory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("RECLASSIFY_BINARY", REPOSITORY / "target/release/reclassify")).resolve()
SHARED = Path(os.environ.get("RECLASSIFY_SHARED", REPOSITORY.parent / "shared"))
PEERS = Path(os.environ.get("RECLASSIFY_PEERS", REPOSITORY / ".peers"))
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    # Linux includes the memory of the forking Python process, so the minimum is about 15 MB.
    peak_mb: float
    output_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.1f} ms"


def time_command(command: Command, cwd: Path | None = None, output_path: Path | None = None) -> Timing:
    """Runs a command that must succeed, reading its output from a pipe as a caller would."""
    buffer = bytearray(1 << 20)
    size = 0
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    with open(output_path or os.devnull, "wb") as output_file:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert process.stdout
        while count := os.readv(process.stdout.fileno(), [buffer]):
            size += count
            output_file.write(memoryview(buffer)[:count])
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    process.stdout.close()
    if process.returncode:
        sys.exit(f"failed in {cwd}: {' '.join(map(str, command))}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, size / 1e6)


def measure_command(
    command: Command,
    cwd: Path | None = None,
    prepare: Callable[[], object] = lambda: None,
    budget_seconds: float = 2,
) -> Timing:
    """Returns the median of up to 31 runs within `budget_seconds`. `prepare` is not timed."""
    runs: list[Timing] = []
    while len(runs) < 31 and sum(run.seconds for run in runs) < budget_seconds:
        prepare()
        runs.append(time_command(command, cwd))
    return get_median_run(runs)


def measure_interleaved(*jobs: tuple[Command, Path], budget_seconds: float = 10) -> list[Timing]:
    """Returns the median of each (command, cwd). Runs are interleaved to cancel out load changes."""
    runs: list[list[Timing]] = [[] for _ in jobs]
    deadline = time.perf_counter() + budget_seconds
    while time.perf_counter() < deadline:
        for job, timings in zip(jobs, runs, strict=True):
            slice_deadline = time.perf_counter() + budget_seconds / 50
            while time.perf_counter() < slice_deadline:
                timings.append(time_command(*job))
    return [get_median_run(timings) for timings in runs]


def get_median_run(runs: list[Timing]) -> Timing:
    median_seconds = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == median_seconds)


def generate_fleet(directory: Path, shape: str, node_count: int, *options: str) -> Path:
    """Generates an inventory in `directory`, once. `shape` is `fuel` or a shape of make_fleet.py."""
    root = directory / "-".join([shape, str(node_count), *options])
    if not root.exists():
        script, *flags = ["make_fuel_fleet.py"] if shape == "fuel" else ["make_fleet.py", "--shape", shape]
        command: Command = [sys.executable, REPOSITORY / "bench" / script, root, *flags]
        subprocess.run([*command, "--nodes", str(node_count), *options], check=True)
    return root


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
