"""The report's topology page, and its pages for networks with `per`, in headless Chromium."""

from playwright.sync_api import expect

pytest_plugins = ["report_fixtures"]

BOND = {"bond0": {"interfaces": ["eno1", "eno2"], "mode": "802.3ad"}}


def write_racks(inventory, rack_count, rack_size):
    """Writes racks of bonded nodes. The first node of each rack has a single NIC."""
    networks = {
        "mgmt": {
            "cidr": {"from": "10.16.0.0/16", "prefix": 26},
            "per": "rack",
            "interface": "bond0",
            "vlan": 300,
            "bridge": "br-mgmt",
        },
        "storage": {"cidr": "10.32.0.0/20", "interface": "bond0", "vlan": 310},
        "oob": {"cidr": "10.99.0.0/20", "bmc": True},
    }
    single_nic = {"_net": {name: {"interface": "eth0"} for name in ("mgmt", "storage")}}
    files = {
        "net_maps/fra.yml": {"networks": networks},
        "classes/bonded.yml": {"parameters": {"_bonds": BOND}},
        "classes/single.yml": {"parameters": single_nic},
    }
    for rack in range(rack_count):
        for index in range(rack_size):
            hardware = "bonded" if index else "single"
            files[f"nodes/r{rack:02}n{index:02}.yml"] = (
                f"classes: [{hardware}]\nparameters: {{rack: r{rack:02}}}"
            )
    return inventory.write_files(files)


def test_large_site_is_grouped_by_wiring(open_report, inventory):
    page = open_report(write_racks(inventory, rack_count=25, rack_size=40), fragment="topology")
    boxes = page.locator(".topology .node")
    expect(boxes).to_have_text(["r00n00 +24", "r00n01 +974"])
    expect(page.locator(".rail text").first).to_have_text("mgmt · 25 subnets by rack · VLAN 300")
    expect(page.locator(".topology .device-ethernet")).to_have_text(["eth0", "eno1+eno2"])
    expect(page.locator(".topology .device-bond")).to_have_text(["bond0"])
    expect(page.locator(".topology .device-vlan")).to_have_text(
        ["eth0.300", "eth0.310", "bond0.300", "bond0.310"]
    )
    expect(page.locator(".topology .device-bridge")).to_have_count(2)
    expect(page.locator(".topology .device-bmc")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollHeight") <= page.viewport_size["height"]

    page.locator(".chips").get_by_role("link", name="r01").click()
    expect(boxes).to_have_text(["r01n00", "r01n01 +38"])
    boxes.last.click()
    expect(boxes).to_have_count(39)
    page.locator("main input").fill("r01n07")
    expect(boxes).to_have_text(["r01n07"])
    expect(page.locator(".connection", has_text="mgmt[r01]")).to_contain_text("10.16.0.73 (preview)")

    page.locator(".rail text").first.click()
    expect(page.locator("h1")).to_have_text("mgmt[r01]")
    page.locator("aside a", has_text="mgmt").click()
    expect(page.locator("main tr", has_text="r01").locator("td")).to_have_text(
        ["r01", "10.16.0.64/26", "40 used, 21 free", "10.16.0.106", "preview"]
    )


def test_nics_matched_by_mac_are_grouped(open_report, inventory):
    inventory.write_files({"net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}}})
    for index in range(9):
        overrides = {"mgmt": {"mac": f"52:54:00:aa:00:0{index}"}}
        inventory.write_files({f"nodes/n{index}.yml": {"parameters": {"_net": overrides}}})
    page = open_report(inventory, fragment="topology")
    expect(page.locator(".topology .node")).to_have_text(["n0 +8"])
    expect(page.locator(".topology .device")).to_have_text(["enx…"])


def test_secret_link_parameters_are_masked(inventory):
    inventory.write_files(
        {
            "net_maps/lab.yml": {"networks": {"mgmt": {"cidr": "10.0.0.0/24"}}},
            "nodes/a.yml": {
                "parameters": {"password": "hunter2", "_net": {"mgmt": {"interface": "${password}"}}}
            },
        }
    )
    assert "hunter2" not in inventory.run_expecting_success("report", "--out", "-")
