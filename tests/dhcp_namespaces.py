"""Runs dnsmasq and DHCP clients in network namespaces that have no link to the outside."""

import contextlib
import os
import shutil
import subprocess
import time

from support import skip_unless
from validators import build_peer_command

TIMEOUT_SECONDS = 30
LEASE_SCRIPT = """#!/bin/sh
[ "$1" = bound ] || exit 0
for key in ip subnet router dns domain hostname mtu boot_file bootfile; do
  eval "echo lease $key \\$$key"
done
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timeout"
        time.sleep(0.05)


class Namespace:
    """A network namespace that exists as long as the process `pid`."""

    def __init__(self, pid):
        self.pid = pid
        self.prefix = ["nsenter", f"--target={pid}", "--net"]

    def run_command(self, *command):
        result = subprocess.run([*self.prefix, *command], capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def run_ip(self, arguments):
        self.run_command("ip", *arguments.split())

    def connect_to(self, peer, device, peer_device):
        self.run_ip(f"link add {device} type veth peer name {peer_device} netns {peer.pid}")
        self.run_ip(f"link set {device} up")
        peer.run_ip(f"link set {peer_device} up")

    def query_dns(self, name, server):
        return self.run_command(*build_peer_command("busybox"), "nslookup", name, server)


class IsolatedNetwork(contextlib.ExitStack):
    """Owns namespaces and the processes in them, and ends these on exit."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        has_tools = all(map(shutil.which, ["unshare", "nsenter", "ip"]))
        can_unshare = has_tools and subprocess.run(["unshare", "--net", "true"]).returncode == 0
        skip_unless(can_unshare, "permission to create network namespaces")

    def start_process(self, *command):
        process = self.enter_context(subprocess.Popen(command))
        self.callback(process.kill)
        return process

    def create_namespace(self):
        pid = self.start_process("unshare", "--net", "sleep", "300").pid
        # Until `unshare` has switched, entering the process's namespace would enter the host's.
        wait_until(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        namespace = Namespace(pid)
        namespace.run_ip("link set lo up")
        return namespace

    def start_dnsmasq(self, namespace, *arguments):
        log = self.directory / f"dnsmasq-{namespace.pid}.log"
        flags = ["--no-daemon", "--no-resolv", "--no-hosts", "--leasefile-ro", f"--log-facility={log}"]
        process = self.start_process(*namespace.prefix, *build_peer_command("dnsmasq"), *flags, *arguments)
        wait_until(lambda: process.poll() is not None or (log.exists() and "started" in log.read_text()))
        assert process.poll() is None

    def request_lease(self, namespace, device, mac, *flags):
        """Returns the fields of the lease that a client with `mac` gets on `device`."""
        script = self.directory / "print-lease"
        script.write_text(LEASE_SCRIPT)
        script.chmod(0o755)
        namespace.run_ip(f"link set {device} address {mac}")
        client = [
            *build_peer_command("busybox"),
            "udhcpc",
            "-f",
            "-q",
            "-n",
            "-T",
            "1",
            "-t",
            "15",
            "-O",
            "mtu",
        ]
        output = namespace.run_command(*client, "-i", device, "-s", script, *flags)
        rows = [line.split(maxsplit=2) for line in output.splitlines() if line.startswith("lease ")]
        return {row[1]: row[2] for row in rows if len(row) == 3}
