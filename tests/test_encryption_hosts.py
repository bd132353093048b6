"""Runs the recipes of docs/encryption.md, and SOPS files in real Salt, Ansible, Kapitan and Python."""

import json
import os
import sys
import tempfile

import pytest

from encryption_support import (
    SECRET,
    SECRET_FILES,
    SECRET_URL,
    encrypt_file,
    require_program,
    run_program,
    write_secret_inventory,
)
from pages import list_blocks, read_page, run_page
from salt_hosts import Salt
from support import BINARY, Inventory, load_yaml
from wheel_build import get_peer_program, install_wheel

# Prints the URL or the error code after each step, from one inventory that stays loaded.
PYTHON_DRIVER = """
import pathlib, sys, reclassify
inventory, key_file = reclassify.Inventory(sys.argv[1]), pathlib.Path(sys.argv[2])
right_key, wrong_key = key_file.read_text(), sys.stdin.read()
for key in [None, right_key, wrong_key, right_key, None]:
    key_file.write_text(key) if key else key_file.unlink()
    try:
        print(inventory.node("app")["parameters"]["url"])
    except reclassify.InventoryError as error:
        print(error.report.partition(":")[0])
"""


def run_recipe(inventory, heading):
    """Runs one section of the page, and returns the path of a file with its text."""
    path = inventory.root.parent / "recipe.md"
    path.write_text(read_page("docs/encryption.md").split(f"\n## {heading}\n")[1].split("\n## ")[0])
    run_page(inventory, path)
    return path


def prepend_path(monkeypatch, directory):
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(scope="module")
def wheel_directory():
    """Builds the wheel before `home` replaces the directory in which Cargo finds its toolchain."""
    return install_wheel()


@pytest.fixture
def ansible(home, monkeypatch):
    prepend_path(monkeypatch, get_peer_program("ansible-core", "ansible").parent)
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:DSA is deprecated")
    # The recipes run with LC_ALL=C, and Ansible requires UTF-8.
    for name in ("ansible", "ansible-vault"):
        wrapper = home.root / name
        wrapper.write_text(
            f'#!/bin/sh\nLC_ALL=C.UTF-8 exec {get_peer_program("ansible-core", name)} "$@" < /dev/null\n'
        )
        wrapper.chmod(0o755)
    prepend_path(monkeypatch, home.root)


@pytest.fixture
def kapitan(wheel_directory, home, monkeypatch):
    wrapper = home.root / "reclassify-kapitan"
    launcher = f"{get_peer_program('kapitan', 'python')} {wheel_directory}/bin/reclassify-kapitan"
    wrapper.write_text(f'#!/bin/sh\nPYTHONPATH={wheel_directory} exec {launcher} "$@"\n')
    wrapper.chmod(0o755)
    prepend_path(monkeypatch, home.root)


@pytest.fixture
def salt(wheel_directory, home):
    with tempfile.TemporaryDirectory() as directory, Salt("3008", directory) as salt:
        yield salt


def test_sops_recipe(inventory, home):
    run_recipe(inventory, "SOPS")


def test_eyaml_recipe(inventory, home):
    require_program("eyaml")
    run_recipe(inventory, "eyaml in a PDF")


def test_ansible_vault_recipe(inventory, ansible):
    run_recipe(inventory, "Ansible Vault")


def test_ansible_gets_sops_values(inventory, home, ansible):
    write_secret_inventory(inventory, "--age", home.create_age_key())
    (inventory.root / "hosts").symlink_to(BINARY)
    arguments = ["-i", "hosts", "-c", "local", "app", "-m", "debug", "-a", "var=url"]
    assert SECRET_URL in run_program("ansible", *arguments, cwd=inventory.root)


def test_kapitan_refs_recipe(tmp_path, kapitan):
    require_program("gpg")
    (tmp_path / "project/inventory/classes").mkdir(parents=True)
    run_recipe(Inventory(tmp_path / "project"), "Kapitan refs")


def test_kapitan_gets_sops_values(tmp_path, home, kapitan):
    files = {"inventory/" + name.replace("nodes", "targets"): text for name, text in SECRET_FILES.items()}
    project = Inventory(tmp_path).write_files(files)
    encrypt_file(project, "inventory/classes/secrets.yml", "--age", home.create_age_key())
    assert SECRET_URL in run_program("reclassify-kapitan", "inventory", "-t", "app", cwd=tmp_path)


def test_python_inventory_notices_each_change_of_the_key_file(wheel_directory, inventory, home):
    write_secret_inventory(inventory, "--age", home.create_age_key())
    command = [sys.executable, "-c", PYTHON_DRIVER, inventory.root, home.key_file]
    environment = os.environ | {"PYTHONPATH": str(wheel_directory)}
    lines = run_program(*command, input=run_program("age-keygen"), env=environment).splitlines()
    missing, wrong = "error[decryption-key-missing]", "error[decryption-key-wrong]"
    assert lines == [missing, SECRET_URL, wrong, SECRET_URL, missing]


def test_salt_gpg_recipe(salt, inventory, home):
    require_program("gpg")
    config = list_blocks(run_recipe(inventory, "Salt's gpg pillar"), "yaml")[-1]
    config = config.replace("/etc/salt", str(home.root)).replace("/srv/inventory", str(inventory.root))
    salt.write_config("minion", id="app1", **load_yaml(config))
    pillar = salt.run_for_result("salt-call", "--local", "pillar.items", *salt.get_unmask_arguments())
    assert pillar["db_url"] == "postgresql://app:correct-horse@db1/app"


def test_salt_master_serves_the_secret_to_its_minion_only(salt, inventory, home):
    write_secret_inventory(inventory, "--age", home.create_age_key())
    ext_pillar = [{"reclassify": {"inventory_base_uri": str(inventory.root)}}]
    salt.write_config("master", ext_pillar=ext_pillar, worker_threads=1, auto_accept=True)
    salt.start_daemon("salt-master")

    def fetch_pillar(minion):
        options = {"acceptance_wait_time": 1, "master_tries": -1, "pki_dir": f"/pki/{minion}"}
        salt.write_config("minion", id=minion, **options)
        return salt.run_for_result("salt-call", "pillar.items", *salt.get_unmask_arguments())

    assert fetch_pillar("app")["url"] == SECRET_URL
    other_pillar = fetch_pillar("web")
    assert other_pillar["port"] == 80 and SECRET not in json.dumps(other_pillar)

    key_text = home.key_file.read_text()
    home.create_age_key()
    failed_pillar = json.dumps(fetch_pillar("app"))
    assert "decryption-key-wrong" in failed_pillar and SECRET not in failed_pillar
    home.key_file.write_text(key_text)
    assert fetch_pillar("app")["url"] == SECRET_URL
    assert "decryption-key-wrong" in salt.read_master_log() and SECRET not in salt.read_master_log()
