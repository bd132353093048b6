"""Helpers that write inventories with network maps and read their lock files."""

import re
import shlex

MAP = "net_maps/lab.yml"
LOCK = "net_maps/lab.lock"


def add_nodes(inventory, *names, **content):
    return inventory.write_files({f"nodes/{name}.yml": content for name in names})


def remove_node(inventory, name):
    (inventory.root / f"nodes/{name}.yml").unlink()


def move_node(inventory, old_name, new_name):
    (inventory.root / f"nodes/{old_name}.yml").rename(inventory.root / f"nodes/{new_name}.yml")


def set_networks(inventory, **networks):
    return inventory.write_files({MAP: {"networks": networks}})


def read_lock_lines(inventory, lock=LOCK):
    """Returns the lines of `lock` after the header comment and the version line."""
    return inventory.read_file(lock).splitlines()[2:]


def get_net_parameter(inventory, node):
    return inventory.run_json("show", node, "_net")


def get_addresses(inventory, network="mgmt", key="address"):
    """Returns `_net:<network>:<key>` for each member of `network`, by node name."""
    nets = {
        name: node["parameters"].get("_net", {})
        for name, node in inventory.run_json("inventory")["nodes"].items()
    }
    return {name: net[network][key] for name, net in nets.items() if network in net}


def extract_suggested_commands(message):
    """Returns the arguments of each `reclassify` command in `message`."""
    return [shlex.split(command) for command in re.findall(r"`reclassify ([^`]+)`", message)]


def create_small_lab():
    """Returns a PDF and an IDF with two machines, as mutable data for `write_lab`."""

    def create_machine(name, number):
        nics = [{"mac_address": f"aa:00:00:00:0{number}:0{nic}"} for nic in range(2)]
        bmc = {"address": f"10.1.0.{number + 2}", "user": "bmc-user", "pass": "bmc-secret"}
        return {"name": name, "node": {"arch": "aarch64"}, "remote_management": bmc, "interfaces": nics}

    pdf = {"jumphost": create_machine("jump", 0), "nodes": [create_machine("m1", 1), create_machine("m2", 2)]}
    pdf["jumphost"]["interfaces"][0]["address"] = "10.1.0.5"
    networks = {
        "oob": {"interface": 0, "ip-range": "10.1.0.6-10.1.0.7", "vlan": 410},
        "admin": {"interface": 0, "vlan": "native", "network": "10.1.0.0", "mask": 24, "gateway": "10.1.0.8"},
        "private": {"interface": 1, "vlan": "1000-1030", "network": "10.2.0.0", "mask": 24},
    }
    names = [{"interfaces": ["eno1", "eno2"]}, {"interfaces": ["eth0", "eth1"]}]
    return pdf, {"idf": {"net_config": networks, "fuel": {"network": {"node": names}}}}


def write_lab(inventory, pdf, idf, **map_keys):
    files = {"lab/pod.yaml": pdf, "lab/idf-pod.yaml": idf, MAP: {"pdf": "../lab/pod.yaml", **map_keys}}
    return add_nodes(inventory.write_files(files), "m1", "m2.example")


def add_rack_nodes(inventory, **racks):
    """Writes a node for each key of `racks`, with the value in its parameter `rack`."""
    files = {f"nodes/{name}.yml": {"parameters": {"rack": rack}} for name, rack in racks.items()}
    return inventory.write_files(files)


def create_rack_network(**keys):
    """Returns a network with a /26 for each value of the parameter `rack`, overridden by `keys`."""
    cidr = {"from": "10.16.0.0/16", "prefix": 26}
    return {"cidr": cidr, "per": "rack", "gateway": 1, "range": "10..39"} | keys
