"""Times reclassify alone: how it scales, YAML against JSON, `render` against `cp -r`, and other paths.

cargo build --release && .venv/bin/python bench/wide.py
"""

import argparse
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import shapes
from timing import (
    BINARY,
    Command,
    generate_fleet,
    measure_command,
    measure_interleaved,
    print_header,
    print_row,
)

INVENTORY: Command = [BINARY, "inventory", "-o", "json"]
SHAPES = [
    (shapes.generate_deep_chain, 190),
    (shapes.generate_huge_class, 10_000),
    (shapes.generate_class_name_references, 1000),
    (shapes.generate_kapitan_like, 60),
]


def benchmark_scaling(temporary_directory: Path) -> None:
    print_header("`inventory`", "Output", "JSON", "YAML / JSON", "Ten times the size", "Time", "Output")

    def benchmark_case(name: str, small_root: Path, large_root: Path) -> None:
        small, as_yaml, large = measure_interleaved(
            (INVENTORY, small_root),
            ([BINARY, "inventory", "-o", "yaml"], small_root),
            (INVENTORY, large_root),
        )
        ratios = [f"{large.seconds / small.seconds:.1f}x", f"{large.output_mb / small.output_mb:.1f}x"]
        print_row(
            name,
            f"{small.output_mb:.1f} MB",
            small,
            f"{as_yaml.seconds / small.seconds:.2f}",
            f"{large}, {large.peak_mb:.0f} MB",
            *ratios,
        )

    benchmark_case(
        "fuel, 1,000 nodes",
        *(generate_fleet(temporary_directory, "fuel", node_count) for node_count in (1000, 10_000)),
    )
    other_case = ("--case", "zte-pod1--os-nosdn-fdio-noha")
    benchmark_case(
        "fuel, another lab, 300 nodes",
        *(generate_fleet(temporary_directory, "fuel", node_count, *other_case) for node_count in (300, 3000)),
    )
    for name in ("roles", "unique", "queries"):
        benchmark_case(
            f"{name}, seed 7, 1,000 nodes",
            *(
                generate_fleet(temporary_directory, name, node_count, "--seed", "7")
                for node_count in (1000, 10_000)
            ),
        )
    # Use a subprocess: this process's memory would count towards the peak of the runs.
    with ProcessPoolExecutor(1) as pool:
        for shape, size in SHAPES:
            roots = [
                pool.submit(shapes.write_inventory, temporary_directory, shape, count).result()
                for count in (size, 10 * size)
            ]
            benchmark_case(
                f"{shape.__name__.removeprefix('generate_').replace('_', ' ')}, size {size:,}", *roots
            )


def benchmark_rendering(temporary_directory: Path) -> None:
    print_header("`render`", "First time", "Nothing changed", "`cp -r` of the output")
    output_directory, copy = temporary_directory / "out", temporary_directory / "copy"
    for shape, node_count in (("fuel", 24), ("fuel", 1000), ("unique", 1000)):
        root = generate_fleet(temporary_directory, shape, node_count)
        render: Command = [BINARY, "render", "--out", output_directory]
        first = measure_command(
            render, root, prepare=lambda: shutil.rmtree(output_directory, ignore_errors=True)
        )
        unchanged = measure_command(render, root)
        copied = measure_command(
            ["cp", "-r", output_directory, copy], prepare=lambda: shutil.rmtree(copy, ignore_errors=True)
        )
        print_row(f"{shape}, {node_count:,} nodes", first, unchanged, copied)


def create_git_inventory(temporary_directory: Path, root: Path) -> Path:
    """Returns an inventory that reads `root`'s files from a packed git repository."""
    repository, inventory = (
        temporary_directory / f"{root.name}.git",
        temporary_directory / f"{root.name}-from-git",
    )
    git = ["git", f"--git-dir={repository}", "-c", "user.name=Bench", "-c", "user.email=bench@example.org"]
    subprocess.run([*git, "init", "--quiet", "--bare", "--initial-branch=master"], check=True)
    for step in (["add", "."], ["commit", "--quiet", "--message=Fleet"], ["gc", "--quiet"]):
        subprocess.run([*git, "--work-tree=.", *step], cwd=root, check=True)
    inventory.mkdir()
    storage_settings = [
        f"{part}_uri: {{repo: '{repository}', branch: master, root: {part}}}" for part in ("nodes", "classes")
    ]
    (inventory / "reclass-config.yml").write_text(
        "\n".join(["storage_type: yaml_git", "ignore_class_notfound: true", *storage_settings])
    )
    return inventory


def benchmark_other_paths(temporary_directory: Path) -> None:
    roots = [generate_fleet(temporary_directory, "fuel", node_count) for node_count in (24, 1000)]
    git_roots = [create_git_inventory(temporary_directory, root) for root in roots]
    show = "show ctl01.mcp-odl-ha.local"
    print_header("Fuel", "24 nodes", "1,000 nodes")
    for command in (
        show,
        "inventory -o json",
        "inventory -o json --jobs 1",
        "tree",
        "tree -o json",
        "tree -o dot",
        "ansible",
        "top",
    ):
        print_row(f"`{command}`", *(measure_command([BINARY, *command.split()], root) for root in roots))
    for command in (show, "inventory -o json"):
        print_row(
            f"`{command}`, git storage",
            *(measure_command([BINARY, *command.split()], root) for root in git_roots),
        )


def main() -> None:
    parts = {
        part.__name__.removeprefix("benchmark_"): part
        for part in (benchmark_scaling, benchmark_rendering, benchmark_other_paths)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, part in parts.items():
            if only in (None, name):
                part(Path(temporary_directory))


if __name__ == "__main__":
    main()
