"""Times the one command that deploys each case of the OPNFV Fuel model, into an empty directory.

cargo build --release && .venv/bin/python bench/fuel.py
"""

import shutil
import tempfile
from pathlib import Path

from timing import BINARY, SHARED, Command, measure_command, print_header, print_row

FUEL = SHARED / "corpus/fuel"


def build_render_command(case: Path, domain: str, output_directory: Path) -> Command:
    lab, _, scenario = case.name.partition("--")
    files = [
        case / "vars.yaml",
        *FUEL.glob(f"scenarios/{scenario}.yaml*"),
        FUEL / "scenarios/defaults.yaml.j2",
    ]
    flags = [f"--vars={path}" for path in files]
    flags += [f"--pdf={FUEL}/labs/{lab.replace('-', '/', 1)}.yaml", f"--template-path={FUEL}/templates"]
    flags += [f"--generate-from=cfg01.{domain}", f"--node=*.{domain}"]
    return [BINARY, "render", FUEL / "model/nodes", "--out", output_directory, "-o", "json", *flags]


def main() -> None:
    print_header("Case", "Nodes", "Time", "CPU time")
    with tempfile.TemporaryDirectory() as directory:
        output_directory = Path(directory, "out")
        for case in sorted(FUEL.glob("cases/*--*")):
            nodes = [path.name.removesuffix(".json.gz") for path in case.glob("expected/nodes/*")]
            render = build_render_command(case, nodes[0].partition(".")[2], output_directory)
            timing = measure_command(
                render, prepare=lambda: shutil.rmtree(output_directory, ignore_errors=True)
            )
            print_row(case.name, len(nodes), timing, f"{timing.cpu_seconds * 1000:.1f} ms")


if __name__ == "__main__":
    main()
