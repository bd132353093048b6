"""Runs the examples of the core pages, and checks the links between all pages."""

import re

import pytest

from pages import extract_files, run_consoles
from support import REPOSITORY, Inventory

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CONTRIBUTING.md",
    *sorted((REPOSITORY / "docs").glob("*.md")),
]


def test_language_page_examples_run(inventory):
    inventory.write_files(extract_files("docs/language.md") | {"classes/os/debian.yml": ""})
    run_consoles(inventory, "docs/language.md")


def test_readme_examples_match_example_inventory():
    for name, text in extract_files("README.md").items():
        assert text in (REPOSITORY / name).read_text()
    run_consoles(Inventory(REPOSITORY), "README.md")


def test_commands_page_examples_run():
    run_consoles(Inventory(REPOSITORY), "docs/commands.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target_page = page.parent / target if target else page
        assert target_page.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_page.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_readme_links_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(REPOSITORY)})" not in readme] == []


def test_commands_page_lists_every_command(inventory):
    command_list = inventory.run_expecting_success("--help").partition("Commands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"^  (\S+)", command_list, re.M)) - {"help"}
    page = (REPOSITORY / "docs/commands.md").read_text()
    assert [command for command in commands if f"`{command}" not in page] == []
