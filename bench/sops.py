"""Times an inventory with SOPS classes against the same inventory in plain text."""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import BINARY, PEERS, measure_interleaved, print_header, print_row

SECRETS_PER_FILE = 10
NODE_COUNT = 100


def write_inventory(root: Path, file_count: int) -> None:
    """Writes `file_count` classes of secrets, which every node includes."""
    for directory in ("nodes", "classes/secrets"):
        (root / directory).mkdir(parents=True)
    for index in range(file_count):
        lines = [f"    password{number}: {os.urandom(16).hex()}x\n" for number in range(SECRETS_PER_FILE)]
        (root / f"classes/secrets/s{index}.yml").write_text(f"parameters:\n  s{index}:\n{''.join(lines)}")
    includes = "".join(f"  - secrets.s{index}\n" for index in range(file_count))
    (root / "classes/all.yml").write_text(f"classes:\n{includes}")
    for index in range(NODE_COUNT):
        node = "classes: [all]\nparameters:\n  url: pg://app:${s0:password0}@db\n"
        (root / f"nodes/n{index}.yml").write_text(node)


def encrypt_classes(root: Path, key_file: Path) -> None:
    keygen, sops = PEERS / "sops/bin/age-keygen", PEERS / "sops/bin/sops"
    subprocess.run([keygen, "-o", key_file], check=True, stderr=subprocess.DEVNULL)
    recipient = subprocess.check_output([keygen, "-y", key_file], text=True).strip()
    for path in root.glob("classes/secrets/*.yml"):
        subprocess.run([sops, "encrypt", "--in-place", "--age", recipient, path], check=True, cwd=root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100)
    file_count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as directory:
        plain, encrypted, key_file = (Path(directory) / name for name in ("plain", "encrypted", "key.txt"))
        write_inventory(plain, file_count)
        shutil.copytree(plain, encrypted)
        encrypt_classes(encrypted, key_file)
        os.environ["SOPS_AGE_KEY_FILE"] = str(key_file)
        print_header("Command", "Plain", f"{file_count} SOPS files", "Added")
        for command_line in ("show n0", "show n0 --jobs 1", "inventory -o json", "check"):
            command = [str(BINARY), *command_line.split()]
            baseline, timing = measure_interleaved((command, plain), (command, encrypted), budget_seconds=4)
            added_ms = (timing.seconds - baseline.seconds) * 1000
            print_row(f"`{command_line}`", baseline, timing, f"{added_ms:.1f} ms")


if __name__ == "__main__":
    main()
