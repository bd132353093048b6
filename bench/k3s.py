"""Times render on one k3s cluster whose nodes have two templates each, at growing sizes."""

import argparse
import shutil
import tempfile
from pathlib import Path

from timing import BINARY, REPOSITORY, measure_command, print_header, print_row, time_command

SERVER_COUNT = 3
NETWORKS = """
networks:
  admin: {cidr: 172.16.0.0/14, gateway: 172.16.0.1, dns: [172.16.0.1]}
  mgmt:
    cidr: 172.20.0.0/14
    vlan: 300
    hosts: [k3s_api]
    pools: {balancer: 172.23.0.1-172.23.0.99}
"""
# Ranges large enough for 131,072 nodes.
RANGES = """
parameters:
  _k3s:
    kube_controller_manager_args: {node-cidr-mask-size: 25}
    config: {cluster-cidr: 10.0.0.0/8, service-cidr: 192.168.0.0/16}
"""
# Every node looks up other nodes, which would expose quadratic cost.
SERVER_LOOKUP = """
{%- for server in nodes_with('role.server') %}
# {{ server.name }} {{ server.parameters._net.mgmt.address }}
{%- endfor %}
"""


def select_role(node_index: int) -> str:
    if node_index == 0:
        return "prime"
    if node_index < SERVER_COUNT:
        return "server"
    return "database" if node_index % 10 == 0 else "agent"


def write_cluster(root: Path, node_count: int) -> Path:
    """Writes a cluster with the example classes, which give each node a netplan file and a sysctl template."""
    for directory in ("classes", "templates"):
        shutil.copytree(REPOSITORY / directory, root / directory)
    with (root / "templates/sysctl.conf.j2").open("a") as template:
        template.write(SERVER_LOOKUP)
    (root / "classes/ranges.yml").write_text(RANGES)
    (root / "net_maps").mkdir()
    (root / "net_maps/north.yml").write_text(NETWORKS)
    (root / "nodes").mkdir()
    for node_index in range(node_count):
        role = select_role(node_index)
        classes = f"classes: [site.north, hardware.rack-server, cluster.lab, ranges, role.{role}]\n"
        parameters = f"parameters: {{_k3s: {{labels: {{rack: r{node_index // 40}}}}}}}\n"
        (root / f"nodes/n{node_index}.north.example.yml").write_text(classes + parameters)
    return root


def time_cluster(root: Path, node_count: int) -> None:
    command: list[str | Path] = [BINARY, "render"]
    time_command(command, root)  # locks the addresses
    file_count = sum(path.is_file() for path in (root / "rendered").rglob("*"))
    unchanged_timing = measure_command(command, root)
    initial_timing = measure_command(command, root, prepare=lambda: shutil.rmtree(root / "rendered"))
    for name, timing in (
        ("Into an empty directory", initial_timing),
        ("Again, with no change", unchanged_timing),
    ):
        per_node = f"{timing.cpu_seconds / node_count * 1000:.2f} ms"
        print_row(f"{node_count:,}", f"{file_count:,}", name, timing, per_node, f"{timing.peak_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10000])
    print_header("Nodes", "Files", "Render", "Time", "CPU for each node", "Peak memory")
    for node_count in parser.parse_args().nodes:
        with tempfile.TemporaryDirectory() as directory:
            time_cluster(write_cluster(Path(directory), node_count), node_count)


if __name__ == "__main__":
    main()
