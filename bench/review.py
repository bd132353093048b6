"""Times explain against show, and diff, find and check against inventory, on a Fuel fleet."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from timing import BINARY, generate_fleet, measure_interleaved, print_header, print_row

NTP_CLASS = "classes/cluster/all-mcp-arch-common/init.yml"
NTP_KEY = "ntp:client:stratum:primary:server"


def create_repository(root: Path) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"], ["repack", "-adq"]):
        subprocess.run(["git", *identity, *command], cwd=root, check=True)


def benchmark_shared_file(root: Path, node_count: int) -> None:
    """Times `diff` against `check` when one added node changes a hosts file that every node has."""
    files = {
        "classes/hosts.yml": "parameters: {_files: {/etc/hosts: {template: hosts.j2}}}\n",
        "templates/hosts.j2": "{% for peer in all_nodes() %}192.0.2.1 {{ peer.name }}\n{% endfor %}",
    }
    files |= {f"nodes/n{index}.yml": "classes: [hosts]\n" for index in range(node_count)}
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    create_repository(root)
    (root / "nodes/added.yml").write_text("classes: [hosts]\n")
    jobs = [([str(BINARY), command], root) for command in ("diff", "check")]
    timing, baseline_timing = measure_interleaved(*jobs, budget_seconds=5)
    ratio = timing.seconds / baseline_timing.seconds
    print_row(f"`diff`, a hosts file on {node_count} nodes", timing, "`check`", f"{ratio:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    with tempfile.TemporaryDirectory() as directory:
        root = generate_fleet(Path(directory), "fuel", parser.parse_args().nodes)
        create_repository(root)
        node = min(path.stem for path in root.rglob("ctl01.*.yml"))

        def benchmark_case(command_line: str, baseline_command: str, note: str = "") -> None:
            jobs = [
                ([str(BINARY), *words.replace("NODE", node).split()], root)
                for words in (command_line, baseline_command)
            ]
            timing, baseline_timing = measure_interleaved(*jobs, budget_seconds=5)
            print_row(
                f"`{command_line}`{note}",
                timing,
                f"`{baseline_command}`",
                f"{timing.seconds / baseline_timing.seconds:.1f}",
            )

        print_header("Command", "Time", "Against", "Ratio")
        show, inventory = "show NODE", "inventory -o json"
        benchmark_case(f"explain NODE {NTP_KEY}", show)
        benchmark_case("explain NODE linux:network:interface", show)
        benchmark_case("check", inventory)
        benchmark_case("find --class system.keystone.server.cluster", inventory)
        benchmark_case(f"find --param {NTP_KEY}=*.ntp.org", inventory)
        benchmark_case("find --refers _param:ntp_strata_host1", inventory)
        benchmark_case("diff", inventory, ", no change")
        changed = root / NTP_CLASS
        changed.write_text(changed.read_text().replace("1.pool.ntp.org", "ntp.example.org"))
        benchmark_case("diff", inventory, ", every node changed")
    with tempfile.TemporaryDirectory() as directory:
        benchmark_shared_file(Path(directory), 2 * parser.parse_args().nodes)


if __name__ == "__main__":
    main()
