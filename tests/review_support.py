"""Git and diff helpers for the tests of explain, diff and find."""

import subprocess


def run_git(inventory, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=inventory.root, check=True, capture_output=True)


def commit_all(inventory):
    if not (inventory.root / ".git").exists():
        run_git(inventory, "init", "-q")
    run_git(inventory, "add", "-A")
    run_git(inventory, "commit", "-q", "--allow-empty", "-m", "Change")
    return inventory


def replace_in_file(inventory, name, old, new):
    text = inventory.read_file(name)
    assert old in text
    inventory.write_files({name: text.replace(old, new).encode()})


def list_changes(inventory, *arguments):
    """Returns each change of `diff` as (key, kind, old, new, nodes)."""
    return [
        (
            change["key"] or change["section"],
            change["kind"],
            change.get("old"),
            change.get("new"),
            group["nodes"],
        )
        for group in inventory.run_json("diff", *arguments)["changed"]
        for change in group["changes"]
    ]
