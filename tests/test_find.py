"""`find`: searches for nodes, source lines and addresses."""

import pytest

from support import assert_contains


@pytest.fixture
def sample_inventory(inventory):
    return inventory.write_files(
        {
            "classes/base.yml": {
                "parameters": {"ntp": {"server": "${_param:ntp}"}, "_param": {"ntp": "a.org"}}
            },
            "classes/role/web.yml": {"classes": ["base"], "applications": ["nginx"]},
            "classes/unused.yml": {"parameters": {"_param": {"~ntp": "c.org"}, "x": "${_param:${pick}}"}},
            "nodes/web.yml": {"classes": ["role.web"], "parameters": {"ports": [80, 443], "on": True}},
            "nodes/db.yml": {"classes": ["base"], "parameters": {"_param": {"ntp": "b.org"}, "on": 1}},
        }
    )


@pytest.mark.parametrize(
    ("flags", "expected_nodes"),
    [
        ("--class base", ["db", "web"]),
        ("--class role.*", ["web"]),
        ("--class unused", []),
        ("--application nginx", ["web"]),
        ("--param ntp:server=b.org", ["db"]),
        ("--param ntp:server!=b.org", ["web"]),
        ("--param ntp:server=*.org --node d*", ["db"]),
        ("--param ports", ["web"]),
        ("--param ports=443 --class base", ["web"]),
        ("--param on=true", ["web"]),
        ("--param on=1", ["db"]),
    ],
)
def test_filters_select_matching_nodes(sample_inventory, flags, expected_nodes):
    assert [match["node"] for match in sample_inventory.run_json("find", *flags.split())] == expected_nodes
    assert [
        line.split("\t")[0]
        for line in sample_inventory.run_expecting_success("find", *flags.split()).splitlines()
    ] == expected_nodes


def find_positions(sample_inventory, *flags):
    return [match["position"] for match in sample_inventory.run_json("find", *flags)]


def test_sets_lists_assignments(sample_inventory):
    assert find_positions(sample_inventory, "--sets", "_param:ntp") == [
        "classes/base.yml:5",
        "classes/unused.yml:3",
        "nodes/db.yml:5",
    ]
    assert find_positions(sample_inventory, "--sets", "*:ntp", "--node", "web") == ["classes/base.yml:5"]


def test_refers_lists_references(sample_inventory):
    sample_inventory.write_files(
        {"nodes/q.yml": {"classes": ["c.${_param:ntp}"], "parameters": {"q": "$[ exports:rack ]"}}}
    )
    assert find_positions(sample_inventory, "--refers", "_param:ntp") == [
        "classes/base.yml:3",
        "classes/unused.yml:4",
        "nodes/q.yml:2",
    ]
    assert find_positions(sample_inventory, "--refers", "exports:rack") == ["nodes/q.yml:4"]
    assert find_positions(sample_inventory, "--refers", "ntp") == []


def test_unresolvable_parameter_is_an_error(sample_inventory):
    sample_inventory.write_files({"nodes/bad.yml": {"parameters": {"ports": "${missing}"}}})
    result = sample_inventory.run_command("find", "--param", "ports", "-o", "json")
    assert (result.returncode, result.stdout) == (1, "")
    assert len(sample_inventory.run_json("find", "--param", "ntp")) == 2


def test_misspelt_class_is_an_error(sample_inventory):
    assert_contains(
        sample_inventory.run_expecting_error("find", "--class", "role.wbe"), "did you mean `role.web`"
    )


def test_unmapped_address_is_searched_in_source_files(sample_inventory):
    texts = ["10.0.0.1", "http://10.0.0.1:80/${ntp:server}", "10.0.0.11", "[FD00:0::1]:53"]
    sample_inventory.write_files({"classes/typed.yml": {"parameters": dict(zip("abcd", texts, strict=True))}})
    assert [match["key"] for match in sample_inventory.run_json("find", "--address", "10.0.0.1")] == [
        "a",
        "b",
    ]
    assert [match["key"] for match in sample_inventory.run_json("find", "--address", "fd00::1")] == ["d"]


def test_mapped_address_reports_owner_and_state(sample_inventory):
    network = {"cidr": ["10.0.0.0/24", "fd00::/64"], "gateway": "10.0.0.1", "hosts": ["vip"]}
    sample_inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": network}}}).run_expecting_success(
        "net", "lock"
    )
    for key in ("address", "address6"):
        (match,) = sample_inventory.run_json(
            "find", "--address", sample_inventory.run_json("show", "web", f"_net:mgmt:{key}").upper()
        )
        assert (match["node"], match["state"]) == ("web", "locked")
        assert match["position"].startswith("net_maps/lab.lock:")
    assert_contains(sample_inventory.run_expecting_success("find", "--address", "10.0.0.1"), "gateway")
    assert_contains(sample_inventory.run_expecting_success("find", "--address", "10.0.0.99"), "free")
    assert sample_inventory.run_json("find", "--address", "10.9.9.9") == []
