"""The HTML report, in headless Chromium."""

import stat

from playwright.sync_api import expect

from corpora import write_plain_fuel
from report_support import get_sidebar_links, open_section, select_sidebar_item
from support import REPOSITORY, Inventory, assert_contains

pytest_plugins = ["report_fixtures"]


def decode_parameters(page, node):
    """Returns the parameters of `node` as the page's script decodes them."""
    return page.evaluate(
        """name => {
            const readValue = (code) => {
                const { kind, text, members } = decodeValue(code);
                if (kind === "dict") return Object.fromEntries(members.map(({ key, value }) => [key, readValue(value)]));
                return kind === "list" ? members.map(({ value }) => readValue(value)) : kind === "literal" ? JSON.parse(text) : text;
            };
            return readValue(data.nodes.find((node) => node.name === name).parameters);
        }""",
        node,
    )


def test_example_report_links_all_sections(open_report):
    example = Inventory(REPOSITORY)
    nodes = example.run_json("inventory")["nodes"]
    page = open_report(example)
    expect(page.locator(".bar").first).to_be_visible()
    page.locator(".graph a.class").first.click()
    expect(page.locator(".graph .focus text")).to_have_text(
        page.locator("aside:visible [aria-current]").inner_text()
    )

    open_section(page, "Nodes")
    expect(get_sidebar_links(page)).to_have_text(list(nodes))
    name, node = next((name, node) for name, node in nodes.items() if "_k3s" in node["parameters"])
    network, network_parameters = next(iter(node["parameters"]["_net"].items()))
    page.keyboard.press("/")
    page.keyboard.type(network_parameters["address"])
    assert name in get_sidebar_links(page).all_inner_texts() and get_sidebar_links(page).count() < len(nodes)
    select_sidebar_item(page, name)
    page.locator(".chips a", has_text=network).click()
    page.locator(f".block a[title^='{network_parameters['address']}: {name}']").click()
    expect(page.locator("h1")).to_have_text(name)

    open_section(page, "Clusters")
    select_sidebar_item(page, node["parameters"]["_k3s"]["cluster"])
    expect(page.locator("main tr", has_text="prime").first).to_be_visible()
    expect(page.locator("main").get_by_role("link", name=name, exact=True)).to_be_visible()


def test_fuel_report_matches_rendered_inventory(open_report, tmp_path):
    fuel = write_plain_fuel(tmp_path / "fuel")
    nodes = fuel.run_json("inventory")["nodes"]
    page = open_report(fuel, "--reveal")
    assert page.locator(".graph a.class").count() > 300
    page.get_by_label("Fit to the width").check()
    assert page.locator(".graph svg").bounding_box()["width"] < page.viewport_size["width"]
    for name in list(nodes)[::8]:
        assert decode_parameters(page, name) == nodes[name]["parameters"]

    open_section(page, "Nodes")
    page.locator("aside:visible input").fill("ctl0 system.nova.control")
    expect(get_sidebar_links(page)).to_have_count(3)
    name = get_sidebar_links(page).first.inner_text()
    select_sidebar_item(page, name)
    page.locator("summary", has_text="_reclass_").click()
    expect(page.locator("main .row", has_text="environment")).to_be_visible()
    page.locator("main input").fill("_param:single_address")
    row = page.locator("main .row").first
    expect(row.locator(".value")).to_have_text(nodes[name]["parameters"]["_param"]["single_address"])
    path, line = row.locator(".origin").inner_text().split(":")
    assert_contains(fuel.read_file(path).splitlines()[int(line) - 1], "single_address:")


def test_subnet_is_drawn_address_by_address(open_report, inventory):
    network = {
        "cidr": ["10.0.0.0/27", "fd00::/64"],
        "gateway": "10.0.0.1",
        "range": "10.0.0.4-10.0.0.13",
        "reserved": ["10.0.0.5-10.0.0.6"],
        "pools": {"dhcp": "10.0.0.20-10.0.0.23"},
        "hosts": ["vip"],
    }
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": {"mgmt": network}}, "nodes/a.yml": "", "nodes/b.yml": ""}
    )
    page = open_report(inventory, fragment="networks/mgmt")
    ipv4_block, ipv6_block = page.locator(".block").all()
    expected_counts = {"node": 2, "host": 1, "gateway": 1, "reserved": 4, "pool": 4, "free": 5, "outside": 15}
    assert {use: ipv4_block.locator(f".use-{use}").count() for use in expected_counts} == expected_counts
    address = inventory.run_json("show", "b", "_net:mgmt:address6")
    expect(ipv6_block.locator(f"[title^='{address}: b']")).to_be_visible()


def test_inventory_text_is_not_interpreted_as_markup(open_report, inventory):
    markup = "</script><!--<script><b>&amp;\"'"
    name = "<b>#%\"'&x"
    inventory.write_files(
        {
            f"classes/{name}.yml": {"applications": [markup], "parameters": {markup: {"__proto__": markup}}},
            f"nodes/{name}.yml": {"classes": [name], "environment": markup},
        }
    )
    page = open_report(inventory)
    page.locator(".graph a.class").click()
    expect(page.locator("h1")).to_have_text(name)
    open_section(page, "Nodes")
    select_sidebar_item(page, name)
    expect(page.locator("details", has_text="__proto__").locator(".value.text")).to_have_text(markup)
    assert page.locator("b").count() == 0


def test_secrets_are_not_in_the_file(inventory):
    inventory.write_files(
        {
            "nodes/n.yml": """
                exports: {link: '${url}'}
                parameters:
                  db: {password: hunter2, user: visible}
                  url: db://${db:password}@host
                  pairs: !!omap [token: hunter2]
                """
        }
    )
    page = inventory.run_expecting_success("report", "--out", "-")
    assert "hunter2" not in page and "visible" in page
    assert "db://hunter2@host" in inventory.run_expecting_success("report", "--out", "-", "--reveal")


def test_file_is_private_and_replaces_only_a_report(inventory):
    inventory.write_files({"nodes/n.yml": "{}", "user-page.html": "<p>user-page"})
    inventory.run_expecting_success("report")
    original_report = inventory.read_file("report.html")
    inventory.run_expecting_success("report", "--jobs", 1)
    assert stat.S_IMODE((inventory.root / "report.html").stat().st_mode) == 0o600
    for output_path in ("user-page.html", "nodes"):
        assert_contains(inventory.run_expecting_error("report", "--out", output_path), "error[output-file]")
    inventory.write_files({"nodes/bad.yml": "parameters: {a: '${b}'}"})
    assert_contains(inventory.run_expecting_error("report"), "nodes/bad.yml:1")
    assert (inventory.read_file("report.html"), inventory.read_file("user-page.html")) == (
        original_report,
        "<p>user-page",
    )


def test_shared_values_are_stored_once(open_report, inventory, tmp_path):
    shared = {f"key{number}": f"value {number}" for number in range(500)}
    inventory.write_files({"classes/all.yml": {"parameters": shared}})
    inventory.write_files(
        {f"nodes/n{n}.yml": f"classes: [all]\nparameters: {{key7: {n}}}" for n in range(1000)}
    )
    page = open_report(inventory, fragment="nodes")
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    page.locator("aside input").fill("n999")
    select_sidebar_item(page, "n999")
    assert decode_parameters(page, "n999") == inventory.run_json("show", "n999")["parameters"]
