"""Nodes and classes in git repositories: the storage types `yaml_git` and `mixed`."""

import fcntl
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import Inventory, assert_contains, skip_unless


class Repository(Inventory):
    def run_git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit_files(self, branch, files):
        self.run_git("checkout", "-B", branch)
        self.write_files(files)
        self.run_git("add", "--all")
        self.run_git("commit", "--message", "Change")


@pytest.fixture
def repository(tmp_path):
    skip_unless(shutil.which("git"), "git")
    repository = Repository(tmp_path / "model")
    repository.root.mkdir()
    repository.run_git("init")
    nodes = {"nodes/a.yml": {"classes": ["app"]}, "nodes/b.yml": {"classes": ["app"], "environment": "qa"}}
    repository.commit_files("master", nodes | {"classes/app.yml": {"parameters": {"from": "master"}}})
    for branch in ("base", "qa"):
        repository.commit_files(branch, {"classes/app.yml": {"parameters": {"from": branch}}})
    repository.write_files({"classes/app.yml": {"parameters": {"from": "work tree"}}})
    return repository


def configure_git_storage(inventory, url, classes=None, **common_options):
    nodes = {"repo": url, "root": "nodes"} | common_options
    classes = {"repo": url, "root": "classes"} | common_options | (classes or {})
    settings = {"storage_type": "yaml_git", "nodes_uri": nodes, "classes_uri": classes}
    inventory.write_files({"reclass-config.yml": settings})


def get_class_sources(inventory):
    return {
        name: node["parameters"]["from"] for name, node in inventory.run_json("inventory")["nodes"].items()
    }


def test_each_environment_reads_its_branch(inventory, repository):
    configure_git_storage(inventory, f"file://{repository.root}")
    assert get_class_sources(inventory) == {"a": "base", "b": "qa"}


def test_environment_override_takes_precedence_over_a_fixed_branch(inventory, repository):
    configure_git_storage(inventory, f"file://{repository.root}", {"branch": "master"})
    assert get_class_sources(inventory) == {"a": "master", "b": "master"}
    configure_git_storage(
        inventory, f"file://{repository.root}", {"branch": "master", "env_overrides": [{"qa": {}}]}
    )
    assert get_class_sources(inventory) == {"a": "master", "b": "qa"}


def test_mixed_storage_reads_git_and_directories(inventory, repository):
    directory_storage = {"storage_type": "yaml_fs", "uri": str(repository.root / "classes")}
    git_storage = {"storage_type": "yaml_git", "repo": f"file://{repository.root}", "root": "classes"}
    settings = {
        "storage_type": "mixed",
        "nodes_uri": {"storage_type": "yaml_fs", "uri": "nodes"},
        "classes_uri": git_storage | {"env_overrides": [{"dev": directory_storage}]},
    }
    nodes = {"nodes/x.yml": {"classes": ["app"]}, "nodes/y.yml": {"classes": ["app"], "environment": "dev"}}
    inventory.write_files(nodes | {"reclass-config.yml": settings})
    assert get_class_sources(inventory) == {"x": "base", "y": "work tree"}


def test_render_needs_no_local_nodes_directory(inventory, repository):
    shutil.rmtree(inventory.root / "nodes")
    configure_git_storage(inventory, f"file://{repository.root}")
    inventory.run_expecting_success("render")
    assert "from: qa" in inventory.read_file("rendered/nodes/b.yml")


def test_a_missing_branch_fails_only_its_nodes(inventory, repository):
    repository.run_git("branch", "--delete", "--force", "base")
    configure_git_storage(inventory, f"file://{repository.root}")
    assert_contains(inventory.run_expecting_error("show", "a"), "no branch `base`")
    assert inventory.run_json("show", "b", "from") == "qa"


def test_nonexistent_root_is_an_error(inventory, repository):
    configure_git_storage(inventory, f"file://{repository.root}", root="nodez")
    assert_contains(inventory.run_expecting_error("inventory"), "`root`")


def test_error_has_branch_and_line(inventory, repository):
    repository.commit_files("qa", {"classes/app.yml": "parameters:\n  from: ${lost}\n"})
    configure_git_storage(inventory, f"file://{repository.root}")
    assert_contains(inventory.run_expecting_error("show", "b"), "model@qa/classes/app.yml:2", "from: ${lost}")


def test_links_are_followed_only_inside_the_repository(inventory, repository, tmp_path):
    (tmp_path / "private.yml").write_text("parameters: {from: outside}")
    link = repository.root / "classes/app.yml"
    link.unlink()
    link.symlink_to("../shared/app.yml")
    repository.commit_files("base", {"shared/app.yml": {"parameters": {"from": "linked"}}})
    link.unlink()
    link.symlink_to(tmp_path / "private.yml")
    repository.commit_files("qa", {})
    configure_git_storage(inventory, f"file://{repository.root}")
    assert inventory.run_json("show", "a", "from") == "linked"
    assert_contains(inventory.run_expecting_error("show", "b"), "leads out of the repository")


@pytest.fixture
def served_url(repository):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    git_exec_path = subprocess.run(["git", "--exec-path"], capture_output=True, text=True).stdout.strip()
    skip_unless(Path(git_exec_path, "git-daemon").exists(), "git-daemon")
    options = [
        "--listen=127.0.0.1",
        f"--port={port}",
        "--export-all",
        f"--base-path={repository.root.parent}",
    ]
    with subprocess.Popen([Path(git_exec_path, "git-daemon"), *options], stderr=subprocess.DEVNULL) as server:
        for _ in range(200):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield f"git://127.0.0.1:{port}/model"
        server.terminate()


def test_a_remote_repository_is_fetched_on_every_run(inventory, repository, served_url, tmp_path):
    configure_git_storage(inventory, served_url, cache_dir=str(tmp_path / "cache"))
    assert get_class_sources(inventory) == {"a": "base", "b": "qa"}
    repository.commit_files("qa", {"classes/app.yml": {"parameters": {"from": "pushed"}}})
    assert get_class_sources(inventory) == {"a": "base", "b": "pushed"}
    repository.root.rename(tmp_path / "moved")
    assert_contains(inventory.run_expecting_error("inventory"), "cannot fetch the repository model")


def convert_repository(repository, object_format, ref_format):
    """Recreates the repository, with the same branches, in the given formats."""
    stream = subprocess.check_output(["git", "fast-export", "--all"], cwd=repository.root)
    shutil.rmtree(repository.root / ".git")
    try:
        repository.run_git("init", f"--object-format={object_format}", f"--ref-format={ref_format}")
    except subprocess.CalledProcessError:
        skip_unless(False, "git 2.45")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repository.root, input=stream, check=True)


def test_sha256_and_reftable_repositories_are_supported(inventory, repository, served_url, tmp_path):
    for formats in [("sha256", "reftable"), ("sha1", "reftable"), ("sha256", "files")]:
        convert_repository(repository, *formats)
        for url in (served_url, f"file://{repository.root}"):
            configure_git_storage(inventory, url, cache_dir=str(tmp_path / "cache"))
            assert get_class_sources(inventory) == {"a": "base", "b": "qa"}
            configure_git_storage(inventory, url, {"branch": "qa~1"}, cache_dir=str(tmp_path / "cache"))
            assert_contains(inventory.run_expecting_error("show", "a"), "no branch `qa~1`")


def test_the_cache_ignores_default_formats(inventory, served_url, tmp_path):
    configure_git_storage(inventory, served_url, cache_dir=str(tmp_path / "cache"))
    (tmp_path / "gitconfig").write_text("[init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable\n")
    variables = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "GIT_DEFAULT_HASH": "sha256"}
    assert inventory.run_json("show", "b", "from", env=variables) == "qa"
    [configuration] = tmp_path.glob("cache/*/config")
    assert "[extensions]" not in configuration.read_text()


def test_a_shallow_remote_is_fetched(inventory, repository, served_url, tmp_path):
    repository.run_git("clone", "--bare", "--depth=1", "--no-single-branch", served_url, "../model-shallow")
    configure_git_storage(inventory, f"{served_url}-shallow", cache_dir=str(tmp_path / "cache"))
    assert get_class_sources(inventory) == {"a": "base", "b": "qa"}


@pytest.mark.parametrize("scheme", ["git", "http"])
def test_a_fetch_times_out_and_leaves_no_process(inventory, tmp_path, scheme):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"{scheme}://127.0.0.1:{server.getsockname()[1]}/model"
        configure_git_storage(inventory, url, cache_dir=str(tmp_path / "cache"), fetch_timeout=2)
        error = inventory.run_expecting_error("inventory", env={"no_proxy": "127.0.0.1"})
        assert_contains(error, "did not finish within 2 s", "`fetch_timeout`")
        server.settimeout(30)
        with server.accept()[0] as connection:
            connection.settimeout(30)
            # `read` returns only once every client process has closed the socket.
            assert b"git-upload-pack" in connection.makefile("rb").read()


def test_cache_lock_acquisition_times_out(inventory, served_url, tmp_path):
    configure_git_storage(inventory, served_url, cache_dir=str(tmp_path / "cache"))
    inventory.run_expecting_success("inventory")
    configure_git_storage(inventory, served_url, cache_dir=str(tmp_path / "cache"), fetch_timeout=1)
    [cache_directory] = (tmp_path / "cache").iterdir()
    descriptor = os.open(cache_directory, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    error = inventory.run_expecting_error("inventory")
    os.close(descriptor)
    assert_contains(error, "another process did not release the cache within 1 s")


def test_zero_fetch_timeout_is_rejected(inventory, repository):
    configure_git_storage(inventory, f"file://{repository.root}", fetch_timeout=0)
    assert_contains(inventory.run_expecting_error("inventory"), "fetch_timeout", "from 1 to 86400")
