"""Builds small k3s inventories, and reads their rendered output."""

import json
import shutil

from support import REPOSITORY, load_yaml

VERSION = "v1.34.3+k3s1"
NETWORKS = {
    "mgmt": {"cidr": "10.0.0.0/24", "interface": "eth1"},
    "admin": {"cidr": "192.168.0.0/24", "interface": "eth0"},
    "public": {"cidr": "203.0.113.0/24", "interface": "eth2"},
    "six": {"cidr": "fd00:6::/64", "interface": "eth3"},
    "dual": {"cidr": ["10.0.4.0/24", "fd00:4::/64"], "interface": "eth4"},
}
PAIR = {"s1": {"role": "prime"}, "a1": {"role": "agent"}}
TRIO = {"s1": {"role": "prime"}, "s2": {"role": "server"}, "s3": {"role": "server"}}


def write_cluster(inventory, nodes=None, common=None, networks=NETWORKS):
    """Writes a node for each `_k3s` in `nodes`. `common` overrides the `_k3s` of their shared class."""
    class_k3s = {"cluster": "lab", "version": VERSION, "network": "mgmt"} | (common or {})
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": networks}, "classes/k3s.yml": {"parameters": {"_k3s": class_k3s}}}
    )
    for name, k3s in (nodes or {"s1": {}}).items():
        inventory.write_files({f"nodes/{name}.yml": {"classes": ["k3s"], "parameters": {"_k3s": k3s}}})
    return inventory


def read_config(inventory, node):
    return load_yaml(inventory.read_file(f"rendered/files/{node}/etc/rancher/k3s/config.yaml"))


def read_plan(inventory, name="lab"):
    return json.loads(inventory.read_file(f"rendered/k3s/{name}/plan.json"))


def get_install_step(inventory, node):
    return next(
        step for step in read_plan(inventory)["steps"] if step["host"] == node and step["action"] == "install"
    )


def copy_example(inventory):
    """Copies the inventory at the repository's root."""
    for directory in ("nodes", "classes", "net_maps", "templates"):
        shutil.copytree(REPOSITORY / directory, inventory.root / directory, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "reclass-config.yml", inventory.root)
    return inventory


def read_directory(directory):
    return {
        str(path.relative_to(directory)): path.read_text()
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }
