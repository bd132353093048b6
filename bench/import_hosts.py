"""Times `import ansible` and `import csv` for growing numbers of hosts."""

import argparse
import os
import tempfile
from pathlib import Path

from timing import BINARY, PEERS, print_header, print_row, time_command

HOSTS_PER_RACK = 50


def write_sources(directory: Path, host_count: int) -> None:
    """Writes the same fleet as the Ansible inventory `ansible` and as `fleet.csv`."""
    variables_directory = directory / "ansible/group_vars"
    variables_directory.mkdir(parents=True)
    (variables_directory / "all.yml").write_text(
        "ntp: [a.example.org, b.example.org]\nlimits: {files: 1024}\n"
    )
    ini_lines = []
    csv_lines = ["name,role,site,ip,mac,serial"]
    for index in range(host_count):
        rack, slot = divmod(index, HOSTS_PER_RACK)
        if slot == 0:
            ini_lines.append(f"[rack{rack}]")
            (variables_directory / f"rack{rack}.yml").write_text(f"rack: {rack}\nlimits: {{files: 4096}}\n")
        address = f"10.{rack // 256}.{rack % 256}.{slot + 10}"
        mac = f"52:54:00:{rack // 256:02x}:{rack % 256:02x}:{slot:02x}"
        ini_lines.append(f"host{index} ansible_host={address} serial_number=S{index}")
        csv_lines.append(f"host{index},role{index % 5},rack{rack},{address},{mac},S{index}")
    (directory / "ansible/hosts").write_text("\n".join(ini_lines))
    (directory / "fleet.csv").write_text("\n".join(csv_lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[1250, 2500, 5000])
    os.environ["PATH"] = f"{PEERS / 'ansible-core/bin'}{os.pathsep}{os.environ['PATH']}"
    host_counts = parser.parse_args().hosts
    print_header("Source", "Hosts", "Time", "CPU time, with Ansible's", "CPU time per host")
    for kind, source in [("ansible", "ansible"), ("csv", "fleet.csv")]:
        for host_count in host_counts:
            with tempfile.TemporaryDirectory() as directory:
                write_sources(Path(directory), host_count)
                timing = time_command([BINARY, "import", kind, source, "imported"], Path(directory))
            per_host = f"{timing.cpu_seconds / host_count * 1000:.2f} ms"
            print_row(kind, host_count, timing, f"{timing.cpu_seconds:.2f} s", per_host)


if __name__ == "__main__":
    main()
