import shutil
import subprocess

import pytest

from conformance_cases import to_comparable
from support import Inventory, assert_contains, build_environment, get_shared_path, load_yaml
from wheel_build import get_peer_program, install_wheel

PROJECT = {
    "inventory/classes/common.yml": """
        parameters:
          kapitan:
            vars: {target: '${_reclass_:name:full}'}
            compile:
              - {input_type: jinja2, input_paths: [templates], output_path: '${_reclass_:name:path}'}
          settings: {debug: yes, mode: 0550, ports: [80], limits: {cpu: 1}}
          peers: $[ exports:address ]
        exports:
          address: ${address}
        """,
    "inventory/targets/eu/web.yml": """
        classes: [common]
        parameters: {address: 10.0.0.1, settings: {ports: [443], limits: null}}
        """,
    "inventory/targets/db.yml": {"classes": ["common"], "parameters": {"address": "10.0.0.2"}},
    "templates/app.conf": """
        {{ inventory.parameters._reclass_.name.short }} {{ inventory.classes }}
        {{ inventory.parameters.settings | tojson }} {{ inventory.parameters.peers | tojson }}
        {{ inventory_global.db.parameters.address }}
        """,
}


def run_kapitan(directory, *arguments, uses_reclassify):
    launcher = [get_peer_program("kapitan", "python"), install_wheel() / "bin/reclassify-kapitan"]
    command = [*(launcher if uses_reclassify else [get_peer_program("kapitan", "kapitan")]), *arguments]
    variables = build_environment(PYTHONPATH=str(install_wheel()))
    return subprocess.run(command, cwd=directory, env=variables, capture_output=True, text=True)


def test_compile_output_matches_default_backend(tmp_path):
    compiled = []
    for uses_reclassify in (False, True):
        project = Inventory(tmp_path / str(uses_reclassify)).write_files(PROJECT).root
        result = run_kapitan(
            project, "compile", "--compose-target-name", "-p", "1", uses_reclassify=uses_reclassify
        )
        assert result.returncode == 0, result.stderr
        files = [path for path in (project / "compiled").rglob("*") if path.is_file()]
        compiled.append({path.relative_to(project): path.read_text() for path in files})
    assert len(compiled[0]) == 2 and compiled[1] == compiled[0]


@pytest.mark.parametrize("name", ["kapitan-kubernetes", "kapitan-terraform"])
def test_example_inventories_match_default_backend(tmp_path, name):
    shutil.copytree(get_shared_path(f"corpus/inventories/{name}"), tmp_path / "inventory")
    expected, actual = (
        run_kapitan(tmp_path, "inventory", uses_reclassify=uses_reclassify)
        for uses_reclassify in (False, True)
    )
    assert (expected.returncode, actual.returncode) == (0, 0), expected.stderr + actual.stderr
    assert to_comparable(load_yaml(actual.stdout)) == to_comparable(load_yaml(expected.stdout))


def test_inventory_error_is_reported_as_diagnostic(tmp_path):
    Inventory(tmp_path).write_files(PROJECT | {"inventory/targets/db.yml": {"classes": ["comon"]}})
    result = run_kapitan(tmp_path, "compile", uses_reclassify=True)
    assert result.returncode == 1
    assert_contains(result.stderr, "error[class-not-found]", "targets/db.yml:2", "did you mean `common`")
