"""Times each command that masks against the same command with --reveal, and the growth with a lookup table."""

import argparse
import itertools
import tempfile
from pathlib import Path

from review import NTP_CLASS, NTP_KEY, create_repository
from timing import BINARY, generate_fleet, measure_command, measure_interleaved, print_header, print_row


def write_lookup_table(root: Path, node_count: int, *, has_references: bool) -> Path:
    """Writes an inventory in which each node selects its row of one table with a nested reference."""
    (root / "nodes").mkdir(parents=True)
    (root / "classes").mkdir()
    site = "${site}" if has_references else "lab"
    rows = "".join(
        f"    n{index}: {{rack: '{site}-r{index}', word: w{index:06}}}\n" for index in range(node_count)
    )
    (root / "classes/table.yml").write_text(f"parameters:\n  site: lab\n  table:\n{rows}")
    # `check` masks only if it has a finding, here an unused class.
    (root / "classes/unused.yml").write_text("parameters: {a: 1}\n")
    for index in range(node_count):
        (root / f"nodes/n{index}.yml").write_text(
            f"classes: [table]\nparameters:\n  host: n{index}\n  rack: ${{table:${{host}}:rack}}\n"
            "  password: ${table:${host}:word}\n"
        )
    return root


def compare_with_reveal(root: Path, command_line: str, note: str = "") -> None:
    command = [str(BINARY), *command_line.split()]
    masked, revealed = measure_interleaved((command, root), ([*command, "--reveal"], root), budget_seconds=4)
    time_overhead = masked.seconds / revealed.seconds - 1
    cpu_overhead = masked.cpu_seconds / revealed.cpu_seconds - 1
    print_row(f"`{command_line}`{note}", masked, revealed, f"{time_overhead:+.0%}", f"{cpu_overhead:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--table-nodes", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        root = generate_fleet(Path(directory), "fuel", arguments.nodes)
        create_repository(root)
        node = min(path.stem for path in root.rglob("ctl01.*.yml"))
        print_header("Command", "Masked", "With `--reveal`", "Added time", "Added CPU time")
        compare_with_reveal(root, f"explain {node} {NTP_KEY}")
        compare_with_reveal(root, "check")
        compare_with_reveal(root, f"find --param {NTP_KEY}")
        compare_with_reveal(root, "find --refers _param:ntp_strata_host1")
        compare_with_reveal(root, "report --out -")
        compare_with_reveal(root, "diff", ", no change")
        changed = root / NTP_CLASS
        changed.write_text(changed.read_text().replace("1.pool.ntp.org", "ntp.example.org"))
        compare_with_reveal(root, "diff", ", every node changed")

        # `find --sets` times masking without rendering. In `check`, every node also contains the whole table.
        print_header(
            "Nodes with a lookup table", "References in it", "Command", "Time", "CPU time", "Peak memory"
        )
        node_counts = (arguments.table_nodes // 4, arguments.table_nodes // 2, arguments.table_nodes)
        for has_references, node_count in itertools.product((False, True), node_counts):
            root = Path(directory) / f"table-{node_count}-{has_references}"
            write_lookup_table(root, node_count, has_references=has_references)
            for command_line in ("find --sets password", "check", "check --reveal"):
                timing = measure_command([BINARY, *command_line.split()], root, budget_seconds=0.5)
                cells = (timing, f"{timing.cpu_seconds:.2f} s", f"{timing.peak_mb:.0f} MB")
                print_row(node_count, "yes" if has_references else "no", f"`{command_line}`", *cells)


if __name__ == "__main__":
    main()
