"""Runs the real sops, age and gpg with keys in a home directory of the test's own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, skip_unless
from wheel_build import get_peer_program

SECRET = "Zq9-correct-horse"
SECRET_FILES = {
    "classes/secrets.yml": {"parameters": {"db": {"login": SECRET, "name": "app"}}},
    "nodes/app.yml": {"classes": ["secrets"], "parameters": {"url": "pg://app:${db:login}@db/${db:name}"}},
    "nodes/web.yml": {"parameters": {"port": 80}},
}
SECRET_URL = f"pg://app:{SECRET}@db/app"


def run_program(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **{"input": ""} | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require_program(name):
    skip_unless(shutil.which(name), f"{name}, from tools/install")


class KeyHome:
    """A home directory. `key_file` is where sops looks for age keys by default."""

    def __init__(self, root):
        self.root = root
        self.key_file = root / ".config/sops/age/keys.txt"
        self.key_file.parent.mkdir(parents=True)

    def create_age_key(self, path=None, *options):
        """Writes a new identity to `path`, by default `key_file`, and returns its recipient."""
        path = path or self.key_file
        path.write_text(run_program("age-keygen", *options))
        return run_program("age-keygen", "-y", path).strip()

    def create_pgp_key(self):
        """Returns the fingerprint of a new key in the default keyring."""
        require_program("gpg")
        options = ["--batch", "--passphrase", ""]
        run_program("gpg", *options, "--quick-generate-key", "test", "future-default", "default", "never")
        return run_program("gpg", "--list-keys", "--with-colons").split("\nfpr:")[1].strip(":").split(":")[0]


@pytest.fixture
def home(monkeypatch):
    """Isolates the test from the user's keys, and puts sops, age and the program in PATH."""
    directories = [get_peer_program("sops", "sops").parent, BINARY.parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, directories)))
    for name in list(os.environ):
        if name.startswith(("SOPS_", "EYAML_")) or name in ("XDG_CONFIG_HOME", "GNUPGHOME"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SOPS_DISABLE_VERSION_CHECK", "1")
    # The path of gpg-agent's socket must be short, and pytest's temporary paths are too long.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        monkeypatch.setenv("HOME", directory)
        yield KeyHome(Path(directory))
        for keyring_directory in Path(directory).glob("*/private-keys-v1.d"):
            run_program("gpgconf", "--homedir", keyring_directory.parent, "--kill", "all")


def encrypt_file(inventory, name, *options):
    run_program("sops", "encrypt", "--in-place", *options, name, cwd=inventory.root)


def write_secret_inventory(inventory, *options):
    """Writes `SECRET_FILES`, and encrypts the class with the sops `options`."""
    encrypt_file(inventory.write_files(SECRET_FILES), "classes/secrets.yml", *options)
    return inventory


def install_call_counter(home, monkeypatch, name):
    """Wraps the program `name`, and returns a function that counts its runs."""
    wrapper, log = home.root / "wrappers" / name, home.root / f"{name}.log"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\necho >> {log}\nexec {shutil.which(name)} "$@"\n')
    wrapper.chmod(0o755)
    log.touch()
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: len(log.read_text())
