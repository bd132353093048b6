"""Lock file operations: lock, prune, release, rename, merge conflicts and concurrent writers."""

import functools
import subprocess

import pytest

from net_support import (
    LOCK,
    MAP,
    add_nodes,
    extract_suggested_commands,
    get_addresses,
    get_net_parameter,
    move_node,
    read_lock_lines,
    remove_node,
    set_networks,
)
from review_support import commit_all, replace_in_file, run_git
from support import BINARY, assert_contains, build_environment, get_unprivileged_command_prefix, load_yaml

MGMT = {"cidr": "10.0.0.0/24"}
INITIAL_ADDRESSES = {"b": "10.0.0.2", "c": "10.0.0.3"}


@pytest.fixture
def locked_inventory(inventory):
    set_networks(add_nodes(inventory, "b", "c"), mgmt=MGMT).run_expecting_success("net", "lock")
    return inventory


def assert_salt_pillar_fails(locked_inventory, node):
    result = locked_inventory.run_command("pillar", node)
    assert result.returncode == 1 and list(load_yaml(result.stdout)) == ["_errors"]


def run_suggested_command(locked_inventory, command_index=0):
    """Runs the command at `command_index` in the error of `render`, and then renders again."""
    locked_inventory.run_expecting_success(
        *extract_suggested_commands(locked_inventory.run_expecting_error("render"))[command_index]
    )
    locked_inventory.run_expecting_success("render")


def test_missing_lock_file_does_not_change_rendered_addresses(locked_inventory):
    locked_inventory.run_expecting_success("render")
    (locked_inventory.root / LOCK).unlink()
    locked_inventory.run_expecting_success("render")
    assert get_addresses(locked_inventory) == INITIAL_ADDRESSES
    (add_nodes(locked_inventory, "a").root / LOCK).unlink()
    original = locked_inventory.take_snapshot("rendered/nodes")
    for arguments in ([], ["--node", "b"]):
        assert_contains(
            locked_inventory.run_expecting_error("render", *arguments),
            "has no lock",
            "`b` would move from 10.0.0.2 to 10.0.0.3",
        )
    assert (
        locked_inventory.take_snapshot("rendered/nodes") == original
        and not (locked_inventory.root / LOCK).exists()
    )
    run_suggested_command(locked_inventory)
    assert get_addresses(locked_inventory)["b"] == "10.0.0.3"


@pytest.mark.parametrize("content", ["{", "{}", '{"networks": [{"map": "lab"}]}'])
def test_missing_lock_file_with_invalid_addresses_file_is_rejected(locked_inventory, content):
    locked_inventory.run_expecting_success("render")
    (locked_inventory.write_files({"rendered/addresses.json": content}).root / LOCK).unlink()
    assert_contains(
        locked_inventory.run_expecting_error("render"), "has no lock file", "addresses.json cannot be read"
    )
    assert not (locked_inventory.root / LOCK).exists()
    run_suggested_command(locked_inventory)


def test_new_node_does_not_change_existing_addresses(locked_inventory):
    assert (
        add_nodes(locked_inventory, "a").run_expecting_success("net", "lock")
        == "+ lab mgmt 10.0.0.4 node a\n"
    )
    assert read_lock_lines(locked_inventory) == [
        "mgmt 10.0.0.2 node b",
        "mgmt 10.0.0.3 node c",
        "mgmt 10.0.0.4 node a",
    ]
    original = locked_inventory.take_snapshot("net_maps")
    locked_inventory.run_expecting_success("net", "lock")
    locked_inventory.run_expecting_success("render")
    assert locked_inventory.take_snapshot("net_maps") == original


def test_locked_address_survives_range_change_and_fixed_removal(locked_inventory):
    set_networks(
        add_nodes(locked_inventory, "a"), mgmt=MGMT | {"fixed": {"a": "10.0.0.9"}}
    ).run_expecting_success("render")
    set_networks(locked_inventory, mgmt=MGMT | {"range": "10.0.0.100-10.0.0.200"}).run_expecting_success(
        "render"
    )
    assert get_addresses(locked_inventory) == INITIAL_ADDRESSES | {"a": "10.0.0.9"}


def test_unlocked_address_is_previewed_or_rejected_depending_on_command(locked_inventory):
    original = add_nodes(locked_inventory, "a").take_snapshot("net_maps")
    result = locked_inventory.run_command("show", "a", "_net:mgmt:address")
    assert_contains(result.stdout + result.stderr, "10.0.0.4", "preview")
    assert_contains(locked_inventory.run_expecting_success("net"), "preview  a")
    for command in (["ansible", "--list"], ["render", "--locked"]):
        assert_contains(
            locked_inventory.run_expecting_error(*command), "not locked yet", "reclassify net lock"
        )
    assert_contains(locked_inventory.run_expecting_error("render", env={"CI": "true"}), "not locked yet")
    assert_salt_pillar_fails(locked_inventory, "a")
    locked_inventory.run_expecting_success("pillar", "b")
    assert locked_inventory.take_snapshot("net_maps") == original


def test_partial_render_allocates_for_the_whole_map(locked_inventory):
    add_nodes(locked_inventory, "a", "z").run_expecting_success("render", "--node", "z")
    assert read_lock_lines(locked_inventory)[2:] == ["mgmt 10.0.0.4 node a", "mgmt 10.0.0.5 node z"]


def test_unknown_membership_blocks_allocation_and_pruning(locked_inventory):
    add_nodes(locked_inventory, "b", "c", "z", classes=["role"]).write_files({"classes/role.yml": {}})
    original = add_nodes(
        set_networks(locked_inventory, mgmt=MGMT | {"classes": ["role"]}), "a", classes=["lost"]
    ).read_file(LOCK)
    assert_contains(
        locked_inventory.run_expecting_error("render", "--node", "z"), "failed to load", "fix node `a`"
    )
    assert_contains(locked_inventory.run_expecting_error("net", "prune", "--yes"), "lost")
    locked_inventory.run_expecting_success("render", "--node", "b")
    assert locked_inventory.read_file(LOCK) == original


def test_removed_node_retains_its_address_until_pruned(locked_inventory):
    remove_node(locked_inventory, "b")
    add_nodes(locked_inventory, "d").run_expecting_success("render")
    assert get_addresses(locked_inventory)["d"] == "10.0.0.4"
    assert_contains(locked_inventory.run_expecting_success("net"), "stale    b")
    assert " b" not in locked_inventory.read_file("rendered/hosts")
    original = locked_inventory.read_file(LOCK)
    for answer in ("", "n\n", "\n"):
        result = locked_inventory.run_command("net", "prune", input=answer)
        assert (result.returncode, result.stdout, locked_inventory.read_file(LOCK)) == (
            1,
            "- lab mgmt 10.0.0.2 node b\n",
            original,
        )
        assert_contains(result.stderr, "Free 1 address?", "--yes")
    locked_inventory.run_expecting_success("net", "prune", input="y\n")
    assert get_addresses(add_nodes(locked_inventory, "e"))["e"] == "10.0.0.2"


def test_prune_releases_hosts_and_nodes_that_are_no_longer_members(locked_inventory):
    set_networks(locked_inventory, mgmt=MGMT | {"hosts": ["api"]}).run_expecting_success("render")
    assert_contains(
        set_networks(locked_inventory, mgmt=MGMT | {"classes": ["typo"]}).run_expecting_error(
            "net", "prune", "--yes"
        ),
        "class `typo`",
    )
    set_networks(locked_inventory, mgmt=MGMT | {"nodes": ["c"]}).run_expecting_success(
        "net", "prune", "--yes"
    )
    assert read_lock_lines(locked_inventory) == ["mgmt 10.0.0.3 node c"]


def test_prune_prompt_does_not_block_render_and_detects_changes(locked_inventory):
    remove_node(locked_inventory, "b")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [BINARY, "net", "prune"], cwd=locked_inventory.root, env=build_environment(), text=True, **pipes
    ) as prune:
        prune.stdout.readline()
        add_nodes(locked_inventory, "b").run_expecting_success("render")
        assert_contains(prune.communicate("y\n")[1], "has changed")
    assert len(read_lock_lines(locked_inventory)) == 2


def test_release_by_name_address_and_network(locked_inventory):
    set_networks(locked_inventory, mgmt=MGMT, wan={"cidr": "fd00::/64"}).run_expecting_success("render")
    assert (
        locked_inventory.run_expecting_success("net", "release", "b", "--network", "wan")
        == "- lab wan fd00::2 node b\n"
    )
    assert locked_inventory.run_expecting_success("net", "release", "FD00::3") == "- lab wan fd00::3 node c\n"
    assert_contains(
        locked_inventory.run_expecting_error("net", "release", "b", "cc"), "`cc`", "did you mean `c`"
    )
    assert_contains(
        locked_inventory.run_expecting_error("net", "release", "mgmt"), "net release --network mgmt"
    )
    assert_contains(
        locked_inventory.run_expecting_error("net", "release", "b", "--contested"),
        "no lock file has any contested address",
    )
    assert [
        locked_inventory.run_command(*arguments).returncode
        for arguments in (["net", "release"], ["net", "--map", "x", "lock"])
    ] == [2, 2]
    assert len(read_lock_lines(locked_inventory)) == 2
    locked_inventory.run_expecting_success("net", "release", "--network", "mgmt")
    assert read_lock_lines(locked_inventory) == []


def test_ambiguous_release_requires_map_option(locked_inventory):
    replace_in_file(add_nodes(locked_inventory, "far"), MAP, "networks:", "nodes: [b, c]\nnetworks:")
    locked_inventory.write_files(
        {"net_maps/far.yml": {"nodes": ["far"], "address_space": "far", "networks": {"mgmt": MGMT}}}
    ).run_expecting_success("render")
    for arguments in (["--network", "mgmt"], ["10.0.0.2"]):
        assert_contains(
            locked_inventory.run_expecting_error("net", "release", *arguments),
            "`far.lock` and `lab.lock`",
            "--map",
        )
    locked_inventory.run_expecting_success("net", "release", "--network", "mgmt", "--map", "far")
    assert (
        len(read_lock_lines(locked_inventory)),
        read_lock_lines(locked_inventory, "net_maps/far.lock"),
    ) == (2, [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"cidr": "10.7.0.0/24"}, {"b": "10.7.0.2", "c": "10.7.0.3"}),
        ({"reserved": ["10.0.0.2"]}, {"b": "10.0.0.4", "c": "10.0.0.3"}),
        ({"pools": {"dhcp": "10.0.0.3-10.0.0.9"}}, {"b": "10.0.0.2", "c": "10.0.0.10"}),
        ({"gateway": "10.0.0.2"}, {"b": "10.0.0.4", "c": "10.0.0.3"}),
        ({"fixed": {"b": "10.0.0.9"}}, {"b": "10.0.0.9", "c": "10.0.0.3"}),
    ],
)
def test_conflict_between_map_and_lock_suggests_a_working_command(locked_inventory, change, expected):
    assert_contains(
        set_networks(locked_inventory, mgmt=MGMT | change).run_expecting_error("render"),
        "lab.yml:",
        "lab.lock:",
    )
    run_suggested_command(locked_inventory)
    assert get_addresses(locked_inventory) == expected


def test_shrinking_a_network_renumbers_only_addresses_outside_it(locked_inventory):
    dual_stack = {"cidr": ["10.0.0.0/24", "fd00::/64"], "range": "10.0.0.200-10.0.0.210"}
    set_networks(add_nodes(locked_inventory, "a"), mgmt=dual_stack).run_expecting_success("render")
    run_suggested_command(set_networks(locked_inventory, mgmt={"cidr": "10.0.0.0/25"}), command_index=1)
    assert read_lock_lines(locked_inventory) == [
        "mgmt 10.0.0.2 node b",
        "mgmt 10.0.0.3 node c",
        "mgmt 10.0.0.4 node a",
    ]


@pytest.mark.parametrize("renders_first", [False, True])
def test_rename_node(locked_inventory, renders_first):
    move_node(locked_inventory, "b", "it's b")
    command = ["net", "rename", "b", "it's b"]
    if renders_first:
        assert extract_suggested_commands(locked_inventory.run_command("render").stderr)[0] == command
        assert get_addresses(locked_inventory)["it's b"] == "10.0.0.4"
    locked_inventory.run_expecting_success(*command)
    assert read_lock_lines(locked_inventory) == ['mgmt 10.0.0.2 node "it\'s b"', "mgmt 10.0.0.3 node c"]


def test_rename_node_with_fixed_address(locked_inventory):
    move_node(locked_inventory, "b", "x")
    run_suggested_command(set_networks(locked_inventory, mgmt=MGMT | {"fixed": {"x": "10.0.0.2"}}))
    assert read_lock_lines(locked_inventory) == ["mgmt 10.0.0.2 node x", "mgmt 10.0.0.3 node c"]


def test_rename_host(locked_inventory):
    set_networks(locked_inventory, mgmt=MGMT | {"hosts": ["api"]}).run_expecting_success("render")
    set_networks(locked_inventory, mgmt=MGMT | {"hosts": ["vip"]}).run_expecting_success("render")
    locked_inventory.run_expecting_success("net", "rename", "api", "vip")
    assert read_lock_lines(locked_inventory)[2:] == ["mgmt 10.0.0.4 host vip"]


@pytest.mark.parametrize(("command_index", "expected"), [(0, "10.0.0.3"), (1, "10.0.0.4")])
def test_missing_network_can_be_renamed_or_released(locked_inventory, command_index, expected):
    run_suggested_command(set_networks(add_nodes(locked_inventory, "a"), control=MGMT), command_index)
    assert get_net_parameter(locked_inventory, "c")["control"]["address"] == expected


def test_invalid_renames_are_rejected(locked_inventory):
    set_networks(
        locked_inventory, mgmt=MGMT | {"nodes": ["b", "c"]}, wan={"cidr": "10.9.0.0/24", "nodes": ["c"]}
    ).run_expecting_success("render")
    original = add_nodes(locked_inventory, "far").read_file(LOCK)
    assert_contains(
        locked_inventory.run_expecting_error("net", "rename", "b", "x"),
        "node `b` still exists",
        "inventory first",
    )
    assert_contains(locked_inventory.run_expecting_error("net", "rename", "mgnt", "x"), "did you mean `mgmt`")
    assert_contains(locked_inventory.run_expecting_error("net", "rename", "mgmt", "x"), "has no network `x`")
    assert_contains(
        locked_inventory.run_expecting_error("net", "rename", "mgmt", "wan"), "still has the network `mgmt`"
    )
    remove_node(locked_inventory, "b")
    assert_contains(locked_inventory.run_expecting_error("net", "rename", "b", "fra"), "did you mean `far`")
    assert_contains(
        locked_inventory.run_expecting_error("net", "rename", "b", "far"), "not a member of any network"
    )
    assert_contains(
        set_networks(locked_inventory, wan=MGMT).run_expecting_error("net", "rename", "mgmt", "wan"),
        "both `mgmt` and `wan`",
    )
    assert locked_inventory.read_file(LOCK) == original


def test_renamed_map_is_rejected_without_renumbering(locked_inventory):
    (locked_inventory.root / MAP).rename(locked_inventory.root / "net_maps/site.yml")
    assert_contains(
        locked_inventory.run_expecting_error("render"),
        "the map of net_maps/lab.lock is missing",
        "rename its lock",
    )
    assert not (locked_inventory.root / "net_maps/site.lock").exists()


def merge_two_branches(locked_inventory, ours, theirs):
    run_git(commit_all(locked_inventory), "branch", "theirs")
    for change in (ours, theirs):
        change()
        locked_inventory.run_expecting_success("net", "lock")
        run_git(commit_all(locked_inventory), "checkout", "-q", "theirs" if change is ours else "-")
    run_git(locked_inventory, "merge", "theirs", "-m", "Merge")


@pytest.mark.parametrize("style", ["merge", "diff3", "union"])
@pytest.mark.parametrize(("command_index", "retaining_node"), [(0, "y"), (1, "x")])
def test_merge_of_two_branches_with_the_same_new_address(
    locked_inventory, style, command_index, retaining_node
):
    set_networks(
        locked_inventory, mgmt=MGMT, wan={"cidr": ["10.9.0.0/24", "fd00::/64"]}
    ).run_expecting_success("net", "lock")
    if style == "union":
        locked_inventory.write_files({".gitattributes": "*.lock merge=union\n"})
        merge_two_branches(
            locked_inventory,
            lambda: add_nodes(locked_inventory, "x"),
            lambda: add_nodes(locked_inventory, "y"),
        )
    else:
        run_git(commit_all(locked_inventory), "config", "merge.conflictStyle", style)
        with pytest.raises(subprocess.CalledProcessError):
            merge_two_branches(
                locked_inventory,
                lambda: add_nodes(locked_inventory, "x"),
                lambda: add_nodes(locked_inventory, "y"),
            )
    original = locked_inventory.read_file(LOCK)
    for command in (["render"], ["net", "lock"], ["show", "y"]):
        assert_contains(locked_inventory.run_expecting_error(*command), "node `x`", "node `y`", "lab.lock:")
    assert_salt_pillar_fails(locked_inventory, "x")
    assert locked_inventory.read_file(LOCK) == original
    run_suggested_command(locked_inventory, command_index)
    assert get_addresses(locked_inventory) == INITIAL_ADDRESSES | {"x": "10.0.0.5", "y": "10.0.0.5"} | {
        retaining_node: "10.0.0.4"
    }
    assert get_addresses(locked_inventory, "wan", "address6")[retaining_node] == "fd00::4"


def test_releasing_a_contested_address_changes_no_other_address(locked_inventory):
    def create_join_action(node):
        return lambda: add_nodes(locked_inventory, node, classes=["edge"])

    set_networks(locked_inventory, mgmt=MGMT, wan={"cidr": "10.9.0.0/24", "classes": ["edge"]}).write_files(
        {"classes/edge.yml": {}}
    )
    with pytest.raises(subprocess.CalledProcessError):
        merge_two_branches(locked_inventory, create_join_action("b"), create_join_action("c"))
    for command in (["prune", "--yes"], ["rename", "b", "x"]):
        assert_contains(locked_inventory.run_expecting_error("net", *command), "merge conflict")
    assert (
        locked_inventory.run_expecting_success(
            *extract_suggested_commands(locked_inventory.run_expecting_error("render"))[0]
        )
        == "- lab wan 10.9.0.2 node b\n"
    )
    assert get_addresses(locked_inventory) == INITIAL_ADDRESSES


WRITING_COMMANDS = [
    "render",
    "net lock",
    "net prune --yes",
    "net release b",
    "net rename b x",
    "net adopt mgmt --from ip",
]


@pytest.mark.parametrize("command", WRITING_COMMANDS)
@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("version 1", "version 3", "use a newer reclassify"),
        ("version 1\n", "", "`version` line"),
        ("10.0.0.3 node", "10.0.0.3", "lab.lock:4"),
        ("10.0.0.3", "10.0.0.300", "lab.lock:4"),
    ],
)
def test_invalid_lock_file_is_never_rewritten(locked_inventory, command, old, new, expected_message):
    replace_in_file(add_nodes(locked_inventory, "a", parameters={"ip": "10.0.0.9"}), LOCK, old, new)
    original = locked_inventory.take_snapshot("net_maps")
    assert_contains(locked_inventory.run_expecting_error(*command.split()), expected_message)
    assert locked_inventory.take_snapshot("net_maps") == original


def test_empty_lock_file_and_dangling_symlink_are_rejected(locked_inventory):
    assert_contains(
        locked_inventory.write_files({LOCK: ""}).run_expecting_error("render"), "lab.lock is empty"
    )
    (locked_inventory.root / LOCK).unlink()
    (locked_inventory.root / LOCK).symlink_to("absent")
    assert_contains(locked_inventory.run_expecting_error("render"), "cannot read net_maps/lab.lock")


def test_symlinked_lock_file_keeps_its_link_and_mode(locked_inventory):
    target = (locked_inventory.root / LOCK).rename(locked_inventory.root / "real.lock")
    target.chmod(0o664)
    (locked_inventory.root / LOCK).symlink_to("../real.lock")
    add_nodes(locked_inventory, "a").run_expecting_success("render")
    assert (locked_inventory.root / LOCK).is_symlink() and "node a" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o664


def test_concurrent_renders_allocate_unique_addresses(locked_inventory, tmp_path):
    processes = []
    for number in range(12):
        add_nodes(locked_inventory, f"n{12 - number}")
        command = [BINARY, "render", "--node", f"n{12 - number}", "--out", tmp_path / f"out{number}"]
        processes.append(
            subprocess.Popen(
                command, cwd=locked_inventory.root, env=build_environment(), stderr=subprocess.DEVNULL
            )
        )
    assert [process.wait() for process in processes] == [0] * 12
    locked = {line.split()[3]: line.split()[1] for line in read_lock_lines(locked_inventory)}
    assert len(set(locked.values())) == len(read_lock_lines(locked_inventory)) == 14
    for pillar in tmp_path.glob("out*/nodes/*"):
        assert load_yaml(pillar.read_text())["parameters"]["_net"]["mgmt"]["address"] == locked[pillar.stem]


def test_read_only_checkout_fails_only_commands_that_write(locked_inventory, tmp_path):
    run_unprivileged = functools.partial(
        locked_inventory.run_command, under=get_unprivileged_command_prefix()
    )
    for directory in (locked_inventory.root, locked_inventory.root / "net_maps"):
        directory.chmod(0o555)
    assert run_unprivileged("render", "--out", tmp_path / "out").returncode == 0
    original = add_nodes(locked_inventory, "a").take_snapshot()
    for command in ["show a", "inventory", "tree", "check", "pillar b", "explain a _net", "net", "net audit"]:
        assert run_unprivileged(*command.split()).returncode == 0, command
    for command in (["net", "lock"], ["net", "release", "b"], ["render", "--out", tmp_path / "new"]):
        assert_contains(run_unprivileged(*command).stderr, "cannot write net_maps/lab.lock")
    assert locked_inventory.take_snapshot() == original and not (tmp_path / "new/nodes/a.yml").exists()


def test_generated_nodes_can_be_renumbered(inventory):
    entry = {"name": "g1", "domain": "lab", "params": {"master": "${_net:mgmt:address}"}}
    add_nodes(inventory, "cfg", parameters={"reclass": {"storage": {"node": {"g1": entry}}}})
    set_networks(inventory, mgmt=MGMT).write_files(
        {"reclass-config.yml": {"generate_from": "cfg"}}
    ).run_expecting_success("render")
    run_suggested_command(set_networks(inventory, mgmt={"cidr": "10.7.0.0/24"}))
    assert get_addresses(inventory) == {"cfg": "10.7.0.2", "g1.lab": "10.7.0.3"}
