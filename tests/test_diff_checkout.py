"""Which files and which directory `diff` and `check` examine."""

import shutil
import subprocess

import pytest

from review_support import commit_all, list_changes, replace_in_file, run_git
from support import Inventory, assert_contains, skip_unless

SALT_FORMULAS_MODEL = {
    "nodes/cfg.yml": {"classes": ["site"]},
    "nodes/_generated/web1.yml": {"classes": ["site"]},
    "classes/site.yml": {"classes": ["service.ntp"], "parameters": {"dns": "old"}},
    "classes/service/ntp.yml": {"parameters": {"ntp": {"enabled": True}}},
}
DNS_CHANGE = [("dns", "changed", "old", "new", ["cfg", "web1"])]
KAPITAN_SETTINGS = {"dialect": "kapitan", "nodes_uri": "targets", "allow_none_override": True}
VALUE_CHANGE = [("v", "changed", 1, 2, ["n"])]


@pytest.fixture
def repository(inventory):
    """A repository with two commits, of which the second changes `v` from 1 to 2."""
    run_git(inventory, "init", "-q", "-b", "main")
    return create_history(inventory)


def create_history(inventory):
    commit_all(inventory.write_files({"nodes/n.yml": "parameters: {v: 1}"}))
    return commit_all(inventory.write_files({"nodes/n.yml": "parameters: {v: 2}"}))


def clone_repository(source, *options):
    run_git(source, "clone", "-q", *options, f"file://{source.root}", "../clone")
    return Inventory(source.root.parent / "clone")


@pytest.mark.parametrize(
    "ignore_files",
    [
        {".gitignore": "classes/service/\nnodes/_generated/\n"},
        {".gitignore": "ntp.yml\nweb*.yml\n"},
        {"classes/service/.gitignore": "*\n", "nodes/.gitignore": "/_generated/*\n"},
        {".git/info/exclude": "service\n_generated\n"},
    ],
)
def test_git_ignored_files_are_read_for_both_states(inventory, ignore_files):
    run_git(inventory, "init", "-q")
    commit_all(inventory.write_files(SALT_FORMULAS_MODEL | ignore_files))
    assert inventory.run_expecting_success("diff", "--exit-code") == ""
    replace_in_file(inventory, "classes/site.yml", "old", "new")
    assert list_changes(inventory) == DNS_CHANGE
    assert list_changes(commit_all(inventory), "HEAD~1", "HEAD") == DNS_CHANGE


def test_git_ignored_symlink_is_read_for_both_states(inventory, tmp_path):
    inventory.write_files(SALT_FORMULAS_MODEL | {".gitignore": "/classes/service\n"})
    (inventory.root / "classes/service").rename(tmp_path / "formula")
    (inventory.root / "classes/service").symlink_to(tmp_path / "formula")
    replace_in_file(commit_all(inventory), "classes/site.yml", "old", "new")
    assert list_changes(inventory) == DNS_CHANGE


def test_untracked_and_force_added_nodes_are_added(inventory):
    commit_all(inventory.write_files(SALT_FORMULAS_MODEL | {".gitignore": "_generated/\n"}))
    inventory.write_files({"nodes/_generated/forced.yml": {}, "nodes/site/untracked.yml": {}})
    run_git(inventory, "add", "--force", "nodes/_generated/forced.yml")
    assert inventory.run_json("diff")["added"] == ["forced", "untracked"]


def test_ignored_inventory_is_an_error(inventory):
    commit_all(Inventory(inventory.root.parent).write_files({".gitignore": "inventory/\n"}))
    assert_contains(
        inventory.write_files({"nodes/n.yml": {}}).run_expecting_error("diff"), "git ignores", "--against"
    )


def test_untracked_settings_file_is_read_for_both_states(inventory):
    commit_all(inventory.write_files({"nodes/site/n.yml": "parameters: {v: 1}"}))
    inventory.write_files({"reclass-config.yml": {"compose_node_name": True}})
    replace_in_file(inventory, "nodes/site/n.yml", "1", "2")
    assert list_changes(inventory) == [("v", "changed", 1, 2, ["site.n"])]
    run_git(inventory, "add", "reclass-config.yml")
    assert inventory.run_json("diff")["added"] == ["site.n"]


def test_revision_without_settings_file_uses_new_settings(inventory):
    commit_all(inventory.write_files({"targets/n.yml": "parameters: {v: 1}"}))
    inventory.write_files({"reclass-config.yml": KAPITAN_SETTINGS, "targets/n.yml": "parameters: {v: 2}"})
    assert list_changes(inventory) == VALUE_CHANGE
    assert list_changes(commit_all(inventory), "HEAD~1") == VALUE_CHANGE


@pytest.mark.parametrize("subdirectory", ["", "model/"])
@pytest.mark.parametrize("is_base_uri", [True, False])
def test_checkout_is_examined_instead_of_the_deployed_copy(tmp_path, subdirectory, is_base_uri):
    files = {"nodes/n.yml": {"classes": ["c"]}, "classes/c.yml": "parameters: {v: 1}"}
    files = {subdirectory + name: content for name, content in files.items()}
    base = Inventory(tmp_path / "deployed").write_files(files).root / subdirectory
    separate_uris = {"nodes_uri": str(base / "nodes"), "classes_uri": str(base / "classes")}
    settings = {"inventory_base_uri": str(base)} if is_base_uri else separate_uris
    checkout = commit_all(
        Inventory(tmp_path / "checkout").write_files(files | {"reclass-config.yml": settings})
    )
    replace_in_file(checkout, f"{subdirectory}classes/c.yml", "1", "2")
    assert list_changes(checkout) == VALUE_CHANGE
    assert checkout.run_json("show", "n", "v") == 1
    replace_in_file(checkout, f"{subdirectory}classes/c.yml", "2", "'${missing}'")
    location = " in model" if subdirectory and is_base_uri else ""
    assert_contains(checkout.run_expecting_error("check"), "`missing`", f"Checked 1 node{location}: ")


def test_summary_names_another_directory(repository, tmp_path):
    settings = {"reclass-config.yml": {"inventory_base_uri": str(repository.root)}}
    configuration = commit_all(Inventory(tmp_path / "etc").write_files(settings))
    assert_contains(configuration.run_command("check").stderr, f"Checked 1 node in {repository.root}: ")
    assert (
        configuration.run_command("diff", "HEAD~1").stderr
        == f"Compared 1 node in {repository.root}: 1 changed.\n"
    )
    shutil.rmtree(repository.root / ".git")
    assert_contains(configuration.run_expecting_error("diff"), str(repository.root), "--against")


def test_unknown_revision_error_names_the_cause(repository):
    assert_contains(
        repository.run_expecting_error("diff", "nowhere"), "`nowhere` is not a branch", "git fetch"
    )
    assert_contains(repository.run_expecting_error("diff", "HEAD~5"), "`HEAD` has no such ancestor")
    assert_contains(repository.run_expecting_error("diff", "1" * 40), "is not a branch")
    run_git(repository, "branch", "release")
    assert_contains(
        clone_repository(repository).run_expecting_error("diff", "release...HEAD"), "use `origin/release`"
    )


def test_shallow_clone_error_suggests_unshallow(repository):
    run_git(repository, "checkout", "-q", "-b", "topic", "HEAD~1")
    commit_all(repository.write_files({"nodes/other.yml": {}}))
    clone = clone_repository(repository, "--depth=1", "--no-single-branch")
    assert clone.run_expecting_success("diff", "--exit-code") == ""
    for revision in ("HEAD~1", "HEAD^", "origin/main...HEAD", "nowhere"):
        assert_contains(clone.run_expecting_error("diff", revision), "shallow clone", "git fetch --unshallow")
    run_git(clone, "fetch", "--unshallow")
    assert clone.run_json("diff", "origin/main...HEAD")["added"] == ["other"]


def test_partial_clone_error_suggests_refetch(repository):
    run_git(repository, "config", "uploadpack.allowFilter", "true")
    clone = clone_repository(repository, "--filter=blob:none")
    assert_contains(
        clone.run_expecting_error("diff", "HEAD~1"), "nodes/n.yml", "git fetch --refetch --no-filter"
    )
    run_git(clone, "fetch", "--refetch", "--no-filter")
    assert list_changes(clone, "HEAD~1") == VALUE_CHANGE


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
@pytest.mark.parametrize("ref_format", ["files", "reftable"])
def test_all_object_and_ref_formats_are_supported(inventory, object_format, ref_format):
    try:
        run_git(
            inventory, "init", "-b", "main", f"--object-format={object_format}", f"--ref-format={ref_format}"
        )
    except subprocess.CalledProcessError:
        skip_unless(False, "git 2.45")
    assert_contains(inventory.run_expecting_error("diff"), "no commit yet")
    create_history(inventory.write_files({".gitignore": "local.yml\n", "nodes/local.yml": {}}))
    run_git(inventory, "gc", "-q")
    assert inventory.run_expecting_success("diff", "--exit-code") == ""
    assert list_changes(inventory, "HEAD~1") == list_changes(inventory, "main~1...main") == VALUE_CHANGE
    assert_contains(inventory.run_expecting_error("diff", "nowhere"), "`nowhere` is not a branch")
    if ref_format == "reftable":
        assert_contains(
            inventory.run_expecting_error("diff", env={"PATH": str(inventory.root)}),
            "reftable",
            "install git",
        )
