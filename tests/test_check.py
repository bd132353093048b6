"""`check`: errors, lints, schemas and output formats."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from corpora import list_directories, write_plain_fuel
from support import BINARY, REPOSITORY, Inventory, assert_contains, build_environment, get_shared_path


def list_findings(inventory, *arguments):
    return json.loads(inventory.run_command("check", "-o", "json", *arguments).stdout)


def list_finding_locations(inventory, code):
    """Returns `path:line` of each finding with `code`."""
    matches = [finding for finding in list_findings(inventory) if finding["code"] == code]
    return [f"{finding['places'][0]['path']}:{finding['places'][0]['line']}" for finding in matches]


def test_valid_inventory_passes_without_writing_files(inventory):
    inventory.write_files(
        {
            "net_maps/lab.yml": "networks: {mgmt: {cidr: 10.0.0.0/24}}",
            "classes/base.yml": "parameters: {_param: {a: 1}, b: '${_param:a}'}",
            "nodes/n.yml": "classes: [base]",
        }
    )
    original_state = inventory.take_snapshot()
    inventory.run_expecting_success("check")
    assert inventory.take_snapshot() == original_state
    inventory.run_expecting_success("net", "lock")
    result = inventory.run_command("check", "--strict")
    assert (result.returncode, result.stdout, result.stderr) == (
        0,
        "",
        "Checked 1 node: 0 errors, 0 warnings.\n",
    )


def test_one_run_reports_node_map_cluster_and_file_errors(inventory):
    member = "parameters: {_k3s: {cluster: c, role: prime, version: v1.34.3+k3s1, network: mgmt}}"
    inventory.write_files(
        {
            "net_maps/lab.yml": "networks: {mgmt: {cidr: 10.0.0.0/24}}",
            "net_maps/other.yml": "nodes: [a]\nnetworks: {x: {cidr: 10.1.0.0/24, gateway: 10.9.9.9}}",
            "nodes/a.yml": "{}",
            "nodes/b.yml": "parameters: {x: '${invalid}'}",
            "nodes/c.yml": "classes: [missing]",
            "nodes/d.yml": "parameters: {_files: {/etc/x: {template: absent.j2}}}",
            "nodes/k1.yml": member,
            "nodes/k2.yml": member,
        }
    )
    original_state = inventory.take_snapshot()
    assert_contains(inventory.run_expecting_error("check"), "net_maps/other.yml:2", "nodes/c.yml:1")
    assert inventory.take_snapshot() == original_state
    (inventory.root / "net_maps/other.yml").unlink()
    assert_contains(
        inventory.run_expecting_error("check"), "nodes/b.yml:1", "nodes/c.yml:1", "absent.j2", "prime"
    )


def test_settings_error_is_reported_in_structured_output(inventory):
    inventory.write_files({"reclass-config.yml": "dialect: invalid"})
    assert [finding["code"] for finding in list_findings(inventory)] == ["bad-setting"]
    inventory.run_expecting_error("check", "-o", "sarif")


@pytest.mark.parametrize(
    "text",
    ["mode: 0644", "n: -010", "ports: [22:22]", "t: 1:30.5", "mac: 52:54:00:12:34:56", "country: no", "C: NO",
     "countryCode: NO", "sites: [se, no, dk]", "on: push", "040: x", "version: 1.10"],
)  # fmt: skip
def test_implicit_yaml_conversion_is_reported(inventory, text):
    inventory.write_files({"nodes/n.yml": f"parameters:\n  {text}\n"})
    assert list_finding_locations(inventory, "yaml-surprise") == ["nodes/n.yml:2"]


@pytest.mark.parametrize(
    "text",
    ["mode: '0644'", "mode: !!int 0644", "n: 0", "n: 07", "n: 0x1f", "ports: [8080:80]", "mac: 52:54:00:ab:34:56",
     "mac: 02:54:00:12:34:56", "enabled: no", "flags: [yes, no, on]", "version: 1.0", "ratio: 0.50", "443: x"],
)  # fmt: skip
def test_unambiguous_yaml_scalar_is_not_reported(inventory, text):
    inventory.write_files({"nodes/n.yml": f"parameters:\n  {text}\n"})
    assert list_findings(inventory) == []


def test_duplicate_keys_and_unknown_sections_are_reported(inventory):
    inventory.write_files(
        {
            "nodes/n.yml": """
                defaults: &defaults {a: 1}
                paramters:
                  x: &x 1
                stray: {}
                parameters:
                  merged: {<<: *defaults, a: 2}
                  list: [{a: *x, b: 1}, {a: 1}]
                  twice: {a: 1}
                  "twice": {b: 1}
                """
        }
    )
    assert list_finding_locations(inventory, "repeated-key") == ["nodes/n.yml:9"]
    assert list_finding_locations(inventory, "unknown-section") == ["nodes/n.yml:2", "nodes/n.yml:4"]
    assert_contains(
        inventory.run_command("check").stderr, "did you mean `parameters`?", "replaces the one on line 8"
    )


def test_unused_and_missing_classes_are_reported(inventory):
    inventory.write_files(
        {
            "reclass-config.yml": {
                "ignore_class_notfound": True,
                "ignore_class_notfound_warning": False,
                "class_mappings": ["* mapped"],
            },
            **{f"classes/{name}.yml": "{}" for name in ("mapped", "db/a", "site/x", "site/y", "webserver")},
            "classes/broken.yml": "a: [",
            "classes/pick.yml": "parameters: {_param: {site: x}}",
            "nodes/n.yml": "classes: [pick, db.*, 'site.${_param:site}']",
        }
    )
    assert list_finding_locations(inventory, "unused-class") == [
        f"classes/{name}.yml:1" for name in ("broken", "site/y", "webserver")
    ]
    assert list_finding_locations(inventory, "unused-param") == []
    inventory.write_files({"nodes/m.yml": "classes: [websrever]"})
    assert_contains(inventory.run_command("check").stderr, "missing-class", "did you mean `webserver`?")
    inventory.run_expecting_success("check")
    inventory.run_expecting_error("check", "--strict")
    # A node that fails to load could include any class.
    inventory.write_files({"nodes/m.yml": "classes: ["})
    assert list_finding_locations(inventory, "unused-class") == []


def test_override_is_redundant_only_if_no_node_needs_it(inventory):
    inventory.write_files(
        {
            "classes/base.yml": "parameters: {a: {x: 1}, b: 1, c: 1, d: [1], e: '${d}', f: {x: 1}, g: {x: 1}, h: 1}",
            "classes/other.yml": "parameters: {b: 2}",
            "classes/site.yml": """
                classes: [base]
                parameters:
                  a: {x: 1}
                  b: 1
                  c: true
                  d: [1]
                  e: ${d}
                  ~f: {x: 1}
                  g: &g {x: 1}
                  copy: *g
                """,
            "classes/role/db.yml": "parameters: {firewall: true}",
            "classes/role/web.yml": "parameters: {firewall: true}",
            "nodes/m.yml": "classes: [base, other, site, role.db, role.web]",
            "nodes/n.yml": "classes: [site]\nparameters: {h: 1}",
            "nodes/o.yml": "classes: [site]\nparameters: {h: 2}",
        }
    )
    assert list_finding_locations(inventory, "redundant-override") == ["classes/site.yml:3", "nodes/n.yml:2"]


def test_only_unreferenced_params_are_reported(inventory):
    inventory.write_files(
        {
            "templates/t.j2": "{{ _param.in_template }}",
            "nodes/n.yml": """
                exports: {e: '${_param:exported}'}
                parameters:
                  _param:
                    ntp_sever: a
                    ntp_server: b
                    eth_mtu: 1
                    nic: eth
                    fallback: 1
                    exported: 1
                    queried: 1
                    in_template: 1
                  a: $<_param:ntp_server> ${_param:${_param:nic}_mtu} ${absent::${_param:fallback}}
                  q: $[ if exports:e == self:_param:queried ]
                  _files: {/etc/t: {template: t.j2}}
                """,
        }
    )
    assert list_finding_locations(inventory, "unused-param") == ["nodes/n.yml:4"]
    output = inventory.run_command("check", "--only", "unused-param").stderr
    assert_contains(output, "did you mean `ntp_server`?")


def test_malformed_references_are_reported(inventory):
    inventory.write_files(
        {
            "classes/base.yml": "parameters: {linux: {system: {name: a}}}",
            "nodes/n.yml": r"""
                classes: [base]
                parameters:
                  a: $<linux:system:name>
                  b: ['${linux:system:name}.{linux:system:name}']
                  c: '{{ linux:system:name }}'
                  fine: cc $< -o $<TARGET_FILE:app> \${linux:system:name} {linux} $(linux)
                """,
        }
    )
    assert list_finding_locations(inventory, "not-a-reference") == [
        f"nodes/n.yml:{line}" for line in (3, 4, 5)
    ]


def test_comments_flags_and_settings_suppress_lints(inventory):
    inventory.write_files(
        {
            "classes/vendor/a.yml": "{}",
            "classes/spare.yml": "{}",
            "classes/kept.yml": "# reclassify: ignore-file[unused-class]\r\nparameters: {}\r\n",
            "nodes/n.yml": """
                parameters:
                  a: 0644  # reclassify: ignore[yaml-surprise]
                  b: 0644
                  # reclassify: ignore[repeated-key, yaml-surprise]
                  c: 0644
                  d: 0644  # reclassify: ignore[repeated-key]
                """,
        }
    )
    assert list_finding_locations(inventory, "yaml-surprise") == ["nodes/n.yml:3", "nodes/n.yml:6"]
    assert (
        len(list_findings(inventory, "--ignore", "yaml-surprise"))
        == len(list_findings(inventory, "--only", "unused-class"))
        == 2
    )
    ignored = ["yaml-surprise", {"unused-class": ["classes/vendor/*", "spare"]}]
    inventory.write_files({"reclass-config.yml": {"check_ignore": ignored}})
    assert list_findings(inventory) == list_findings(Inventory(inventory.root / "classes/vendor")) == []
    inventory.write_files({"reclass-config.yml": "check_ignore: [unused-clas]"})
    assert_contains(
        inventory.run_expecting_error("check"), "reclass-config.yml:1", "did you mean `unused-class`?"
    )


def test_housekeeping_is_counted_by_default_and_listed_on_request(inventory):
    inventory.write_files({f"classes/c{number}.yml": "{}" for number in range(12)})
    assert inventory.run_command("check").stderr == (
        "Housekeeping: 12 unused-class; list them with `--only LINT`.\n"
        "Checked 0 nodes: 0 errors, 12 warnings.\n"
    )
    output = inventory.run_expecting_error("check", "--strict")
    assert output.count("warning[") == 10
    assert_contains(output, "Housekeeping: 12 unused-class")
    assert inventory.run_command("check", "--only", "unused-class").stderr.count("warning[") == 12


def test_documented_schema_example_matches_output(inventory):
    page = (REPOSITORY / "docs/check.md").read_text()
    inventory.write_files(dict(re.findall(r"```yaml\n(?=# (\S+\.yml)\n)(.*?)```", page, re.S)))
    output = inventory.run_expecting_error("check")
    assert re.search(r"```text\n(error\[schema\].*?)```", page, re.S)[1] in output
    assert "schemas" not in inventory.run_expecting_success("show", "web1")


def test_schema_violations_point_at_the_line_that_set_the_value(inventory):
    inventory.write_files(
        {
            "schemas/a b.json": '{"$defs": {"db": {"properties": {"port": {"$ref": "port.yml"}},\t"required": ["user"]}}}',
            "schemas/port.yml": "{type: integer, maximum: 65535}",
            "classes/db.yml": """
                schemas:
                  db: schemas/a b.json#/$defs/db
                  .: {properties: {hosts: {items: {format: ipv4}}, log: {additionalProperties: false}}}
                  absent:key: true
                parameters:
                  db:
                    port: ${_param:port}
                """,
            **{
                f"nodes/ok{n}.yml": "classes: [db]\nparameters: {db: {user: a}, _param: {port: 1}, absent: {key: 1}}"
                for n in range(4)
            },
            "nodes/z.yml": """
                classes: [db]
                parameters:
                  _param:
                    port: 70000
                  hosts:
                    - 10.0.0.1
                    - invalid
                  log:
                    extra: 1
                """,
        }
    )
    matches = {
        finding["message"]: (finding["places"][0]["path"], finding["places"][0]["line"], finding["nodes"])
        for finding in list_findings(inventory)
    }
    assert matches == {
        "`db:port` must be at most 65535": ("nodes/z.yml", 4, ["z"]),
        "`db` lacks `user`": ("classes/db.yml", 6, ["z"]),
        "`hosts:1` must have the format `ipv4`": ("nodes/z.yml", 7, ["z"]),
        "`log:extra` is a key that the schema does not allow": ("nodes/z.yml", 9, ["z"]),
        "`absent:key` is not set, but has a schema": ("classes/db.yml", 4, ["z"]),
    }


@pytest.mark.parametrize(
    ("schema", "expected_text"),
    [
        ("../outside.json", "outside the inventory"),
        ("{$ref: 'x/%2e%2e%2f..%2foutside.json'}", "outside the inventory"),
        ("{$ref: 'https://schemas.invalid/a.json'}", "nothing is fetched"),
        ("{$schema: 'https://schemas.invalid/meta'}", "nothing is fetched"),
        ("absent.json", "does not exist"),
        ("broken.json", "broken.json:2"),
        ("{type: strnig}", "not a valid JSON Schema"),
        ("{pattern: '('}", "not a valid JSON Schema"),
        ("{$ref: '#'}", "cycle"),
        ("[a]", "must be a schema"),
    ],
)
def test_invalid_schema_is_an_error(inventory, schema, expected_text):
    files = {"../outside.json": "{}", "broken.json": "{\n,}"}
    inventory.write_files({**files, "nodes/n.yml": f"schemas:\n  a: {schema}\nparameters: {{a: 1}}"})
    assert_contains(inventory.run_expecting_error("check"), expected_text)


@pytest.mark.parametrize("output_format", ["text", "short", "json", "yaml", "sarif"])
def test_every_output_format_masks_secrets(inventory, output_format):
    inventory.write_files(
        {
            "nodes/n.yml": """
                schemas: {db: {properties: {password: {pattern: '^x'}}}}
                parameters:
                  _param:
                    seed: 07777123
                    word: hunter2-lost
                    word: hunter2
                  db:
                    password: ${_param:word}
                    token: ${_param:seed}
                """
        }
    )
    result = inventory.run_command("check", "-o", output_format)
    output = result.stdout + result.stderr
    assert_contains(output, "db:password", "octal")
    assert "hunter2" not in output and "7777123" not in output


def test_sarif_output_has_rules_and_locations(inventory):
    inventory.write_files({"nodes/é 1.yml": "parameters:\n  é: {a: 1, a: '${b}'}\n"})
    result = inventory.run_command("check", "-o", "sarif")
    assert result.returncode == 1
    log = json.loads(result.stdout)
    (run,) = log["runs"]
    warning, error = run["results"]
    assert (log["version"], warning["level"], error["level"]) == ("2.1.0", "warning", "error")
    assert [
        run["tool"]["driver"]["rules"][sarif_result["ruleIndex"]]["id"] for sarif_result in run["results"]
    ] == [
        "repeated-key",
        error["ruleId"],
    ]
    assert warning["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "nodes/%C3%A9%201.yml"},
        "region": {"startLine": 2, "startColumn": 13},
    }


def test_pre_commit_runs_the_hook(inventory, tmp_path):
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    shutil.copy(REPOSITORY / ".pre-commit-hooks.yaml", hooks)
    inventory.write_files({"nodes/n.yml": "classes: [missing]"})
    for directory in (hooks, inventory.root):
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m start"):
            subprocess.run(["git", *command.split()], cwd=directory, check=True, capture_output=True)

    def run_hook():
        return subprocess.run(
            [sys.executable, "-m", "pre_commit", "try-repo", hooks, "reclassify-check-installed"],
            cwd=inventory.root,
            env=build_environment(
                PATH=f"{BINARY.parent}:{os.environ['PATH']}", PRE_COMMIT_HOME=str(tmp_path / "home")
            ),
            capture_output=True,
            text=True,
        )

    assert_contains(run_hook().stdout, "Failed", "nodes/n.yml:1")
    inventory.write_files({"classes/missing.yml": "{}"})
    assert run_hook().returncode == 0


@pytest.mark.parametrize("name", list_directories("corpus/inventories"))
def test_real_inventories_have_no_errors(name):
    Inventory(get_shared_path(f"corpus/inventories/{name}")).run_expecting_success("check")


def test_removing_reported_fuel_input_preserves_output(tmp_path):
    fuel = write_plain_fuel(tmp_path)
    original_state = fuel.run_json("inventory")
    unused_paths = [
        line.split(":")[0]
        for line in fuel.run_expecting_success("check", "--only", "unused-class", "-o", "short").splitlines()
    ]
    redundant_overrides = [
        finding["places"][0] for finding in list_findings(fuel, "--only", "redundant-override")
    ]
    assert len(unused_paths) > 100 and len(redundant_overrides) > 100
    for path in unused_paths:
        (fuel.root / path).unlink()
    for location in redundant_overrides:
        # The key is renamed, because removing its line could empty a dict or orphan a multi-line value.
        lines = fuel.read_file(location["path"]).split("\n")
        line = lines[location["line"] - 1]
        offset = location["column"] - 1
        offset += line[offset] in "'\""
        lines[location["line"] - 1] = f"{line[:offset]}dropped_{line[offset:]}"
        (fuel.root / location["path"]).write_text("\n".join(lines))

    def remove_dropped_keys(pairs):
        return {key: value for key, value in pairs if not key.startswith("dropped_")}

    assert (
        json.loads(
            fuel.run_expecting_success("inventory", "-o", "json"), object_pairs_hook=remove_dropped_keys
        )
        == original_state
    )
    assert list_findings(fuel, "--only", "unused-class") == []


def test_generated_nodes_are_linted_at_their_generator(inventory):
    inventory.write_files(
        {
            "classes/base.yml": "parameters: {_param: {a: 1, b: 1}, x: '${_param:a}'}",
            "nodes/master.yml": r"""
                paramters: {}
                parameters:
                  reclass:
                    storage:
                      node:
                        one:
                          name: a
                          domain: lab
                          classes: [base]
                          params: {a: 1}
                          parameters: {y: '\${_param:b}'}
                """,
        }
    )
    assert [finding["code"] for finding in list_findings(inventory, "--generate-from", "master")] == [
        "unknown-section"
    ]


def test_example_inventory_has_no_findings():
    Inventory(REPOSITORY).run_expecting_success("check", "--strict")


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("&a: 1", "YAML parsers disagree"),
        ("a: &b:c 1", "YAML parsers disagree"),
        ("a: x\x85y", "ends a line for some YAML"),
        ("a: 1 # x\u2028  b: 2", "ends a line for some YAML"),
    ],
)
def test_parser_dependent_yaml_is_rejected(inventory, text, expected_text):
    inventory.write_files({"nodes/n.yml": f"parameters:\n  {text}\n".encode()})
    assert_contains(inventory.run_expecting_error("show", "n"), "nodes/n.yml:2", expected_text)
