"""The OPNFV Fuel model, unmodified. Set RECLASSIFY_EVERY_SCENARIO to test every lab with every scenario."""

import itertools
import json
import os
import re
import shutil
import subprocess

import pytest

from corpora import assert_same_nodes, list_directories, load_expected_nodes
from differential import get_reference_python
from fuel import (
    LABS,
    SCENARIOS,
    build_conf,
    build_model_flags,
    expand_with_jinja2,
    get_fuel_path,
    get_pdf_path,
)
from support import REPOSITORY, Inventory, assert_contains, load_yaml, skip_unless

CASES = list_directories("corpus/fuel/cases")
ADDRESS_PLAN_TEMPLATE = "model/classes/cluster/all-mcp-arch-common/opnfv/init.yml.j2"
DEFAULT_CASE = "lf-pod2--os-nosdn-nofeature-ha"


def build_case_flags(case, lab=None):
    case_lab, _, scenario = case.partition("--")
    return build_model_flags(lab or case_lab, get_fuel_path(f"cases/{case}/vars.yaml"), scenario)


def build_render_command(model, domain, output_directory):
    node_flags = ["--generate-from", f"cfg01.{domain}", "--node", f"*.{domain}"]
    return ["render", model / "nodes", "--out", output_directory, "-o", "json", *node_flags]


def load_rendered_nodes(output_directory):
    return {path.stem: json.loads(path.read_text()) for path in (output_directory / "nodes").iterdir()}


@pytest.mark.parametrize("case", CASES)
def test_render_matches_expected_nodes_without_modifying_the_model(case, tmp_path):
    expected = load_expected_nodes(get_fuel_path(f"cases/{case}/expected/nodes"))
    initial_snapshot = Inventory(get_fuel_path()).take_snapshot("model")
    domain = next(iter(expected)).partition(".")[2]
    Inventory(tmp_path).run_expecting_success(
        *build_render_command(get_fuel_path("model"), domain, "out"), *build_case_flags(case)
    )
    assert_same_nodes(load_rendered_nodes(tmp_path / "out"), expected)
    assert Inventory(get_fuel_path()).take_snapshot("model") == initial_snapshot


@pytest.mark.parametrize("case", CASES[::3])
def test_expand_output_equals_jinja2_output(case, tmp_path):
    expected = get_fuel_path(f"cases/{case}/expected/expanded")
    paths = [path.relative_to(expected) for path in expected.rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        text = Inventory(tmp_path).run_expecting_success(
            "expand", get_fuel_path(f"{path}.j2"), *build_case_flags(case)
        )
        assert text + "\n" * (path.name == "pod_config.yml") == (expected / path).read_text(), path


@pytest.mark.parametrize("lab", LABS)
def test_address_plan_matches_expected_addresses(lab, tmp_path):
    result = Inventory(tmp_path).run_command(
        "expand", get_fuel_path(ADDRESS_PLAN_TEMPLATE), *build_case_flags(DEFAULT_CASE, lab)
    )
    reason = json.loads(get_fuel_path("addresses/derived/_unrenderable.json").read_text()).get(lab)
    if reason:
        assert result.returncode == 1
        missing_key = reason.split("'")[-2]
        assert_contains(
            result.stderr, f".{missing_key}` is undefined", "net_map.j2:", f"idf-{get_pdf_path(lab).name}"
        )
    else:
        plan = json.loads(get_fuel_path(f"addresses/{lab}.json").read_text())
        assert load_yaml(result.stdout)["parameters"]["_param"] == plan


@pytest.fixture(scope="module")
def plain_model(tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("plain") / "model"
    shutil.copytree(
        get_fuel_path("model"),
        model_directory,
        ignore=shutil.ignore_patterns("*.j2"),
        copy_function=shutil.copyfile,
    )
    for directory in [model_directory, *model_directory.glob("**/")]:
        directory.chmod(0o700)
    return model_directory


@pytest.fixture(scope="module")
def render_with_reclass(plain_model):
    """Yields a function that renders a master node and the nodes that it generates with reclass."""
    skip_unless(get_reference_python("reclass").exists(), "tools/install/reclass")
    command = [get_reference_python("reclass"), REPOSITORY / "tools/fuel_oracle.py", plain_model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as oracle:

        def render_deployment(master):
            print(master, file=oracle.stdin, flush=True)
            return json.loads(oracle.stdout.readline())

        yield render_deployment


LAB_SCENARIO_PAIRS = list(zip(LABS[::2], itertools.cycle(SCENARIOS[::-1])))
if os.environ.get("RECLASSIFY_EVERY_SCENARIO"):
    LAB_SCENARIO_PAIRS = [(lab, scenario) for scenario in SCENARIOS for lab in LABS]


@pytest.mark.parametrize(("lab", "scenario"), LAB_SCENARIO_PAIRS)
def test_lab_and_scenario_match_jinja2_and_reclass(lab, scenario, plain_model, render_with_reclass, tmp_path):
    scenario_variables = {"MCP_DEPLOY_SCENARIO": scenario, "MCP_VCP": int(scenario.endswith("-ha"))}
    inventory = Inventory(tmp_path)
    inventory.write_files(
        {
            "vars.yaml": load_yaml(get_fuel_path(f"cases/{DEFAULT_CASE}/vars.yaml").read_text())
            | scenario_variables
        }
    )
    flags = build_model_flags(lab, tmp_path / "vars.yaml", scenario)
    try:
        conf = build_conf(lab, tmp_path / "vars.yaml", scenario)
    except Exception:
        assert_contains(
            inventory.run_expecting_error(
                *build_render_command(get_fuel_path("model"), "mcp-ovs-ha.local", "out"), *flags
            ),
            ".j2:",
        )
        print("outcome: Jinja2 rejects the scenario")
        return
    for template in get_fuel_path("model").rglob("*.j2"):
        try:
            text = expand_with_jinja2(template, conf)
        except Exception:
            # Invalid YAML, so that reclass fails if a node needs this class.
            text = "[fails in Jinja2"
        (plain_model / template.relative_to(get_fuel_path("model")).with_suffix("")).write_text(text)
    domain = conf["cluster"]["domain"]
    reclass_result = render_with_reclass(f"cfg01.{domain}")
    command = [*build_render_command(get_fuel_path("model"), domain, "out"), *flags]
    if "nodes" in reclass_result:
        inventory.run_expecting_success(*command)
        assert_same_nodes(load_rendered_nodes(tmp_path / "out"), reclass_result["nodes"])
        print(f"outcome: {len(reclass_result['nodes'])} nodes are equal")
    else:
        print("outcome: reclass fails:", reclass_result["refused"].splitlines()[:6])
        # Some scenarios need a value that the lab lacks, although every template expands.
        unresolved = re.search(r"Cannot resolve \$\{(.*?)\}", reclass_result["refused"])
        assert_contains(inventory.run_expecting_error(*command), unresolved[1] if unresolved else ".j2:")
