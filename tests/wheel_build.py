"""Builds the wheel once for a test run, and installs it in a directory for use in PYTHONPATH."""

import fcntl
import functools
import os
import shutil
import subprocess
import uuid

from support import PEERS, REPOSITORY, TARGET, build_environment, skip_unless

INSTALL_DIRECTORY = TARGET / "test-wheel"


def get_peer_program(name, program):
    path = PEERS / name / "bin" / program
    skip_unless(path.exists(), f"{path}, from tools/install")
    return path


@functools.cache
def install_wheel():
    """Returns the directory of the installed packages. The commands are in its `bin`."""
    pip = [get_peer_program("maturin", "python"), "-m", "pip", "--quiet", "--disable-pip-version-check"]
    run_id = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
    with open(TARGET / "test-wheel.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (INSTALL_DIRECTORY / run_id).exists():
            shutil.rmtree(INSTALL_DIRECTORY, ignore_errors=True)
            install = [
                "install",
                "--no-build-isolation",
                "--no-index",
                "--target",
                INSTALL_DIRECTORY,
                REPOSITORY,
            ]
            subprocess.run(
                [*pip, *install], check=True, env=build_environment(MATURIN_PEP517_ARGS="--profile dev")
            )
            (INSTALL_DIRECTORY / run_id).touch()
    return INSTALL_DIRECTORY
