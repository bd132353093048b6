"""Tests that commands lose no data when they are killed, run out of disk space or run concurrently."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

from net_support import LOCK, add_nodes, move_node, read_lock_lines, remove_node, set_networks
from support import BINARY, assert_contains, build_environment, get_unprivileged_command_prefix, skip_unless

# The number of times that each command is killed.
KILL_COUNT = int(os.environ.get("RECLASSIFY_KILLS", 20))
NET_COMMANDS = ["lock", "prune --yes", "release n7", "rename n1 x1", "adopt wan --from ip"]


def write_inventory_version(inventory, version):
    """Each `version` removes one node, adds one that needs an address, and modifies all the others."""
    shutil.rmtree(inventory.root / "nodes")
    inventory.write_files({f"nodes/n{i}.yml": "classes: [base]" for i in range(version, version + 30)})
    inventory.write_files({"classes/base.yml": {"parameters": {"version": version, "text": "x" * 5000}}})


@pytest.fixture
def versioned_inventory(inventory):
    write_inventory_version(inventory, 0)
    return inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.1.0.0/16"}}}})


def start_command(inventory, command="render -o json", **options):
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(
        [BINARY, *command.split()], cwd=inventory.root, env=build_environment(), **redirections, **options
    )


def measure_duration(inventory, *command):
    start_time = time.perf_counter()
    assert start_command(inventory, *command).wait() == 0
    return time.perf_counter() - start_time


def kill_process_after(process, seconds):
    """Sends SIGKILL after `seconds`, and returns whether `process` was still running."""
    time.sleep(seconds)
    process.kill()
    return process.wait() == -signal.SIGKILL


def adjust_duration(duration, was_killed):
    """Tracks the load of the machine, so that kills keep occurring near the write phase."""
    return duration * (1.03 if was_killed else 0.9)


def limit_file_size(max_bytes):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))


def read_all_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def assert_pillars_parse_and_match_lock(inventory):
    for pillar in (inventory.root / "rendered/nodes").glob("*.json"):
        address = json.loads(pillar.read_text())["parameters"]["_net"]["mgmt"]["address"]
        assert f"mgmt {address} node {pillar.stem}" in read_lock_lines(inventory)


def assert_next_render_recovers(inventory, tmp_path):
    inventory.run_expecting_success("render", "-o", "json")
    shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
    inventory.run_expecting_success("render", "-o", "json", "--out", tmp_path / "fresh")
    actual = read_all_files(inventory.root / "rendered")
    generated = {path: data for path, data in actual.items() if path.name != "user.txt"}
    assert generated == read_all_files(tmp_path / "fresh")


def test_killed_render_leaves_recoverable_output(versioned_inventory, tmp_path):
    duration = measure_duration(versioned_inventory)
    rng = random.Random(1)
    kill_count = 0
    version = 0
    versioned_inventory.write_files({"rendered/nodes/user.txt": "user content"})
    while kill_count < KILL_COUNT:
        version += 1
        write_inventory_version(versioned_inventory, version)
        was_killed = kill_process_after(start_command(versioned_inventory), rng.uniform(0.3, 1.2) * duration)
        kill_count += was_killed
        duration = adjust_duration(duration, was_killed)
        assert_pillars_parse_and_match_lock(versioned_inventory)
        if version % 5 == 0:
            assert_next_render_recovers(versioned_inventory, tmp_path)
    assert versioned_inventory.read_file("rendered/nodes/user.txt") == "user content"


@pytest.fixture
def editable_inventory(inventory):
    """An inventory in which every command of NET_COMMANDS modifies the lock file."""
    mgmt = {"cidr": ["10.1.0.0/16", "fd00::/64"]}
    add_nodes(inventory, *(f"n{i}" for i in range(100)))
    set_networks(inventory, mgmt=mgmt)
    inventory.run_expecting_success("net", "lock")
    remove_node(inventory, "n0")
    move_node(inventory, "n1", "x1")
    add_nodes(inventory, "new", parameters={"ip": "10.2.0.9"})
    return set_networks(inventory, mgmt=mgmt, wan={"cidr": "10.2.0.0/24", "nodes": ["new"]})


@pytest.mark.parametrize("command", NET_COMMANDS)
def test_killed_net_command_leaves_old_or_new_lock(editable_inventory, command):
    old_lock = editable_inventory.read_file(LOCK)
    duration = measure_duration(editable_inventory, f"net {command}")
    rng = random.Random(1)
    kill_count = 0
    new_lock = editable_inventory.read_file(LOCK)
    assert new_lock != old_lock
    while kill_count < KILL_COUNT:
        editable_inventory.write_files({LOCK: old_lock})
        was_killed = kill_process_after(
            start_command(editable_inventory, f"net {command}"), rng.uniform(0.5, 1.2) * duration
        )
        kill_count += was_killed
        duration = adjust_duration(duration, was_killed)
        if editable_inventory.read_file(LOCK) == old_lock:
            editable_inventory.run_expecting_success("net", *command.split())
        assert editable_inventory.read_file(LOCK) == new_lock
        assert sorted(os.listdir(editable_inventory.root / "net_maps")) == ["lab.lock", "lab.yml"]


@pytest.mark.parametrize("command", NET_COMMANDS)
@pytest.mark.parametrize("max_bytes", [0, 3000])
def test_failed_lock_write_leaves_lock_unchanged(editable_inventory, command, max_bytes):
    initial_state = read_all_files(editable_inventory.root)
    assert (
        start_command(
            editable_inventory, f"net {command}", preexec_fn=lambda: limit_file_size(max_bytes)
        ).wait()
        == 1
    )
    assert read_all_files(editable_inventory.root) == initial_state


def test_concurrent_net_commands_apply_every_change(editable_inventory):
    initial_state = read_lock_lines(editable_inventory)
    processes = [start_command(editable_inventory, f"net release n{i}") for i in range(10, 20)]
    assert [process.wait() for process in processes] == [0] * 10
    assert read_lock_lines(editable_inventory) == [
        line for line in initial_state if not re.search(r" n1\d$", line)
    ]


@pytest.mark.parametrize("max_bytes", [0, 100, 3000])
def test_failed_write_leaves_files_unchanged(versioned_inventory, tmp_path, max_bytes):
    assert start_command(versioned_inventory).wait() == 0
    write_inventory_version(versioned_inventory, 1)
    initial_state = read_all_files(versioned_inventory.root)
    assert start_command(versioned_inventory, preexec_fn=lambda: limit_file_size(max_bytes)).wait() == 1
    assert read_all_files(versioned_inventory.root) == initial_state
    assert_next_render_recovers(versioned_inventory, tmp_path)


@pytest.mark.parametrize("directory", ["rendered", "rendered/nodes", "net_maps"])
def test_read_only_directory_leaves_output_unchanged(versioned_inventory, tmp_path, directory):
    assert start_command(versioned_inventory).wait() == 0
    write_inventory_version(versioned_inventory, 1)
    initial_state = read_all_files(versioned_inventory.root / "rendered")
    (versioned_inventory.root / directory).chmod(0o555)
    assert_contains(
        versioned_inventory.run_expecting_error(
            "render", "-o", "json", under=get_unprivileged_command_prefix()
        ),
        directory,
        "Permission denied",
    )
    assert read_all_files(versioned_inventory.root / "rendered") == initial_state
    (versioned_inventory.root / directory).chmod(0o755)
    assert_next_render_recovers(versioned_inventory, tmp_path)


def test_full_disk_leaves_files_unchanged(versioned_inventory, tmp_path):
    """The tmpfs fits the inventory and its output, but not the staged files of a second render."""
    unshare_command = ["unshare", "--map-root-user", "--mount"]
    can_unshare = shutil.which("unshare") and subprocess.run([*unshare_command, "true"]).returncode == 0
    skip_unless(can_unshare, "an unprivileged mount namespace")
    assert start_command(versioned_inventory).wait() == 0
    write_inventory_version(versioned_inventory, 1)
    script = """
        mkdir ../disk && mount -t tmpfs -o size=512k none ../disk && cp -a . ../disk && cd ../disk || exit 99
        "$@"; status=$?; cp -a . ../after; exit $status"""
    error = versioned_inventory.run_expecting_error(
        "render", "-o", "json", under=[*unshare_command, "sh", "-c", script, "sh"]
    )
    assert_contains(error, "No space left")
    assert read_all_files(tmp_path / "after") == read_all_files(versioned_inventory.root)


def test_concurrent_renders_are_serialized(versioned_inventory, tmp_path):
    assert [process.wait() for process in [start_command(versioned_inventory) for _ in range(6)]] == [0] * 6
    assert_pillars_parse_and_match_lock(versioned_inventory)
    initial_state = versioned_inventory.take_snapshot("rendered")
    assert_next_render_recovers(versioned_inventory, tmp_path)
    assert versioned_inventory.take_snapshot("rendered") == initial_state
