"""Tests of completions in bash and fish, and of man pages in groff."""

import os
import shlex
import shutil
import subprocess

import pytest

from support import BINARY, assert_contains, build_environment, skip_unless


def run_shell_script(shell, script, directory):
    skip_unless(shutil.which(shell), shell)
    env = build_environment(PATH=f"{BINARY.parent}:{os.environ['PATH']}", HOME=str(directory))
    result = subprocess.run(
        [shell, "-c", script], cwd=directory, env=env, capture_output=True, text=True, check=True
    )
    assert result.stderr == ""
    return [line.split("\t")[0] for line in result.stdout.splitlines() if line]


def complete_in_bash(line, directory):
    words = line.split(" ")
    script = f"""
        source <(reclassify completions bash)
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        $(complete -p reclassify | sed 's/.*-F //') {shlex.quote(words[-1])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
        """
    return run_shell_script("bash", script, directory)


def complete_in_fish(line, directory):
    return run_shell_script(
        "fish", f"reclassify completions fish | source; complete -C {shlex.quote(line)}", directory
    )


@pytest.mark.parametrize("complete_line", [complete_in_bash, complete_in_fish])
def test_commands_flags_and_names_are_completed(inventory, complete_line):
    names = ["web1", "web2", "web;x", "db"]
    inventory.write_files(
        {"classes/role/db.yml": "{}"} | {f"nodes/{name}.yml": "not: [read" for name in names}
    )
    for command in ("show", "tree", "explain", "pillar", "render --node"):
        assert complete_line(f"reclassify {command} w", inventory.root) == ["web1", "web2"], command
    assert complete_line("reclassify tree --class r", inventory.root) == ["role.db"]
    assert complete_line("reclassify chec", inventory.root) == ["check"]
    assert complete_line("reclassify check --only unused-c", inventory.root) == ["unused-class"]
    parent_directory = inventory.root.parent
    assert complete_line("reclassify -b inventory show d", parent_directory) == ["db"]
    assert complete_line("reclassify show --base ~/inventory d", parent_directory) == ["db"]
    assert complete_line("reclassify show d", parent_directory) == []


def test_man_pages_render_in_groff(inventory):
    skip_unless(shutil.which("groff"), "groff")
    inventory.run_expecting_success("man", "man1")
    pages = {}
    for path in (inventory.root / "man1").iterdir():
        result = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", path], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        pages[path.name] = result.stdout
    assert_contains(pages["reclassify.1"], "reclassify-render(1)")
    assert_contains(pages["reclassify-check.1"], "--strict", "unused-class", "--base")
    assert "reclassify-net-lock.1" in pages
