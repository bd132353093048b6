"""Runs real Salt, in a network namespace that has only a loopback interface."""

import contextlib
import json
import shutil
import subprocess
import time

from support import REPOSITORY, Inventory, build_environment, skip_unless
from wheel_build import get_peer_program, install_wheel

COMMON_OPTIONS = {
    "user": "root",
    "enable_fqdns_grains": False,
    "enable_gpu_grains": False,
    "metadata_server_grains": False,
    "ipv6": False,
    "master": "127.0.0.1",
    "interface": "127.0.0.1",
    "file_roots": {"base": [str(REPOSITORY / "examples/salt")]},
}
UNSHARE_NETWORK = ["unshare", "--map-root-user", "--net"]


class Salt:
    def __init__(self, version, directory):
        self.version = version
        self.directory = Inventory(directory)
        self.processes = contextlib.ExitStack()

    def __enter__(self):
        has_network = shutil.which("ip") and subprocess.run([*UNSHARE_NETWORK, "true"]).returncode == 0
        skip_unless(has_network, "network namespaces and iproute2")
        self.environment = build_environment(PYTHONPATH=str(install_wheel()))
        namespace_command = [*UNSHARE_NETWORK, "sh", "-c", "ip link set lo up && echo up && exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        namespace_process = self.processes.enter_context(subprocess.Popen(namespace_command, **pipes))
        assert namespace_process.stdout.readline() == b"up\n"
        self.nsenter_prefix = [
            "nsenter",
            f"--target={namespace_process.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        return self

    def __exit__(self, *_):
        self.processes.close()

    def write_config(self, role, **options):
        role_options = {
            "root_dir": str(self.directory.root / role),
            "pillar_roots": {"base": [str(self.directory.root)]},
        }
        self.directory.write_files({f"etc/{role}": COMMON_OPTIONS | role_options | options})

    def build_command(self, program, *arguments):
        return [
            *self.nsenter_prefix,
            get_peer_program(f"salt-{self.version}", program),
            "-c",
            self.directory.root / "etc",
            *arguments,
        ]

    def start_daemon(self, program):
        process = subprocess.Popen(self.build_command(program), env=self.environment)
        self.processes.callback(process.wait, 60)
        self.processes.callback(process.terminate)

    def run_program(self, program, *arguments):
        command = self.build_command(program, "--out=json", *arguments)
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=180)

    def run_for_result(self, program, *arguments):
        process = self.run_program(program, *arguments)
        assert process.stdout.startswith("{"), process.stdout + process.stderr
        (result,) = json.loads(process.stdout).values()
        return result

    def wait_for_minion(self, minion):
        deadline = time.monotonic() + 180
        while "true" not in self.run_program("salt", minion, "test.ping").stdout:
            assert time.monotonic() < deadline, self.read_master_log()
            time.sleep(1)

    def read_master_log(self):
        return self.directory.read_file("master/var/log/salt/master")

    def get_unmask_arguments(self):
        """Returns the arguments that stop Salt 3008 from masking pillar strings."""
        return ["unmask=True"] if self.version == "3008" else []
