"""`explain --application`."""

import pytest

from support import assert_contains


@pytest.fixture
def web_inventory(inventory):
    return inventory.write_files(
        {
            "classes/web.yml": "applications:\n  - ntp\n  - nginx",
            "classes/role.yml": "classes: [web]",
            "nodes/a.yml": "classes: [role]",
            "nodes/b.yml": "classes: [web]\napplications: [~nginx]",
        }
    )


def test_text_shows_the_line_and_its_include_chain(web_inventory):
    assert web_inventory.run_expecting_success("explain", "a", "--application", "nginx").splitlines() == [
        "a has the application nginx",
        "  classes/web.yml:3 adds it",
        "    nodes/a.yml:1 includes role",
        "    classes/role.yml:1 includes web",
    ]


def test_removed_application_shows_the_removal(web_inventory):
    assert web_inventory.run_json("explain", "b", "--application", "nginx") == {
        "node": "b",
        "application": "nginx",
        "present": False,
        "entries": [
            {
                "action": "add",
                "position": "classes/web.yml:3",
                "includes": [{"class": "web", "position": "nodes/b.yml:1"}],
            },
            {"action": "remove", "position": "nodes/b.yml:2", "includes": []},
        ],
    }


def test_unknown_application_is_an_error_with_a_suggestion(web_inventory):
    output = web_inventory.run_expecting_error("explain", "a", "--application", "ngnix")
    assert_contains(output, "does not have the application `ngnix`", "did you mean `nginx`?")
