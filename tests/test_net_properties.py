"""Adds, removes, renames and reclassifies nodes address random, and compares the lock file with a model."""

import json
import random
from ipaddress import ip_address

import pytest

from net_support import add_nodes, move_node, read_lock_lines, remove_node, set_networks

NETWORKS = {
    "admin": {
        "cidr": "10.0.0.0/24",
        "gateway": "10.0.0.12",
        "range": "10.0.0.10-10.0.0.120",
        "reserved": ["10.0.0.14-10.0.0.15"],
        "pools": {"dhcp": "10.0.0.18-10.0.0.20"},
    },
    "mgmt": {"cidr": ["10.1.0.0/25", "fd00:1::/64"], "classes": ["server", "edge"]},
    "public": {"cidr": "fd00:2::/120", "classes": ["edge"]},
}
CLASSES = ["plain", "server", "edge"]


def list_addresses(first, count):
    return [str(ip_address(first) + number) for number in range(count)]


ALLOCATABLE_ADDRESSES = {
    ("admin", "address"): [
        "10.0.0.10",
        "10.0.0.11",
        "10.0.0.13",
        "10.0.0.16",
        "10.0.0.17",
        *list_addresses("10.0.0.21", 100),
    ],
    ("mgmt", "address"): list_addresses("10.1.0.2", 125),
    ("mgmt", "address6"): list_addresses("fd00:1::2", 200),
    ("public", "address"): list_addresses("fd00:2::2", 254),
}


class LockModel:
    """The expected lock entries, by `(network, address key)` and then by node name."""

    def __init__(self, inventory, rng):
        self.inventory = inventory
        self.rng = rng
        self.nodes = {}
        self.locked = {subnet: {} for subnet in ALLOCATABLE_ADDRESSES}
        # The name pool is small, so that removed nodes are added again.
        self.names = [f"{prefix}{number}" for prefix in ("n", "n-", "N") for number in range(1, 13)]

    def list_members(self, subnet):
        return [
            node for node, role in self.nodes.items() if role in NETWORKS[subnet[0]].get("classes", CLASSES)
        ]

    def choose_node(self):
        return self.rng.choice(list(self.nodes))

    def set_class(self, node):
        self.nodes[node] = self.rng.choice(CLASSES)
        add_nodes(self.inventory, node, classes=[self.nodes[node]])

    def add_random_nodes(self):
        for node in self.rng.sample(self.names, 2):
            self.set_class(node)

    def change_class(self):
        self.set_class(self.choose_node())

    def remove_random_node(self):
        node = self.choose_node()
        remove_node(self.inventory, node)
        del self.nodes[node]

    def rename_node(self):
        old = self.choose_node()
        new = f"r{len(self.names)}"
        self.names.append(new)
        move_node(self.inventory, old, new)
        self.nodes[new] = self.nodes.pop(old)
        if self.rng.random() < 0.5:
            self.render_and_verify()
        self.inventory.run_expecting_success("net", "rename", old, new)
        for subnet, locked in self.locked.items():
            if new in self.list_members(subnet):
                locked[new] = locked.pop(old)

    def prune_addresses(self):
        self.inventory.run_expecting_success("net", "prune", "--yes")
        for subnet, locked in self.locked.items():
            self.locked[subnet] = {node: locked[node] for node in self.list_members(subnet)}

    def release_addresses(self):
        node = self.choose_node()
        self.inventory.run_expecting_success("net", "release", node)
        for locked in self.locked.values():
            locked.pop(node, None)

    def render_and_verify(self):
        self.inventory.run_expecting_success("render", "-o", "json")
        pillars = {
            node: json.loads(self.inventory.read_file(f"rendered/nodes/{node}.json")) for node in self.nodes
        }
        for (network, key), locked in self.locked.items():
            nets = {node: pillar["parameters"]["_net"].get(network) for node, pillar in pillars.items()}
            actual = {node: net[key] for node, net in nets.items() if net}
            assert list(actual) == self.list_members((network, key))
            new = [address for node, address in actual.items() if locked.get(node) is None]
            free = [
                address for address in ALLOCATABLE_ADDRESSES[network, key] if address not in locked.values()
            ]
            assert sorted(new, key=ip_address) == free[: len(new)], (
                "not the lowest free addresses of the range"
            )
            assert all(locked.setdefault(node, address) == address for node, address in actual.items()), (
                "a locked address changed"
            )
        expected = [
            f"{subnet[0]} {address} node {node}"
            for subnet, locked in self.locked.items()
            for node, address in locked.items()
        ]
        assert sorted(read_lock_lines(self.inventory)) == sorted(expected)


@pytest.mark.parametrize("seed", range(6))
def test_addresses_are_stable_unique_and_in_range(inventory, seed):
    set_networks(inventory, **NETWORKS).write_files({f"classes/{name}.yml": {} for name in CLASSES})
    model = LockModel(inventory, random.Random(seed))
    steps = [
        model.add_random_nodes,
        model.remove_random_node,
        model.rename_node,
        model.change_class,
        model.prune_addresses,
        model.release_addresses,
    ]
    for _ in range(50):
        step = (
            model.rng.choices(steps, weights=[3, 3, 2, 3, 1, 1])[0]
            if len(model.nodes) > 1
            else model.add_random_nodes
        )
        step()
        model.render_and_verify()
