"""Secrets are masked in analyses and in diagnostics, unless `--reveal` is given."""

import base64
import re

import pytest

from review_support import commit_all, replace_in_file
from support import REPOSITORY, assert_contains

OLD_SECRET = "hunter2"
NEW_SECRET = "tr0ub4dor"
K3S_SECRETS = "token agent-token datastore-endpoint etcd-s3-access-key etcd-s3-secret-key etcd-s3-session-token vpn-auth"
# Parameters in which `x` holds a secret, or is built from one.
CASES = {
    "name": "x: {DB-Password: hunter2}",
    "below": "x: {secrets: {db: [hunter2]}}",
    "reference": "x: ${password}\npassword: hunter2",
    "text": "x: a ${y} b\ny: c ${password}\npassword: hunter2",
    "list": "x: [plain, 'a ${password}']\npassword: hunter2",
    "dict in text": "x: a ${db}\ndb: {password: hunter2}",
    "through a dict": "x: a ${y:url}\ny: ${db}\ndb: {url: 'b ${password}'}\npassword: hunter2",
    "merged": "x: ${secrets}\nsecrets: {a: hunter2}",
    "nested reference": "x: ${db:${pick}}\npick: password\ndb: {password: hunter2}",
    "default": "x: ${password::hunter2}",
    "source": "x: hunter2\npassword: ${y}\ny: ${x}",
    "source of a login": "x: hunter2\nurl: mysql://u:${x}@host/",
    "source of a setting": "x: hunter2\nflags: -v --password=${x} -q",
    "anchor": "password: &p hunter2\nx: *p",
    "url": "x: mysql://u:hunter2@host/",
    "setting": "x: |\n  user = u\n  password = hunter2",
    "private key": "x: |\n  -----BEGIN PRIVATE KEY-----\n  hunter2\n  -----END PRIVATE KEY-----",
    "camel case": "x: {clientKey: hunter2}",
    "pair": "x: !!omap [token: hunter2]",
    "Kubernetes object": "x: {kind: Secret, stringData: {login: hunter2}}",
    "Kubernetes text": "x: |\n  kind: Secret\n  data:\n    login: hunter2",
    "registry": "x: {configs: {host: {auth: {auth: hunter2}}}}",
} | {key: f"x: {{{key}: hunter2}}" for key in K3S_SECRETS.split()}


def format_parameters(text):
    return "parameters:\n" + "".join(f"  {line}\n" for line in text.splitlines())


def capture_output(inventory, *arguments):
    result = inventory.run_command(*arguments)
    return result.stdout + result.stderr


def assert_masked(inventory, *arguments, secrets=(OLD_SECRET, NEW_SECRET)):
    for output_format in ("text", "json"):
        text = capture_output(inventory, *arguments, "-o", output_format)
        assert "<secret>" in text and not any(secret in text for secret in secrets), text
    assert any(secret in capture_output(inventory, *arguments, "--reveal") for secret in secrets)


@pytest.mark.parametrize("case", CASES)
def test_every_analysis_masks_the_secret(inventory, case):
    commit_all(inventory.write_files({"nodes/n.yml": format_parameters(CASES[case])}))
    inventory.write_files({"saved.yml": inventory.run_expecting_success("inventory")})
    assert OLD_SECRET in inventory.run_expecting_success("show", "n", "x")
    replace_in_file(inventory, "nodes/n.yml", OLD_SECRET, NEW_SECRET)
    for line in ("explain n x", "find --param x", "diff", "diff --against saved.yml"):
        assert_masked(inventory, *line.split())
    assert NEW_SECRET not in capture_output(inventory, "find", "--sets", "*")


def test_secret_in_query_result_is_masked(inventory):
    peer = {"exports": {"login": "${y}"}, "parameters": {"y": "u ${password}", "password": OLD_SECRET}}
    node = {"parameters": {"all": "$[ exports:login ]", "x": "a ${all:peer}"}}
    inventory.write_files({"nodes/peer.yml": peer, "nodes/n.yml": node})
    assert_masked(inventory, "explain", "n", "x")


def test_non_secret_siblings_are_not_masked(inventory):
    text = "host: db1\ndb: {host: '${host}', password: hunter2, token_file: /t, use_token: true}\nx: ${db}"
    inventory.write_files({"nodes/n.yml": format_parameters(text + "\ntokens: {peer: '${host}'}")})
    expected = {"host": "db1", "password": "<secret>", "token_file": "/t", "use_token": True}
    assert inventory.run_json("explain", "n", "x")["value"] == expected


def test_secret_keys_setting_adds_and_exempts_patterns(inventory):
    commit_all(
        inventory.write_files(
            {"nodes/n.yml": format_parameters("x: {pin: hunter2, password: a, repo_key: b}")}
        )
    )
    inventory.write_files({"reclass-config.yml": {"secret_keys": ["pin", "!repo_key"]}})
    replace_in_file(inventory, "nodes/n.yml", OLD_SECRET, NEW_SECRET)
    assert inventory.run_json("explain", "n", "x")["value"] == {
        "pin": "<secret>",
        "password": "<secret>",
        "repo_key": "b",
    }
    assert_masked(inventory, "diff")
    inventory.write_files({"nodes/n.yml": format_parameters("pin: 'hunter2")})
    assert OLD_SECRET not in inventory.run_expecting_error("show", "n")


@pytest.mark.parametrize("source", ["password", "y", "node_named('n').parameters.y"])
def test_file_derived_from_secret_is_masked(inventory, source):
    files = "_files: {/etc/a: {template: a.j2}, /etc/b: {template: b.j2}}"
    inventory.write_files(
        {"nodes/n.yml": format_parameters(f"password: hunter2\ny: ${{password}}\nport: 80\n{files}")}
    )
    commit_all(
        inventory.write_files(
            {"templates/a.j2": f"{{{{ {source} | b64encode }}}}", "templates/b.j2": "at {{ port }}"}
        )
    )
    replace_in_file(inventory, "nodes/n.yml", OLD_SECRET, NEW_SECRET)
    replace_in_file(inventory, "nodes/n.yml", "80", "81")
    assert_masked(
        inventory,
        "diff",
        secrets=[base64.b64encode(word.encode()).decode() for word in (OLD_SECRET, NEW_SECRET)],
    )
    assert_contains(inventory.run_expecting_success("diff"), "files:/etc/a: changed", "+ at 81")


def test_secret_copied_to_generated_node_is_masked(inventory):
    entry = {"name": "n", "domain": "lab", "classes": ["c"], "params": {"login": "u ${password}"}}
    inventory.write_files(
        {
            "reclass-config.yml": {"generate_from": "cfg"},
            "nodes/cfg.yml": {
                "parameters": {"password": OLD_SECRET, "reclass": {"storage": {"node": {"n": entry}}}}
            },
            "classes/c.yml": {"parameters": {"x": "a ${_param:login}"}},
        }
    )
    replace_in_file(commit_all(inventory), "nodes/cfg.yml", OLD_SECRET, NEW_SECRET)
    for line in ("explain n.lab x", "find --param x", "find --node n.lab --sets _param:login", "diff"):
        assert_masked(inventory, *line.split())
    assert NEW_SECRET not in inventory.run_expecting_success("report", "--out", "-")


@pytest.fixture
def cluster(inventory):
    config = {
        "agent-token": OLD_SECRET,
        "token": f"{OLD_SECRET}s",
        "secrets-encryption-provider": "secretbox",
    }
    k3s = {"cluster": "lab", "version": "v1.34.3+k3s1", "network": "mgmt", "config": config}
    roles = {"p": "prime", "a": "agent"}
    nodes = {f"nodes/{n}.yml": {"classes": ["k"], "parameters": {"_k3s": {"role": roles[n]}}} for n in roles}
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24", "interface": "eth0"}}}}
    )
    return commit_all(inventory.write_files(nodes | {"classes/k.yml": {"parameters": {"_k3s": k3s}}}))


def test_agent_token_is_masked_in_diff_and_errors(cluster):
    replace_in_file(cluster, "classes/k.yml", OLD_SECRET, NEW_SECRET)
    assert_masked(cluster, "diff", "--node", "a")
    assert_contains(
        cluster.run_expecting_success("diff", "--node", "a"), "files:/etc/rancher/k3s/config.yaml: changed"
    )
    cluster.write_files(
        {"nodes/s.yml": "classes: [k]\nparameters: {_k3s: {role: server, config: {token: hunter2}}}"}
    )
    error = cluster.run_expecting_error("check")
    assert "`token`" in error and OLD_SECRET not in error and NEW_SECRET not in error


def test_server_secrets_are_omitted_from_agent_values(cluster):
    for key in ("_k3s", "_k3s:config"):
        assert cluster.run_json("explain", "a", key, "--reveal")["value"] == cluster.run_json(
            "show", "a", key
        )
    assert_contains(
        cluster.run_expecting_error("explain", "a", "_k3s:config:token"), "an agent does not get it"
    )
    assert [match["node"] for match in cluster.run_json("find", "--param", "_k3s:config:token")] == ["p"]
    assert cluster.run_json("explain", "p", "_k3s:config:secrets-encryption-provider")["value"] == "secretbox"


def test_report_masks_labels_derived_from_secrets(cluster):
    replace_in_file(
        cluster,
        "classes/k.yml",
        "cluster: lab",
        "cluster: lab\n    labels: {join: 'a${_k3s:config:token}', d: ssd}",
    )
    page = cluster.run_expecting_success("report", "--out", "-")
    assert OLD_SECRET not in page and "d=ssd" in page


def test_k3s_config_is_masked_only_if_it_contains_a_secret(inventory):
    k3s = {"cluster": "lab", "version": "v1.34.3+k3s1", "network": "mgmt", "labels": {"disk": "ssd"}}
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24", "interface": "eth0"}}}}
    )
    commit_all(inventory.write_files({"nodes/n.yml": {"parameters": {"_k3s": k3s, "password": OLD_SECRET}}}))
    replace_in_file(inventory, "nodes/n.yml", "ssd", "hdd")
    assert_contains(inventory.run_expecting_success("diff"), "disk=hdd")
    replace_in_file(inventory, "nodes/n.yml", "hdd", "${password}")
    assert_masked(inventory, "diff")


@pytest.mark.parametrize(
    "text",
    [
        "password: 'hunter2",
        "password: hunter2: x",
        "password: *hunter2",
        "password: !hunter2 x",
        "password: !!int hunter2",
        "password: hunter2${",
        "password: hunter2${missing}",
        "a: 1\npassword hunter2\nb: 2",
        "a: 1\npassword:hunter2\nb: 2",
        "db: {user: '${missing}', password: hunter2}",
        "secrets:\n  db: hunter2${missing}",
        "tokens:\n- hunter2${missing}",
        "password: |\n    first\n  hunter2\nb: 1",
        "password: |\n    first\n\thunter2: x",
        "url: mysql://u:hunter2@${missing}/",
        "x: hunter2${missing}\npassword: ${x}",
    ],
)
def test_error_masks_secret_in_source_line(inventory, text):
    inventory.write_files({"nodes/n.yml": format_parameters(text)})
    for command in (["show", "n"], ["check"], ["check", "-o", "json"], ["check", "-o", "sarif"]):
        result = inventory.run_command(*command)
        assert result.returncode == 1 and OLD_SECRET not in result.stdout + result.stderr, (
            result.stdout + result.stderr
        )
    assert OLD_SECRET in inventory.run_expecting_error("show", "n", "--reveal")


@pytest.mark.parametrize(
    "expression",
    [
        "password | bool",
        "password | upper | bool",
        "[1].index(password)",
        "{}.pop(password)",
        "raise('bad ' ~ password)",
        "built | ipnet_hostaddr(1)",
        "built.split('@')[0] | bool",
    ],
)
def test_template_error_masks_quoted_secret(inventory, expression):
    node = "password: hunter2\nbuilt: u${password}@host\n_files: {/a: {template: a.j2}}"
    inventory.write_files(
        {"nodes/n.yml": format_parameters(node), "templates/a.j2": "{{ " + expression + " }}"}
    )
    for command in (
        ["render"],
        ["check"],
        ["check", "-o", "json"],
        ["expand", "templates/a.j2", "--node", "n"],
    ):
        text = capture_output(inventory, *command)
        assert "<secret>" in text and OLD_SECRET not in text.lower(), text
    assert OLD_SECRET in inventory.run_expecting_error("render", "--reveal").lower()


def test_template_error_masks_secret_of_other_node(inventory):
    inventory.write_files(
        {
            "nodes/n.yml": format_parameters("_files: {/a: {template: a.j2}}"),
            "nodes/other.yml": "classes: [db]",
            "classes/db.yml": format_parameters("password: hunter2\nbuilt: u${password}"),
            "templates/a.j2": "{{ nodes_with('db')[0].parameters.built | bool }}",
        }
    )
    assert_contains(inventory.run_expecting_error("render", "--node", "n"), "`u<secret>` is neither")


def test_model_template_error_masks_secret_variable(inventory):
    inventory.write_files(
        {
            "nodes/n.yml.j2": "parameters: {a: {{ conf.bmc.pass | ipnet_hostaddr(1) }}}",
            "vars.yml": "bmc: {pass: hunter2}",
        }
    )
    text = inventory.run_expecting_error("show", "n", "--vars", "vars.yml")
    assert "invalid address or network `<secret>`" in text and OLD_SECRET not in text


def test_template_error_quotes_non_secret_values(inventory):
    node = "password: hunter2\nlan: 10.0.0.0/33\n_files: {/a: {template: a.j2}}"
    inventory.write_files(
        {"nodes/n.yml": format_parameters(node), "templates/a.j2": "{{ lan | ipnet_hostaddr(1) }}"}
    )
    assert_contains(inventory.run_expecting_error("render"), "invalid address or network `10.0.0.0/33`")


def test_masked_source_line_preserves_references(inventory):
    inventory.write_files({"nodes/n.yml": format_parameters("password: a${_param:missing}")})
    assert_contains(inventory.run_expecting_error("show", "n"), "password: <secret>${_param:missing}")


def test_docs_list_the_default_patterns():
    source = (REPOSITORY / "src/secrets/key_patterns.rs").read_text()
    patterns = re.search(r'DEFAULT_PATTERNS: &str = "(.*?)"', source, re.S)[1].replace("\\", "").split()
    assert_contains((REPOSITORY / "docs/secrets.md").read_text(), *(f"`{pattern}`" for pattern in patterns))
