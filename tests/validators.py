"""Runs netplan's generator, `dnsmasq --test` and `named-checkzone` on rendered node files."""

import re
import subprocess

from support import PEERS, build_environment, skip_unless

# Each program's installer in tools/install, and its path in that installer's directory.
PROGRAMS = {
    "netplan": ("netplan", "usr/libexec/netplan/generate"),
    "dnsmasq": ("netplan", "usr/sbin/dnsmasq"),
    "named-checkzone": ("dns-dhcp", "usr/bin/named-checkzone"),
    "nft": ("nftables", "usr/sbin/nft"),
    "busybox": ("dns-dhcp", "bin/busybox"),
}


def build_peer_command(program):
    """Returns the command prefix that runs `program` with its own libraries. Skips the test without it."""
    installer, path = PROGRAMS[program]
    root = PEERS / installer
    skip_unless((root / path).exists(), f"tools/install/{installer}")
    libraries = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
    return ["env", "LD_LIBRARY_PATH=" + ":".join(map(str, libraries)), str(root / path)]


def run_validator(program, *arguments):
    """Returns the stdout of `program`, which must succeed without a warning."""
    command = [*build_peer_command(program), *arguments]
    result = subprocess.run(command, env=build_environment(), capture_output=True, text=True, timeout=60)
    assert result.returncode == 0 and "WARNING" not in result.stderr, (
        arguments,
        result.stdout,
        result.stderr,
    )
    return result.stdout


def generate_networkd_units(directory):
    """Runs netplan with `directory` as its root, and returns the generated networkd units by name."""
    run_validator("netplan", "--root-dir", directory)
    return {
        path.name.removeprefix("10-netplan-"): path.read_text()
        for path in directory.glob("run/systemd/network/*")
    }


def validate_dnsmasq_file(path):
    run_validator("dnsmasq", "--test", f"--conf-file={path}")


def validate_zone_file(path):
    """Returns the records of the zone file `path` as BIND parses them: `(name, type, data)` tuples."""
    zone = re.search(r"^\$ORIGIN (\S+)", path.read_text(), re.MULTILINE)[1]
    # `-i local` keeps the integrity checks from querying DNS for names outside the zone.
    output = run_validator("named-checkzone", "-i", "local", "-k", "fail", "-D", "-o", "-", zone, path)
    rows = [line.split(maxsplit=4) for line in output.splitlines() if re.search(r"\sIN\s", line)]
    return [(name, record_type, data) for name, _, _, record_type, data in rows]


def validate_rendered_files(output_directory):
    """Validates each node's `/etc/netplan`, `/etc/dnsmasq.d/*` and `*.zone`. Returns the count of each."""
    files = output_directory / "files"
    netplan_roots = [path.parent.parent for path in files.glob("*/etc/netplan")]
    dnsmasq_files = list(files.glob("*/etc/dnsmasq.d/*"))
    zone_files = list(files.glob("**/*.zone"))
    for root in netplan_roots:
        generate_networkd_units(root)
    for path in dnsmasq_files:
        validate_dnsmasq_file(path)
    for path in zone_files:
        validate_zone_file(path)
    return {"netplan": len(netplan_roots), "dnsmasq": len(dnsmasq_files), "zone": len(zone_files)}
