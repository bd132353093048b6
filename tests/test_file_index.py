"""`files.json`, and the runner and the Salt state that place files and replace the installer's netplan file."""

import json
import subprocess

import pytest

from net_support import add_nodes, remove_node, set_networks
from salt_hosts import COMMON_OPTIONS, UNSHARE_NETWORK
from support import PEERS, REPOSITORY, Inventory, assert_contains, build_environment, skip_unless
from test_k3s_ansible import run_ansible
from validators import generate_networkd_units

NETPLAN = "/etc/netplan/60-reclassify.yaml"
INSTALLER_FILE = "etc/netplan/50-cloud-init.yaml"
INSTALLER_CONFIG = """
network:
  version: 2
  ethernets:
    eno1:
      addresses: [10.0.1.77/24]
      routes: [{to: default, via: 10.0.1.254}]
"""
MOTD = {"/etc/motd": {"data": "hello\n", "mode": "0644"}}
SUPPLEMENT = {"/etc/netplan/70-extra.yaml": {"data": {"network": {"version": 2}}}}


@pytest.fixture
def fleet(inventory):
    """Has the node `web` with a generated netplan file, `cloud` with a handwritten one, and `bare` without files."""
    lan = {"cidr": "10.0.1.0/24", "gateway": "10.0.1.1", "interface": "eno1", "nodes": ["web"]}
    set_networks(inventory, oob={"cidr": "10.0.9.0/24", "bmc": True}, lan=lan)
    add_nodes(
        inventory, "web", parameters={"_files": MOTD | SUPPLEMENT | {NETPLAN: {"generator": "netplan"}}}
    )
    add_nodes(inventory, "cloud", parameters={"_files": SUPPLEMENT})
    add_nodes(inventory, "bare").run_expecting_success("render")
    return inventory


def read_index(inventory):
    return json.loads(inventory.read_file("rendered/files.json"))


def create_machine(directory):
    return Inventory(directory).write_files({INSTALLER_FILE: INSTALLER_CONFIG})


def assert_installer_file_is_replaced(machine):
    unit = generate_networkd_units(machine.root)["eno1.network"].splitlines()
    assert [line for line in unit if line.startswith(("Address=", "Gateway="))] == [
        "Address=10.0.1.2/24",
        "Gateway=10.0.1.1",
    ]
    assert_contains(machine.read_file(f"{INSTALLER_FILE}.disabled"), "10.0.1.77")
    assert_contains(machine.read_file("etc/cloud/cloud.cfg.d/99-reclassify-network.cfg"), "config: disabled")
    assert (machine.root / "etc/netplan/70-extra.yaml").exists()
    assert (machine.root / "etc/motd").stat().st_mode & 0o777 == 0o644


def test_index_has_each_node_with_its_address_and_modes(fleet):
    index = read_index(fleet)
    assert (index["format"], list(index["nodes"])) == (1, ["bare", "cloud", "web"])
    assert index["nodes"]["bare"] == {"address": None, "k3s": False, "files": []}
    assert index["nodes"]["web"]["address"] == "10.0.1.2"
    assert index["nodes"]["web"]["files"][0] == {
        "path": "/etc/motd",
        "source": "files/web/etc/motd",
        "mode": "0644",
    }


def test_partial_render_updates_only_its_nodes(fleet):
    before = read_index(fleet)["nodes"]
    add_nodes(fleet, "bare", "cloud", parameters={"_files": MOTD}).run_expecting_success(
        "render", "--node", "bare"
    )
    after = read_index(fleet)["nodes"]
    assert [file["path"] for file in after["bare"]["files"]] == ["/etc/motd"]
    assert after | {"bare": None} == before | {"bare": None}
    remove_node(fleet, "bare")
    fleet.run_expecting_success("render")
    assert list(read_index(fleet)["nodes"]) == ["cloud", "web"]


def test_runner_places_files_outside_k3s(fleet):
    web, cloud = (create_machine(fleet.root / "machines" / name) for name in ("web", "cloud"))
    variables = json.dumps(
        {"index": f"{fleet.root}/rendered/files.json", "rehearsal": f"{fleet.root}/machines"}
    )
    result = run_ansible(fleet, "ansible-playbook", REPOSITORY / "examples/runner/nodes.yml", "-e", variables)
    assert result.returncode == 0, result.stdout + result.stderr
    assert_installer_file_is_replaced(web)
    assert sorted(path.name for path in cloud.root.glob("etc/*/*")) == ["50-cloud-init.yaml", "70-extra.yaml"]
    assert not (fleet.root / "machines/bare").exists()


@pytest.mark.parametrize("version", ["3008", "3006"])
def test_salt_state_replaces_the_installer_file(fleet, version):
    salt_call = PEERS / f"salt-{version}/bin/salt-call"
    skip_unless(salt_call.exists(), "tools/install/salt")
    skip_unless(subprocess.run([*UNSHARE_NETWORK, "true"]).returncode == 0, "network namespaces")
    web = create_machine(fleet.root / "machine")
    options = {"id": "web", "root_dir": str(fleet.root / "salt"), "rendered_files_root": str(web.root)}
    fleet.write_files({"salt/minion": COMMON_OPTIONS | options})
    pillar = json.dumps({"_rendered": fleet.run_json("pillar", "web")["_rendered"]})
    command = [
        salt_call,
        "--local",
        "-c",
        fleet.root / "salt",
        "state.apply",
        "rendered_files",
        f"pillar={pillar}",
    ]
    result = subprocess.run(
        [*UNSHARE_NETWORK, *command], env=build_environment(), capture_output=True, text=True, timeout=180
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert_installer_file_is_replaced(web)
