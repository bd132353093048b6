import pytest

from pages import run_page
from support import Inventory, assert_contains, load_yaml

TABLE = "Name,Role,IP,MAC,Cores,Version\na,web,10.0.0.5,52:54:00:AB:00:01,4,1.10\nb,db,10.0.0.9,,8,2\n"


@pytest.fixture
def project(tmp_path):
    return Inventory(tmp_path)


def import_table(project, text, *arguments):
    """Returns the parameters of each imported node, after a render that must not change a lock file."""
    project.write_files({"table.csv": text.encode()})
    project.run_expecting_success("import", "csv", "table.csv", "new", *arguments)
    locks = {path: path.read_text() for path in project.root.glob("new/net_maps/*.lock")}
    project.run_expecting_success("render", "--base", "new")
    assert locks == {path: path.read_text() for path in locks}
    nodes = project.run_json("inventory", "--base", "new")["nodes"]
    return {name: node["parameters"] for name, node in nodes.items()}


def test_documentation(project):
    run_page(project, "docs/moving-from-csv.md")
    assert load_yaml(project.read_file("fleet/classes/common.yml")) == {
        "parameters": {"ntp_server": "ntp.example.org"}
    }


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "Fleet,,,,,\n\n" + TABLE + ",,,,,\n",
        TABLE.replace(",", " ,\u00a0").replace("\n", ",,\n"),
        TABLE.replace("52:54:00:AB:00:01", "5254.00ab.0001"),
    ],
)
def test_spreadsheet_formats(project, text):
    nodes = import_table(project, text)
    assert list(nodes) == ["a", "b"]
    assert [(node["cores"], node["version"]) for node in nodes.values()] == [(4, "1.10"), (8, "2")]
    assert [node["_net"]["lan"]["address"] for node in nodes.values()] == ["10.0.0.5", "10.0.0.9"]
    assert nodes["a"]["_net"]["lan"]["mac"] == "52:54:00:ab:00:01"


def test_flags_and_literal_text(project):
    text = "Box,Rack,Uplink,NIC,Street address,Price\na,R 1,10.0.1.0,525400000001,${x} \\$[y],9\n"
    flags = ["--name", "box", "--class", "rack", "--address", "uplink=up", "--mac", "nic=up"]
    flags += ["--parameter", "Street address=street", "--ignore", "price", "--subnet", "wan=10.0.0.0/16"]
    node = import_table(project, text, *flags)["a"]
    assert sorted(node) == ["_net", "_reclass_", "street"]
    assert node["street"] == "${x} \\$[y]"
    assert (node["_net"]["wan"]["prefix"], node["_net"]["wan"]["mac"]) == (16, "52:54:00:00:00:01")
    assert load_yaml(project.read_file("new/nodes/a.yml"))["classes"] == ["common", "rack.r_1", "net.wan"]


def test_column_with_integers_and_text_is_reported(project):
    project.write_files({"table.csv": "name,ram\na,16\nb,16 GB\n"})
    result = project.run_command("import", "csv", "table.csv", "new")
    assert_contains(result.stderr, "`ram` is text in every node", "table.csv:3")
    assert project.run_json("show", "--base", "new", "a", "ram") == "16"


def test_new_node_gets_no_imported_address(project):
    text = "name,ip,bmc ip,bmc mac,gateway\na,10.0.0.2,10.0.0.3,52:54:00:00:00:01,10.0.0.4\n"
    node = import_table(project, text)["a"]
    assert node["additional_addresses"] == [{"address": "10.0.0.3", "mac": "52:54:00:00:00:01"}]
    project.write_files({"new/nodes/b.yml": {"classes": ["net.lan"]}})
    assert project.run_json("show", "--base", "new", "b", "_net:lan:address") == "10.0.0.5"


def test_netbox_3_header(project):
    nodes = import_table(project, "IP Address,VRF,Status,Device/VM\n10.0.0.5/24,,Active,a\n")
    assert nodes["a"]["_net"]["lan"]["address"] == "10.0.0.5"


def test_netbox_vrfs_and_shared_addresses(project):
    rows = [
        "address,vrf,status,device,virtual_machine,interface",
        "10.0.0.5/24,,active,a,,eno1",
        "fd00::5/64,,active,a,,eno1",
        "10.0.0.5/24,Tenant 1,active,,b,eth0",
        "10.0.0.1/32,,active,a,,eno1",
        "10.0.0.1/32,,active,c,,eno1",
    ]
    nodes = import_table(project, "\n".join(rows))
    assert [link["address"] for link in nodes["a"]["_net"].values()] == ["10.0.0.5", "fd00::5"]
    assert nodes["b"]["_net"]["Tenant_1"]["interface"] == "eth0"
    assert "10.0.0.1 held" in project.read_file("new/net_maps/default.lock")


@pytest.mark.parametrize(
    "text, expected_words",
    [
        ("", ["no header row"]),
        ("name,ip\n", ["no rows"]),
        ("name,ip\na,10.0.0.256\n", ["table.csv:2", "not an IP address"]),
        ("name,ip\na,10.0.0.5/33\n", ["table.csv:2", "not an IP address"]),
        ("name,ip\na,10.0.1.0\n", ["not a host address", "--subnet"]),
        ("name,ip\na,10.0.0.5/16\nb,10.0.0.6/24\n", ["table.csv:3", "prefix length 24"]),
        ("name,ip\na,10.0.0.5\nb,10.0.0.5\n", ["address-twice", "table.csv:3"]),
        ("name\na\nA\n", ["duplicate-name"]),
        ("name,role\na,C++\nb,C#\n", ["`C++` and `C#` would both be the class `role.c`"]),
        ("name,site\na,Orle\u0301ans\n", ["combining accent"]),
        ("name\n../a\n", ["invalid node name"]),
        ("name,cores\na,4\nTotal,4\n", ["table.csv:3", "a total"]),
        ("name,note\na,x,y\n", ["column 3 has a value but no header"]),
        ("name,note\na\n", ["1 cells: expected 2"]),
        ('name,note\na,"x\nb,y\n', ["table.csv:2", "no closing"]),
        ("name,note,Note\na,x,y\n", ["repeated name `note`"]),
        ("name,mac\na,52:54:00:00:00:01\n", ["has no IP address"]),
        ("name,ip,mac\na,10.0.0.5,5.254E+11\n", ["not a MAC address"]),
        ("IP Address,VRF,Status\n10.0.0.5/24,,Active\n", ["All Data"]),
    ],
)
def test_error_writes_nothing(project, text, expected_words):
    project.write_files({"table.csv": text.encode()})
    assert_contains(project.run_expecting_error("import", "csv", "table.csv", "new"), *expected_words)
    assert not (project.root / "new").exists()


@pytest.mark.parametrize("directory", ["new", ".", "table.csv"])
def test_non_empty_directory_is_rejected(project, directory):
    project.write_files({"table.csv": TABLE, "new/notes.txt": "text"})
    snapshot = project.take_snapshot()
    assert_contains(project.run_expecting_error("import", "csv", "table.csv", directory), "not an empty")
    assert project.take_snapshot() == snapshot
