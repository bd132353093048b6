"""The language server's latency after an edit, beside `show` and `check`, and its memory over many edits.

    .venv/bin/python bench/lsp.py [--nodes 1000] [--edits 3000]

The targets are 3 times `show` for hover and completion, and twice `check` for diagnostics.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import BINARY, REPOSITORY, generate_fleet, measure_command, print_header, print_row

sys.path.append(str(REPOSITORY / "tools"))
from lsp_client import LspClient

COMMON_CLASS = "classes/cluster/all-mcp-arch-common/init.yml"
ROUND_COUNT = 5
HOVER_PATTERN = "bench_value: ${_param:‸cluster_domain}"


def edit_document(client: LspClient, name: str, value: str) -> None:
    """Adds a parameter with `value`, and a comment that makes each version differ."""
    saved_text = (client.root / name).read_text()
    line = f"  _param:\n    # {time.monotonic()}\n    bench_value: {value}\n"
    client.set_text(name, saved_text.replace("  _param:\n", line, 1))


def measure_after_edit(client: LspClient, name: str, value: str, get_result: Callable[[], object]) -> float:
    """Returns the median seconds from an edit to the result. Each round starts with an idle server."""
    durations = []
    for _ in range(ROUND_COUNT):
        start = time.perf_counter()
        edit_document(client, name, value)
        result = get_result()
        durations.append(time.perf_counter() - start)
        assert result, f"empty result in {name}"
        client.wait_for_diagnostics(name)
    return statistics.median(durations)


def print_document_rows(
    client: LspClient, kind: str, name: str, seconds_by_command: dict[str, float]
) -> None:
    cases: list[tuple[str, str, str, Callable[[], object]]] = [
        (
            "Hover",
            "show",
            "${_param:cluster_domain}",
            lambda: client.request_at("hover", name, HOVER_PATTERN),
        ),
        (
            "Completion",
            "show",
            "${_param:clu",
            lambda: client.request_at("completion", name, "bench_value: ${_param:clu‸"),
        ),
        ("Diagnostics", "check", "${_param:cluster_domain}", lambda: [client.wait_for_diagnostics(name)]),
    ]
    for feature, command, value, get_result in cases:
        seconds = measure_after_edit(client, name, value, get_result)
        baseline = seconds_by_command[command]
        ratio = f"{seconds / baseline:.2f}"
        print_row(
            f"{feature} in a {kind}",
            f"{seconds * 1000:.1f} ms",
            f"`{command}`: {baseline * 1000:.1f} ms",
            ratio,
        )


def print_latency_table(root: Path) -> None:
    node_path = min(root.glob("nodes/_generated/cmp001.*"))
    seconds_by_command = {
        "show": measure_command([BINARY, "show", node_path.stem], root).seconds,
        "check": measure_command([BINARY, "check"], root).seconds,
    }
    client = LspClient([BINARY, "lsp"], root)
    client.set_text(COMMON_CLASS)
    client.wait_for_diagnostics(COMMON_CLASS)
    print_header("After an edit", "Time", "Command", "Ratio")
    print_document_rows(client, "node", str(node_path.relative_to(root)), seconds_by_command)
    print_document_rows(client, "class of every node", COMMON_CLASS, seconds_by_command)
    client.shut_down()


def print_memory_table(edit_count: int) -> None:
    name = "classes/site/north.yml"
    client = LspClient([BINARY, "lsp"], REPOSITORY)
    print_header("Edits of the example, each with a hover", "Resident memory")
    for index in range(1, edit_count + 1):
        edit_document(client, name, "${_param:site}")
        assert client.request_at("hover", name, "${_param:‸site}")
        if index % 20 == 0:
            client.wait_for_diagnostics(name)
        if index % (edit_count // 5) == 0:
            print_row(index, f"{client.read_resident_megabytes():.1f} MB")
    client.shut_down()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--edits", type=int, default=3000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        print_latency_table(generate_fleet(Path(directory), "fuel", args.nodes))
    print_memory_table(args.edits)


if __name__ == "__main__":
    main()
