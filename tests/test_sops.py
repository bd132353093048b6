"""Files that the real sops has encrypted."""

import json
import re

import pytest

from encryption_support import (
    SECRET,
    SECRET_URL,
    encrypt_file,
    install_call_counter,
    run_program,
    write_secret_inventory,
)
from k3s_support import PAIR, write_cluster
from review_support import commit_all, list_changes, replace_in_file
from support import BINARY, assert_contains, load_yaml

CLASS = "classes/secrets.yml"
ALL_TYPES = """
    # A comment.
    parameters:
      values: &values
        text: "caf\\u00e9: #1 ${not:a:reference} $[ nor:a:query ] \\\\${"
        block: "a\\n b\\n"
        quoted: ['yes', '0123', '12:30', '1e3', 'null', 'true', '']
        numbers: [0, -7, 9007199254740993, 1.5, 0.0000001, 1.5e+30, .inf, -.inf]
        others: [true, false, null, [], {}, !!binary /w==, 2020-01-02T03:04:05.5+01:00]
        nested:
          # A comment in a list.
          - [{a: b}] # Another.
      merged: {<<: *values, block: own}
      plain_unencrypted:
        values: [1, 1.5, 1.5e-7, 1.5e+30, -.inf, true, null, 'yes', '1.0', 1.2.3, !!binary /w==, e]
        time: 2020-01-02T03:04:05Z
    """


@pytest.fixture
def secret_inventory(inventory, home):
    return write_secret_inventory(inventory, "--age", home.create_age_key())


def show_parameters(inventory, node="app", **options):
    parameters = load_yaml(inventory.run_expecting_success("show", node, **options))["parameters"]
    del parameters["_reclass_"]
    return parameters


def set_value(inventory, path, value):
    keys = "".join(f'["{key}"]' for key in ["parameters", *path.split(":")])
    run_program("sops", "set", CLASS, keys, json.dumps(value), cwd=inventory.root)


@pytest.mark.parametrize("key_type", ["age", "age-pq", "mac-only-encrypted", "pgp"])
def test_every_type_has_its_plain_value(inventory, home, key_type):
    inventory.write_files({"nodes/app.yml": ALL_TYPES})
    expected = load_yaml(inventory.read_file("nodes/app.yml"))["parameters"]
    if key_type == "pgp":
        rule = {"pgp": home.create_pgp_key()}
    else:
        rule = {"age": home.create_age_key(None, *(["-pq"] if key_type == "age-pq" else []))}
    rule["mac_only_encrypted"] = key_type == "mac-only-encrypted"
    encrypt_file(inventory.write_files({".sops.yaml": {"creation_rules": [rule]}}), "nodes/app.yml")
    assert "not:a:reference" not in inventory.read_file("nodes/app.yml")
    environment = {} if key_type == "pgp" else {"PATH": ""}
    assert show_parameters(inventory, env=environment) == expected


def test_every_output_has_the_plaintext(secret_inventory):
    for arguments in [("show", "app"), ("inventory",), ("pillar", "app"), ("ansible",)]:
        assert SECRET_URL in secret_inventory.run_expecting_success(*arguments)
    secret_inventory.run_expecting_success("render")
    assert any(SECRET_URL in path.read_text() for path in secret_inventory.root.glob("rendered/**/app.*"))


def test_file_with_crlf_and_byte_order_mark_decrypts(secret_inventory):
    text = "\ufeff" + secret_inventory.read_file(CLASS).replace("\n", "\r\n")
    assert show_parameters(secret_inventory.write_files({CLASS: text.encode()}))["url"] == SECRET_URL


def test_key_is_found_in_each_location(secret_inventory, home):
    key_text = home.key_file.read_text()
    moved_file = home.root / "other/sops/age/keys.txt"
    moved_file.parent.mkdir(parents=True)
    moved_file.write_bytes(key_text.replace("\n", "\r\n").encode())
    home.create_age_key()
    for name, value in {
        "SOPS_AGE_KEY": key_text,
        "SOPS_AGE_KEY_FILE": str(moved_file),
        "SOPS_AGE_KEY_CMD": f"/bin/cat '{moved_file}'",
        "XDG_CONFIG_HOME": str(home.root / "other"),
    }.items():
        assert show_parameters(secret_inventory, env={name: value, "PATH": ""})["url"] == SECRET_URL


def test_key_file_can_be_a_pipe_for_both_revisions(secret_inventory, home):
    set_value(commit_all(secret_inventory), "db:name", "shop")
    home.key_file.rename(home.root / "key")
    script = f"SOPS_AGE_KEY_FILE=<(cat ~/key) {BINARY} diff --reveal"
    assert_contains(run_program("bash", "-c", script, cwd=secret_inventory.root), "db:name: app -> shop")


def test_key_groups_go_through_the_program(inventory, home):
    recipients = [home.create_age_key(home.root / name) for name in ("first", "second")]
    rule = {"key_groups": [{"age": [recipient]} for recipient in recipients]}
    write_secret_inventory(inventory.write_files({".sops.yaml": {"creation_rules": [rule]}}))
    home.key_file.write_text((home.root / "first").read_text())
    assert "error[decryption-key-missing]" in inventory.run_expecting_error("show", "app")
    environment = {"SOPS_AGE_KEY_FILE": str(home.root / "second")}
    assert show_parameters(inventory, env=environment)["url"] == SECRET_URL


def test_missing_and_wrong_key_have_their_own_errors(secret_inventory, home):
    home.create_age_key()
    errors = secret_inventory.run_expecting_error("show", "app")
    assert_contains(errors, "error[decryption-key-wrong]", f"{CLASS}:3", str(home.key_file))
    assert errors.count("error[") == 1
    home.key_file.write_text("age1notaprivatekey")
    errors = secret_inventory.run_expecting_error("show", "app", env={"SOPS_AGE_KEY_FILE": "absent.txt"})
    assert_contains(errors, "error[decryption-key-missing]", "cannot read absent.txt", "no age identity")


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"login:", "user:"),
        (r"(login: ENC\[AES256_GCM,data:)", r"\1AAAA"),
        (r"login: .*", "login: plain"),
        (r" +name: ENC.*\n", ""),
        (r"( +login: .*\n)( +name: .*\n)", r"\2\1"),
        (r"^parameters:\n", "parameters:\n    added: 1\n"),
        (r"login: (.*)", r"login: &alias \1\n        copy: *alias"),
        (r'lastmodified: "\d{4}', 'lastmodified: "1999'),
        (r" +mac: .*\n", ""),
    ],
)
@pytest.mark.parametrize("key_type", ["age", "pgp"])
def test_changed_file_is_an_error(inventory, home, key_type, pattern, replacement):
    key = home.create_age_key() if key_type == "age" else home.create_pgp_key()
    text = write_secret_inventory(inventory, f"--{key_type}", key).read_file(CLASS)
    changed_text, change_count = re.subn(pattern, replacement, text)
    assert change_count == 1
    inventory.write_files({CLASS: changed_text.encode()})
    for arguments in [("show", "app"), ("check",) if key_type == "age" else ("check", "--reveal")]:
        errors = inventory.run_expecting_error(*arguments)
        assert "error[encrypted-file-changed]" in errors and SECRET not in errors
    assert show_parameters(inventory, "web") == {"port": 80}


def test_only_nodes_that_need_a_value_fail(secret_inventory, home):
    home.key_file.unlink()
    secret_inventory.write_files(
        {
            "nodes/db.yml": {"classes": ["secrets"], "exports": {"login": "${db:login}", "port": 5432}},
            "nodes/overrides.yml": {"classes": ["secrets"], "parameters": {"db": {"login": 1, "name": 2}}},
            "nodes/port.yml": {"parameters": {"ports": "$[ exports:port ]"}},
            "nodes/query.yml": {"parameters": {"logins": "$[ exports:login ]"}},
            "nodes/filter.yml": {"parameters": {"nodes": "$[ +IgnoreErrors if exports:login == x ]"}},
            "nodes/lookup.yml": {"parameters": {"_files": {"/a": {"template": "a.j2"}}}},
            "templates/a.j2": "{{ node_named('db').parameters.db.login | b64encode }}",
        }
    )
    assert show_parameters(secret_inventory, "overrides") == {"db": {"login": 1, "name": 2}}
    assert show_parameters(secret_inventory, "port") == {"ports": {"db": 5432}}
    for node in ["app", "query", "filter"]:
        assert "no age key was found" in secret_inventory.run_expecting_error("show", node)
    for node in ["app", "query", "lookup"]:
        assert list(json.loads(secret_inventory.run_command("pillar", node).stdout)) == ["_errors"]
    for command in ["render", "inventory", "ansible"]:
        result = secret_inventory.run_command(command)
        assert result.returncode == 1 and not re.search(r"ENC\[|<encrypted", result.stdout)
    assert "app" in secret_inventory.run_expecting_success("top")


def test_program_runs_once_for_each_file_and_not_for_review(inventory, home, monkeypatch):
    write_secret_inventory(inventory, "--pgp", home.create_pgp_key())
    inventory.write_files({f"nodes/n{index}.yml": {"classes": ["secrets"]} for index in range(20)})
    count_runs = install_call_counter(home, monkeypatch, "sops")
    inventory.run_expecting_success("check")
    inventory.run_expecting_success("show", "web")
    assert count_runs() == 0
    assert inventory.run_expecting_success("inventory").count(SECRET) == 22
    assert count_runs() == 1
    errors = inventory.run_expecting_error("show", "app", env={"PATH": ""})
    assert_contains(errors, "error[decryption-key-missing]", "cannot run `sops`")


@pytest.mark.parametrize("has_key", [True, False])
def test_review_commands_work_and_show_no_plaintext(secret_inventory, home, has_key):
    set_value(commit_all(secret_inventory), "db:login", SECRET + "-new")
    if not has_key:
        home.key_file.unlink()
    assert list_changes(secret_inventory) == [
        ("db:login", "changed", "<secret>", "<secret>", ["app"]),
        ("url", "changed", "<secret>", "<secret>", ["app"]),
    ]
    for command_line in [
        "check --strict",
        "diff",
        "report --out -",
        "explain app url",
        "explain app db",
        "find --param db:login",
        "tree",
        "net audit --from url",
    ]:
        result = secret_inventory.run_command(*command_line.split())
        assert result.returncode == 0, result.stderr
        assert SECRET not in result.stdout + result.stderr, command_line
    revealed = secret_inventory.run_expecting_success("explain", "app", "url", "--reveal")
    assert (SECRET if has_key else "<encrypted:") in revealed


def test_opaque_value_passes_schemas_and_templates_but_hides_no_other_error(inventory, home):
    inventory.write_files(
        {
            CLASS: {"parameters": {"db": {"port": 5432, "json": "[1]"}}},
            "nodes/app.yml": {
                "classes": ["secrets"],
                "schemas": {"db": {"properties": {"port": {"type": "integer"}, "user": {"type": "string"}}}},
                "parameters": {"db": {"user": "app"}, "_files": {"/a": {"template": "a.j2"}}},
            },
            "templates/a.j2": "{{ db.user | upper }} {{ db.port + 1 }} {{ db.json | from_json }}",
        }
    )
    encrypt_file(inventory, CLASS, "--age", home.create_age_key())
    assert "APP 5433 [1]" in inventory.run_expecting_success("pillar", "app")
    home.key_file.unlink()
    inventory.run_expecting_success("check", "--strict")
    replace_in_file(inventory, "templates/a.j2", "upper", "from_json")
    assert "error[template]" in inventory.run_expecting_error("check")
    replace_in_file(inventory, "nodes/app.yml", "user: app", "user: 1")
    assert "error[schema]: `db:user`" in inventory.run_expecting_error("check")


def test_encrypted_k3s_token_is_checked_without_key_and_rendered_with_it(inventory, home):
    write_cluster(inventory, PAIR)
    inventory.write_files({CLASS: {"parameters": {"_k3s": {"config": {"token": SECRET}}}}})
    encrypt_file(inventory, CLASS, "--age", home.create_age_key())
    for path in inventory.root.glob("nodes/*.yml"):
        node = load_yaml(path.read_text())
        inventory.write_files({path: node | {"classes": [*node.get("classes", []), "secrets"]}})
    inventory.run_expecting_success("render")
    configs = list(inventory.root.glob("rendered/files/*/etc/rancher/k3s/config.yaml"))
    assert [load_yaml(path.read_text())["token"] for path in configs] == [SECRET] * 2
    home.key_file.unlink()
    inventory.run_expecting_success("check")
    inventory.run_expecting_error("render")


def test_encrypted_class_list_needs_the_key(secret_inventory, home):
    secret_inventory.write_files({"nodes/db.yml": {"classes": ["secrets"]}})
    encrypt_file(
        secret_inventory, "nodes/db.yml", "--age", run_program("age-keygen", "-y", home.key_file).strip()
    )
    assert show_parameters(secret_inventory, "db")["db"]["login"] == SECRET
    home.key_file.unlink()
    assert_contains(secret_inventory.run_expecting_error("check"), "nodes/db.yml:2", "`classes` is needed")


def test_plain_secret_is_reported_only_with_a_sops_config(secret_inventory):
    parameters = {
        "password": "hunter2",
        "dsn": "pg://app:hunter2@db",
        "copied_password": "${password}",
        "ref_password": "?{gpg:app/db}",
        "pgp_password": "-----BEGIN PGP MESSAGE-----\nhQEM\n-----END PGP MESSAGE-----",
        "vault_password": {"__ansible_vault": "$ANSIBLE_VAULT;1.1;AES256\n3030"},
        "empty_password": "",
        "password_authentication": "no",
        "password_min_length": 12,
    }
    set_value(secret_inventory, "encrypted_password", "hunter2")
    secret_inventory.write_files({"nodes/web.yml": {"parameters": parameters}})
    secret_inventory.run_expecting_success("check", "--strict")
    (secret_inventory.root.parent / ".sops.yaml").touch()
    findings = secret_inventory.run_expecting_success("check", "-o", "short")
    assert re.findall(r"plain-secret.*?`(\w+)`", findings) == ["password", "dsn"]


def test_ansible_does_not_evaluate_decrypted_text(secret_inventory):
    set_value(secret_inventory, "db:login", "a{{b")
    replace_in_file(secret_inventory, "nodes/app.yml", "parameters:", "parameters:\n  own: '{{ 1 }}'")
    secret_inventory.write_files({"reclass-config.yml": {"ansible_templates": True}})
    variables = json.loads(secret_inventory.run_expecting_success("ansible", "--host", "app"))
    assert variables["url"] == {"__ansible_unsafe": "pg://app:a{{b@db/app"}
    assert (variables["db"]["login"], variables["own"]) == ({"__ansible_unsafe": "a{{b"}, "{{ 1 }}")
