"""The example of docs/company.md, and random maps and hardware, against the real validators."""

import ipaddress
import random
import re
import shutil

from pages import extract_files, run_consoles
from support import REPOSITORY, Inventory
from validators import generate_networkd_units, validate_rendered_files, validate_zone_file

EXAMPLE = REPOSITORY / "examples/company"
RANDOM_INVENTORY_COUNT = 100


def test_company_page_matches_the_example(inventory):
    shutil.copytree(EXAMPLE, inventory.root, dirs_exist_ok=True)
    for name, text in extract_files("docs/company.md").items():
        assert text == inventory.read_file(name)
    run_consoles(inventory, "docs/company.md")


def test_company_files_are_accepted_by_the_validators(inventory):
    shutil.copytree(EXAMPLE, inventory.root, dirs_exist_ok=True)
    committed_lock = inventory.read_file("net_maps/company.lock")
    (inventory.root / "net_maps/company.lock").unlink()
    inventory.run_expecting_success("render")
    inventory.run_expecting_success("check", "--strict")
    assert inventory.read_file("net_maps/company.lock") == committed_lock
    assert validate_rendered_files(inventory.root / "rendered") == {"netplan": 40, "dnsmasq": 1, "zone": 3}

    network_map = inventory.read_file("net_maps/company.yml")
    assert re.findall(r"/\d+", network_map) == re.findall(r"from: \S+?(/\d+)", network_map)
    dhcp_config = inventory.read_file("rendered/files/fra-dhcp1/etc/dnsmasq.d/company.conf")
    assert (dhcp_config.count("dhcp-range="), dhcp_config.count("dhcp-host=")) == (6 * 2 + 3, 40 * 2)
    records = validate_zone_file(inventory.root / "rendered/files/fra-dns1/etc/bind/corp.example.zone")
    assert sum(record_type == "A" for _, record_type, _ in records) == 40 * 2


class RandomInventory:
    """Builds the files of an inventory. Most choices are valid, so that many inventories pass `check`."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def choose_value(self, usual_values, risky_values):
        return self.random.choice(risky_values if self.random.random() < 0.04 else usual_values)

    def choose_keys(self, **choices):
        """Returns a value for each key from its usual and risky values, and omits the keys that get `None`."""
        values = {key: self.choose_value(*values) for key, values in choices.items()}
        return {key: value for key, value in values.items() if value is not None}

    def build_network(self, index):
        ipv4 = self.choose_value(
            [f"10.{index}.0.0/24", {"from": "10.128.0.0/16", "prefix": 26}],
            ["10.0.0.0/8", f"10.{index}.0.0/30"],
        )
        ipv6 = self.choose_value(
            [f"fd00:{index}::/64", {"from": "fd80::/48", "prefix": 64}], [f"fd00:{index}::/48"]
        )
        cidrs = self.random.choice([[ipv4], [ipv4], [ipv6], [ipv4, ipv6]])
        has_supernets = all(isinstance(cidr, dict) for cidr in cidrs)
        destination = "fd99::/48" if cidrs == [ipv6] else "172.20.0.0/16"
        if index > 0 and self.random.random() < 0.15:
            return {"cidr": cidrs, "gateway": 1, "bmc": True, "domain": f"oob{index}.example"}
        return {"cidr": cidrs} | self.choose_keys(
            per=([None, "_param:rack"] if has_supernets else [None], [None]),
            gateway=([1, -1], [None, 0]),
            default_route=([index == 0 or None], [True, False, None]),
            pools=([None, {"dhcp": "40..50"}], [{"dhcp": "1..5"}]),
            interface=(
                ["bond0", "eno3", "enp129s0f1np1", None],
                ["eno1", "br0", "bond0.11", "a b", "7", "no", "lo"],
            ),
            vlan=([10 + index] if index else [None, 10], [None, 10, 11, 4094]),
            bridge=([None, None, f"br{index}"], ["br0", "bond0", "eno3", "a-very-long-bridge"]),
            device=([None], ["eno3", "lan", "on", "a#b"]),
            mtu=([None, 1400, 9000], [68, 1279, 65535]),
            dns=([None, ["192.0.2.53"], ["192.0.2.53", "2001:db8::53"]], [["192.0.2.53"] * 2]),
            domain=([f"n{index}.example"], [None, "n0.example", "N0.Example.", "under_score.example"]),
            hosts=([None, [f"k3s_api{index}"]], [["web"], ["-"], ["a b"], ["x" * 70]]),
            routes=(
                [None, [{"to": destination, "metric": index}], [{"to": f"net{index}", "via": 3}]],
                [[{"to": "0.0.0.0/0"}], [{"to": "::/0", "metric": 5}], [{"to": "net0", "via": "10.0.0.9"}]],
            ),
        )

    def build_node(self, node_index, networks):
        overrides = {}
        for index, (name, network) in enumerate(networks.items()):
            mac = f"02:00:00:00:{node_index:02x}:{index:02x}"
            overrides[name] = self.choose_keys(
                mac=(
                    [mac, None] if "interface" in network else [mac],
                    ["02:00:00:00:00:00", None, mac.upper()],
                ),
                mtu=([None], [1500, 9216]),
            )
        bond = self.choose_keys(
            interfaces=(
                [["eno1", "eno2"], ["eno1", f"02:00:00:01:{node_index:02x}:00"]],
                [["eno1", "eno3"], ["bond0"]],
            ),
            mode=(
                [None, "802.3ad", "balance-rr", "balance-xor", "broadcast", "balance-tlb", "balance-alb"],
                ["lacp"],
            ),
            hash_policy=([None, "layer3+4", "encap2+3"], ["layer4"]),
            lacp_rate=([None], ["fast"]),
            mtu=([None, 9000], [1000]),
        )
        files = {"/etc/netplan/60-reclassify.yaml": {"generator": "netplan"}}
        if node_index == 0:
            files["/etc/dnsmasq.d/dhcp.conf"] = {
                "generator": "dnsmasq",
                "options": {"networks": list(networks)},
            }
            reverse_zone = "10.in-addr.arpa" if "10." in str(networks["net0"]["cidr"]) else "d.f.ip6.arpa"
            for zone in ("example", reverse_zone):
                files[f"/etc/bind/{zone}.zone"] = {
                    "generator": "dns_zone",
                    "options": {"zone": zone, "serial": 1},
                }
        rack = self.choose_value(["r1", "r2", 3], ["Rack 1", "r_1"])
        return {
            "parameters": {
                "_param": {"rack": rack},
                "_bonds": {"bond0": bond},
                "_net": overrides,
                "_files": files,
            }
        }

    def build_files(self):
        networks = {f"net{index}": self.build_network(index) for index in range(self.random.randint(1, 4))}
        files = {"net_maps/site.yml": {"networks": networks}}
        for index in range(self.random.randint(1, 3)):
            name = self.choose_value(
                [f"web{index}", f"db_{index}", f"n{index}.fra.example"], ["42", "ignore", "Web", "é"]
            )
            files[f"nodes/{name}.yml"] = self.build_node(index, networks)
        return files


def assert_units_match_parameters(inventory, node):
    """netplan configures exactly the host's addresses, and at most one default route for each family."""
    networks = inventory.run_json("show", node, "_net").values()
    host_networks = [network for network in networks if not network.get("bmc")]
    expected = [
        network[key] for network in host_networks for key in ("address", "address6") if key in network
    ]
    text = "".join(generate_networkd_units(inventory.root / "rendered/files" / node).values())
    addresses = re.findall(r"^Address=(\S+)/", text, re.MULTILINE)
    assert sorted(map(str, map(ipaddress.ip_address, addresses))) == sorted(expected)
    assert len(re.findall(r"Destination=0.0.0.0/0\nGateway=\S+\n(?!Metric)", text)) <= 1


def test_random_inventory_is_refused_by_check_or_accepted_by_the_validators(tmp_path):
    accepted_count = 0
    for seed in range(RANDOM_INVENTORY_COUNT):
        files = RandomInventory(seed).build_files()
        inventory = Inventory(tmp_path / f"seed-{seed}").write_files(files)
        if inventory.run_command("check").returncode != 0:
            inventory.run_expecting_error("render")
            continue
        inventory.run_expecting_success("render")
        counts = validate_rendered_files(inventory.root / "rendered")
        assert counts["netplan"] == len(files) - 1, seed
        assert_units_match_parameters(inventory, next(inventory.root.glob("nodes/*")).stem)
        accepted_count += counts["dnsmasq"] == 1 and counts["zone"] == 2
    assert RANDOM_INVENTORY_COUNT / 4 < accepted_count < RANDOM_INVENTORY_COUNT * 0.9
