"""`diff`: comparison of revisions, of the working tree and of saved output."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from review_support import commit_all, list_changes, replace_in_file, run_git
from support import PEERS, Inventory, assert_contains, get_shared_path, skip_unless

NODES = ["a", "b", "c"]


@pytest.fixture
def committed_inventory(inventory):
    files = {f"nodes/{name}.yml": {"classes": ["base"], "parameters": {"label": name}} for name in NODES}
    base = {"parameters": {"ntp": "old", "list": [1, 2, 3], "dict": {"x": 1, "y": 2}}}
    return commit_all(inventory.write_files(files | {"classes/base.yml": base}))


def test_no_change_prints_nothing(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "ntp: old", "# A comment.\n  ntp: 'old'")
    assert committed_inventory.run_expecting_success("diff", "--exit-code") == ""


def test_shared_change_is_listed_once(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "old", "new")
    replace_in_file(committed_inventory, "nodes/b.yml", "label: b", "label: z")
    assert list_changes(committed_inventory) == [
        ("ntp", "changed", "old", "new", NODES),
        ("label", "changed", "b", "z", ["b"]),
    ]
    assert list_changes(committed_inventory, "--node", "[ac]") == [
        ("ntp", "changed", "old", "new", ["a", "c"])
    ]
    assert committed_inventory.run_command("diff", "--exit-code").returncode == 1
    assert committed_inventory.run_expecting_success(
        "diff", "-j", "1"
    ) == committed_inventory.run_expecting_success("diff", "-j", "3")


@pytest.mark.parametrize("new", ["x: 1.0", "x: true", "x: '1'", "x: [1]", "x: null"])
def test_type_change_is_reported(committed_inventory, new):
    replace_in_file(committed_inventory, "classes/base.yml", "x: 1", new)
    assert [change[:2] for change in list_changes(committed_inventory)] == [("dict:x", "changed")]


def test_change_in_shared_dict_is_reported_for_all_nodes(inventory):
    large_dict = {f"key{number}": "value" for number in range(40)}
    names = [f"n{number}" for number in range(8)]
    inventory.write_files({f"nodes/{name}.yml": {"classes": ["big"]} for name in names})
    commit_all(inventory.write_files({"classes/big.yml": {"parameters": {"a": large_dict, "b": "${a}"}}}))
    replace_in_file(inventory, "classes/big.yml", "key7: value", "key7: new")
    assert list_changes(inventory, "--ignore", "a") == [("b:key7", "changed", "value", "new", names)]


def test_list_items_are_compared_individually(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "  - 1\n", "  - 7\n  - 7\n  - 1\n")
    replace_in_file(committed_inventory, "classes/base.yml", "  - 3\n", "")
    added, removed = ("list", "item added", None, 7, NODES), ("list", "item removed", 3, None, NODES)
    assert list_changes(committed_inventory) == [added, added, removed]


def test_key_order_change_is_reported_unless_ignored(committed_inventory):
    committed_inventory.write_files(
        {"classes/base.yml": {"parameters": {"ntp": "old", "list": [1, 2, 3], "dict": {"y": 2, "x": 1}}}}
    )
    assert list_changes(committed_inventory) == [("dict", "keys reordered", None, None, NODES)]
    assert list_changes(committed_inventory, "--ignore-order") == []


def test_ignored_keys_are_omitted(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "x: 1", "x: 2")
    replace_in_file(committed_inventory, "nodes/a.yml", "parameters:", "applications: [web]\nparameters:")
    assert [change[0] for change in list_changes(committed_inventory, "--ignore", "d*:x")] == ["applications"]
    committed_inventory.write_files({"reclass-config.yml": {"diff_ignore": ["dict"]}})
    assert committed_inventory.run_expecting_success("diff", "--exit-code", "--ignore", "applications") == ""


def test_nodes_are_classified_by_status(committed_inventory):
    failing_node = {"parameters": {"x": "${missing}"}}
    commit_all(
        committed_inventory.write_files({"nodes/fixed.yml": failing_node, "nodes/broken.yml": failing_node})
    )
    committed_inventory.write_files({"nodes/new.yml": {}, "nodes/fixed.yml": {}, "nodes/a.yml": failing_node})
    (committed_inventory.root / "nodes/b.yml").unlink()
    result = committed_inventory.run_command("diff", "-o", "json")
    assert result.returncode == 1
    assert json.loads(result.stdout) == {
        "added": ["new"],
        "removed": ["b"],
        "newly_failing": [
            {"error": "nodes/a.yml:2: `x` refers to `missing`, which does not exist", "nodes": ["a"]}
        ],
        "still_failing": ["broken"],
        "fixed": ["fixed"],
        "unsafe_changes": [],
        "changed": [],
        "causes": [],
    }
    assert list_changes(committed_inventory, "--node", "c") == []


def test_two_revisions_ignore_the_working_tree(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "old", "new")
    commit_all(committed_inventory).write_files({"classes/base.yml": "]"})
    snapshot = committed_inventory.take_snapshot()
    assert list_changes(committed_inventory, "HEAD~1", "HEAD") == [("ntp", "changed", "old", "new", NODES)]
    assert committed_inventory.take_snapshot() == snapshot


def test_revision_ranges_follow_git_syntax(committed_inventory):
    run_git(committed_inventory, "tag", "-am", "Start", "start")
    replace_in_file(committed_inventory, "nodes/a.yml", "label: a", "label: trunk")
    run_git(commit_all(committed_inventory), "tag", "-am", "Trunk", "trunk")
    run_git(committed_inventory, "checkout", "-q", "start")
    replace_in_file(committed_inventory, "classes/base.yml", "old", "new")
    commit_all(committed_inventory)
    assert [change[0] for change in list_changes(committed_inventory, "trunk..HEAD")] == ["ntp", "label"]
    assert (
        list_changes(committed_inventory, "trunk...")
        == list_changes(committed_inventory, "start..")
        == [("ntp", "changed", "old", "new", NODES)]
    )
    assert_contains(committed_inventory.run_expecting_error("diff", "nowhere...HEAD"), "`nowhere`")


def test_error_in_a_revision_quotes_that_revision(committed_inventory):
    commit_all(committed_inventory.write_files({"reclass-config.yml": "dialect: klingon\n"})).write_files(
        {"reclass-config.yml": "{}\n"}
    )
    assert_contains(committed_inventory.run_expecting_error("diff"), "dialect: klingon", "at HEAD")
    assert_contains(committed_inventory.run_expecting_error("diff", "nowhere"), "`nowhere`")


def test_repository_without_commits_is_an_error(inventory):
    run_git(inventory, "init")
    assert_contains(inventory.run_expecting_error("diff"), "no commit yet")


def test_uncommitted_inventory_lists_nodes_as_added(inventory):
    parent_repository = Inventory(inventory.root.parent)
    commit_all(parent_repository)
    assert inventory.write_files({"nodes/n.yml": {}}).run_json("diff")["added"] == ["n"]
    shutil.rmtree(parent_repository.root / ".git")
    assert_contains(inventory.run_expecting_error("diff"), "error[git]", "--against")


def test_node_file_change_is_reported_as_patch(committed_inventory):
    declaration = "parameters:\n  _files:\n    /etc/ntp.conf: {template: ntp.j2, mode: '0644'}"
    replace_in_file(committed_inventory, "classes/base.yml", "parameters:", declaration)
    commit_all(
        committed_inventory.write_files(
            {"templates/ntp.j2": "# {{ label }}\n1\n2\n3\nserver {{ ntp }}\nend\n"}
        )
    )
    replace_in_file(committed_inventory, "templates/ntp.j2", "server", "pool")
    (group,) = committed_inventory.run_json("diff")["changed"]
    assert group["nodes"] == NODES
    assert group["changes"][0]["patch"][2:4] == ["- server old", "+ pool old"]
    assert committed_inventory.run_expecting_success("diff", "--ignore", "files:/etc/*") == ""


def test_address_plan_changes_are_reported(committed_inventory):
    committed_inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}})
    commit_all(committed_inventory).run_expecting_success("net", "lock")
    assert list_changes(committed_inventory) == []
    commit_all(committed_inventory).write_files({"nodes/d.yml": {}})
    assert list_changes(committed_inventory) == [("lab:mgmt:10.0.0.5", "added", None, "node d", [])]
    run_git(committed_inventory, "clean", "-fq")
    replace_in_file(committed_inventory, "net_maps/lab.yml", "/24", "/24\n    reserved: [10.0.0.99]")
    assert_contains(
        committed_inventory.run_expecting_success("diff", "--by", "node"),
        "addresses:lab:mgmt:reserved: item added at net_maps/lab.yml:",
    )
    replace_in_file(committed_inventory, "net_maps/lab.lock", "10.0.0.2", "10.0.0.9")
    assert ("_net:mgmt:address", "changed", "10.0.0.2", "10.0.0.9", ["a"]) in list_changes(
        committed_inventory
    )


def test_markdown_keeps_inventory_text_in_code_blocks(committed_inventory):
    committed_inventory.write_files(
        {"nodes/a.yml": {"classes": ["base"], "parameters": {"label": "a", "\n```\n<b>": "````"}}}
    )
    for grouping in ("cause", "node"):
        markdown = committed_inventory.run_expecting_success("diff", "-o", "markdown", "--by", grouping)
        assert "<b>" in markdown
        assert "<b>" not in re.sub(r"^`````\w+\n.*?^`````$", "", markdown, flags=re.M | re.S)


@pytest.mark.parametrize(
    "serialize_data", [yaml.safe_dump, lambda data: json.dumps(data, default=str, indent=2)]
)
def test_saved_inventory_is_compared_with_working_tree(inventory, serialize_data):
    parameter_text = (
        "z: 1\n  big: 1.0e+16\n  day: 2020-01-02\n  emoji: 😀\n  list: [{b: 1, a: 2}, {5: x, true: y}]"
    )
    inventory.write_files({"nodes/n.yml": f"parameters:\n  {parameter_text}\n"})
    saved = yaml.safe_load(inventory.run_expecting_success("inventory"))
    saved["nodes"]["n"]["__reclass__"] = {"timestamp": "now"}
    inventory.write_files({"saved": serialize_data(saved)})
    assert inventory.run_expecting_success("diff", "--against", "saved", "--exit-code") == ""
    replace_in_file(inventory, "nodes/n.yml", "z: 1", "z: 1.0")
    assert [change[:2] for change in list_changes(inventory, "--against", "saved")] == [("z", "changed")]
    assert_contains(
        inventory.run_expecting_error("diff", "--against", "nodes/n.yml"), "is not a saved inventory"
    )


def test_saved_inventory_may_be_larger_than_an_input_file(inventory):
    inventory.write_files({"classes/big.yml": {"parameters": {"text": "x" * 2**20}}})
    inventory.write_files({f"nodes/n{n}.yml": {"classes": ["big"]} for n in range(130)})
    node = "{parameters: {_reclass_: 0, text: *text}}"
    nodes = "".join(f"  n{n}: {node}\n" for n in range(130))
    inventory.write_files({"saved.yml": f"#{' ' * 2**26}\ntext: &text {'x' * 2**20}\nnodes:\n{nodes}"})
    assert (
        inventory.run_expecting_success(
            "diff", "--against", "saved.yml", "--ignore", "_reclass_", "--exit-code"
        )
        == ""
    )


@pytest.mark.parametrize("output_format", ["yaml", "json"])
def test_reclass_inventory_output_has_no_differences(tmp_path, output_format):
    reclass, corpus_inventory = (
        PEERS / "reclass/bin/reclass",
        Inventory(get_shared_path("corpus/inventories/inofix-common-inv")),
    )
    skip_unless(reclass.exists(), "reclass")
    with open(tmp_path / "saved", "wb") as saved:
        subprocess.run(
            [reclass, "-b", ".", "-o", output_format, "--inventory"],
            cwd=corpus_inventory.root,
            stdout=saved,
            check=True,
        )
    result = corpus_inventory.run_command("diff", "--against", tmp_path / "saved", "--exit-code")
    assert (result.returncode, result.stderr) == (0, "Compared 6 nodes: no changes.\n")


def get_changes_by_key(inventory):
    return {
        change["key"]: change
        for group in inventory.run_json("diff")["changed"]
        for change in group["changes"]
    }


def test_change_on_different_lines_is_attributed_to_its_cause(inventory):
    inventory.write_files({"classes/site.yml": "parameters:\n  vip: 192.0.2.1\n"})
    for role in ("app", "db"):
        inventory.write_files({f"classes/{role}.yml": "parameters:\n  bind: ${vip}:80\n"})
        inventory.write_files({f"nodes/{role}1.yml": {"classes": ["site", role]}})
    replace_in_file(commit_all(inventory), "classes/site.yml", "192.0.2.1", "192.0.2.2")
    positions = {key: change["position"] for key, change in get_changes_by_key(inventory).items()}
    assert positions == {"vip": "classes/site.yml:2", "bind": "classes/site.yml:2"}


def test_equal_edits_in_several_files_keep_their_positions(inventory):
    commit_all(
        inventory.write_files({f"nodes/{name}.yml": "parameters:\n  v: 1\n  removed: 1\n" for name in "abcd"})
    )
    inventory.write_files({f"nodes/{name}.yml": "parameters:\n  v: 2\n" for name in "abcd"})
    changes_by_key = get_changes_by_key(inventory)
    for key, line in (("v", 2), ("removed", 3)):
        expected = [{"position": f"nodes/{name}.yml:{line}", "nodes": [name]} for name in "abcd"]
        assert changes_by_key[key]["positions"] == expected
        assert "position" not in changes_by_key[key]
    assert_contains(
        inventory.run_expecting_success("diff", "--by", "node"),
        "changed at nodes/a.yml:2 (a), at nodes/b.yml:2 (b)",
        "at 1 other position",
    )


def test_query_result_is_attributed_to_the_query(inventory):
    inventory.write_files({"nodes/a.yml": "exports:\n  ip: {v4: 1}\n"})
    commit_all(inventory.write_files({"nodes/b.yml": "parameters:\n  all: $[ exports:ip ]\n"}))
    replace_in_file(inventory, "nodes/a.yml", "1", "2")
    positions = {key: change["position"] for key, change in get_changes_by_key(inventory).items()}
    assert positions == {"ip:v4": "nodes/a.yml:2", "all:a:v4": "nodes/b.yml:2"}


@pytest.mark.parametrize("content", ["", "\n", "# No output.\n"])
def test_empty_saved_inventory_is_an_error(committed_inventory, content):
    assert_contains(
        committed_inventory.write_files({"saved.yml": content}).run_expecting_error(
            "diff", "--against", "saved.yml"
        ),
        "saved.yml is empty",
    )


def save_output(inventory, program, *arguments):
    skip_unless((PEERS / program).exists(), program)
    with open(inventory.root / "saved", "wb") as saved:
        subprocess.run([PEERS / program, *arguments], cwd=inventory.root, stdout=saved, check=True)


@pytest.mark.parametrize("output_format", ["yaml", "json"])
def test_reclass_nodeinfo_output_compares_one_node(committed_inventory, output_format):
    committed_inventory.write_files({"nodes/failing.yml": {"classes": ["missing"]}})
    save_output(committed_inventory, "reclass/bin/reclass", "-b", ".", "-o", output_format, "--nodeinfo", "b")
    result = committed_inventory.run_command("diff", "--against", "saved", "--exit-code")
    assert (result.returncode, result.stderr) == (0, "Compared 1 node: no changes.\n")
    replace_in_file(committed_inventory, "classes/base.yml", "old", "new")
    assert list_changes(committed_inventory, "--against", "saved") == [
        ("ntp", "changed", "old", "new", ["b"])
    ]


@pytest.mark.parametrize("arguments", [[], ["-t", "app"]])
def test_kapitan_defaults_are_not_differences(inventory, arguments):
    input_types = ["jinja2", "jsonnet", "helm", "kadet", "copy", "remove", "external", "kustomize", "cuelang"]
    paths = {"input_paths": ["in"], "output_path": "out"}
    source = {"source": "example.org/source", "output_path": "out"}
    kapitan = {
        "vars": {"target": "app"},
        "compile": [{"input_type": name} | paths for name in input_types],
        "dependencies": [{"type": name} | source for name in ("git", "https", "oci")],
        "secrets": {"gpg": {}, "vaultkv": {"auth": "token"}, "vaulttransit": {"key": "k"}},
    }
    settings = {"dialect": "kapitan", "nodes_uri": "targets", "allow_none_override": True}
    kapitan["compile"][0]["prune"] = False
    parameters = {"replicas": 1, "empty": None, "kapitan": kapitan}
    inventory.write_files({"reclass-config.yml": settings, "targets/app.yml": {"parameters": parameters}})
    inventory.write_files({"targets/nodes.yml": {"parameters": {"v": 1}}})
    save_output(inventory, "kapitan/bin/kapitan", "inventory", "--inventory-path", ".", *arguments)
    assert inventory.run_expecting_success("diff", "--against", "saved", "--exit-code") == ""
    del kapitan["compile"][0]["prune"]
    inventory.write_files({"targets/app.yml": {"parameters": {"replicas": 2, "kapitan": kapitan}}})
    assert sorted(change[:2] for change in list_changes(inventory, "--against", "saved")) == [
        ("empty", "removed"),
        ("kapitan:compile:0:prune", "removed"),
        ("replicas", "changed"),
    ]
