"""maturin's build backend, with the native program as the wheel's `reclassify` command.

maturin packs a library or a program, but not both. The launcher that it packs instead would start
Python first, which takes longer than most commands do.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import maturin

build_editable = maturin.build_editable
build_sdist = maturin.build_sdist


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as temporary_directory:
        name: str = maturin.build_wheel(temporary_directory, config_settings)
        run_wheel_tool("unpack", "--dest", f"{temporary_directory}/unpacked", f"{temporary_directory}/{name}")
        (wheel_root,) = Path(temporary_directory, "unpacked").iterdir()
        replace_launcher(wheel_root, build_program(maturin.get_maturin_pep517_args(config_settings)))
        run_wheel_tool("pack", "--dest-dir", wheel_directory, str(wheel_root))
    return name


def run_wheel_tool(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *arguments], check=True)


def build_program(maturin_arguments: list[str]) -> str:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    build_options, _ = parser.parse_known_args(maturin_arguments)
    flags = [f"--{name}={value}" for name, value in vars(build_options).items() if value]
    command = ["cargo", "build", "--locked", "--bin=reclassify", "--message-format=json-render-diagnostics"]
    messages = subprocess.run([*command, *flags], check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return str(next(filter(None, (json.loads(message).get("executable") for message in messages))))


def replace_launcher(wheel_root: Path, program: str) -> None:
    scripts = wheel_root / f"{wheel_root.name}.data" / "scripts"
    scripts.mkdir(parents=True)
    shutil.copy(program, scripts)
    entry_points = wheel_root / f"{wheel_root.name}.dist-info" / "entry_points.txt"
    lines = entry_points.read_text().splitlines(keepends=True)
    entry_points.write_text("".join(line for line in lines if "reclassify.__main__" not in line))
