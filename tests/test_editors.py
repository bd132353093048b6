"""The language server in headless Neovim, and the packaging of the VS Code extension."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from fuel import build_model_flags, get_fuel_path
from lsp_client import LspClient
from pages import list_blocks
from support import BINARY, PEERS, REPOSITORY, Inventory, assert_contains, build_environment, skip_unless

NEOVIM = PEERS / "neovim/bin/nvim"
EXTENSION_MODULES = PEERS / "vscode-extension/node_modules"
LINE_PREFIX = '  greeting: "héllo 😀 世界 '


def run_neovim_session(root, directory, scenario):
    """Runs neovim_session.lua with the setup lines of the docs, and returns its results."""
    skip_unless(NEOVIM.exists(), "Neovim (tools/install/neovim)")
    [setup] = list_blocks("docs/editors.md", "lua")
    (directory / "setup.lua").write_text(setup)
    (directory / "scenario.json").write_text(json.dumps(scenario | {"command": [str(BINARY), "lsp"]}))
    paths = [directory / name for name in ("setup.lua", "scenario.json", "results.json")]
    command = [NEOVIM, "--clean", "--headless", "-n", "-l", REPOSITORY / "tests/neovim_session.lua", *paths]
    environment = build_environment(XDG_STATE_HOME=str(directory), XDG_CACHE_HOME=str(directory))
    result = subprocess.run(
        command,
        cwd=root,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(paths[2].read_text())


def check_neovim_session(root, directory, scenario, node):
    """`scenario` names a file of `node`, a class that the file includes, and a key of `_param`."""
    inventory = Inventory(root)
    key, class_name = scenario["key"], scenario["class"]
    value = inventory.run_json("show", node, f"_param:{key}")
    class_stem = root / "classes" / class_name.replace(".", "/")
    results = run_neovim_session(root, directory, scenario)

    assert results["encoding"] == scenario["encoding"]
    assert results["diagnostic"] == {"code": "unresolved-reference", "text": f"${{_param:{key}x}}"}
    assert results["fixed_line"] == f'{LINE_PREFIX}${{_param:{key}}}"'
    assert_contains(results["hover"], f"\n{value}\n", ".yml:")
    assert results["inlay_hint"].startswith("= ")
    for locations in (results["definitions"], results["references"]):
        assert {location["text"] for location in locations} == {key}
    assert len(results["references"]) > 1
    assert results["class_definitions"][0]["path"] in (f"{class_stem}.yml", f"{class_stem}/init.yml")
    [parameters] = [symbol for symbol in results["document_symbols"] if symbol["name"] == "parameters"]
    assert parameters["children"][0]["name"] == "greeting"
    assert results["workspace_symbols"][0]["name"] == class_name
    assert results["completed_line"] == f"{LINE_PREFIX}${{_param:{key} "
    assert (results["renamed_key"], results["renamed_class"]) == (key, class_name)
    assert results["renamed_line"] == f'{LINE_PREFIX}${{_param:renamed_key}}"'

    renamed_node = inventory.run_json("show", node)
    assert renamed_node["parameters"]["greeting"] == f"héllo 😀 世界 {value}"
    assert key not in renamed_node["parameters"]["_param"]
    assert "renamed.class" in renamed_node["classes"] and class_name not in renamed_node["classes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_neovim_uses_each_feature_on_example(tmp_path, encoding):
    root = tmp_path / "an inventory é"
    for name in ("classes", "nodes", "net_maps", "templates"):
        shutil.copytree(REPOSITORY / name, root / name)
    scenario = {"file": "classes/site/north.yml", "key": "timezone", "class": "common", "encoding": encoding}
    check_neovim_session(root, tmp_path, scenario, "ctl01.north.example")


def test_neovim_uses_each_feature_on_fuel(tmp_path):
    get_fuel_path()
    root = tmp_path / "fuel"
    subprocess.run([sys.executable, REPOSITORY / "bench/make_fuel_fleet.py", root], check=True)
    scenario = {
        "file": "classes/cluster/mcp-odl-ha/openstack/compute.yml",
        "key": "openstack_version",
        "class": "cluster.mcp-common-ha.openstack_compute",
        "encoding": "utf-16",
    }
    check_neovim_session(root, tmp_path, scenario, min(root.glob("nodes/_generated/cmp001.*")).stem)


def test_hover_in_template_of_fuel_model():
    scenario = "os-nosdn-nofeature-ha"
    flags = build_model_flags("lf-pod2", get_fuel_path(f"cases/lf-pod2--{scenario}/vars.yaml"), scenario)
    command = [BINARY, "lsp", *flags, "--generate-from", "cfg01.mcp-ovs-ha.local"]
    client = LspClient(command, get_fuel_path("model"), build_environment())
    name = "classes/cluster/all-mcp-arch-common/opnfv/init.yml.j2"
    hover = client.request_at("hover", name, "opnfv_net_public_‸gw:")
    assert client.shut_down() == 0
    assert_contains(hover["contents"]["value"], "```yaml\n", "172.30.10.", "init.yml.j2:")


def test_vscode_extension_is_packaged(tmp_path):
    skip_unless(EXTENSION_MODULES.exists(), "the extension's dependencies (tools/install/vscode-extension)")
    directory = tmp_path / "vscode"
    shutil.copytree(REPOSITORY / "editors/vscode", directory, ignore=shutil.ignore_patterns("node_modules"))
    (directory / "node_modules").symlink_to(EXTENSION_MODULES)
    result = subprocess.run(["npm", "run", "package"], cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    with zipfile.ZipFile(directory / "reclassify.vsix") as archive:
        manifest = json.loads(archive.read("extension/package.json"))
        bundle = archive.read(f"extension/{manifest['main']}").decode()
    assert_contains(bundle, "function activate(", "textDocument/hover")
    assert 'require("vscode-languageclient' not in bundle
