"""Runs the examples of the k3s pages, and checks that all settings and fields are documented."""

import json
import re
import shlex
import shutil

from k3s_support import TRIO, read_plan, write_cluster
from pages import read_page, run_page
from support import REPOSITORY, Inventory
from test_k3s_ansible import RUNNER, list_restarted_nodes, run_ansible


def rehearse_block(inventory, block):
    """Runs the `ansible-playbook` command `block` as a rehearsal, and returns its stdout."""
    rehearsal = json.dumps({"rehearsal": str(inventory.root / "machines")})
    command = shlex.split(block.replace("$PWD", shlex.quote(str(inventory.root))))
    result = run_ansible(inventory, *command, "-c", "local", "-e", rehearsal)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_walkthrough_restarts_documented_nodes(tmp_path):
    inventory = Inventory(tmp_path)
    shutil.copytree(RUNNER, tmp_path / "runner")
    restarted_nodes = []

    def run_rehearsal(block):
        restarted_nodes.append(" ".join(list_restarted_nodes(rehearse_block(inventory, block))))

    run_page(inventory, "docs/k3s-walkthrough.md", run_rehearsal)
    assert restarted_nodes == ["s1 s2 s3", "a1", "s1 s2 s3 a1", "s2 s3 s4 a1"]


def test_procedures_remove_readdress_and_restart_documented_nodes(inventory):
    shutil.copytree(RUNNER, inventory.root / "runner")
    actions = []

    def run_rehearsal(block):
        output = rehearse_block(inventory, block)
        actions.append(" ".join(list_restarted_nodes(output) + re.findall(r"Removing s2: (\w+)", output)))

    run_page(inventory, "docs/k3s-procedures.md", run_rehearsal)
    assert actions == ["s1 drain delete stop delete", "s1 s2"]


def test_unsafe_changes_example_output_is_current(inventory):
    run_page(inventory, "docs/unsafe-changes.md")


def test_reference_example_output_is_current(tmp_path):
    run_page(Inventory(tmp_path), "docs/k3s.md")


def test_reference_documents_every_setting_and_code():
    source = "".join(path.read_text() for path in (REPOSITORY / "src/k3s").glob("*.rs"))
    settings = re.findall(r'"(\w+)"', re.search(r"const KEYS: \[&str.*?\];", source, re.S)[0])
    variants = re.findall(r"Code::(K3s\w+)", source)
    codes = [re.sub(r"(?<!^)(?=[A-Z])", "-", variant).lower() for variant in variants]
    names = {*settings, *codes, *re.findall(r'"(\w+_args)", "', source)}
    assert len(names) > 40 and [name for name in names if f"`{name}`" not in read_page("docs/k3s.md")] == []


def test_plan_schema_documents_every_field(inventory):
    def collect_field_names(value):
        if isinstance(value, dict):
            return set(value).union(
                *(collect_field_names(item) for key, item in value.items() if key != "labels")
            )
        return set().union(*map(collect_field_names, value)) if isinstance(value, list) else set()

    write_cluster(inventory, TRIO, {"taints": ["a:NoSchedule"]}).run_expecting_success("render")
    assert [
        name
        for name in collect_field_names(read_plan(inventory))
        if f"`{name}`" not in read_page("docs/k3s-plan.md")
    ] == []
