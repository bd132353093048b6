"""Extracts the code blocks of documentation pages and runs their examples."""

import os
import re
import subprocess

from support import BINARY, REPOSITORY, build_environment

# A YAML or Jinja comment on the first line of a block that gives its file path.
PATH_COMMENT = re.compile(r"\{?# (\S+\.\w+)(?: -#\})?\n")


def read_page(page):
    return (REPOSITORY / page).read_text()


def list_all_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", read_page(page), re.M | re.S)


def list_blocks(page, language):
    return [block for block_language, block in list_all_blocks(page) if block_language == language]


def extract_files(page):
    """Maps the path of each block with a path comment to its remaining lines."""
    return {
        path_comment[1]: block[path_comment.end() :]
        for _, block in list_all_blocks(page)
        if (path_comment := PATH_COMMENT.match(block))
    }


def run_console(inventory, block):
    """Runs each command of `block` and checks its output. A `...` line matches any lines."""
    environment = build_environment(PATH=f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}", LC_ALL="C")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    for example in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, _, expected = example.partition("\n")
        result = subprocess.run(["bash", "-c", command], cwd=inventory.root, env=environment, **options)
        pattern = r"(?:.*\n)*?".join(map(re.escape, expected.split("...\n")))
        is_expected = re.fullmatch(pattern.removesuffix("\\\n") + r"\n*", result.stdout)
        assert result.returncode == 0 and is_expected, f"$ {command}\n{result.stdout}"


def run_consoles(inventory, page):
    consoles = list_blocks(page, "console")
    assert consoles
    for block in consoles:
        run_console(inventory, block)


def run_page(inventory, page, run_sh=lambda block: None):
    """Writes the file blocks and runs the console blocks in order. Passes sh blocks to `run_sh`."""
    assert list_blocks(page, "console")
    for language, block in list_all_blocks(page):
        if path_comment := PATH_COMMENT.match(block):
            inventory.write_files({path_comment[1]: block[path_comment.end() :].encode()})
        elif language == "console":
            run_console(inventory, block)
        elif language == "sh":
            run_sh(block)
