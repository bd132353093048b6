import concurrent.futures
import datetime
import fcntl
import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import pytest

from conformance_cases import iter_cases_with, to_comparable, write_case
from support import REPOSITORY, Inventory, assert_contains, build_environment, load_yaml
from test_git_storage import configure_git_storage, repository  # noqa: F401
from wheel_build import install_wheel

INVENTORY_FILES = {
    "classes/app/init.yml": {"applications": ["ntp"], "parameters": {"value": "class"}},
    "nodes/a.yml": {"classes": ["app"], "exports": {"port": 1}},
    "nodes/b.yml": {"classes": ["app"], "environment": "qa"},
}


@pytest.fixture(scope="module")
def api():
    sys.path.insert(0, str(install_wheel()))
    yield importlib.import_module("reclassify")
    sys.path.remove(str(install_wheel()))


def create_cached_inventory(api, directory, *nodes):
    """Returns an inventory that has rendered `nodes`, and trusts the `stat` result of each file read."""
    api_inventory = api.Inventory(directory)
    for delay_seconds in (0.05, 0):
        for node in nodes:
            api_inventory.pillar(node)
        time.sleep(delay_seconds)
    return api_inventory


def test_wheel_contains_native_command_and_no_reclass_package(inventory):
    assert (install_wheel() / "bin/reclassify").read_bytes()[:2] != b"#!"
    assert not (install_wheel() / "reclass").exists()
    inventory.write_files(INVENTORY_FILES)
    for command in ([install_wheel() / "bin/reclassify"], [sys.executable, "-m", "reclassify"]):
        options = {
            "cwd": inventory.root,
            "env": build_environment(PYTHONPATH=str(install_wheel())),
            "text": True,
        }
        assert subprocess.check_output([*command, "show", "a"], **options) == inventory.run_expecting_success(
            "show", "a"
        )


def test_results_equal_command_output(api, inventory):
    api_inventory = api.Inventory(inventory.write_files(INVENTORY_FILES).root)
    assert api_inventory.node("a") == inventory.run_json("show", "a")
    assert api_inventory.pillar("a") == inventory.run_json("pillar", "a")
    assert api_inventory.top("b") == inventory.run_json("top", "b") == {"qa": ["ntp"]}
    assert api_inventory.top() == inventory.run_json("top") == {"base": {"a": ["ntp"]}, "qa": {"b": ["ntp"]}}
    assert api_inventory.fleet() == inventory.run_json("inventory")


def test_garbage_collector_state_is_restored(api, inventory):
    api_inventory = api.Inventory(inventory.write_files(INVENTORY_FILES).root)
    for set_gc_state, is_enabled in ((gc.disable, False), (gc.enable, True)):
        set_gc_state()
        api_inventory.fleet()
        assert gc.isenabled() == is_enabled


def test_python_objects_match_reclass(api, tmp_path):
    cases = [case.values[0] for case in iter_cases_with("expect") if "node" in case.values[0]]
    for case in cases:
        inventory = Inventory(tmp_path / case["name"]).write_files({"nodes/.keep": "", "classes/.keep": ""})
        write_case(inventory, case)
        api_inventory = api.Inventory(inventory.root)
        for _ in range(4):
            node = api_inventory.node(case["node"])
            for name in case.get("ignore", []):
                node["parameters"].pop(name, None)
                case["expect"]["parameters"].pop(name, None)
            # The cases are JSON, which has no tuples.
            assert to_comparable(node, False) == to_comparable(case["expect"], False), case["name"]
    assert len(cases) > 200


def test_earlier_pillar_and_environment_override_are_applied(api, inventory):
    inventory.write_files(
        INVENTORY_FILES | {"nodes/c.yml": {"classes": ["app"], "parameters": {"copy": "${secret}"}}}
    )
    secret = load_yaml("[1, 1.5, true, null, '${a}', 2031-04-05, !!binary aGk=, !!set {a}, {1: 2}]")
    secret += [2**70, datetime.datetime(2031, 4, 5, 6, 7, 8, 9, datetime.timezone.utc)]
    api_inventory = api.Inventory(inventory.root)
    pillar = api_inventory.pillar("c", environment="qa", earlier={"secret": secret, "value": "earlier"})
    assert to_comparable(pillar["copy"]) == to_comparable(secret)
    assert pillar["value"] == "class"
    assert pillar["_reclass_"]["environment"] == pillar["__reclass__"]["environment"] == "qa"
    assert api_inventory.top("c", environment="qa") == {"qa": ["ntp"]}
    with pytest.raises(api.InventoryError):
        api_inventory.pillar("c")
    with pytest.raises(TypeError):
        api_inventory.pillar("c", earlier={"secret": object()})
    secret.append(secret)
    with pytest.raises(ValueError, match="nesting"):
        api_inventory.pillar("c", earlier={"secret": secret})


def test_error_is_picklable_and_masks_secrets(api, inventory):
    inventory.write_files({"nodes/a.yml": {"parameters": {"url": "hunter2@${missing}"}}})
    with pytest.raises(api.InventoryError) as exception_info:
        api.Inventory(inventory.root).pillar("a")
    error = pickle.loads(pickle.dumps(exception_info.value))
    assert_contains(str(error), "nodes/a.yml:2")
    (summary,) = error.summaries
    assert_contains(summary, "url", "missing")
    assert "hunter2" not in summary

    inventory.write_files(
        {"nodes/a.yml": {"parameters": {"url": "hunter2@${missing}", "password": "${url}"}}}
    )
    with pytest.raises(api.InventoryError, match="nodes/a.yml:2") as exception_info:
        api.Inventory(inventory.root).pillar("a")
    assert "hunter2" not in str(exception_info.value)


def test_configured_secret_keys_are_masked_if_opening_fails(api, inventory):
    inventory.write_files(
        {
            "reclass-config.yml": {"secret_keys": ["pin"], "generate_from": "a"},
            "nodes/a.yml": "parameters: {pin: !hunter2 x}",
        }
    )
    with pytest.raises(api.InventoryError, match="nodes/a.yml:1") as exception_info:
        api.Inventory(inventory.root).pillar("a")
    assert "hunter2" not in str(exception_info.value)


@pytest.mark.parametrize("name", ["", "*", "../nodes/a", "a.yml", "a\0", "A"])
def test_minion_id_is_not_interpreted_as_path_or_pattern(api, inventory, name):
    with pytest.raises(api.InventoryError, match="node-not-found"):
        api.Inventory(inventory.write_files(INVENTORY_FILES).root).pillar(name)


def test_salt_ignores_reclass_settings_in_settings_file(api, inventory, caplog):
    settings = {"default_environment": "file", "delimiter": ":", "group_errors": False, "dialect": "kapitan"}
    inventory.write_files(INVENTORY_FILES | {"reclass-config.yml": settings})
    assert api.Inventory(inventory.root).top("a") == {"file": ["ntp"]}
    assert api.Inventory(inventory.root, default_environment="given").top("a") == {"given": ["ntp"]}
    assert not caplog.text
    api_inventory = api.SaltInventory(inventory.root, group_errors=False)
    assert api_inventory.top("a") == {"base": ["ntp"]}
    assert "parts" in api_inventory.pillar("a")["_reclass_"]["name"]
    assert caplog.text.count("warning[ignored-setting]") == 1
    assert_contains(caplog.text, "`default_environment`")


def test_edit_with_same_size_and_mtime_is_detected(api, inventory):
    api_inventory = create_cached_inventory(api, inventory.write_files(INVENTORY_FILES).root, "a", "b")
    path = inventory.root / "classes/app/init.yml"
    original_status = path.stat()
    for index in range(300):
        path.write_text(f"parameters: {{value: v{index:03}}}")
        os.utime(path, ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
        assert api_inventory.pillar("ab"[index % 2])["value"] == f"v{index:03}"


def test_added_renamed_and_removed_files_are_detected(api, inventory):
    api_inventory = create_cached_inventory(
        api, inventory.write_files(INVENTORY_FILES | {"nodes/c.yml": {"classes": ["app.*"]}}).root, "a", "c"
    )
    inventory.write_files({"classes/app/extra.yml": {"parameters": {"extra": 1}}})
    assert api_inventory.pillar("c")["extra"] == 1
    (inventory.root / "nodes/a.yml").rename(inventory.root / "nodes/z.yml")
    assert api_inventory.pillar("z")["value"] == "class"
    with pytest.raises(api.InventoryError, match="node-not-found"):
        api_inventory.pillar("a")
    (inventory.root / "classes/app/init.yml").unlink()
    with pytest.raises(api.InventoryError, match="class-not-found"):
        api_inventory.pillar("z")
    inventory.write_files(INVENTORY_FILES | {"reclass-config.yml": {"default_environment": "new"}})
    assert api_inventory.top("z") == {"new": ["ntp"]}


@pytest.mark.parametrize("path", [".", "classes", "classes/app", "classes/app/init.yml"])
def test_retargeted_symlink_is_detected(api, tmp_path, path):
    for name in ("live", "old", "new"):
        Inventory(tmp_path / name).write_files(
            INVENTORY_FILES | {"classes/app/init.yml": {"parameters": {"value": name}}}
        )
    (tmp_path / "live" / path).rename(tmp_path / "unused")
    (tmp_path / "live" / path).symlink_to(tmp_path / "current" / path)
    (tmp_path / "current").symlink_to("old")
    api_inventory = create_cached_inventory(api, tmp_path / "live", "a")
    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("new")
    assert api_inventory.pillar("a")["value"] == "new"


def test_new_target_of_dangling_symlink_is_detected(api, inventory):
    (inventory.write_files(INVENTORY_FILES).root / "nodes/more").symlink_to("../more")
    api_inventory = create_cached_inventory(api, inventory.root, "a")
    inventory.write_files({"more/c.yml": ""})
    assert api_inventory.top("c") == {"base": []}


def test_edit_of_other_node_updates_query_result(api, inventory):
    inventory.write_files(INVENTORY_FILES | {"nodes/c.yml": {"parameters": {"ports": "$[ exports:port ]"}}})
    api_inventory = create_cached_inventory(api, inventory.root, "a", "c")
    inventory.write_files({"nodes/a.yml": {"classes": ["app"], "exports": {"port": 2}}})
    assert api_inventory.pillar("c")["ports"] == {"a": 2}


def test_git_checkout_is_detected(api, repository):  # noqa: F811
    api_inventory = create_cached_inventory(api, repository.root, "a")
    for branch in ("base", "qa", "master"):
        repository.run_git("checkout", "--force", branch)
        assert api_inventory.pillar("a")["from"] == branch


def test_commit_to_git_storage_is_detected(api, inventory, repository):  # noqa: F811
    configure_git_storage(inventory, f"file://{repository.root}")
    api_inventory = create_cached_inventory(api, inventory.root, "b")
    assert api_inventory.pillar("b", environment="base")["from"] == "base"
    repository.commit_files("qa", {"classes/app.yml": {"parameters": {"from": "commit"}}})
    assert api_inventory.pillar("b")["from"] == "commit"


def test_threads_share_an_inventory(api, inventory):
    api_inventory = api.Inventory(inventory.write_files(INVENTORY_FILES).root)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        names = [pillar["__reclass__"]["nodename"] for pillar in pool.map(api_inventory.pillar, "ab" * 200)]
    assert "".join(names) == "ab" * 200


def test_blocked_request_blocks_neither_interpreter_nor_forked_child(api, inventory):
    api_inventory = api.Inventory(inventory.write_files(INVENTORY_FILES).root)
    inventory.write_files({"nodes/slow.yml": "{}"})
    blocked_thread = threading.Thread(target=api_inventory.pillar, args=["slow"])
    # A write lease blocks the request's `open`. The kernel reports that by a signal, here an ignored one.
    with open(inventory.root / "nodes/slow.yml") as leased_file:
        fcntl.fcntl(leased_file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased_file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        blocked_thread.start()
        while blocked_thread.is_alive() and fcntl.fcntl(leased_file, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
            time.sleep(0.01)
        child = multiprocessing.get_context("fork").Process(
            target=api_inventory.pillar, args=["a"], daemon=True
        )
        child.start()
        child.join(60)
        assert blocked_thread.is_alive()
    blocked_thread.join()
    assert child.exitcode == 0


def test_lock_file_change_is_detected_and_only_unlocked_nodes_fail(api, inventory):
    inventory.write_files(
        INVENTORY_FILES | {"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "192.0.2.0/24"}}}}
    )
    api_inventory = api.Inventory(inventory.root)
    with pytest.raises(api.InventoryError, match="locked"):
        api_inventory.pillar("a")
    inventory.run_expecting_success("render")
    first_address = api_inventory.pillar("a")["_net"]["mgmt"]["address"]
    inventory.write_files({"nodes/new.yml": ""})
    with pytest.raises(api.InventoryError, match="locked"):
        api_inventory.pillar("new")
    assert api_inventory.pillar("a")["_net"]["mgmt"]["address"] == first_address

    lock = inventory.read_file("net_maps/lab.lock")
    second_address = api_inventory.pillar("b")["_net"]["mgmt"]["address"]
    inventory.write_files({"net_maps/lab.lock": lock.replace(first_address, "192.0.2.99").encode()})
    assert api_inventory.pillar("a")["_net"]["mgmt"]["address"] == "192.0.2.99"
    inventory.run_expecting_success("render")
    inventory.write_files(
        {"net_maps/lab.lock": inventory.read_file("net_maps/lab.lock").replace("192.0.2.99", second_address)}
    )
    with pytest.raises(api.InventoryError):
        api_inventory.pillar("a")
    assert api_inventory.pillar("new")["_net"]


def test_edits_of_templates_and_their_peer_nodes_are_detected(api, inventory):
    node = {"parameters": {"_files": {"/etc/peer": {"template": "peer.j2"}}}}
    inventory.write_files(
        INVENTORY_FILES | {"nodes/c.yml": node, "templates/peer.j2": "{{ node_named('a').parameters.value }}"}
    )
    api_inventory = create_cached_inventory(api, inventory.root, "a", "c")
    inventory.write_files({"nodes/a.yml": {"parameters": {"value": "edited"}}})
    assert api_inventory.pillar("c")["_rendered"] == {
        "files": {"/etc/peer": {"contents": "edited", "mode": "0600"}}
    }
    inventory.write_files({"templates/peer.j2": "fixed"})
    assert api_inventory.pillar("c")["_rendered"]["files"]["/etc/peer"]["contents"] == "fixed"


def test_documented_example_runs(api):
    code = (REPOSITORY / "docs/python.md").read_text().split("```python\n")[1].split("```")[0]
    options = {"cwd": REPOSITORY, "env": build_environment(PYTHONPATH=str(install_wheel())), "text": True}
    output = subprocess.check_output([sys.executable, "-c", code], **options)
    assert_contains(output, *api.Inventory(REPOSITORY).top()["base"], "node-not-found")
