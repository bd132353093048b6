"""Times `render` with netplan files for a fleet with 20 nodes in each rack, at three sizes."""

import argparse
import ipaddress
import json
import shutil
import tempfile
from pathlib import Path

from timing import BINARY, print_header, print_row, time_command

NODES_PER_RACK = 20
SERVER_CLASS = {
    "parameters": {
        "_bonds": {"bond0": {"interfaces": ["eno1", "eno2"], "mode": "802.3ad"}},
        "_files": {"/etc/netplan/60-reclassify.yaml": {"generator": "netplan"}},
    }
}
LINK_KEYS = {"gateway": 1, "range": "10..39", "interface": "bond0", "vlan": 300, "mtu": 9000}
SHAPES = {
    "per": "One network with `per`",
    "maps": "A map for each rack",
    "networks": "A network for each rack",
}


def create_maps(shape: str, rack_count: int) -> dict[str, object]:
    """Returns the content of each map by its name. Every shape gives each rack one dual-stack subnet."""
    if shape == "per":
        supernets = [{"from": "10.0.0.0/8", "prefix": 26}, {"from": "fd00::/32", "prefix": 64}]
        return {"site": {"networks": {"mgmt": {"cidr": supernets, "per": "rack", **LINK_KEYS}}}}
    blocks = ipaddress.ip_network("10.0.0.0/8").subnets(new_prefix=26)
    networks = {
        f"r{rack}": {"cidr": [str(next(blocks)), f"fd00:0:0:{rack:x}::/64"], **LINK_KEYS}
        for rack in range(rack_count)
    }
    if shape == "maps":
        return {rack: {"nodes": [f"{rack}-*"], "networks": {"mgmt": keys}} for rack, keys in networks.items()}
    return {"site": {"networks": {rack: {"nodes": [f"{rack}-*"], **keys} for rack, keys in networks.items()}}}


def write_inventory(root: Path, shape: str, rack_count: int) -> None:
    files = {f"net_maps/{name}.yml": content for name, content in create_maps(shape, rack_count).items()}
    files["classes/server.yml"] = SERVER_CLASS
    for rack in range(rack_count):
        for number in range(NODES_PER_RACK):
            files[f"nodes/r{rack}-n{number}.yml"] = {
                "classes": ["server"],
                "parameters": {"rack": f"r{rack}"},
            }
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(json.dumps(content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--racks", type=int, default=500, help="the largest size")
    largest_rack_count = parser.parse_args().racks
    print_header("Maps", "Racks", "Nodes", "First render", "Locked render", "CPU per node", "Memory")
    for shape, title in SHAPES.items():
        for rack_count in (largest_rack_count // 4, largest_rack_count // 2, largest_rack_count):
            node_count = rack_count * NODES_PER_RACK
            with tempfile.TemporaryDirectory() as directory:
                root = Path(directory)
                write_inventory(root, shape, rack_count)
                first = time_command([BINARY, "render"], root)
                shutil.rmtree(root / "rendered")
                locked = time_command([BINARY, "render", "--locked"], root)
                assert len(list(root.glob("rendered/files/*/etc/netplan/*.yaml"))) == node_count
            cpu_per_node = f"{locked.cpu_seconds / node_count * 1e6:.0f} µs"
            print_row(
                title, rack_count, f"{node_count:,}", first, locked, cpu_per_node, f"{locked.peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
