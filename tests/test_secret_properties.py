"""A planted secret reaches no output for people, however it moves and however the inventory breaks."""

import base64
import json
import os
import random
import re

import pytest

from review_support import commit_all

SECRETS = ["Zq9OLDx7k", "Zq9NEWx7k"]
ENCODED_SECRETS = [base64.b64encode(secret.encode()).decode() for secret in SECRETS]
SEED_COUNT = int(os.environ.get("RECLASSIFY_SECRET_SEEDS", 12))
# The lines that plant the secret `S`, and the key path that holds it.
SOURCES = [
    (["db_password: S"], "db_password"),
    (["secrets: {db: [S]}"], "secrets:db:0"),
    (["word: S", "login_password: ${word}"], "word"),
    (["word: S", "login: ipmitool -P ${word}"], "word"),
    (["token: &anchor S", "word: *anchor"], "word"),
    (["dsn: postgres://app:a/S@db/app"], "dsn"),
    (["env: [{name: API_TOKEN, value: S}]"], "env:0:value"),
    (["object: {kind: Secret, stringData: {a: S}}"], "object:stringData:a"),
]
# The lines that copy the key path `FROM`, and the key path of the copy. `TO` is a new key.
MOVES = [
    (["TO: ${FROM}"], "TO"),
    (["TO: a${FROM}b"], "TO"),
    (["TO: {inner: ['${FROM}']}", "TO_alias: ${TO}"], "TO_alias:inner:0"),
    (["TO_dict: {inner: '${FROM}'}", "TO: text ${TO_dict}"], "TO"),
    (["TO_table: {row: '${FROM}'}", "TO_row: row", "TO: ${TO_table:${TO_row}}"], "TO"),
    (["TO: ${absent::${FROM}}"], "TO"),
    (["TO_anchor: &TO x${FROM}", "TO: *TO"], "TO"),
]
TEMPLATES = [
    "{{ result }}",
    "{{ result | string | b64encode }}",
    "{% set copy = [result] %}{{ copy | to_json }}",
    "{{ node_named('n1').parameters.result }}",
]
# The file to break, and the text to append to it.
INJECTED_ERRORS = [
    ("classes/moves.yml", "  broken: a${result}${absent}\n"),
    ("classes/moves.yml", "  broken: {a: '${result}', b: '${broken}'}\n"),
    ("classes/moves.yml", "  broken: ${result:member}\n"),
    ("classes/moves.yml", "  broken: [${result}\n"),
    ("classes/moves.yml", "  _k3s: {cluster: '${result}', role: '${result}', version: '${result}'}\n"),
    ("classes/moves.yml", "classes: [absent]\n"),
    ("nodes/n0.yml", "  result: [1]\n"),
    ("nodes/n0.yml", "  result: ${result}\n"),
    ("nodes/n0.yml", "  _files: {/b: {data: a, mode: '${result}'}}\n"),
    ("nodes/n0.yml", "  _files: {/b: {data: a, format: '${result}'}}\n"),
    ("templates/t.j2", "{{ result | bool }}"),
    ("templates/t.j2", "{{ raise(result) }}"),
    ("templates/t.j2", "{{ result | ipnet_hostaddr(1) }}"),
    ("templates/t.j2", "{{ {}[result] }}"),
]
COMMANDS = [
    "explain n0 result",
    "explain n0 queried",
    "find --param result",
    "find --param queried",
    "find --sets *",
    "diff",
    "check",
    "report --out -",
]


def format_parameters(lines):
    return "parameters:\n" + "".join(f"  {line}\n" for line in lines)


def generate_files(generator, secret):
    source_lines, path = generator.choice(SOURCES)
    source_lines = [re.sub(r"\bS\b", secret, line) for line in source_lines]
    move_lines = []
    for step in range(generator.randint(1, 5)):
        lines, target = generator.choice(MOVES)
        move_lines += [line.replace("FROM", path).replace("TO", f"k{step}") for line in lines]
        path = target.replace("TO", f"k{step}")
    move_lines.append(f"result: ${{{path}}}")
    generator.shuffle(move_lines)
    # A YAML alias must follow its anchor.
    move_lines.sort(key=lambda line: "*" in line)
    query = generator.choice(["$[ exports:shared ]", "all $[ exports:shared ]", "${peers:n2}"])
    k3s = "{cluster: lab, version: v1.34.3+k3s1, config: {node-ip: 10.0.0.1, token: '${result}'}}"
    node_lines = ["peers: $[ exports:shared ]", f"queried: {query}", "plain: visible ${_reclass_:name:full}"]
    # From the third node on, the resolved classes are shared.
    files = {
        f"nodes/n{index}.yml": "classes: [source, moves]\n" + format_parameters(node_lines)
        for index in range(5)
    }
    files["nodes/n4.yml"] += f"  _k3s: {k3s}\n"
    return files | {
        "classes/source.yml": format_parameters([*source_lines, "_files: {/a: {template: t.j2}}"]),
        "classes/moves.yml": "exports: {shared: '${result}'}\n" + format_parameters(move_lines),
        "templates/t.j2": generator.choice(TEMPLATES),
    }


def assert_no_secret(text, context):
    assert not any(secret in text for secret in SECRETS + ENCODED_SECRETS), f"{context}:\n{text[-3000:]}"


def check_outputs(inventory):
    for command in COMMANDS:
        result = inventory.run_command(*command.split())
        assert_no_secret(result.stdout + result.stderr, command)
    assert_no_secret(inventory.run_command("render").stderr, "render")
    assert_no_secret(
        str(json.loads(inventory.run_command("pillar", "n0", "-o", "json").stdout).get("_errors")), "_errors"
    )
    for plan in inventory.root.rglob("plan.json"):
        assert_no_secret(plan.read_text(), plan)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_planted_secret_is_in_no_output(inventory, seed):
    commit_all(inventory.write_files(generate_files(random.Random(seed), SECRETS[0])))
    generator = random.Random(seed)
    files = generate_files(generator, SECRETS[1])
    inventory.write_files(files)
    assert SECRETS[1] in inventory.run_expecting_success("show", "n0", "queried")
    assert "visible n0" in inventory.run_expecting_success("find", "--param", "plain")
    check_outputs(inventory)
    assert list(inventory.root.rglob("plan.json"))

    path, injected_text = generator.choice(INJECTED_ERRORS)
    inventory.write_files({path: files[path] + injected_text})
    inventory.run_expecting_error("render")
    check_outputs(inventory)
