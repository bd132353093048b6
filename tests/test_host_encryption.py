"""Ciphertext of Ansible Vault, PGP and eyaml, and ciphertext that nothing decrypts."""

import json
import shutil
import textwrap

import pytest

from encryption_support import SECRET, install_call_counter, require_program, run_program
from support import assert_contains

VAULT_CLASS = """
    parameters:
      db_password: !vault |
        $ANSIBLE_VAULT;1.1;AES256
        3030
    """
VAULT_VALUE = {"__ansible_vault": "$ANSIBLE_VAULT;1.1;AES256\n3030\n"}
PGP_MESSAGE = "-----BEGIN PGP MESSAGE-----\nhQEM\n-----END PGP MESSAGE-----"
SOPS_VALUE = "ENC[AES256_GCM,data:bw==,iv:F4zxr5czgk0XYvUapoq36v0=,tag:f0tOERfB8F11x1Jy0kJ83Q==,type:str]"
EYAML_VALUE = "ENC[PKCS7,MIIBeQYJKoZIhvcNAQcDoIIBajCCAWYCAQAxggEh]"


def write_vault_node(inventory, parameters):
    node = {"classes": ["default", "vault"], "parameters": parameters}
    default = {"parameters": {"db_password": "changeme"}}
    return inventory.write_files(
        {"classes/default.yml": default, "classes/vault.yml": VAULT_CLASS, "nodes/app.yml": node}
    )


def test_vault_value_merges_like_text_and_passes_through(inventory):
    write_vault_node(inventory, {"copy": ["${db_password}"]})
    variables = json.loads(inventory.run_expecting_success("ansible", "--host", "app"))
    assert (variables["db_password"], variables["copy"]) == (VAULT_VALUE, [VAULT_VALUE])
    assert inventory.run_json("show", "app", "db_password") == VAULT_VALUE
    inventory.run_expecting_success("check", "--strict")
    assert "stray-ciphertext" in json.loads(inventory.run_command("pillar", "app").stdout)["_errors"][0]
    assert write_vault_node(inventory, {"db_password": "own"}).run_json("show", "app", "db_password") == "own"


@pytest.mark.parametrize(
    "parameters",
    [
        {"url": "pg://app:${db_password}@db"},
        {"url": "pg://app:${own}@db", "own": VAULT_VALUE},
        {"url": "${db} ", "db": {"passwords": ["${db_password}"]}},
    ],
)
def test_vault_value_inside_text_is_an_error(inventory, parameters):
    errors = write_vault_node(inventory, parameters).run_expecting_error("show", "app", "url")
    assert_contains(errors, "error[vault-in-text]: `url`", "nodes/app.yml:")


@pytest.mark.parametrize(
    "expression",
    [
        "db_password",
        "db.password | b64encode",
        "db",
        "db | to_json",
        "db | tojson",
        "db | to_nice_yaml",
        "db | string | hash('sha1')",
        "db.values() | join(',')",
        "db.values() | map('upper') | list",
        "[db] | map(attribute='password') | join",
        "'%(password)s' % db",
        "'{password}'.format(**db)",
        "db | urlencode",
        "db.pop('password')",
        "'a' ~ db.pop('password')",
        "[db] | selectattr('password') | list | length",
        "db.items() | map('join', '=') | join",
        "db.get('password') == 'x'",
    ],
)
def test_template_cannot_read_a_vault_value(inventory, expression):
    parameters = {"db": {"user": "app", "password": "${db_password}"}, "_files": {"/a": {"template": "a.j2"}}}
    write_vault_node(inventory, parameters).write_files({"templates/a.j2": "{{ db.user }}"})
    inventory.run_expecting_success("check")
    inventory.write_files({"templates/a.j2": "{{ " + expression + " }}"})
    assert_contains(inventory.run_expecting_error("check"), "templates/a.j2:1", "Ansible Vault value")


def test_jinja_expression_under_a_secret_key_is_reported(inventory):
    parameters = {"db_password": "{{ vault_db_password }}", "alert": "{{ $labels.instance }}"}
    inventory.write_files({"nodes/app.yml": {"parameters": parameters}})
    (finding,) = inventory.run_expecting_success("check", "-o", "short").splitlines()
    assert_contains(finding, "nodes/app.yml:2", "literal-template", "`db_password`")
    inventory.write_files({"reclass-config.yml": {"ansible_templates": True}})
    inventory.run_expecting_success("check", "--strict")


@pytest.mark.parametrize(
    ("ending", "url", "is_reported"),
    [("\n", "pg://a:${pgp}@db", True), ("", "pg://a:${pgp}@db", False), ("\n", "password=${pgp}", False)],
)
def test_pgp_newline_inside_text_is_reported_for_each_node(inventory, ending, url, is_reported):
    inventory.write_files({"classes/db.yml": {"parameters": {"pgp": PGP_MESSAGE + ending, "url": url}}})
    inventory.write_files({f"nodes/n{index}.yml": {"classes": ["db"]} for index in range(3)})
    result = inventory.run_command("inventory")
    assert result.returncode == 0
    assert result.stderr.count("warning[pgp-newline]") == is_reported
    assert ("n0, n1" in result.stderr) == is_reported


@pytest.mark.parametrize(
    "value", [SOPS_VALUE, EYAML_VALUE + "\n", f"pg://a:{EYAML_VALUE}@db", VAULT_VALUE["__ansible_vault"]]
)
def test_stray_ciphertext_fails_the_nodes_that_output_it(inventory, value):
    inventory.write_files(
        {
            "classes/db.yml": {"parameters": {"value": value}},
            "nodes/app.yml": {"classes": ["db"]},
            "nodes/web.yml": {"classes": ["db"], "parameters": {"value": "own"}},
        }
    )
    for arguments in [("show", "app"), ("check",)]:
        assert_contains(inventory.run_expecting_error(*arguments), "stray-ciphertext", "classes/db.yml:2")
    assert inventory.run_json("show", "web", "value") == "own"


@pytest.mark.parametrize(
    "value",
    [
        f"data:\n  password: {SOPS_VALUE}\n",
        {"data": {"password": SOPS_VALUE}, "sops": {"mac": SOPS_VALUE}},
        r"grep 'ENC\[PKCS7,.*]' or ENC[PKCS7,...]",
    ],
)
def test_encrypted_document_for_another_program_is_data(inventory, value):
    inventory.write_files({"nodes/app.yml": {"parameters": {"value": [value]}}})
    assert inventory.run_json("show", "app", "value") == [value]


def test_whole_vault_file_is_an_error(inventory):
    inventory.write_files({"nodes/app.yml": VAULT_VALUE["__ansible_vault"]})
    assert_contains(inventory.run_expecting_error("show", "app"), "stray-ciphertext", "encrypt_string")


def test_eyaml_runs_once_and_only_if_a_template_reads_the_value(inventory, home, monkeypatch):
    require_program("eyaml")
    run_program("eyaml", "createkeys", cwd=inventory.root)
    password = f"{SECRET} #1"
    block = run_program("eyaml", "encrypt", "--output", "block", "--string", password, cwd=inventory.root)
    inventory.write_files(
        {
            "reclass-config.yml": {"pdf": "pod.yaml"},
            "pod.yaml": f"bmc:\n  type: ipmi\n  pass: >\n{textwrap.indent(block, '    ')}".encode(),
            "nodes/direct.yml.j2": "parameters: {value: '{{ conf.bmc.pass }}'}",
            "nodes/filtered.yml.j2": "parameters: {value: {{ conf.bmc | tojson }} }",
            "nodes/other.yml.j2": "parameters: {value: {{ conf.bmc.type }} }",
        }
    )
    count_runs = install_call_counter(home, monkeypatch, "eyaml")
    assert inventory.run_json("show", "other", "value") == "ipmi"
    inventory.run_expecting_success("check")
    assert SECRET not in inventory.run_expecting_success("report", "--out", "-")
    assert count_runs() == 0
    nodes = inventory.run_json("inventory")["nodes"]
    assert nodes["direct"]["parameters"]["value"] == password
    assert nodes["filtered"]["parameters"]["value"] == {"type": "ipmi", "pass": password}
    assert count_runs() == 1

    errors = inventory.run_expecting_error("show", "direct", env={"PATH": ""})
    assert_contains(errors, "decryption-key-missing", "cannot run `eyaml`", "pod.yaml:3", "direct.yml.j2:1")
    shutil.rmtree(inventory.root / "keys")
    assert "error[decryption-key-missing]" in inventory.run_expecting_error("show", "direct")
    run_program("eyaml", "createkeys", cwd=inventory.root)
    assert "error[decryption-key-wrong]" in inventory.run_expecting_error("show", "direct")
