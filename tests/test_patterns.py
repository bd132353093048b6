"""The inventories of examples/patterns, and the examples in the pages on templates, node files and labs."""

import re
import shutil

import pytest

from k3s_support import read_config
from pages import run_page
from support import REPOSITORY, Inventory, assert_contains, skip_unless
from test_k3s_ansible import run_ansible
from test_k3s_kubernetes import BIN, build_kubelet_flags, is_accepted_by_kubelet


@pytest.mark.parametrize("page", ["templates.md", "node-files.md", "labs.md", "dhcp-dns.md"])
def test_page_examples_produce_the_documented_output(page, tmp_path):
    run_page(Inventory(tmp_path), f"docs/{page}")


def test_filter_tables_show_the_actual_results(inventory):
    rows = re.findall(
        r"^\| `(.* \\\| .*)` \| `(\S+)` \|$", (REPOSITORY / "docs/templates.md").read_text(), re.M
    )
    inventory.write_files(
        {"t.j2": " ".join("{{ " + expression.replace("\\|", "|") + " }}" for expression, _ in rows)}
    )
    assert inventory.run_expecting_success("expand", "t.j2").split() == [result for _, result in rows] != []


@pytest.fixture
def patterns_directory(tmp_path):
    return shutil.copytree(REPOSITORY / "examples/patterns", tmp_path / "patterns")


def test_pattern_examples_run_and_pass_strict_check(patterns_directory):
    run_page(Inventory(patterns_directory), "examples/patterns/README.md")
    for nodes_directory in patterns_directory.glob("*/nodes"):
        Inventory(nodes_directory.parent).run_expecting_success("check", "--strict")


def test_kubelet_accepts_the_provider_table_arguments(patterns_directory):
    skip_unless((BIN / "kubelet").exists(), "tools/install/kubernetes")
    inventory = Inventory(patterns_directory / "provider-table")
    inventory.write_files({"nodes/other.yml": {"classes": ["node"], "parameters": {"cloud_provider": "gce"}}})
    assert_contains(inventory.run_expecting_error("render"), "kubelet_args_by_provider", "gce")
    inventory.write_files(
        {"nodes/other.yml": {"classes": ["node"], "parameters": {"cloud_provider": "openstack"}}}
    )
    inventory.run_expecting_success("render")
    for node, max_pods in {"cloud1": 40, "metal1": 250, "other": 110}.items():
        flags = build_kubelet_flags(read_config(inventory, node))
        assert f"--max-pods={max_pods}" in flags and is_accepted_by_kubelet(patterns_directory, *flags)


def test_ansible_runs_the_rendered_playbook(patterns_directory):
    inventory = Inventory(patterns_directory / "first-boot")
    inventory.run_expecting_success("render")
    facts = {"default_ipv4": {"address": "192.0.2.7"}}
    inventory.write_files({"boot.yml": {"root": str(inventory.root / "machine"), "ansible_facts": facts}})
    inventory.write_files({"ansible.cfg": "[defaults]\ngathering = explicit\n"})
    playbook = "rendered/files/cloud1/etc/first-boot/playbook.yml"
    result = run_ansible(inventory, "ansible-playbook", "-i", "localhost,", "-e", "@boot.yml", playbook)
    assert result.returncode == 0, result.stdout + result.stderr
    lines = inventory.read_file("machine/etc/dnsmasq.d/cluster.conf").splitlines()
    assert lines == ["listen-address=192.0.2.7", "server=/cluster.local/10.43.0.10"]
    assert inventory.read_file("machine/etc/cloud/cloud.cfg.d/90-hostname.cfg") == "preserve_hostname: true\n"
