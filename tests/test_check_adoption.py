"""`check` on an existing inventory: `--since`, vendored files and the default output."""

import pytest

from corpora import list_directories, write_plain_fuel
from pages import extract_files, list_blocks, run_console
from review_support import commit_all, replace_in_file, run_git
from support import Inventory, assert_contains, get_shared_path
from test_check import list_finding_locations, list_findings

MAX_DEFAULT_FINDING_COUNT = 30
HOUSEKEEPING_CODES = {"redundant-override", "unused-param", "unused-class"}
OCTAL_CLASS = "parameters:\n  a:\n    mode: 0644\n"


def list_locations(inventory, *arguments):
    locations = [finding["places"][0] for finding in list_findings(inventory, *arguments)]
    return [f"{location['path']}:{location['line']}" for location in locations]


def list_new_locations(inventory):
    return list_locations(inventory, "--since", "HEAD")


@pytest.fixture
def committed_inventory(inventory):
    return commit_all(
        inventory.write_files({"classes/base.yml": OCTAL_CLASS, "nodes/n.yml": "classes: [base]"})
    )


def test_documented_example_matches_output(inventory):
    files = extract_files("docs/check.md")
    commit_all(
        inventory.write_files({path: files[path] for path in ("classes/nginx.yml", "nodes/proxy1.yml")})
    )
    run_console(inventory, list_blocks("docs/check.md", "console")[0])


@pytest.mark.parametrize(
    "files",
    [
        {"classes/base.yml": "# A comment.\n\n" + OCTAL_CLASS},
        {"classes/base.yml": "parameters:\n    a:\n        mode: 0755  # A comment.\n"},
        {"classes/base.yml": "{}", "nodes/n.yml": "classes: [base]\n" + OCTAL_CLASS},
        {"nodes/other.yml": "classes: [base]"},
    ],
    ids=["moved", "edited", "moved-to-another-file", "in-another-node"],
)
def test_existing_warning_is_not_new(committed_inventory, files):
    committed_inventory.write_files(files)
    assert len(list_findings(committed_inventory)) == 1
    assert (
        committed_inventory.run_expecting_success("check", "--since", "HEAD", "--strict", "-o", "short") == ""
    )


def test_second_copy_of_a_mistake_is_new(committed_inventory):
    replace_in_file(committed_inventory, "classes/base.yml", "  a:", "  b:\n    mode: 0644\n  a:")
    committed_inventory.write_files(
        {"nodes/n.yml": "classes: [base]\n" + OCTAL_CLASS.replace("  a:", "  c:")}
    )
    assert list_new_locations(committed_inventory) == ["classes/base.yml:3", "nodes/n.yml:4"]
    committed_inventory.run_expecting_error("check", "--since", "HEAD", "--strict")


def test_fixed_warning_does_not_cancel_a_different_one(committed_inventory):
    committed_inventory.write_files({"classes/base.yml": "{}", "nodes/m.yml": "parameters: {mode: 0600}"})
    assert list_new_locations(committed_inventory) == ["nodes/m.yml:1"]


def test_new_housekeeping_finding_in_an_unchanged_file_is_listed(committed_inventory):
    committed_inventory.write_files({"nodes/n.yml": "{}"})
    output = committed_inventory.run_command("check", "--since", "HEAD").stderr
    assert_contains(output, "warning[unused-class]", "1 warning.")


def test_existing_errors_are_reported(committed_inventory):
    commit_all(committed_inventory.write_files({"nodes/m.yml": "parameters: {a: '${missing}'}"}))
    output = committed_inventory.run_expecting_error("check", "--since", "HEAD")
    assert_contains(output, "error[unresolved-reference]", "1 error, 0 warnings")


def test_existing_address_and_resolver_warnings_are_omitted(inventory):
    node = "parameters: {hosts: [a], text: 'x ${hosts}'}"
    inventory.write_files({"net_maps/lab.yml": "networks: {mgmt: {cidr: 10.0.0.0/24}}", "nodes/n.yml": node})
    assert len(list_findings(commit_all(inventory))) == 2
    assert (
        inventory.run_command("check", "--since", "HEAD").stderr == "Checked 1 node: 0 errors, 0 warnings.\n"
    )


def test_revision_with_invalid_settings_has_no_warnings(committed_inventory):
    commit_all(committed_inventory.write_files({"reclass-config.yml": "vendored: ['[']"}))
    assert_contains(committed_inventory.run_expecting_error("check"), "reclass-config.yml:1", "invalid glob")
    committed_inventory.write_files({"reclass-config.yml": "{}"})
    assert_contains(
        committed_inventory.run_command("check", "--since", "HEAD").stderr, "0 errors, 1 warning."
    )


def test_unknown_revision_is_an_error(committed_inventory):
    assert_contains(
        committed_inventory.run_expecting_error("check", "--since", "absent"), "error[git]", "absent"
    )


def write_library(inventory):
    return inventory.write_files(
        {
            "classes/library/used.yml": OCTAL_CLASS,
            "classes/library/unused.yml": "{}",
            "nodes/n.yml": "classes: [library.used]\nparameters: {umask: 0027}",
        }
    )


def assert_library_is_vendored(inventory):
    assert list_locations(inventory) == ["nodes/n.yml:2"]
    assert len(list_findings(inventory, "--include-vendored")) == 3


@pytest.mark.parametrize("pattern", ["classes/library", "./classes/library/", "classes/lib*", "*used.yml"])
def test_setting_marks_files_as_vendored(inventory, pattern):
    assert_library_is_vendored(
        write_library(inventory).write_files({"reclass-config.yml": {"vendored": [pattern]}})
    )


def test_git_ignored_files_are_vendored(inventory):
    assert_library_is_vendored(commit_all(write_library(inventory).write_files({".gitignore": "library/\n"})))


def test_git_ignored_symlink_is_vendored(inventory, tmp_path_factory):
    target = tmp_path_factory.mktemp("formula") / "library"
    (write_library(inventory).root / "classes/library").rename(target)
    (inventory.root / "classes/library").symlink_to(target)
    assert_library_is_vendored(commit_all(inventory.write_files({".gitignore": "/classes/library\n"})))


def test_submodule_is_vendored(inventory):
    commit_all(Inventory(write_library(inventory).root / "classes/library"))
    run_git(inventory, "init", "-q")
    run_git(inventory, "submodule", "add", "./classes/library", "classes/library")
    run_git(inventory, "submodule", "absorbgitdirs")
    assert_library_is_vendored(commit_all(inventory))
    assert list_new_locations(inventory) == []


def test_wholly_ignored_inventory_is_not_vendored(tmp_path):
    inventory = write_library(Inventory(tmp_path / "scratch"))
    commit_all(Inventory(tmp_path).write_files({".gitignore": "scratch\n"}))
    assert len(list_findings(inventory)) == 3


def test_generated_and_hidden_files_are_not_linted(inventory):
    travis = "language: python\npython: 3.10\n"
    files = {
        "nodes/_generated/n.yml": OCTAL_CLASS,
        "classes/.travis.yml": travis,
        "classes/a/.kitchen.yml": "[",
    }
    assert list_findings(inventory.write_files(files)) == []


def test_vendored_files_keep_errors_and_findings_that_other_files_cause(inventory):
    inventory.write_files(
        {
            "reclass-config.yml": "vendored: classes",
            "classes/base.yml": "parameters:\n  _param: {spare: 1}\n  text: --host=${host}",
            "nodes/a.yml": "classes: [base]\nparameters: {host: [x], _param: {spare: 2}}",
        }
    )
    assert list_finding_locations(inventory, "container-in-text") == ["classes/base.yml:3"]
    assert list_finding_locations(inventory, "unused-param") == ["nodes/a.yml:2"]
    inventory.write_files({"nodes/b.yml": "classes: [base]"})
    assert list_finding_locations(inventory, "unresolved-reference") == ["classes/base.yml:3"]


def test_findings_that_change_a_result_are_all_listed_and_first(inventory):
    inventory.write_files({f"nodes/n{number}.yml": OCTAL_CLASS for number in range(12)})
    inventory.write_files({"classes/spare.yml": "{}", "nodes/z.yml": "parameters: {_params: {a: 1}}"})
    assert inventory.run_command("check").stderr.count("warning[") == 13
    assert [finding["code"] for finding in list_findings(inventory)][-2:] == ["misspelt-key", "unused-class"]


@pytest.mark.parametrize("name", ["fuel", *list_directories("corpus/inventories")])
def test_real_inventories_have_few_default_findings_and_none_since_head(tmp_path, name):
    if name == "fuel":
        inventory = write_plain_fuel(tmp_path)
    else:
        source = get_shared_path(f"corpus/inventories/{name}")
        files = {path.relative_to(source): path.read_bytes() for path in source.rglob("*.y*ml")}
        inventory = Inventory(tmp_path).write_files(files)
    result = commit_all(inventory).run_command("check")
    findings = list_findings(inventory, "--include-vendored")
    result_finding_count = sum(finding["code"] not in HOUSEKEEPING_CODES for finding in findings)
    assert result.returncode == 0
    assert result.stderr.count("warning[") == result_finding_count <= MAX_DEFAULT_FINDING_COUNT
    output = inventory.run_command("check", "--since", "HEAD", "--strict").stderr
    assert output.startswith("Checked") and output.endswith("0 errors, 0 warnings.\n")
