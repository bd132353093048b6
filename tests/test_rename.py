"""`rename class` and `rename key`: edits, refusals, interruptions, and random renames on Fuel."""

import json
import random
import re
import shutil

import pytest

from corpora import write_plain_fuel
from encryption_support import encrypt_file
from pages import run_page
from support import assert_contains, skip_unless


def read_all_files(inventory):
    paths = (path for path in inventory.root.rglob("*") if path.is_file())
    return {str(path.relative_to(inventory.root)): path.read_bytes() for path in paths}


def assert_renamed(inventory, files, arguments, moves=None):
    """`files` marks each expected edit as `«old→new»`. Every other byte must stay."""
    old_files, new_files = (
        {name: re.sub("«(.*?)→(.*?)»", group, text).encode() for name, text in files.items()}
        for group in (r"\1", r"\2")
    )
    inventory.write_files(old_files).run_expecting_success("rename", *arguments)
    assert read_all_files(inventory) == {
        (moves or {}).get(name, name): text for name, text in new_files.items()
    }


def run_refused_rename(inventory, *arguments):
    snapshot = inventory.take_snapshot()
    errors = inventory.run_expecting_error("rename", *arguments)
    assert inventory.take_snapshot() == snapshot
    return errors


def test_manual_page(inventory):
    run_page(inventory, "docs/rename.md")


@pytest.mark.parametrize(("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_key_is_renamed_in_every_scalar_style(inventory, prefix, newline):
    text = r"""# é ${a:old}
parameters:
  a: {K: 1, old_x: 2, name: x}
  b: {old: 3}
  plain: é ${a:K} ${a:old_x} ${b:old} \${a:old}
    second line ${a:K}
  single: 'it''s ''${a:K}''

    ${a:K}'
  double: "\t\"\u00e9\x20\\ \U0001F600 ${a:K} \
    \ ${a:K}\n${a:«\x6fld→renamed»}"
  literal: |2 # ${a:old}
      indented ${a:K}

    é ${a:K}
  folded: >-

    one
    two ${a:K}
  table: {"1": 4}
  nested: ${table:${a:K}} ${missing::${a:K}} ${a:K::5}
  list: ["${a:K}", {item: &anchor "${a:K}"}, *anchor, !!str "${a:K}"]
  query: $[ if exports:value == self:a:K ]
exports:
  value: ${a:K}
  a: {old: 1}
"""
    files = {
        "nodes/n.yml": prefix + text.replace("K", "«old→renamed»").replace("\n", newline),
        "classes/unused.yml": "parameters:\n  ~a:\n    '~«old→renamed»': 1\n    <<: {=«old→renamed»: 2}",
    }
    assert_renamed(inventory, files, ["key", "a:old", "a:renamed"])


def test_key_is_renamed_in_class_names_maps_and_templates(inventory):
    files = {
        "classes/base.yml": "parameters: {_param: {K: ams}}",
        "classes/site/ams.yml": "parameters: {_files: {/a: {template: a.j2}}}",
        "nodes/n.yml": "classes: [base, 'site.${_param:K}']\nparameters: {x: $<_param:K>}",
        "net_maps/m.yml": "networks:\n  lan:\n    cidr: {from: 10.0.0.0/16, prefix: 24}\n    per: _param:K\n",
        "templates/a.j2": "_param.site {{ _param.K }} {{ _param['K'] }} {{ _param.get('K', 'site') }}"
        "{% for n in all_nodes() %}{{ n.parameters._param.K }}{% endfor %}{% raw %}{{ _param.site }}{% endraw %}",
    }
    files = {name: text.replace("K", "«site→region»") for name, text in files.items()}
    assert_renamed(inventory, files, ["key", "_param:site", "_param:region"])


GENERATOR = r"""parameters:
  reclass:
    storage:
      node:
        one:
          name: one
          domain: lab
          classes: [CLASS]
          params: {KEY: 1, copy: '\${_param:KEY}'}
        many:
          name: many<<count>>
          domain: lab
          classes: [CLASS]
          repeat:
            count: 2
            params:
              KEY: {value: <<count>>}
              copy: {value: KEY, interpolate: true}
"""


@pytest.mark.parametrize("flags", [[], ["--generate-from", "cfg"]])
def test_generated_nodes_are_renamed(inventory, flags):
    generator = GENERATOR.replace("CLASS", "web").replace("KEY", "«id→serial»")
    files = {"nodes/cfg.yml": generator, "classes/web.yml": "parameters: {x: '${_param:«id→serial»}'}"}
    assert_renamed(inventory, files, ["key", "_param:id", "_param:serial", *flags])
    files = {"nodes/cfg.yml": GENERATOR.replace("CLASS", "«web→app»"), "classes/web.yml": ""}
    assert_renamed(inventory, files, ["class", "web", "app", *flags], {"classes/web.yml": "classes/app.yml"})


def test_class_is_renamed_in_maps_mappings_and_templates(inventory):
    files = {
        "reclass-config.yml": "class_mappings:\n  - m* role.web2 C\n  - /^role.web$/ 'C'\n",
        "classes/role/web.yaml": "parameters: {name: role.web, _files: {/a: {template: a.j2}}}",
        "classes/role/web2.yml": "",
        "nodes/m.yml": "",
        "nodes/n.yml": 'classes: ["C", role.web2] # role.web',
        "net_maps/m.yml": "classes: C\nnetworks:\n  lan: {cidr: 10.0.0.0/24, classes: [C]}\n",
        "templates/a.j2": "{{ 'role.web' }}{% for n in nodes_with('C') %}{{ 'C' in n.classes }}{% endfor %}",
    }
    files = {name: text.replace("C", "«role.web→app.front»") for name, text in files.items()}
    moves = {"classes/role/web.yaml": "classes/app/front.yaml"}
    assert_renamed(inventory, files, ["class", "role.web", "app.front"], moves)


@pytest.mark.parametrize(
    ("new_name", "own_includes", "sibling_include", "init_include"),
    [
        ("a.b.new", ".sibling, ..top", "«.old→.new»", "«.old→.new»"),
        ("c.new", "«.sibling→a.b.sibling», «..top→..a.top»", "«.old→c.new»", "«.old→c.new»"),
    ],
)
def test_relative_includes_keep_their_targets(
    inventory, new_name, own_includes, sibling_include, init_include
):
    files = {
        "classes/a/b/old.yml": f"classes: [{own_includes}]",
        "classes/a/b/sibling.yml": "",
        "classes/a/b/user.yml": f"classes: [{sibling_include}]",
        "classes/a/b/init.yml": f"classes: [{init_include}]",
        "classes/a/top.yml": "",
        "nodes/n.yml": "classes: [a.b.user, a.b]",
    }
    moves = {"classes/a/b/old.yml": f"classes/{new_name.replace('.', '/')}.yml"}
    assert_renamed(inventory, files, ["class", "a.b.old", new_name], moves)


def test_init_file_moves_alone_and_keeps_its_mode(inventory):
    inventory.write_files({"classes/a/init.yml": ""})
    (inventory.root / "classes/a/init.yml").chmod(0o640)
    files = {
        "classes/a/init.yml": "classes: [«.child→.a.child»]",
        "classes/a/child.yml": "",
        "nodes/n.yml": "classes: [«a→b»]",
    }
    assert_renamed(inventory, files, ["class", "a", "b"], {"classes/a/init.yml": "classes/b/init.yml"})
    assert (inventory.root / "classes/b/init.yml").stat().st_mode & 0o777 == 0o640


BASE_FILES = {
    "classes/role/web.yml": "parameters:\n  _param: {port: 80, role: web, key: port}",
    "classes/base.yml": "parameters:\n  _param: {role: web}",
    "nodes/n.yml": "classes: [role.web]",
}
RENAME_CLASS = ["class", "role.web", "app"]
RENAME_KEY = ["key", "_param:port", "_param:number"]
USER = "classes: [role.web]\nparameters:\n"


@pytest.mark.parametrize(
    ("arguments", "files", "expected_words"),
    [
        (RENAME_CLASS, {"nodes/m.yml": "classes:\n- base\n- role.${_param:role}"}, ["nodes/m.yml:3"]),
        (RENAME_CLASS, {"nodes/m.yml": "classes:\n- base\n- role.*"}, ["nodes/m.yml:3", "their order"]),
        (RENAME_CLASS, {"classes/t.yml.j2": "classes:\n- role.web"}, ["t.yml.j2:2", "template"]),
        (RENAME_CLASS, {"classes/app/init.yml": ""}, ["exists already"]),
        (RENAME_CLASS, {"classes/bad.yml": "a: [\nclasses:\n- role.web"}, ["bad.yml:3", "fails to load"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: ${_param:${_param:key}}"}, ["nodes/m.yml:3"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: ${_param:${_param:key}::1}"}, ["m.yml:3", "change `a`"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: ${_param}"}, ["would change `a`"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: ${_param:number::1}"}, ["nodes/m.yml:3"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: &a {port: 1}\n  _param: *a"}, ["nodes/m.yml:3"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  _param: {number: 1}"}, ["m.yml:3", "exists already"]),
        (RENAME_KEY, {"nodes/m.yml": USER + "  a: ${missing}"}, ["m.yml:3", "unresolved-reference"]),
        (
            RENAME_KEY,
            {
                "classes/t.yml.j2": USER + "  a: ${_param:port}",
                "nodes/m.yml": USER + "  a: ${_param:${_param:key}}",
            },
            ["t.yml.j2:3", "nodes/m.yml:3"],
        ),
        (
            RENAME_KEY,
            {"nodes/m.yml": USER + "  _files: {/a: {template: a.j2}}", "templates/a.j2": "{{ _param }}"},
            ["m.yml:3", "a node file"],
        ),
        (RENAME_KEY, {"nodes/m.yml": GENERATOR.replace("value: KEY", "value: p<<count>>")}, ["m.yml:18"]),
        (["key", "_param:port", "other:port"], {}, ["another parent"]),
        (["key", "_param:port", "_param:yes"], {}, ["invalid new name"]),
        (["key", "_param:absent", "_param:x"], {}, ["key-not-found"]),
        (["key", "", "x"], {}, ["key-not-found"]),
        (["class", "role.web", "../x"], {}, ["invalid new name"]),
        (["class", "role.wbe", "x"], {}, ["did you mean `role.web`"]),
    ],
)
def test_refusal_names_its_lines_and_writes_nothing(inventory, arguments, files, expected_words):
    inventory.write_files(BASE_FILES | files)
    assert_contains(run_refused_rename(inventory, *arguments), *expected_words)


def test_dry_run_writes_nothing(inventory):
    snapshot = inventory.write_files(BASE_FILES).take_snapshot()
    assert "edit nodes/n.yml" in inventory.run_expecting_success("rename", *RENAME_CLASS, "--dry-run")
    assert inventory.take_snapshot() == snapshot


def test_refusal_masks_secrets(inventory):
    node = USER + "  password: hunter2secret-${_param:${_param:key}}"
    errors = run_refused_rename(inventory.write_files(BASE_FILES | {"nodes/m.yml": node}), *RENAME_KEY)
    assert "nodes/m.yml:3" in errors and "hunter2secret" not in errors


def test_sops_key_is_refused_and_other_names_need_no_decryption_key(inventory, home):
    inventory.write_files(BASE_FILES | {"nodes/m.yml": "parameters:\n  _param:\n    port: hunter2secret\n"})
    encrypt_file(
        inventory, "nodes/m.yml", "--age", "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
    )
    assert_contains(run_refused_rename(inventory, *RENAME_KEY), "nodes/m.yml:3", "SOPS")
    inventory.run_expecting_success("rename", *RENAME_CLASS)


def test_linked_files_are_edited_once_and_only_inside_the_inventory(inventory, tmp_path):
    inventory.write_files(BASE_FILES)
    (inventory.root / "nodes/alias.yml").symlink_to("n.yml")
    inventory.run_expecting_success("rename", *RENAME_CLASS)
    assert inventory.read_file("nodes/n.yml") == "classes: [app]"
    assert (inventory.root / "nodes/alias.yml").is_symlink()
    assert not (inventory.root / "classes/role").exists()
    (tmp_path / "library.yml").write_text("parameters: {a: '${_param:port}'}")
    (inventory.root / "classes/library.yml").symlink_to(tmp_path / "library.yml")
    assert_contains(run_refused_rename(inventory, *RENAME_KEY), "library.yml:1", "outside")
    (inventory.root / "classes/second.yml").symlink_to("app.yml")
    assert_contains(run_refused_rename(inventory, "class", "app", "web"), "second name")


@pytest.mark.parametrize("rename_count", [1, 2])
def test_kill_leaves_every_file_complete(inventory, rename_count):
    skip_unless(shutil.which("strace"), "strace")
    files = {
        "classes/a/old.yml": "classes: [.base]",
        "classes/a/base.yml": "",
        "nodes/n.yml": "classes: [a.old]",
    }
    inventory.write_files(files)
    injection = f"inject=/^rename:signal=KILL:when={rename_count}"
    wrapper = ["sh", "-c", 'strace -f -o /dev/null -e "$0" "$@" || exit 1', injection]
    inventory.run_expecting_error("rename", "class", "a.old", "b.new", under=wrapper)
    contents = read_all_files(inventory)
    moved_content = contents.get("classes/a/old.yml") or contents["classes/b/new.yml"]
    assert moved_content in (b"classes: [.base]", b"classes: [a.base]")
    assert contents["nodes/n.yml"] in (b"classes: [a.old]", b"classes: [b.new]")


def test_random_renames_on_fuel(tmp_path):
    fuel = write_plain_fuel(tmp_path)
    original_state = fuel.run_json("inventory")["nodes"]
    nodes = original_state.values()
    class_names = sorted({name for node in nodes for name in node["classes"] if "$" not in name})
    key_names = sorted({name for node in nodes for name in node["parameters"]["_param"]})
    generator = random.Random(17)
    renames = [("class", name) for name in generator.sample(class_names, 5)]
    renames += [("key", f"_param:{name}") for name in generator.sample(key_names, 5)]
    suffix = "_renamed17"
    verified_count = 0
    for kind, name in renames:
        result = fuel.run_command("rename", kind, name, name + suffix)
        if result.returncode == 0:
            verified_count += 1
        else:
            assert re.search(r"error\[rename-refused\].*\n *--> \S+\.yml:\d+", result.stderr), result.stderr
    assert verified_count >= 0.9 * len(renames)
    # The command's own verification is checked against an independent render.
    renamed_output = json.dumps(fuel.run_json("inventory")["nodes"])
    assert len(set(re.findall(rf"[\w.-]+{suffix}", renamed_output))) == verified_count
    assert json.loads(renamed_output.replace(suffix, "")) == original_state
