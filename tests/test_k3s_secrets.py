"""Tests that no server-only setting or secret reaches an agent, and that no secret reaches the plan."""

import json

import pytest

from k3s_support import PAIR, read_directory, write_cluster
from support import assert_contains, load_yaml
from test_k3s_ansible import INVENTORY, expand_host_variables, run_ansible

SECRET_MANIFEST = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "db"},
    "stringData": {"pw": "MANIFEST-SECRET", "network": "192.168.0.0/24"},
}
COMMON = {
    "config": {
        "token": "SERVER-SECRET",
        "agent-token": "for-agents",
        "datastore-endpoint": "mysql://k3s:DATABASE-SECRET@tcp(db:3306)/k3s",
        "etcd-s3-secret-key": "S3-SECRET",
        "cluster-domain": "lab.local",
        "debug": True,
    },
    "helm_controller_args": None,
    "kube_controller_manager_args": {"client-secret": "ARGUMENT-SECRET"},
    "kubelet_args": {"max-pods": 50},
    "manifests": {"db": SECRET_MANIFEST},
}
AGENT_KEYS = {"cluster", "version", "network", "role", "config", "kubelet_args"}


def write_node(inventory, name, parameters, **sections):
    node = {"classes": ["k3s"], "parameters": {"_k3s": PAIR[name]} | parameters} | sections
    return inventory.write_files({f"nodes/{name}.yml": node})


@pytest.fixture
def cluster(inventory):
    write_cluster(inventory, PAIR, COMMON).run_expecting_success("render")
    return inventory


def assert_is_agent_view(k3s):
    assert k3s.keys() == AGENT_KEYS and k3s["config"] == {"debug": True}


def test_agent_pillar_omits_server_settings(cluster):
    assert_is_agent_view(cluster.run_json("show", "a1", "_k3s"))
    assert "SECRET" not in cluster.run_expecting_success("pillar", "a1")
    assert "SECRET" not in str(read_directory(cluster.root / "rendered/files/a1"))
    assert COMMON.items() <= cluster.run_json("show", "s1", "_k3s").items()


@pytest.mark.parametrize("reader", ["a1", "s1"])
def test_template_lookup_omits_server_settings(cluster, reader):
    node = 'node_named("a1")'
    expressions = [f"{node}.parameters._k3s", f"{node}.parameters", f"{node}.exports.k3s"]
    write_node(cluster, "a1", {}, exports={"k3s": "${_k3s}"})
    cluster.write_files({"templates/t.j2": f"{{{{ [{', '.join(expressions)}] | to_json }}}}"})
    k3s, parameters, export = json.loads(
        cluster.run_expecting_success("expand", "templates/t.j2", "--node", reader)
    )
    for view in (k3s, parameters["_k3s"], export):
        assert_is_agent_view(view)


def test_query_omits_server_settings(cluster):
    write_node(cluster, "a1", {}, exports={"k3s": "${_k3s}", "nested": [{"config": "${_k3s:config}"}]})
    write_node(cluster, "s1", {"k3s": "$[ exports:k3s ]", "nested": "$[ exports:nested ]"})
    assert_is_agent_view(cluster.run_json("show", "s1", "k3s:a1"))
    assert cluster.run_json("show", "s1", "nested:a1") == [{"config": {"debug": True}}]
    assert "SECRET" not in cluster.run_expecting_success("show", "a1")


def test_query_of_an_exported_secret_is_rejected(cluster):
    write_node(cluster, "a1", {}, exports={"join": "${_k3s:config:token}"})
    write_node(cluster, "s1", {"join": "$[ exports:join ]"})
    assert_contains(cluster.run_expecting_error("show", "s1"), "k3s-token", "export `join`", "nodes/a1.yml:7")


def test_reference_to_a_server_option_without_a_secret_is_accepted(cluster):
    write_node(cluster, "a1", {"domain": "${_k3s:config:cluster-domain}", "join": "for-agents"})
    cluster.run_expecting_success("render")
    assert cluster.run_json("show", "a1", "domain") == "lab.local"


@pytest.mark.parametrize("name", ["SERVER", "DATABASE", "S3", "ARGUMENT", "MANIFEST"])
def test_secret_in_agent_parameter_is_rejected(cluster, name):
    write_node(cluster, "a1", {"_param": {"a_password": [f"--x={name}-SECRET"]}})
    for command in (["show", "a1"], ["render"]):
        errors = cluster.run_expecting_error(*command)
        assert_contains(errors, "k3s-token", "`_param:a_password`", "nodes/a1.yml:8", "only servers include")
    assert json.loads(cluster.run_command("pillar", "a1").stdout).keys() == {"_errors"}


def test_shared_param_with_server_token_is_rejected_without_printing_it(inventory):
    write_cluster(inventory, PAIR, {"agent_token": True, "config": {"token": "${_param:join}"}})
    k3s_class = load_yaml(inventory.read_file("classes/k3s.yml"))
    k3s_class["parameters"]["_param"] = {"join": "SERVER-SECRET"}
    errors = inventory.write_files({"classes/k3s.yml": k3s_class}).run_expecting_error("render")
    assert_contains(errors, "`_param:join`", "classes/k3s.yml:10")
    assert "SERVER-SECRET" not in errors


def test_secret_that_only_the_prime_defines_is_rejected_in_agent_files(inventory):
    prime = {"role": "prime", "agent_token": True, "config": {"token": "SERVER-SECRET"}}
    write_cluster(inventory, PAIR | {"s1": prime})
    write_node(inventory, "a1", {"_files": {"/etc/x": {"template": "t.j2"}}})
    inventory.write_files({"templates/t.j2": '{{ node_named("s1").parameters._k3s.config }}'})
    errors = inventory.run_expecting_error("render")
    assert_contains(errors, "the file `/etc/x`", "nodes/a1.yml:7", "nodes/s1.yml:8")
    assert "SERVER-SECRET" not in errors and not (inventory.root / "rendered").exists()


AGENT_COMMANDS = [
    ["show", "a1"],
    ["show", "a1", "_param"],
    ["inventory"],
    ["ansible", "--list"],
    ["ansible", "--host", "a1"],
    ["check"],
    ["check", "--reveal"],
    ["render"],
]


@pytest.mark.parametrize("prime_extra", [{}, {"unknown_key": 1}], ids=["valid", "invalid-cluster"])
def test_token_that_only_the_prime_assigns_is_rejected_in_every_interface(inventory, prime_extra):
    write_cluster(inventory, PAIR).run_expecting_success("render")
    prime = {"role": "prime", "agent_token": True, "config": {"token": "${_param:join}"}} | prime_extra
    shared_parameters = {"_param": {"join": "SERVER-SECRET"}}
    write_node(inventory, "s1", shared_parameters | {"_k3s": prime})
    write_node(inventory, "a1", shared_parameters)
    for command in AGENT_COMMANDS:
        result = inventory.run_command(*command)
        assert result.returncode != 0 and "k3s-token" in result.stdout + result.stderr, command
    for command in (["pillar", "a1"], ["show", "a1"], ["ansible", "--host", "a1"]):
        result = inventory.run_command(*command)
        assert result.returncode != 0 and "SERVER-SECRET" not in result.stdout + result.stderr, command
    assert inventory.run_json("show", "s1", "_param:join") == "SERVER-SECRET"


TEXT_SECRET = "apiVersion: v1\nkind: Secret\nstringData:\n  password: TEXT-SECRET\n  user: operator\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata: {password: not-a-secret}\n"


@pytest.mark.parametrize(
    "manifest",
    [
        TEXT_SECRET,
        f"---\n{CONFIG_MAP}--- # credentials\n{TEXT_SECRET}---\n",
        f"{CONFIG_MAP}---\n{TEXT_SECRET}".replace("\n", "\r\n"),
        [CONFIG_MAP, TEXT_SECRET.replace("password", "key")],
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [load_yaml(TEXT_SECRET)]}),
    ],
    ids=["single", "stream", "crlf", "list", "json-list"],
)
def test_secret_in_manifest_text_is_rejected(inventory, manifest):
    write_cluster(inventory, PAIR | {"s1": {"role": "prime", "manifests": {"db": manifest}}})
    write_node(inventory, "a1", {"login": "operator", "setting": "not-a-secret"})
    inventory.run_expecting_success("render")
    errors = write_node(inventory, "a1", {"login": "TEXT-SECRET"}).run_expecting_error("show", "a1")
    assert_contains(errors, "k3s-token", "`login`", "nodes/s1.yml")
    assert "TEXT-SECRET" not in errors


def test_credential_names_are_those_of_masking(inventory):
    data = {"psk": "DEFAULT-NAME", "pin": "CONFIGURED-NAME", "token_type": "bearer"}
    prime = {"role": "prime", "manifests": {"db": SECRET_MANIFEST | {"stringData": data}}}
    write_cluster(inventory, PAIR | {"s1": prime})
    write_node(inventory, "a1", {"a": "CONFIGURED-NAME", "b": "bearer"}).run_expecting_success("render")
    inventory.write_files({"reclass-config.yml": {"secret_keys": ["pin"]}})
    assert "the servers' `pin`" in inventory.run_expecting_error("show", "a1")
    errors = write_node(inventory, "a1", {"a": "DEFAULT-NAME"}).run_expecting_error("show", "a1")
    assert "the servers' `psk`" in errors


def test_shared_token_and_registry_password_may_reach_agents(inventory):
    registries = {"configs": {"hub": {"auth": {"password": "MANIFEST-SECRET"}}}}
    common = {"config": {"token": "SHARED-TOKEN"}, "manifests": COMMON["manifests"], "registries": registries}
    write_node(write_cluster(inventory, PAIR, common), "a1", {"join": "SHARED-TOKEN"})
    inventory.run_expecting_success("render")


def test_credential_in_download_url_is_rejected(inventory):
    write_cluster(inventory, common={"download_url": "https://mirror.example/${app:mirror_token}/k3s"})
    errors = write_node(inventory, "s1", {"app": {"mirror_token": "URL-SECRET"}}).run_expecting_error(
        "render"
    )
    assert_contains(errors, "`mirror_token`", "classes/k3s.yml:6")
    assert "URL-SECRET" not in errors


def test_ansible_agent_gets_agent_token_and_mirror(inventory):
    write_cluster(inventory, PAIR, {"agent_token": True, "download_url": "https://mirror.example/k3s/"})
    inventory.run_expecting_success("render")
    variables = [
        "s1.token",
        "a1.token",
        "a1.extra_agent_args",
        "s1.extra_install_envs",
        "a1.extra_install_envs",
    ]
    environment = {"INSTALL_K3S_ARTIFACT_URL": "https://mirror.example/k3s"}
    actual = expand_host_variables(inventory, *variables, server_token="SERVER", agent_token="AGENT")
    assert actual == ["SERVER", "AGENT", "", environment, environment]


@pytest.mark.parametrize("variable", ["agent_config_yaml", "extra_agent_args"])
def test_ansible_fails_if_an_extra_variable_overrides_the_agent_token(inventory, variable):
    write_cluster(inventory, PAIR, {"agent_token": True}).run_expecting_success("render")
    task = {
        "debug": {"msg": f"{{{{ {variable} }}}} K3S_TOKEN={{{{ token }}}}"},
        "when": f"{variable} is defined",
    }
    inventory.write_files({"role.yml": [{"hosts": "agent", "gather_facts": False, "tasks": [task]}]})
    arguments = ["-c", "local", "-i", INVENTORY, "role.yml", "-e", "token=SERVER-SECRET agent_token=AGENT"]
    result = run_ansible(inventory, "ansible-playbook", *arguments)
    assert result.returncode != 0 and "pass the server token as `server_token`" in result.stdout
    assert "SERVER-SECRET" not in result.stdout
