"""Runs the examples and recipes in the pages on explain, diff, find and secrets."""

from fuel import get_fuel_path
from pages import extract_files, list_blocks, run_console, run_consoles
from review_support import commit_all
from support import REPOSITORY, Inventory

PAGE = "docs/explain-diff-find.md"


def test_documented_examples_match_output():
    for block in list_blocks(PAGE, "console")[:2]:
        run_console(Inventory(REPOSITORY), block)


def test_documented_fuel_recipes_match_output(inventory):
    for directory in ("model", "labs/lf", "scenarios", "templates"):
        files = (path for path in get_fuel_path(directory).rglob("*") if path.is_file())
        inventory.write_files({path.relative_to(get_fuel_path()): path.read_bytes() for path in files})
    settings = inventory.read_file("model/reclass-config.yml") + extract_files(PAGE)["reclass-config.yml"]
    variables = get_fuel_path("cases/lf-pod2--os-nosdn-nofeature-ha/vars.yaml").read_bytes()
    commit_all(inventory.write_files({"model/reclass-config.yml": settings, "vars.yaml": variables}))
    recipes = list_blocks(PAGE, "console")[2:]
    assert len(recipes) == 4
    for block in recipes:
        run_console(Inventory(inventory.root / "model"), block)


def test_documented_secrets_examples_match_output(inventory):
    run_consoles(inventory.write_files(extract_files("docs/secrets.md")), "docs/secrets.md")
