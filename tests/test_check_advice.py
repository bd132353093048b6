"""`check` reports input that has no effect, and gives no advice that could break the inventory."""

import re

import pytest

from support import REPOSITORY, assert_contains
from test_check import list_finding_locations, list_findings

IGNORE_MISSING_CLASSES = {"reclass-config.yml": "ignore_class_notfound: true"}


def test_skipped_class_may_use_the_params_of_its_node(inventory):
    inventory.write_files(
        IGNORE_MISSING_CLASSES
        | {
            "classes/site.yml": "parameters: {_param: {db_host: db}}",
            "nodes/a.yml": "{classes: [site, service.db], parameters: {_param: {db_port: 5432}}}",
            "nodes/b.yml": "{classes: [site], parameters: {_param: {unused: 1}}}",
        }
    )
    assert list_finding_locations(inventory, "unused-param") == ["nodes/b.yml:1"]


def test_skipped_class_may_include_a_class_or_change_a_value(inventory):
    inventory.write_files(
        IGNORE_MISSING_CLASSES
        | {
            "classes/base.yml": "parameters: {port: 1, host: a}",
            "classes/site.yml": "parameters: {host: a}",
            "classes/library.yml": "{}",
            "nodes/a.yml": "{classes: [base, service.db, site], parameters: {port: 1}}",
            "nodes/b.yml": "{classes: [base, site], parameters: {port: 1}}",
        }
    )
    assert list_finding_locations(inventory, "unused-class") == []
    assert list_finding_locations(inventory, "redundant-override") == ["nodes/b.yml:1"]


@pytest.mark.parametrize(
    "failure",
    [{"b": "${missing}"}, {"_files": {"/etc/x": {"template": "failing.j2"}}}],
    ids=["value", "file"],
)
def test_templates_of_a_failed_node_may_use_any_param(inventory, failure):
    parameters = {"_param": {"x": 1}, "_files": {"/etc/x": {"template": "t.j2"}}}
    inventory.write_files(
        {
            "templates/t.j2": "{{ _param.x }} {{ nodes.peer.parameters._param.y }}",
            "templates/failing.j2": "{{ missing }} {% include 't.j2' %}",
            "nodes/a.yml": {"parameters": parameters | failure},
            "nodes/peer.yml": "parameters: {_param: {y: 1}}",
        }
    )
    inventory.run_expecting_error("check")
    assert list_finding_locations(inventory, "unused-param") == []


def test_failed_node_without_templates_affects_only_its_own_params(inventory):
    inventory.write_files(
        {
            "nodes/a.yml": "parameters: {_param: {port: 1}, b: '${_param:prot}'}",
            "nodes/b.yml": "parameters: {_param: {unused: 1}}",
        }
    )
    assert list_finding_locations(inventory, "unused-param") == ["nodes/b.yml:1"]


def test_misspelt_setting_is_a_warning(inventory):
    inventory.write_files(
        {
            "nodes/a.yml": "{}",
            "reclass-config.yml": """
                secrets_keys: [pin]
                ignore-class-notfound: true
                no_refs: true
                key_of_another_tool: 1
                outputs: json  # reclassify: ignore[unknown-setting]
                storage_type: mixed
                nodes_uri: {storage_type: yaml_fs, uri: nodes, brnach: main}
                classes_uri:
                  storage_type: yaml_fs
                  uri: classes
                  env_overrides: [{test: {url: other}}]
                """,
        }
    )
    assert list_finding_locations(inventory, "unknown-setting") == [
        f"reclass-config.yml:{line}" for line in (1, 2, 7, 11)
    ]
    assert_contains(
        inventory.run_expecting_error("check", "--strict"),
        "did you mean `secret_keys`?",
        "did you mean `branch`?",
    )


def test_every_documented_setting_is_suggested(inventory):
    page = (REPOSITORY / "docs/settings.md").read_text().split("## Git storage")[0]
    names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`[^|]*)", page, re.MULTILINE)))
    assert len(names) > 25
    inventory.write_files({"reclass-config.yml": {key: None for name in names for key in (name, f"{name}x")}})
    assert [finding["help"] for finding in list_findings(inventory)] == [
        f"did you mean `{name}`?" for name in names
    ]


def test_skipped_file_is_a_warning(inventory):
    skipped_files = {
        "nodes/B.YML": "{}",
        "nodes/c.yml.txt": "parameters: {pin: Zq9}",
        "nodes/d.yml.j2": "{}",
        "nodes/web1.example.org": "classes: []",
        "classes/db/init.ylm": "# Database\nparameters: {}",
        "reclass-config.yaml": "{}",
    }
    exempt_names = ["README.md", "a.yml~", "a.yml.orig", "a.yml.j2", ".a.yml.swp", "e.yml.disabled"]
    exempt_files = {f"nodes/{name}": "classes: []" for name in exempt_names}
    inventory.write_files(skipped_files | exempt_files | {"nodes/a.yml": "{}", "classes/LICENSE": "text"})
    assert sorted(list_finding_locations(inventory, "skipped-file")) == sorted(
        f"{path}:1" for path in skipped_files
    )
    stderr = inventory.run_expecting_error("check", "--strict")
    assert_contains(stderr, "nodes/B.YML looks like a node file", "`--vars`")
    assert "Zq9" not in stderr
    inventory.write_files({"reclass-config.yml": {"check_ignore": [{"skipped-file": ["nodes/*", "*.yaml"]}]}})
    assert list_finding_locations(inventory, "skipped-file") == ["classes/db/init.ylm:1"]
