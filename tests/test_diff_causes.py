"""`diff` by cause: attribution, masking, the layouts and the pull request job."""

import copy
import json
import random
import subprocess

import pytest
import yaml

from pages import extract_files, run_page
from review_support import commit_all, replace_in_file, run_git
from support import BINARY, Inventory, assert_contains, build_environment


def list_titles(inventory):
    return inventory.run_expecting_success("diff", "--stat").splitlines()


def get_keys_by_cause(inventory):
    diff = inventory.run_json("diff")
    keys_by_cause = {}
    for change in (change for group in diff["changed"] for change in group["changes"]):
        for cause_index in change["causes"]:
            position = diff["causes"][cause_index].get("position")
            keys_by_cause.setdefault(position, set()).add(change["key"] or change["section"])
    return keys_by_cause


def test_adjacent_edits_reach_their_own_keys(inventory):
    parameters = (
        "a: 1\n  b: 2\n  x: ${a}\n  y: <${b}>\n  both: ${x}${y}\n  copy: ${dict}\n  dict: {k: '${a}'}"
    )
    commit_all(inventory.write_files({"nodes/n.yml": f"parameters:\n  {parameters}\n"}))
    replace_in_file(inventory, "nodes/n.yml", "a: 1\n  b: 2", "a: 3\n  b: 4")
    assert get_keys_by_cause(inventory) == {
        "nodes/n.yml:2": {"a", "x", "both", "copy:k", "dict:k"},
        "nodes/n.yml:3": {"b", "y", "both"},
    }


def test_nested_reference_is_traced_to_its_selector(inventory):
    text = "parameters:\n  site: a\n  other: 1\n  all: {a: {v: 1}, b: {v: 2}}\n  selected: ${all:${site}}\n"
    commit_all(inventory.write_files({"nodes/n.yml": text}))
    replace_in_file(inventory, "nodes/n.yml", "site: a\n  other: 1", "site: b\n  other: 2")
    assert get_keys_by_cause(inventory) == {
        "nodes/n.yml:2": {"site", "selected:v"},
        "nodes/n.yml:3": {"other"},
    }


def test_added_and_removed_classes_are_causes(inventory):
    inventory.write_files(
        {
            "classes/web.yml": "classes: [tls]\napplications: [nginx]\n",
            "classes/tls.yml": "parameters: {port: 443}\n",
            "nodes/a.yml": "parameters: {v: 1}\n",
            "nodes/b.yml": "classes: [web]\n",
        }
    )
    commit_all(inventory).write_files(
        {"nodes/a.yml": "classes: [web]\nparameters: {v: 1}\n", "nodes/b.yml": "{}"}
    )
    assert list_titles(inventory) == [
        "nodes/a.yml:1: added class web, reaches 3 keys on 1 node",
        "nodes/b.yml:1: removed class web, reaches 3 keys on 1 node",
    ]


def test_template_and_parameter_both_cause_a_file_change(inventory):
    text = "parameters:\n  ntp: old\n  other: 1\n  _files: {/etc/ntp: {template: ntp.j2}}\n"
    commit_all(inventory.write_files({"nodes/n.yml": text, "templates/ntp.j2": "#\nserver {{ ntp }}\n"}))
    replace_in_file(inventory, "templates/ntp.j2", "ntp }}", "ntp }} iburst")
    replace_in_file(inventory, "nodes/n.yml", "old\n  other: 1", "new\n  other: 2")
    assert get_keys_by_cause(inventory) == {
        "nodes/n.yml:2": {"ntp", "/etc/ntp"},
        "nodes/n.yml:3": {"other"},
        "templates/ntp.j2:2": {"/etc/ntp"},
    }


def test_network_map_edit_is_a_cause(inventory):
    network_map = "networks:\n  mgmt:\n    cidr: 10.0.0.0/24\n"
    node = "parameters:\n  other: 1\n  ip: ${_net:mgmt:address}\n"
    commit_all(inventory.write_files({"net_maps/lab.yml": network_map, "nodes/n.yml": node}))
    replace_in_file(inventory, "net_maps/lab.yml", "10.0.0", "10.9.0")
    replace_in_file(inventory, "nodes/n.yml", "other: 1", "other: 2")
    keys_by_cause = get_keys_by_cause(inventory)
    assert keys_by_cause.pop("nodes/n.yml:2") == {"other"}
    assert list(keys_by_cause) == ["net_maps/lab.yml:3"]
    assert {"ip", "_net:mgmt:address"} <= keys_by_cause["net_maps/lab.yml:3"]


def test_computed_values_are_attributed_to_template_inputs(inventory):
    template = "parameters:\n  ip: {{ conf.net | ipnet_hostaddr(7) }}\n  size: {{ conf.size * 2 }}\n"
    inventory.write_files({"classes/c.yml.j2": template, "nodes/n.yml": "classes: [c]"})
    inventory.write_files(
        {"vars.yml": "net: 10.0.4.0/24\nsize: 10\n", "reclass-config.yml": "vars: [vars.yml]"}
    )
    commit_all(inventory).write_files({"vars.yml": "net: 10.0.9.0/24\nsize: 11\n"})
    assert get_keys_by_cause(inventory) == {"vars.yml:1": {"ip"}, "classes/c.yml.j2:3": {"size"}}
    assert "classes/c.yml.j2:3: an edited input changes the output of this line" in list_titles(inventory)[0]


def test_query_result_is_traced_to_the_exporting_node(inventory):
    inventory.write_files({"classes/c.yml": "exports:\n  ip: ${ip}\nparameters:\n  all: $[ exports:ip ]\n"})
    commit_all(
        inventory.write_files(
            {f"nodes/{name}.yml": f"classes: [c]\nparameters: {{ip: {name}1}}" for name in "ab"}
        )
    )
    for name in "ab":
        replace_in_file(inventory, f"nodes/{name}.yml", "1", "2")
    inventory.write_files({"nodes/c.yml": "classes: [c]\nparameters: {ip: c1}"})
    assert get_keys_by_cause(inventory) == {
        "nodes/a.yml:2": {"ip", "all:a"},
        "nodes/b.yml:2": {"ip", "all:b"},
        "nodes/c.yml:1": {"all:c"},
    }


@pytest.mark.parametrize("flags", [[], ["--all"], ["--stat"], ["-o", "markdown"], ["-o", "json"]])
def test_secrets_are_masked_in_causes(inventory, flags):
    text = "parameters:\n  word: Zq9old\n  password: ${word}\n  db: {host: h}\n"
    inventory.write_files({"nodes/n.yml": text, "classes/c.yml.j2": "parameters: {token: {{ conf.x }}}"})
    inventory.write_files({"nodes/m.yml": "classes: [c]", "vars.yml": "x: 98761231\n"})
    commit_all(inventory.write_files({"reclass-config.yml": "vars: [vars.yml]\n"}))
    replace_in_file(inventory, "nodes/n.yml", "Zq9old", "Zq9new")
    replace_in_file(inventory, "nodes/n.yml", "db: {host: h}", "database: {password: Zq9added}")
    replace_in_file(inventory, "vars.yml", "98761231", "98761232")
    output = inventory.run_expecting_success("diff", *flags)
    assert_contains(output, "nodes/n.yml:2", "vars.yml:1")
    assert "Zq9" not in output and "9876123" not in output
    assert_contains(inventory.run_expecting_success("diff", "--reveal", *flags), "Zq9new", "98761232")


def test_equal_file_is_masked_only_in_the_node_where_it_is_secret(inventory):
    files = {"_files": {"/etc/a": {"template": "a.j2"}}}
    inventory.write_files(
        {"templates/a.j2": "{{ v }} one\n", "nodes/a.yml": {"parameters": files | {"v": "text"}}}
    )
    commit_all(
        inventory.write_files(
            {"nodes/b.yml": {"parameters": files | {"v": "${password}", "password": "text"}}}
        )
    )
    replace_in_file(inventory, "templates/a.j2", "one", "two")
    groups = inventory.run_json("diff", "-j", "1")["changed"]
    patches = {group["nodes"][0]: group["changes"][0]["patch"][-1] for group in groups}
    assert patches == {"a": "+ text two", "b": "+ <secret>"}


def test_text_is_abridged_unless_all_is_given(inventory):
    references = {f"key{index}": "${a}" for index in range(30)}
    commit_all(inventory.write_files({"nodes/n.yml": {"parameters": {"a": "old"} | references}}))
    replace_in_file(inventory, "nodes/n.yml", "old", "new")
    lines = inventory.run_expecting_success("diff").splitlines()
    assert lines[0] == "nodes/n.yml:2: old -> new, reaches 31 keys on 1 node"
    assert lines[7:] == ["  and 26 more changes (--all shows them)"]
    assert len(inventory.run_expecting_success("diff", "--all").splitlines()) == 33
    assert inventory.run_expecting_success("diff", "--stat", "--by", "node") == "1 node changed: 31 changes\n"


@pytest.mark.parametrize("grouping", ["cause", "node"])
def test_markdown_fits_in_a_comment(inventory, grouping):
    for value in ("`" * 900, "<b>" * 300):
        commit_all(inventory.write_files({"nodes/z.yml": {}}))
        inventory.write_files(
            {f"nodes/n{index}.yml": {"parameters": {"v": f"{index}{value}"}} for index in range(150)}
        )
    markdown = inventory.run_expecting_success("diff", "-o", "markdown", "--by", grouping)
    assert 30_000 < len(markdown.encode()) < 61_000
    assert markdown.count("<details>") == markdown.count("</details>")
    assert_contains(markdown, "more sections are omitted")
    assert len(inventory.run_expecting_success("diff", "-o", "markdown", "--by", grouping, "--all")) > 200_000


def test_two_nodes_are_compared_without_git(inventory):
    inventory.write_files({f"nodes/{name}.yml": {"parameters": {"password": f"Zq9{name}"}} for name in "ab"})
    result = inventory.run_command("diff", "--nodes", "a", "b", "--exit-code")
    assert result.returncode == 1 and "@@ password: changed" in result.stdout and "Zq9" not in result.stdout
    assert inventory.run_expecting_success("diff", "--nodes", "a", "a", "--exit-code") == ""
    assert_contains(inventory.run_expecting_error("diff", "--nodes", "a", "x"), "cannot find node `x`")


CLASSES = [f"c{index}" for index in range(4)]
FILES = [*(f"classes/{name}.yml" for name in CLASSES), "nodes/a.yml", "nodes/b.yml"]
SCALAR_KEYS = [f"k{index}" for index in range(6)]


def generate_value(generator, key):
    """Returns a unique value for `key`. References name only earlier keys, so there is no cycle."""
    literal = f"v{generator.randrange(10**9)}"
    if key == "list":
        return [literal]
    if key == "dict":
        return {generator.choice("xy"): f"{literal}${{k0}}"}
    earlier_keys = SCALAR_KEYS[: SCALAR_KEYS.index(key)]
    if earlier_keys and generator.random() < 0.6:
        return f"{literal}-${{{generator.choice(earlier_keys)}}}"
    return literal


def mutate_model(generator, model):
    path = generator.choice(FILES)
    classes = CLASSES[: FILES.index(path)]
    if classes and generator.random() < 0.3:
        model[path]["classes"] = sorted(set(model[path]["classes"]) ^ {generator.choice(classes)})
        return
    key = generator.choice([*SCALAR_KEYS, "list", "dict"])
    parameters = model[path]["parameters"]
    if key in parameters and generator.random() < 0.4:
        del parameters[key]
    else:
        parameters[key] = generate_value(generator, key)


def write_model(inventory, model):
    for path, document in model.items():
        includes = ["defaults"] * path.startswith("nodes") + document["classes"]
        inventory.write_files({path: yaml.safe_dump(document | {"classes": includes})})


def restore_class(model, old_model, name):
    """Restores a removed class as the node had it. Edits to a class that no node reads are not causes."""
    path = f"classes/{name}.yml"
    model[path] = copy.deepcopy(old_model[path])
    for included_name in model[path]["classes"]:
        restore_class(model, old_model, included_name)


def revert_cause(model, old_model, cause):
    path = cause["position"].split(":")[0]
    if cause["type"] == "class":
        classes = set(model[path]["classes"]) - {cause.get("new")} | {cause.get("old")} - {None}
        # A class that only moved in the list is reported as removed and as added.
        model[path]["classes"] = sorted(classes | ({cause.get("new")} & set(old_model[path]["classes"])))
        if "old" in cause:
            restore_class(model, old_model, cause["old"])
        return
    key = cause["key"].split(":")[1]
    model[path]["parameters"].pop(key, None)
    if key in old_model[path]["parameters"]:
        model[path]["parameters"][key] = old_model[path]["parameters"][key]


@pytest.mark.parametrize("seed", range(60))
def test_reverting_the_named_causes_empties_the_diff(inventory, seed):
    generator = random.Random(seed)
    old_model = {path: {"classes": [], "parameters": {}} for path in FILES}
    for _ in range(40):
        mutate_model(generator, old_model)
    write_model(inventory, old_model)
    commit_all(
        inventory.write_files({"classes/defaults.yml": {"parameters": dict.fromkeys(SCALAR_KEYS, "v")}})
    )
    model = copy.deepcopy(old_model)
    for _ in range(generator.randint(2, 6)):
        mutate_model(generator, model)
    write_model(inventory, model)
    for cause in inventory.run_json("diff")["causes"]:
        assert cause["type"] != "undetermined"
        revert_cause(model, old_model, cause)
    write_model(inventory, model)
    assert inventory.run_expecting_success("diff", "--exit-code") == ""


def test_documented_examples_match_output(inventory):
    run_page(inventory, "docs/diff.md")


def test_documented_job_runs_on_a_shallow_merge_commit(inventory, tmp_path_factory):
    workflow = yaml.safe_load(extract_files("docs/pull-requests.md")[".github/workflows/inventory.yml"])
    steps = workflow["jobs"]["review"]["steps"]
    commit_all(inventory.write_files({"nodes/n.yml": "parameters:\n  old_mode: 0644\n  ntp: old\n"}))
    run_git(inventory, "checkout", "-qb", "topic")
    replace_in_file(inventory, "nodes/n.yml", "ntp: old", "ntp: new\n  version: 1.10")
    run_git(commit_all(inventory), "checkout", "-q", "-")
    run_git(inventory, "merge", "-q", "--no-ff", "--no-edit", "topic")
    directory = tmp_path_factory.mktemp("runner")
    depth = str(steps[0]["with"]["fetch-depth"])
    run_git(Inventory(directory), "clone", "-q", "--depth", depth, inventory.root.as_uri(), "checkout")
    environment = build_environment(
        PATH=f"{BINARY.parent}:/usr/bin:/bin",
        RUNNER_TEMP=str(directory),
        GITHUB_STEP_SUMMARY=str(directory / "summary.md"),
    )
    statuses = [
        subprocess.run(["bash", "-ec", step["run"]], cwd=directory / "checkout", env=environment).returncode
        for step in steps
        if step.get("name") in ("Compare", "Check", "Write the job summary")
    ]
    assert statuses == [0, 1, 0]
    assert_contains((directory / "summary.md").read_text(), "nodes/n.yml:3: old -> new")
    results = json.loads((directory / "check.sarif").read_text())["runs"][0]["results"]
    assert [result["locations"][0]["physicalLocation"]["region"]["startLine"] for result in results] == [4]
