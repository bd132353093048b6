"""The language server, through a protocol client that counts in UTF-16."""

import json
import random
import re
import textwrap

import pytest

from lsp_client import CURSOR, LspClient
from support import BINARY, assert_contains, build_environment

BASE = "classes/app/base.yml"
FILES = {
    BASE: """
        classes:
          - .defaults
        parameters:
          _param:
            port: 80
            db_password: hunter2-xyz
          url: "😀 é http://${_param:host}:${_param:port}"
          dsn: pg://app:${_param:db_password}@db
          address: ${_net:mgmt:address}
          api: ${_net:mgmt:hosts:api}
    """,
    "classes/app/defaults.yml": "parameters:\n  _param:\n    host: localhost\n    site: north\n",
    "classes/site/north.yml": "parameters: {zone: 1}\n",
    "nodes/a.yml": "classes:\n  - app.base\n  - site.${_param:site}\nparameters:\n  _param:\n    port: 8080\n",
    "nodes/b.yml": "classes: [app.base]\n",
    "nodes/c.yml": "classes: [app.base]\n",
    "net_maps/site.yml": "classes: [app.base]\nnetworks:\n  mgmt:\n    cidr: 10.0.0.0/24\n    hosts: [api]\n",
    "net_maps/site.lock": """
        version 1
        mgmt 10.0.0.1 node a
        mgmt 10.0.0.2 node b
        mgmt 10.0.0.3 node c
        mgmt 10.0.0.4 host api
    """,
}
WHOLE_FILE = {"start": {"line": 0, "character": 0}, "end": {"line": 9999, "character": 0}}


@pytest.fixture
def client(inventory):
    inventory.write_files(FILES)
    client = LspClient([BINARY, "lsp"], inventory.root, build_environment())
    yield client
    assert client.shut_down() == 0


def get_hover(client, name, pattern):
    return client.request_at("hover", name, pattern)["contents"]["value"]


def list_lines(client, locations):
    prefix = client.root.as_uri() + "/"
    return [f"{item['uri'].removeprefix(prefix)}:{item['range']['start']['line'] + 1}" for item in locations]


def list_hint_labels(client, name):
    params = {"textDocument": {"uri": client.get_uri(name)}, "range": WHOLE_FILE}
    return [hint["label"] for hint in client.request("textDocument/inlayHint", params)]


def apply_edits(text, edits):
    def to_offset(position):
        lines = text.splitlines(keepends=True) + [""]
        line_prefix = lines[position["line"]].encode("utf-16-le")[: position["character"] * 2]
        return len("".join(lines[: position["line"]]) + line_prefix.decode("utf-16-le"))

    spans = [
        (to_offset(edit["range"]["start"]), to_offset(edit["range"]["end"]), edit["newText"])
        for edit in edits
    ]
    for start, end, new_text in sorted(spans, reverse=True):
        text = text[:start] + new_text + text[end:]
    return text


def list_code_actions(client, name, diagnostics):
    params = {"textDocument": {"uri": client.get_uri(name)}, "range": WHOLE_FILE}
    return client.request("textDocument/codeAction", params | {"context": {"diagnostics": diagnostics}})


def test_hover_in_class_groups_nodes_by_value(client):
    assert get_hover(client, BASE, "${_param:‸port}") == (
        "```yaml\n80\n```\nfrom `classes/app/base.yml:5` in 2 nodes: `b`, `c`\n\n"
        "```yaml\n8080\n```\nfrom `nodes/a.yml:6` in 1 node: `a`"
    )
    assert get_hover(client, "nodes/a.yml", "p‸ort") == "```yaml\n8080\n```\nfrom `nodes/a.yml:6`"


def test_hover_resolves_nested_references_defaults_and_other_nodes(client):
    text = (
        "classes: [app.base]\nparameters:\n  k: port\n  x: ${_param:${k}} ${nope::7} ${_net:mgmt:nodes:c}\n"
    )
    client.set_text("nodes/b.yml", text)
    assert_contains(get_hover(client, "nodes/b.yml", "${‸_param:"), "\n80\n")
    assert list_hint_labels(client, "nodes/b.yml") == ["= 80", "= 7", '= "10.0.0.3"']


def test_hover_value_cannot_end_its_code_block(client):
    client.set_text("nodes/b.yml", 'parameters:\n  x: "a\\n```\\n![](b)"\n')
    assert get_hover(client, "nodes/b.yml", "‸x:").startswith("````yaml\n")


def test_large_inventory_has_all_nodes_after_check(client, inventory):
    inventory.write_files({f"nodes/n{index}.yml": "classes: [app.base]\n" for index in range(60)})
    client.set_text(BASE)
    client.wait_for_diagnostics(BASE)
    client.set_text(BASE, client.texts[BASE].replace("port: 80", "port: 81"))
    assert_contains(get_hover(client, BASE, "${_param:‸port}"), "\n81\n", "\n8080\n")
    client.wait_for_diagnostics(BASE)
    hover = get_hover(client, BASE, "${_param:‸port}")
    assert "in 62 nodes" in hover and "sample" not in hover


def test_secrets_are_masked(client):
    additions = "  copy: ${dsn}\n  token: ${_param:host}\n  bad: ${dsn:x}\n  all: ${_param}\n"
    client.set_text(BASE, (client.root / BASE).read_text() + additions)
    patterns = ["db_pass‸word:", "d‸sn: pg", "${_param:db_‸password}", "${d‸sn}", "_pa‸ram:\n", "token: ${‸"]
    hovers = [get_hover(client, BASE, pattern) for pattern in patterns]
    assert all("<secret>" in hover for hover in hovers), hovers
    diagnostics = client.wait_for_diagnostics(BASE)
    assert diagnostics
    assert "hunter2" not in json.dumps([hovers, list_hint_labels(client, BASE), diagnostics])


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        (BASE, ".def‸aults", ["classes/app/defaults.yml:1"]),
        ("nodes/a.yml", "- si‸te.", ["classes/site/north.yml:1"]),
        (BASE, "${_param:po‸rt}", ["nodes/a.yml:6", "classes/app/base.yml:5"]),
        (BASE, "mgmt:add‸ress", [f"net_maps/site.lock:{line}" for line in (2, 3, 4)]),
        ("net_maps/site.yml", "app.‸base", ["classes/app/base.yml:1"]),
    ],
)
def test_definition(client, name, pattern, expected):
    assert list_lines(client, client.request_at("definition", name, pattern)) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("nodes/b.yml", "classes:\n  - app.‸", "app.defaults"),
        ("nodes/b.yml", "classes:\n- app.base\n- ‸\n", "site.north"),
        ("nodes/b.yml", "classes: [app.base, si‸", "site.north"),
        ("nodes/b.yml", 'classes: [app.base]\nparameters:\n  x: "😀 ${_param:p‸\n', "port"),
        ("nodes/b.yml", "classes: [app.base]\nparameters:\n  x: |\n    é $<_net:mgmt:‸\n", "address"),
        ("nodes/b.yml", "classes: [app.base]\nparameters:\n  x: [1,\n    ${_param:‸\n", "host"),
        ("nodes/b.yml", "classes: [app.base]\nparameters:\n  x: ${_net:mgmt:nodes:‸}\n", "c"),
        ("nodes/b.yml", "classes: [app.base]\nparameters:\n  _param:\n    ho‸\n", "host"),
        ("nodes/new.yml", "classes: [app.base]\r\nparameters:\r\n  x: ${‸\r\n", "url"),
        ("classes/new.yml", "parameters:\n  own: {k: 1}\n  x: ${own:‸\n", "k"),
        ("nodes/b.yml", "parameters:\n  _k3s:\n    role: agent\n    clu‸\n", "cluster"),
        ("nodes/b.yml", "parameters:\n  ~_k3s:\n    config:\n      tls‸", "tls-san"),
        ("net_maps/site.yml", "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n    gate‸\n", "gateway"),
        ("net_maps/site.yml", "networks:\n  mgmt: {cidr: 10.0.0.0/24, ‸\n", "vlan"),
        ("net_maps/site.yml", "net‸", "networks"),
    ],
)
def test_completion_on_incomplete_line(client, name, text, expected):
    client.set_text(name, text.replace(CURSOR, ""))
    items = client.request_at("completion", name, text)
    [item] = [item for item in items if item["label"] == expected]
    expected_text = re.sub(f"[a-z.]*{CURSOR}", expected, text)
    assert apply_edits(client.texts[name], [item["textEdit"]]) == expected_text


@pytest.mark.parametrize(
    ("text", "title", "old", "new"),
    [
        ('parameters:\n  x: "😀 ${_param:host} ${_param:prot}"\n', "Change to", "prot", "port"),
        ("parameters:\n  x: |\n    a\n    é ${_param:hots}\n", "Change to", "hots", "host"),
        ("  - site.nort\n", "Change to", "site.nort", "site.north"),
        ("paramters: {}\n", "Change to", "paramters", "parameters"),
        ("parameters:\n  mode: 0644\n", "Put it in quotes", "0644", "'0644'"),
        ("parameters:\n  _param:\n    host: x\n    port: 80\n", "Remove", "    port: 80\n", ""),
        ("parameters:\n  mode: 0644\n", "Ignore", "  mode", "  # reclassify: ignore[yaml-surprise]\n  mode"),
    ],
)
def test_quick_fix_removes_diagnostic(client, text, title, old, new):
    name = "nodes/b.yml"
    text = "classes:\n  - app.base\n" + text
    client.set_text(name, text)
    diagnostics = client.wait_for_diagnostics(name)
    [action] = [
        item for item in list_code_actions(client, name, diagnostics) if item["title"].startswith(title)
    ]
    fixed_text = apply_edits(text, action["edit"]["changes"][client.get_uri(name)])
    assert fixed_text == text.replace(old, new)
    client.set_text(name, fixed_text)
    assert list_code_actions(client, name, diagnostics) == []
    assert client.wait_for_diagnostics(name) == []


def test_conflict_has_related_location(client):
    client.set_text("nodes/b.yml", "classes: [app.base]\nparameters:\n  url: {a: 1}\n")
    [diagnostic] = client.wait_for_diagnostics("nodes/b.yml")
    assert diagnostic["code"] == "type-conflict"
    assert list_lines(client, [item["location"] for item in diagnostic["relatedInformation"]]) == [
        f"{BASE}:7"
    ]


def test_changes_on_disk_show_without_notification(client, inventory):
    client.set_text(BASE)
    assert client.wait_for_diagnostics(BASE) == []
    inventory.write_files({"classes/app/defaults.yml": "parameters: {_param: {host: other, site: north}}\n"})
    assert_contains(get_hover(client, BASE, "${_param:‸host}"), "other")
    for name, content in [("nodes/d.yml", "classes: [nope]\n"), ("reclass-config.yml", "[")]:
        inventory.write_files({name: content})
        client.wait_until(lambda name=name: client.get_diagnostics(name))
        (inventory.root / name).unlink()
        client.wait_until(lambda name=name: not client.get_diagnostics(name))


def test_closing_discards_unsaved_text(client):
    client.set_text(BASE, "[")
    assert client.wait_for_diagnostics(BASE)
    client.notify("textDocument/didClose", {"textDocument": {"uri": client.get_uri(BASE)}})
    client.wait_until(lambda: not client.get_diagnostics(BASE))


def test_unsaved_text_is_read_through_symbolic_link(client, inventory):
    inventory.write_files({"library/x.yml": "parameters: {a: 1}\n", "nodes/d.yml": "classes: [lib.x]\n"})
    (inventory.root / "classes/lib").symlink_to("../library")
    client.set_text("library/x.yml", "parameters: {a: 2}\n")
    assert_contains(get_hover(client, "library/x.yml", "‸a:"), "\n2\n", "`d`")


def test_cancelled_request_gets_one_response(client):
    params = client.build_position_params(BASE, "${_param:‸port}")
    request_ids = [client.send_request("textDocument/hover", params) for _ in range(100)]
    for request_id in reversed(request_ids):
        client.notify("$/cancelRequest", {"id": request_id})
    codes = {client.wait_for_response(request_id).get("error", {}).get("code") for request_id in request_ids}
    assert codes - {None} == {-32800}


def test_invalid_messages_do_not_end_server(client):
    client.send_payloads(b"{", b"\xff\xfe", b"[]", b"")
    for method in ["textDocument/didOpen", "textDocument/didChange", "$/cancelRequest", "unknown"]:
        client.notify(method, [1])
    for method, code in [("textDocument/hover", -32602), ("unknown", -32601)]:
        assert client.wait_for_response(client.send_request(method, {}))["error"]["code"] == code
    position = {"line": 4000000000, "character": 4000000000}
    for uri in ["untitled:1", client.get_uri("absent.yml")]:
        assert (
            client.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": position}) is None
        )
    assert_contains(get_hover(client, BASE, "${_param:‸port}"), "8080")


def test_random_edits_never_fail_request(client):
    generator = random.Random(17)
    fragments = [
        "${",
        "}",
        "$<_",
        "$[",
        ": ",
        "- ",
        "\n",
        "\r",
        "\t",
        '"',
        "😀",
        "é",
        "&a ",
        "*a",
        "|",
        "{%",
        "[",
        "#",
    ]
    for _ in range(120):
        name = generator.choice([BASE, "nodes/a.yml", "net_maps/site.yml"])
        text = textwrap.dedent(FILES[name])
        for _ in range(generator.randrange(1, 4)):
            offset = generator.randrange(len(text))
            text = text[:offset] + generator.choice(fragments) + text[offset + generator.randrange(3) :]
        client.set_text(name, text)
        position = {"line": text.count("\n", 0, offset), "character": generator.randrange(40)}
        params = {"textDocument": {"uri": client.get_uri(name)}, "position": position, "range": WHOLE_FILE}
        for method in ["hover", "completion", "definition", "inlayHint", "documentSymbol"]:
            client.request(f"textDocument/{method}", params)
        if generator.random() < 0.2:
            client.wait_for_diagnostics(name)
        client.set_text(name)


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("nodes/a.yml", "p‸ort", [f"{BASE}:7"]),
        ("classes/app/defaults.yml", "‸parameters", [f"{BASE}:2"]),
        (BASE, "mgmt:add‸ress", [f"{BASE}:9"]),
        ("net_maps/site.yml", "[a‸pi]", [f"{BASE}:10"]),
        ("net_maps/site.yml", "mg‸mt", [f"{BASE}:9", f"{BASE}:10"]),
    ],
)
def test_references(client, name, pattern, expected):
    locations = client.request_at("references", name, pattern, context={"includeDeclaration": False})
    assert list_lines(client, locations) == expected


def test_rename_edits_unsaved_text_and_writes_nothing(client, inventory):
    snapshot = inventory.take_snapshot()
    text = 'classes: [app.base]\r\nparameters:\r\n  x: "😀 ${_param:port}"\r\n'
    client.set_text("nodes/b.yml", text)
    changes = client.request_at("rename", "nodes/b.yml", "p‸ort", newName="http_port")["documentChanges"]
    edits_by_uri = {change["textDocument"]["uri"]: change["edits"] for change in changes}
    assert set(edits_by_uri) == {client.get_uri(name) for name in (BASE, "nodes/a.yml", "nodes/b.yml")}
    assert apply_edits(text, edits_by_uri[client.get_uri("nodes/b.yml")]) == text.replace("port", "http_port")
    assert inventory.take_snapshot() == snapshot


def test_refused_rename_lists_lines(client):
    params = client.build_position_params(BASE, "${_param:p‸ort}") | {"newName": "host"}
    error = client.wait_for_response(client.send_request("textDocument/rename", params))["error"]
    assert_contains(error["message"], "nothing was renamed", ".yml:")


def test_unclosed_reference_does_not_fail_other_keys(client):
    client.set_text("nodes/b.yml", "classes: [app.base]\nparameters:\n  x: ${a\n  y: ${_param:port}\n")
    assert_contains(get_hover(client, "nodes/b.yml", "${_param:‸port}"), "\n80\n")
    assert [item["range"]["start"]["line"] for item in client.wait_for_diagnostics("nodes/b.yml")] == [2]


def test_quick_fix_changes_only_reported_reference(client):
    text = "classes: [app.base]\nparameters:\n  _param: {port2: 1}\n  x: ${_param:host2::1} ${_param:hots}\n"
    client.set_text("nodes/b.yml", text)
    errors = [item for item in client.wait_for_diagnostics("nodes/b.yml") if item["severity"] == 1]
    [action] = list_code_actions(client, "nodes/b.yml", errors)
    assert apply_edits(text, action["edit"]["changes"][client.get_uri("nodes/b.yml")]) == text.replace(
        "hots", "host"
    )
