"""The report's keyboard use, layouts, searches and history, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from report_support import get_sidebar_links, open_section, select_sidebar_item
from support import REPOSITORY, Inventory

pytest_plugins = ["report_fixtures"]

# Returns what overflows the page or a card horizontally, and the addresses that break across lines.
FIND_LAYOUT_FAULTS = r"""() => {
    const containers = [document.documentElement, ...document.querySelectorAll(".card:not(.graph), .value")];
    const defects = containers.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent.slice(0, 60));
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        for (const match of walker.currentNode.data.matchAll(/\d+\.\d+\.\d+\.\d+|:\d+$/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + match[0].length);
            if (range.getClientRects().length > 1) defects.push(match[0]);
        }
    }
    return defects;
}"""


def navigate_to(page, fragment):
    page.evaluate(
        """fragment => new Promise((resolve) => {
            addEventListener("hashchange", resolve, { once: true });
            location.hash = fragment;
        })""",
        fragment,
    )


def get_row(page, key):
    return page.locator("main .row").filter(has=page.locator(".key").get_by_text(key, exact=True))


def write_fleet(inventory, node_count):
    parameters = {"group": {f"key{number}": number for number in range(400)}}
    nodes = {f"nodes/n{number:04}.yml": "classes: [all]" for number in range(node_count)}
    return inventory.write_files({"classes/all.yml": {"parameters": parameters}, **nodes})


def test_keyboard_reaches_filter_results_and_content(open_report, inventory):
    page = open_report(write_fleet(inventory, 1000), fragment="nodes/n0500")
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.locator("main input")).to_be_focused()
    for _ in range(4):
        page.keyboard.press("Shift+Tab")
    expect(page.locator("aside input")).to_be_focused()

    page.keyboard.type("n099")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("n0991")
    expect(page.locator("main")).to_be_focused()

    page.keyboard.press("/")
    page.keyboard.insert_text("n0123")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("n0123")
    page.keyboard.press("f")
    page.keyboard.insert_text("key")
    expect(page.locator("main .row")).to_have_count(300)
    page.reload()
    page.keyboard.press("PageDown")
    expect(page.locator("h1")).not_to_be_in_viewport()


@pytest.mark.parametrize("width", [390, 820, 1280])
def test_pages_fit_the_viewport(open_report, width):
    example = Inventory(REPOSITORY)
    page = open_report(example)
    page.set_viewport_size({"width": width, "height": 800})
    node = page.evaluate("data.clusters[0].members[0].node")
    for fragment in (f"nodes/{node}", f"nodes/{node}?filter=.", "clusters/lab", "networks", "topology", ""):
        navigate_to(page, fragment)
        assert page.evaluate(FIND_LAYOUT_FAULTS) == [], fragment


def test_search_matches_whole_addresses_and_class_names(open_report, inventory):
    network = {"cidr": "10.0.0.0/24", "hosts": ["vip"], "fixed": {"a": "10.0.0.2", "b": "10.0.0.20"}}
    inventory.write_files(
        {
            "net_maps/lab.yml": {"networks": {"mgmt": network}},
            "classes/role/web.yml": "parameters:\n  ntp: 'udp://192.0.2.1:123'\n  dns: 'fd00:0::53'",
            "classes/role/webcache.yml": "parameters: {ntp: 192.0.2.10}",
            "nodes/a.yml": "classes: [role.web]",
            "nodes/b.yml": "classes: [role.webcache]",
        }
    )
    vip = inventory.run_json("show", "a", "_net:mgmt:hosts:vip")
    page = open_report(inventory, fragment="nodes")
    search = page.locator("aside input")
    expected_nodes = {
        "10.0.0.2": ["a"],
        "10.0.0.": ["a", "b"],
        "192.0.2.1": ["a"],
        "FD00::53": ["a"],
        "role.web": ["a"],
        "web": ["a"],
        "role.webc": ["b"],
        "role": ["a", "b"],
    }
    for query, nodes in expected_nodes.items():
        search.fill(query)
        assert page.locator("aside .items a").all_inner_texts() == nodes, query
    search.fill("192.0.2.1")
    expect(page.locator(".address-results")).to_have_text("ntp classes/role/web.yml:2")
    search.fill(vip)
    expect(get_sidebar_links(page).first).to_have_text("vip (host, preview) in mgmt")
    search.press("Enter")
    expect(page.locator("h1")).to_have_text("mgmt")


def test_search_finds_address_without_maps(open_report, inventory):
    inventory.write_files(
        {
            "nodes/a.yml": "parameters: {ip: 10.1.1.1, peer: 10.1.1.12}",
            "nodes/b.yml": "parameters: {ip: 10.1.1.11}",
        }
    )
    page = open_report(inventory, fragment="nodes/b")
    page.locator("aside input").fill("10.1.1.1")
    page.keyboard.press("Enter")
    expect(page.locator("aside .items a")).to_have_text(["a"])
    expect(page.locator("main .row .key")).to_have_text(["ip"])


def test_reference_links_to_its_source(open_report, inventory):
    inventory.write_files(
        {
            "classes/base.yml": """\
                parameters:
                  _param:
                    default_port: 80
                    port: ${_param:default_port}
                    name: port
                """,
            "nodes/n.yml": """\
                classes: [base]
                parameters:
                  url: http://web:${_param:port}
                  computed: ${_param:${_param:name}}
                  optional: ${absent::1}
                  items:
                    - first: ${_param:name}
                  password: hunter2${absent::hunter3}
                """,
        }
    )
    page = open_report(inventory, fragment="nodes/n")
    chain = "← _param:port ← _param:default_port classes/base.yml:3"
    expect(get_row(page, "url").locator(".reference")).to_have_text(chain)
    expect(get_row(page, "computed").locator(".reference")).to_have_text(chain)
    expect(get_row(page, "optional").locator(".reference")).to_have_text("← absent (not set)")
    expect(get_row(page, "0").locator(".reference")).to_have_count(0)
    assert "hunter" not in page.content()
    get_row(page, "url").get_by_role("link", name="_param:default_port").click()
    expect(page.locator(".target .key")).to_have_text("default_port")


def test_included_by_lists_nodes_and_unused_classes(open_report, inventory):
    inventory.write_files(
        {
            "classes/base.yml": "",
            "classes/role.yml": "classes: [base]",
            "classes/old.yml": "classes: [base, parts.*]",
            "classes/parts/one.yml": "",
            "nodes/a.yml": "classes: [role, base]",
            "nodes/b.yml": "classes: [role]",
            "nodes/c.yml": "classes: [role]",
        }
    )
    page = open_report(inventory, fragment="classes/base")
    includers = page.locator("h2:text('Included by') + .chips > span")
    expect(includers).to_have_text(["role", "old unused", "a node"])
    page.locator(".graph a.node", has_text="b +1").click()
    expect(page.locator("main .chips a")).to_have_text(["b", "c"])
    navigate_to(page, "classes/parts.one")
    expect(includers).to_have_text(["old unused"])


def test_back_and_reload_restore_the_view(open_report, inventory):
    page = open_report(write_fleet(inventory, 12), fragment="nodes/n0001")
    page.locator("aside input").fill("n001")
    select_sidebar_item(page, "n0011")
    page.locator("summary", has_text="group").click()
    for filter_text in ("", "key"):
        page.locator("main input").fill(filter_text)
        row = page.locator("main .row", has_text="key250")
        row.locator("a.origin").click()
        expect(page.locator("h1")).to_have_text("all")
        for restore_view in (page.go_back, page.reload):
            restore_view()
            expect(row).to_be_in_viewport()
            expect(page.locator("main input")).to_have_value(filter_text)
            expect(get_sidebar_links(page)).to_have_count(2)
    page.locator("main nav a", has_text="Classes").click()
    expect(page.locator("aside input")).to_have_value("")
    open_section(page, "Nodes")
    expect(get_sidebar_links(page)).to_have_count(12)


def test_typed_links_open_their_pages(open_report, inventory):
    for site, cidr in (("north", "10.0.0.0/24"), ("south", "10.1.0.0/24")):
        inventory.write_files(
            {f"net_maps/{site}.yml": {"nodes": [site], "networks": {"mgmt": {"cidr": cidr}}}}
        )
    inventory.write_files({"nodes/north.yml": "", "nodes/south.yml": "", "nodes/50%.yml": ""})
    page = open_report(inventory, fragment="nodes/%zz")
    expect(page.locator("main")).to_have_text("This report has no “%zz”.")
    titles = {"nodes/50%": "50%", "networks/south/mgmt": "south/mgmt", "networks/north%2Fmgmt": "north/mgmt"}
    for fragment, title in titles.items():
        navigate_to(page, fragment)
        expect(page.locator("h1")).to_have_text(title)


def test_previews_types_and_ranges_are_written_out(open_report, inventory):
    networks = {
        "mgmt": {
            "cidr": "10.0.0.0/24",
            "range": "10.0.0.10-10.0.0.19",
            "pools": {"dhcp": "10.0.0.50-10.0.0.59"},
        },
        "v6": {"cidr": "fd00::/64", "gateway": "fe80::1"},
    }
    inventory.write_files(
        {"net_maps/lab.yml": {"networks": networks}, "nodes/a.yml": "parameters: {text: '80', number: 80}"}
    )
    page = open_report(inventory, fragment="nodes/a")
    expect(page.locator(".chips > span").first).to_have_text("mgmt 10.0.0.10 preview")
    expect(get_row(page, "address").first.locator(".preview")).to_be_visible()
    expect(get_row(page, "text").locator(".value")).to_have_text("'80'")
    expect(get_row(page, "number").locator(".value")).to_have_text("80")
    navigate_to(page, "networks/mgmt")
    expect(page.locator("dt")).to_have_text(["Next free", "Range", "Pool dhcp"])
    expect(page.locator("dd")).to_have_text(["10.0.0.11", "10.0.0.10-10.0.0.19", "10.0.0.50-10.0.0.59"])
    navigate_to(page, "networks/v6")
    expect(page.locator("dl")).to_contain_text("fe80::1")
    expect(page.locator(".block")).to_have_count(1)

    inventory.run_expecting_success("net", "lock")
    page = open_report(inventory, fragment="nodes/a")
    page.reload()
    expect(page.locator(".chips > span").first).to_have_text("mgmt 10.0.0.10")
    expect(page.locator(".preview")).to_have_count(0)


def test_report_does_not_depend_on_working_directory(inventory):
    inventory.write_files({"classes/used.yml": "parameters: {a: 1}", "classes/unused.yml": ""})
    inventory.write_files({"nodes/n.yml": "classes: [used]"})
    reports = {
        Inventory(directory).run_expecting_success("report", "--out", "-", "--base", inventory.root)
        for directory in (inventory.root, inventory.root.parent, inventory.root / "nodes", REPOSITORY)
    }
    assert len(reports) == 1 and '"classes/unused.yml"' in reports.pop()
