"""Loads a ruleset in a new network namespace, and connects to it from a second one over a veth pair.

Run it under `unshare --net`. Its argument is JSON: the command that loads the ruleset, and a list
of `[source, destination, port]`. It prints the probes that connect.
"""

import ctypes
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000
CONNECT_TIMEOUT_SECONDS = 3


def run_ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def configure_device(device, addresses):
    for address in addresses:
        run_ip(f"address add {address}/{'64 nodad' if ':' in address else '24'} dev {device}")
    run_ip(f"link set {device} up")


def can_connect(probe):
    source, destination, port = probe
    try:
        socket.create_connection((destination, port), CONNECT_TIMEOUT_SECONDS, (source, 0)).close()
    except TimeoutError:
        return False
    return True


def main():
    load_command, probes = json.loads(sys.argv[1])
    sources, destinations, ports = map(set, zip(*probes, strict=True))
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    # The second load must replace the first.
    for _ in range(2):
        subprocess.run(load_command, check=True)
    listeners = [
        socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True) for port in ports
    ]

    # A child stays in the server's namespace, while this process moves to the client's.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as server_process:
        server_namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        libc = ctypes.CDLL(None)
        assert libc.unshare(CLONE_NEWNET) == 0
        client_namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        run_ip(f"link add client type veth peer name server netns {server_process.pid}")
        configure_device("client", sources)
        assert libc.setns(server_namespace, CLONE_NEWNET) == 0
        configure_device("server", destinations)
        assert libc.setns(client_namespace, CLONE_NEWNET) == 0
        with ThreadPoolExecutor(len(probes)) as executor:
            results = list(executor.map(can_connect, probes))
    for listener in listeners:
        listener.close()
    print(json.dumps([probe for probe, is_connected in zip(probes, results, strict=True) if is_connected]))


if __name__ == "__main__":
    main()
