"""Runs the built program on inventories that a test writes."""

import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target"))
BINARY = Path(os.environ.get("RECLASSIFY_BINARY", TARGET / "debug" / "reclassify")).resolve()
SHARED = Path(os.environ.get("RECLASSIFY_SHARED", REPOSITORY.parent / "shared"))
PEERS = Path(os.environ.get("RECLASSIFY_PEERS", REPOSITORY / ".peers"))
# .ci/run installs every program that the tests need, and sets this so that none is skipped.
IS_SKIPPING_FORBIDDEN = bool(os.environ.get("RECLASSIFY_FORBID_SKIPS"))


def skip_unless(is_present, dependency):
    """Skips the test if the external `dependency` is absent, or fails it if skipping is forbidden."""
    if is_present:
        return
    if IS_SKIPPING_FORBIDDEN:
        pytest.fail(f"needs {dependency}")
    pytest.skip(f"needs {dependency}")


def get_shared_path(path):
    """Returns `path` in ../shared. A clone without that directory always skips the test."""
    if not SHARED.is_dir():
        pytest.skip(f"needs ../shared/{path}")
    skip_unless((SHARED / path).exists(), f"../shared/{path}")
    return SHARED / path


def build_environment(**extra):
    """Returns `os.environ` plus `extra`, without the variables that change the program's defaults."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("CI", "RECLASSIFY_BASE", "CLICOLOR_FORCE")}
    return inherited | extra


def get_unprivileged_command_prefix():
    """Returns a command prefix that drops CAP_DAC_OVERRIDE, so file permissions apply to root."""
    if os.geteuid() != 0:
        return []
    skip_unless(shutil.which("setpriv"), "setpriv")
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]


def load_yaml(text):
    return yaml.load(text, Loader=yaml.CSafeLoader)


class Inventory:
    """An inventory directory in which a test writes files and runs the program."""

    def __init__(self, root):
        self.root = Path(root)

    def write_files(self, files):
        """Writes text without its common indentation, bytes as they are, and anything else as YAML."""
        for name, content in files.items():
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            elif not isinstance(content, bytes):
                content = yaml.safe_dump(content, sort_keys=False).encode()
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return self

    def read_file(self, name):
        return (self.root / name).read_text()

    def run_command(self, *arguments, env=None, input="", under=()):
        """Runs the program, prefixed by the wrapper command `under`. Fails on a crash."""
        result = subprocess.run(
            [*under, BINARY, *map(str, arguments)],
            cwd=self.root,
            env=build_environment(**(env or {})),
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert result.returncode in (0, 1, 2) and "panicked" not in result.stderr, result.stderr
        return result

    def run_expecting_success(self, *arguments, **options):
        """Returns the stdout of a command that must succeed."""
        result = self.run_command(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def run_json(self, *arguments, **options):
        return json.loads(self.run_expecting_success(*arguments, "-o", "json", **options))

    def run_expecting_error(self, *arguments, **options):
        """Returns the stderr of a command that must exit with status 1."""
        result = self.run_command(*arguments, **options)
        assert result.returncode == 1, result.stdout + result.stderr
        return result.stderr

    def take_snapshot(self, directory="."):
        """Returns the inode and modification time of `directory` and of each path in it."""
        paths = [self.root / directory, *(self.root / directory).rglob("*")]
        return {
            str(path.relative_to(self.root)): (path.lstat().st_ino, path.lstat().st_mtime_ns)
            for path in paths
        }


def assert_contains(text, *words):
    missing = [word for word in words if word not in text]
    assert not missing, f"{missing} not in:\n{text}"
