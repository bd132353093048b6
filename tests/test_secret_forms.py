"""The forms in which people write secrets are masked, and the values that only describe a secret are not."""

import json
import re

import pytest

from corpora import write_plain_fuel
from review_support import commit_all, replace_in_file
from support import REPOSITORY, assert_contains

SECRET = "Zq9NEWx7"
# `X` stands for the secret.
SECRET_TEXTS = [
    "root:X@tcp(db:3306)/x",
    "postgres://app:ab/X@db/x",
    "postgres://app:12/X@db/x",
    "amqp://app:a b#X@db/x",
    "redis://:X@db",
    "https://u:a@X@db/x",
    "jdbc:oracle:thin:scott/X@db:1521",
    "Server=db;Trusted=no;Pwd=X;",
    "https://api.example/v1?page=1&access_token=X",
    "use_token=no password=X",
    "password: yes we X",
    "k3s agent --token X",
    "mysql -u root -pX app",
    "/usr/bin/ipmitool -U root \\\n  -P X power on",
    "curl -s -u admin:X https://example.org",
    "curl -H 'Authorization: Bearer X' example.org",
    "echo 'root:X' | chpasswd",
    "echo X | passwd --stdin root",
    "sshpass -p X ssh db",
    "docker login -u ci -p X registry",
    "redis-cli -a X ping",
    "ldapsearch -x -w X",
    "htpasswd -b /etc/users ops X",
    "rabbitmqctl add_user ops X",
    "openssl rsa -passin pass:X",
    "CREATE USER app IDENTIFIED BY 'X';",
    "ALTER ROLE app PASSWORD 'X';",
    "$6$salt$X",
    "ops:$apr1$salt$X",
    "{SSHA}X",
    "ghp_X",
    "<server><password>X</password></server>",
    "<password><![CDATA[X]]></password>",
    '<property name="db.password" value="X"/>',
    "machine db login app password X",
    "machine db\n  login app\n  password X\n",
    "bind 127.0.0.1\nrequirepass X\n",
    '{"kind": "Secret", "data": {"a": "X"}}',
    'kind: "Secret"\ndata:\n  a: X\n',
    "env:\n- name: DB_PASSWORD\n  value: X\n",
    "secrets:\n  db: X\n",
]
SECRET_VALUES = [
    *SECRET_TEXTS,
    *({key: "X"} for key in ["rootpw", "bindpw", "dbpass", "client-key-data", ".dockerconfigjson"]),
    {"env": [{"name": "HOST", "value": "db"}, {"name": "DB_PASSWORD", "value": "X"}]},
    {"command": ["ipmitool", "-P", "X"]},
    {"args": ["--token", "X"]},
    {"passwords": {"backend": "X", "engine": "X", "port": "X", "location": "X"}},
    {"host_key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5\nX"},
    {"password": "?{base64:X:embedded}"},
]
PUBLIC_VALUES = [
    {"password_authentication": "no"},
    {"password_min_length": 12},
    {"tokens": {"lifetime": 600, "ttl": "24h", "engine": "fernet", "location": "/etc/keys"}},
    {"secret": {"secretName": "tls", "defaultMode": 256}},
    {"secret_mode": "0600"},
    {"secrets": {"gpg": {"recipients": [{"name": "ops@example.org"}]}}},
    {"db_password": "?{gpg:prod/db}"},
    {"host_key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"},
    {"imagePullSecrets": [{"name": "registry"}], "secretKeyRef": {"name": "db", "key": "login"}},
    {"env": [{"name": "TOKEN_TTL", "value": 60}, {"name": "HOST", "value": "db"}]},
    "PasswordAuthentication no",
    "kubeadm token create --token-ttl 24h --token-file /etc/token",
    "mysql -u root -p app",
    "mkdir -p /srv && ssh -p 22 ops@db",
    "docker login --password-stdin registry",
    "https://registry.example:443/@scope/name",
    "nginx:1.27@sha256:0123",
    "mailto:ops@example.org",
    "git@example.org:ops/inventory.git",
    "rewrite ^/(a)(b) /$1$2 last",
]
# Inventories that need more than one value, by name.
SECRET_INVENTORIES = {
    "number alias": {"nodes/a.yml": "parameters:\n  password: &x 98761232\n  app: *x"},
    "flow sibling": {
        "nodes/a.yml": "parameters:\n  app: {word: X, b: '${nope}'}\n  db_password: ${app:word}"
    },
    "kind by reference": {"nodes/a.yml": "parameters: {k: Secret, app: {kind: '${k}', stringData: {a: X}}}"},
    "name by reference": {"nodes/a.yml": "parameters: {k: TOKEN, app: [{name: '${k}', value: X}]}"},
    "source of a pair": {"nodes/a.yml": "parameters: {app: X, env: [{name: TOKEN, value: '${app}'}]}"},
    "source of an option": {"nodes/a.yml": "parameters: {app: X, run: 'ipmitool -P ${app}'}"},
    "reference syntax": {"nodes/a.yml": "parameters:\n  app:\n    password: ab${X}cd"},
    "other sentinels": {
        "reclass-config.yml": "reference_sentinels: ['<<', '>>']",
        "nodes/a.yml": "parameters:\n  app:\n    password: ab${X}cd<<nope>>",
    },
    "computed path": {"nodes/a.yml": "parameters:\n  password: X\n  t: {}\n  other: ${t:${password}}"},
    "default": {"nodes/a.yml": "parameters:\n  password: X\n  y: a${password}\n  app: ${nope::${y}}"},
    "list default": {"nodes/a.yml": "parameters:\n  password: X\n  y: a${password}\n  app: ${nope::[${y}]}"},
    "use on another node": {
        "classes/c.yml": "parameters: {app: X}",
        "nodes/b.yml": "classes: [c, missing]\nparameters: {password: '${app}'}",
        "nodes/c.yml": "classes: [c]",
        "nodes/a.yml": "{}",
    },
    "raise": {
        "nodes/a.yml": "parameters: {db_password: X, _files: {/x: {template: t.j2}}}",
        "templates/t.j2": "{{ raise('limit exceeded for ' ~ db_password) }}",
    },
    "template": {
        "nodes/a.yml": "parameters: {app: {word: X}, _files: {/x: {template: t.j2}}}",
        "templates/t.j2": "password={{ app.word }}",
    },
    "included loop": {
        "nodes/a.yml": "parameters: {app: [{word: X}], _files: {/x: {template: t.j2}}}",
        "templates/t.j2": "{% include 'u.j2' %}",
        "templates/u.j2": "{% for user in app %}mysql -p{{ user['word'] | trim }}{% endfor %}",
    },
    "download URL": {
        "nodes/a.yml": "parameters:\n  app: {mirror_token: X}\n  _k3s: {cluster: c, version: v1.34.3+k3s1, "
        "download_url: 'https://mirror.example/${app:mirror_token}/k3s', config: {node-ip: 10.0.0.1}}"
    },
    "conf": {
        "reclass-config.yml": "vars: [v.yml]",
        "v.yml": "bmc: {password: X}",
        "nodes/a.yml.j2": "{% set word = conf.bmc.password %}\nparameters:\n  app:\n"
        "    a: {{ conf.bmc.password }}\n    b: |\n      first\n      {{ word }}\n",
    },
}
COMMANDS = ["report --out -", "find --param app", "find --sets *", "explain a app", "check", "check -o json"]


def collect_outputs(inventory, *options):
    results = [inventory.run_command(*command.split(), *options) for command in COMMANDS]
    return "".join(result.stdout + result.stderr for result in results)


def test_every_form_is_masked(inventory):
    values = [json.loads(json.dumps(value).replace("X", SECRET)) for value in SECRET_VALUES]
    parameters = {"app": {f"v{index}": value for index, value in enumerate(values)}}
    parameters["copies"] = {name: f"a ${{app:{name}}} b" for name in parameters["app"]}
    inventory.write_files({"nodes/a.yml": {"parameters": parameters}})
    for key in parameters:
        masked_values = inventory.run_json("explain", "a", key)["value"].values()
        assert [value for value in masked_values if SECRET in json.dumps(value)] == []
    assert SECRET not in collect_outputs(inventory)


def test_parameter_in_password_position_is_masked(inventory):
    texts = [
        text for text in SECRET_TEXTS if not re.search(r"[$\\]|SSHA|ghp_|Secret|value|secrets:|yes we", text)
    ]
    uses = {f"u{index}": text.replace("X", f"${{app:v{index}}}") for index, text in enumerate(texts)}
    words = {f"v{index}": SECRET for index in range(len(texts))}
    inventory.write_files({"nodes/a.yml": {"parameters": {"app": words} | uses}})
    masked_words = inventory.run_json("explain", "a", "app")["value"].values()
    assert [text for text, word in zip(texts, masked_words, strict=True) if word != "<secret>"] == []


@pytest.mark.parametrize("name", SECRET_INVENTORIES)
def test_secret_is_in_no_output(inventory, name):
    inventory.write_files(
        {path: text.replace("X", SECRET) for path, text in SECRET_INVENTORIES[name].items()}
    )
    secret = "98761232" if name == "number alias" else SECRET
    assert secret not in collect_outputs(inventory)
    assert secret in collect_outputs(inventory, "--reveal")
    pillar = json.loads(inventory.run_command("pillar", "a", "-o", "json").stdout)
    assert secret not in str(pillar.get("_errors"))
    assert secret not in inventory.run_command("render").stderr
    assert not any(secret in plan.read_text() for plan in inventory.root.rglob("plan.json"))


def test_public_values_are_visible(inventory):
    values = {f"v{index}": value for index, value in enumerate(PUBLIC_VALUES)}
    inventory.write_files({"nodes/a.yml": {"parameters": {"app": values}}})
    assert inventory.run_json("explain", "a", "app")["value"] == values


def test_diff_shows_changed_attributes(inventory):
    text = """
        parameters:
          sshd: {password_authentication: 'no'}
          token_lifetime: 600
          api: {tokens: {lifetime: '${token_lifetime}'}}
          db_password: '?{gpg:prod/db}'
          namespace: shop
          client: {secretNamespace: '${namespace}'}
        """
    commit_all(inventory.write_files({"nodes/a.yml": text}))
    for old, new in [("'no'", "'yes'"), ("600", "900"), ("prod/", "test/"), ("shop", "store")]:
        replace_in_file(inventory, "nodes/a.yml", old, new)
    output = inventory.run_expecting_success("diff")
    assert "<secret>" not in output
    assert_contains(output, '-> "yes"', "-> 900", "test/db", "-> store")


def test_attribute_that_is_used_as_a_password_is_masked(inventory):
    parameters = {"tokens": {"size": 123456, "ttl": 60}, "password": "${tokens:size}"}
    inventory.write_files({"nodes/a.yml": {"parameters": parameters}})
    assert inventory.run_json("explain", "a", "tokens")["value"] == {"size": "<secret>", "ttl": 60}


def test_derived_value_is_masked_only_on_nodes_that_select_a_secret(inventory):
    parameters = {"table": {"password": SECRET, "host": "db1"}, "app": "a ${table:${pick}}"}
    inventory.write_files({"classes/c.yml": {"parameters": parameters}})
    picks = ["password", "host"] * 4
    for index, pick in enumerate(picks):
        inventory.write_files({f"nodes/n{index}.yml": {"classes": ["c"], "parameters": {"pick": pick}}})
    matches = inventory.run_json("find", "--param", "app")
    assert [match["parameters"][0]["value"] for match in matches] == ["<secret>", "a db1"] * 4


def test_fuel_report_masks_passwords_and_shows_token_settings(tmp_path):
    fuel = write_plain_fuel(tmp_path / "fuel")
    # Fuel's own passwords are also user and package names, so each is replaced by a unique one.
    pattern = re.compile(r"^( *\w*password: )[\"']?\w[^\n$]*$", re.MULTILINE)
    for path in fuel.root.rglob("*.yml"):
        path.write_text(pattern.sub(rf"\g<1>{SECRET}", path.read_text()))
    assert fuel.run_expecting_success("inventory").count(SECRET) > 100
    assert SECRET not in fuel.run_expecting_success("report", "--out", "-")
    tokens = fuel.run_json("find", "--param", "keystone:server:tokens")[0]["parameters"][0]["value"]
    assert (tokens["engine"], tokens["expiration"]) == ("fernet", 3600)


def test_docs_list_the_attribute_suffixes():
    source = (REPOSITORY / "src/secrets/public_values.rs").read_text()
    table = re.search(r"ATTRIBUTE_SUFFIXES: .*? = \[(.*?)\];", source, re.S)[1]
    suffixes = " ".join(re.findall(r'"(.*?)"', table, re.S)).replace("\\", "").split()
    assert_contains((REPOSITORY / "docs/secrets.md").read_text(), *(f"`{suffix}`" for suffix in suffixes))
