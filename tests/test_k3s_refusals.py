"""Tests that an invalid cluster is rejected with a source location, and that nothing is written."""

import re

import pytest

from k3s_support import NETWORKS, PAIR, TRIO, write_cluster
from support import assert_contains

DUAL_STACK = {"cluster-cidr": "10.42.0.0/16,fd00:42::/56"}
DATABASE = {"datastore-endpoint": "postgres://db/k3s"}
NAMESPACE_MANIFEST = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}


def build_single_node(**k3s):
    return {"s1": k3s}, {}


def build_config_case(config, **k3s):
    return build_single_node(config=config, **k3s)


def build_server_case(**k3s):
    return TRIO | {"s2": {"role": "server"} | k3s}, {}


def build_agent_case(common=None, **k3s):
    return PAIR | {"a1": {"role": "agent"} | k3s}, common or {}


def build_mask_arguments(name, size):
    return {"kube_controller_manager_args": {f"node-cidr-mask-size{name}": size}}


# Each case is ((nodes, common `_k3s`), error code, *expected fragments of stderr).
# fmt: off
ERROR_CASES = {
    "two primes": (build_server_case(role="prime"), "k3s-prime", "s1 and s2", "nodes/s1.yml:5", "nodes/s2.yml:5"),
    "no prime": (({"s1": {"role": "server"}, "a1": {"role": "agent"}}, {}), "k3s-prime", "s1 has no prime"),
    "no roles": (({"s1": {}, "s2": {}}, {}), "k3s-prime", "no prime"),
    "server in a misspelt cluster": (build_server_case(cluster="lba"), "k3s-prime", "s2 has no prime", "nodes/s2.yml:6"),
    "missing role": ((PAIR | {"a2": {}}, {}), "k3s-role", "nodes/a2.yml"),
    "unknown role": (build_agent_case(role="agnet"), "bad-setting", "did you mean `agent`"),
    "cluster name": (build_single_node(cluster="../up"), "k3s-value", "`_k3s:cluster`"),
    "no cluster": (build_single_node(cluster=None), "missing-key", "`cluster`"),
    "unknown network": (build_single_node(network="storage"), "k3s-network", "not on", "mgmt, admin"),
    "unknown connect network": (build_single_node(connect_network="x"), "k3s-network", "connect_network"),
    "unknown external network": (build_single_node(external_network="x"), "k3s-network", "external_network"),
    "no network": (build_single_node(network=None), "k3s-network", "must name the `network`"),
    "same address": (build_agent_case(config={"node-ip": "10.0.0.3"}), "k3s-network", "a1 and s1 have the same address"),
    "host-gw over two subnets": (build_agent_case({"config": {"flannel-backend": "host-gw"}}, network="admin"), "k3s-network", "host-gw"),
    "pod range overlaps the LAN": (build_config_case({"cluster-cidr": "192.168.0.0/16"}), "k3s-overlap", "`admin`", "nodes/s1.yml:6"),
    "service range overlaps the LAN": (build_config_case({"service-cidr": "10.0.0.0/20"}), "k3s-overlap", "service range", "`mgmt`"),
    "pod range overlaps service range": (build_config_case({"cluster-cidr": "10.42.0.0/15"}), "k3s-overlap", "10.43.0.0/16"),
    "address in pod range": (build_config_case({"node-ip": "10.42.0.9"}), "k3s-overlap", "k3s's default pod range"),
    "endpoint in service range": (build_single_node(api_endpoint="10.43.0.9"), "k3s-overlap", "api_endpoint"),
    "too few pod subnets": ((TRIO, {"config": {"cluster-cidr": "10.42.0.0/23"}}), "k3s-pod-range", "2 of the 3"),
    "pod range below the mask": (build_config_case({"cluster-cidr": "10.42.0.0/25"}), "k3s-pod-range", "too small"),
    "wide mask": ((TRIO, build_mask_arguments("", 17)), "k3s-pod-range", "2 of the 3"),
    "bad mask": (build_single_node(**build_mask_arguments("-ipv4", 33)), "k3s-pod-range", "invalid node mask size"),
    "one mask for two families": (build_config_case(DUAL_STACK, network="dual", **build_mask_arguments("", 24)), "k3s-pod-range", "-ipv4"),
    "huge IPv6 pod range": (build_config_case({"cluster-cidr": "fd00:42::/47"}, network="six"), "k3s-pod-range", "/48"),
    "DNS outside services": (build_config_case({"cluster-dns": "10.44.0.10"}), "k3s-cluster-dns", "outside"),
    "DNS on the API": (build_config_case({"cluster-dns": "10.43.0.1"}), "k3s-cluster-dns", "API"),
    "DNS on the network address": (build_config_case({"cluster-dns": "10.43.0.0"}), "k3s-cluster-dns", "network or broadcast"),
    "service range too small for DNS": (build_config_case({"service-cidr": "10.43.0.0/29"}), "k3s-cluster-dns", "too small"),
    "missing family": (build_agent_case({"network": "dual", "config": DUAL_STACK}, network="mgmt"), "k3s-family", "IPv6", "node a1"),
    "agent of another family": (build_agent_case(network="six"), "k3s-family", "IPv4", "nodes/a1.yml:6"),
    "external of another family": (build_single_node(external_network="six"), "k3s-family", "external"),
    "families in two orders": (build_config_case(DUAL_STACK | {"service-cidr": "fd00:43::/112,10.43.0.0/16"}), "k3s-family", "order"),
    "two ranges of a family": (build_config_case({"cluster-cidr": ["10.42.0.0/16", "10.44.0.0/16"]}), "k3s-family", "at most one"),
    "advertised family": (build_config_case({"advertise-address": "fd00::1"}), "k3s-family", "advertise-address"),
    "no range": (build_config_case({"cluster-cidr": "10.42.0.0"}), "k3s-value", "must be a range"),
    "underscore": (({"db_1": {}}, {}), "k3s-node-name", "db_1", "nodes/db_1.yml"),
    "long name": (build_config_case({"node-name": "a" * 64}), "k3s-node-name", "nodes/s1.yml:6"),
    "host pattern": (({"a[1:2]": {"config": {"node-name": "a"}}}, {}), "k3s-node-name", "rename"),
    "names equal in lower case": ((PAIR | {"A1": {"role": "agent"}}, {}), "k3s-node-name", "A1 and a1"),
    "label key": (build_single_node(labels={"Example.com/x": "a"}), "k3s-label", "key"),
    "label comma": (build_single_node(labels={"x": "a,b=c"}), "k3s-label", "value"),
    "label float": (build_single_node(labels={"x": 1.10}), "bad-structure", "quotes"),
    "listed label": (build_config_case({"node-label": ["net=10.0.0.0/8"]}), "k3s-label", "value"),
    "prime label": (build_agent_case(labels={"node-role.kubernetes.io/prime": "true"}), "k3s-label", "cannot be set"),
    "label without a Node": (build_config_case({"disable-agent": True}, labels={"k8s.io/x": "a"}), "k3s-conflict", "k8s.io/x"),
    "taint effect": (build_single_node(taints=[{"key": "a", "effect": "NoSchedul"}]), "bad-setting", "did you mean `NoSchedule`"),
    "taint text": (build_single_node(taints=["a=b"]), "bad-setting", "effect"),
    "taints as a dict": (build_single_node(taints={"a": "NoSchedule"}), "bad-structure", "must be a list"),
    "taint twice": (build_single_node(taints=["a=b:NoExecute", "a=c:NoExecute"]), "k3s-taint", "same key and effect"),
    "labels as an argument": (build_single_node(kubelet_args={"node-labels": "a=b"}), "k3s-argument", "_k3s:labels"),
    "listed taints argument": (build_config_case({"kubelet-arg": "--register-with-taints=a:NoSchedule"}), "k3s-argument", "_k3s:taints"),
    "name as an argument": (build_single_node(kubelet_args={"hostname-override": "x"}), "k3s-argument", "node-name"),
    "version as a number": (build_single_node(kube_apiserver_args={"emulated-version": 1.30}), "bad-structure", "quotes"),
    "URL in a certificate": (build_config_case({"tls-san": ["*.example, FD00::1", "https://api"]}), "k3s-value", "DNS name", "s1.yml:8"),
    "short key": (build_single_node(unchecked_config={"s": "https://x"}), "k3s-key", "long name"),
    "appending key": (build_single_node(unchecked_config={"cluster-cidr+": "10.0.0.0/8"}), "k3s-key", "`+`"),
    "argument name": (build_single_node(kubelet_args={"max pods": 1}), "k3s-argument", "flag"),
    "newer agent": (build_agent_case(version="v1.34.10+k3s1"), "k3s-version", "server s1", "nodes/a1.yml:6", "classes/k3s.yml:4"),
    "version": (build_single_node(version="v1.34.3"), "k3s-value", "k3s release"),
    "architecture": (build_single_node(arch="riscv64"), "bad-setting", "amd64"),
    "endpoint": (build_single_node(api_endpoint="https://api.example"), "k3s-value", "DNS name"),
    "mistyped endpoint": (build_single_node(api_endpoint="10.0.0.300"), "k3s-value", "DNS name"),
    "endpoint on one server": (build_server_case(api_endpoint="api.example"), "k3s-mismatch", "api_endpoint", "s1 does not set it"),
    "agent token on one agent": (build_agent_case(agent_token=True), "k3s-mismatch", "agent_token"),
    "server token on an agent": (({"s1": {"role": "prime", "agent_token": True}, "a1": {"role": "agent"}}, {"config": {"token": "x"}}), "k3s-token", "only servers"),
    "prime without etcd": (build_config_case({"disable-etcd": True}), "k3s-conflict", "prime"),
    "no etcd and a database": ((build_server_case(config={"disable-etcd": True})[0], {"config": DATABASE}), "k3s-conflict", "`disable-etcd` cannot"),
    "no API and a database": (build_config_case(DATABASE | {"disable-apiserver": True}), "k3s-conflict", "`disable-apiserver` cannot"),
    "no API anywhere": (build_config_case({"disable-apiserver": True}), "k3s-conflict", "every server"),
    "registry and docker": (build_agent_case({"config": {"embedded-registry": True}}, config={"docker": True}), "k3s-conflict", "node a1"),
    "registry and a runtime": (build_config_case({"embedded-registry": True, "container-runtime-endpoint": "/x"}), "k3s-conflict", "runtime"),
    "two tokens": (build_config_case({"token": "x", "token-file": "/x"}), "k3s-conflict", "token-file"),
    "SQLite for three": ((TRIO, {"datastore": "sqlite"}), "k3s-datastore", "for node s2"),
    "etcd and a database": (build_config_case(DATABASE, datastore="etcd"), "k3s-datastore", "override"),
    "external without a database": (build_single_node(datastore="external"), "k3s-datastore", "datastore-endpoint"),
    "own cluster-init": (build_server_case(config={"cluster-init": True}), "k3s-key", "_k3s:role"),
    "unchecked server": (build_single_node(unchecked_config={"server": "https://x"}), "k3s-key", "api_endpoint"),
    "reset": (build_config_case({"cluster-reset": True}), "k3s-key", "every start"),
    "in both sections": (build_config_case({"debug": True}, unchecked_config={"debug": False}), "k3s-key", "also in"),
    "numeric mode": (build_config_case({"write-kubeconfig-mode": 0o644}), "file-mode", "a number", "quotes"),
    "unknown key": (build_config_case({"flanel-backend": "none"}), "unknown-key", "did you mean `flannel-backend`"),
    "unknown key on an agent": (build_agent_case(config={"tls-sans": "x"}), "unknown-key", "`tls-san`"),
    "removed key": (build_config_case({"no-deploy": "traefik"}), "unknown-key", "`disable`"),
    "unknown setting": (build_single_node(lables={}), "unknown-key", "did you mean `labels`"),
    "text for a flag": (build_config_case({"debug": "yes"}), "bad-structure", "true or false"),
    "list for text": (build_config_case({"cluster-domain": ["a", "b"]}), "bad-structure", "must be text"),
    "dict for a list": (build_config_case({"kubelet-arg": {"a": 1}}), "bad-structure", "kubelet-arg"),
    "unchecked dict": (build_single_node(unchecked_config={"new": {"a": 1}}), "bad-structure", "new"),
    "unknown choice": (build_config_case({"flannel-backend": "vxlna"}), "bad-setting", "did you mean `vxlan`"),
    "duration": (build_config_case({"etcd-s3-timeout": "5 minutes"}), "k3s-value", "duration"),
    "port": (build_config_case({"https-listen-port": 70000}), "k3s-value", "port"),
    "path with parent components": (build_config_case({"data-dir": "/var/../../x"}), "k3s-value", "absolute path"),
    "registry key": (build_single_node(registries={"mirrors": {"docker.io": {"endpoints": []}}}), "unknown-key", "`endpoint`"),
    "dotted manifest": (build_single_node(manifests={"a.b": NAMESPACE_MANIFEST}), "k3s-manifest", "name"),
    "packaged manifest": (build_single_node(manifests={"traefik": NAMESPACE_MANIFEST}), "k3s-manifest", "packaged"),
    "part of a packaged manifest": (build_single_node(manifests={"auth-reader": NAMESPACE_MANIFEST}), "k3s-manifest", "packaged"),
    "two tokens in one file": (build_config_case({"token-file": "/x", "agent-token-file": "/x"}), "file-conflict", "both write `/x`"),
    "token file at the config directory": (build_config_case({"token-file": "/etc/rancher/k3s"}), "file-conflict", "`_k3s` and the runner's token"),
    "mirror without a scheme": (build_single_node(download_url="mirror.example/k3s"), "k3s-value", "URL"),
    "mirror with a password": (build_single_node(download_url="https://a:b@mirror.example"), "k3s-value", "no secret"),
    "endpoint on port 0": (build_single_node(api_endpoint="10.0.0.9:0"), "k3s-value", "port"),
    "disabled manifest": (build_single_node(unchecked_config={"disable": "x"}, manifests={"x": NAMESPACE_MANIFEST}), "k3s-manifest", "disabled"),
    "manifest without a kind": (build_single_node(manifests={"x": {"apiVersion": "v1"}}), "missing-key", "`kind`"),
    "manifest missing on the prime": (build_server_case(manifests={"x": NAMESPACE_MANIFEST}), "k3s-manifest", "prime lacks"),
}
# fmt: on

SERVER_WIDE_OPTIONS = {
    "cluster-cidr": "10.50.0.0/16",
    "service-cidr": "10.51.0.0/16",
    "cluster-dns": "10.43.0.53",
    "cluster-domain": "lab.local",
    "flannel-backend": "wireguard-native",
    "flannel-external-ip": True,
    "flannel-ipv6-masq": True,
    "egress-selector-mode": "pod",
    "disable-cloud-controller": True,
    "disable-helm-controller": True,
    "disable-network-policy": True,
    "disable": "traefik,servicelb",
    "secrets-encryption": True,
    "secrets-encryption-provider": "secretbox",
    "embedded-registry": True,
    "supervisor-metrics": True,
    "token": "x",
    "agent-token": "x",
    "agent-token-file": "/x",
    "datastore-endpoint": "postgres://db/k3s",
}
for key, value in SERVER_WIDE_OPTIONS.items():
    ERROR_CASES[f"unequal {key}"] = (
        build_server_case(config={key: value}),
        "k3s-mismatch",
        f"`{key}`",
        "s2.yml:7",
        "s1",
    )


@pytest.mark.parametrize("name", ERROR_CASES)
def test_invalid_cluster_is_rejected_with_location(inventory, name):
    (nodes, common), code, *expected_fragments = ERROR_CASES[name]
    # Without a lock, `render` would stop at a case's literal address before it checks the cluster.
    write_cluster(inventory, nodes, common).run_expecting_success("net", "lock")
    errors = inventory.run_expecting_error("render")
    assert_contains(errors, f"error[{code}]", *expected_fragments)
    assert re.search(r"--> \S+\.yml:\d+", errors), errors
    assert not (inventory.root / "rendered").exists()
    assert_contains(inventory.run_expecting_error("check"), code)


def test_default_ranges_are_checked_for_overlap(inventory):
    networks = NETWORKS | {"lan": {"cidr": "10.43.7.0/24"}, "lan6": {"cidr": "fd00:42::/64"}}
    assert_contains(
        write_cluster(inventory, networks=networks).run_expecting_error("render"),
        "k3s's default service range",
        "`lan`",
    )
    assert_contains(
        write_cluster(inventory, common={"network": "six"}, networks=networks).run_expecting_error("render"),
        "default pod",
        "`lan6`",
    )


def test_overlap_check_includes_map_networks_without_members(inventory):
    printers = {"printers": {"cidr": "10.42.9.0/24", "nodes": ["printer"]}}
    inventory.write_files({"nodes/printer.yml": {}})
    assert_contains(
        write_cluster(inventory, networks=NETWORKS | printers).run_expecting_error("render"),
        "default pod",
        "`printers`",
    )
    printers["printers"]["primary"] = True
    write_cluster(inventory).write_files(
        {"net_maps/far.yml": {"nodes": ["printer"], "networks": printers}}
    ).run_expecting_success("render")


def test_explicit_default_is_not_a_mismatch(inventory):
    explicit_defaults = {
        "cluster-cidr": ["10.42.0.0/16"],
        "cluster-dns": "10.43.0.10",
        "flannel-backend": "vxlan",
    }
    assert (
        write_cluster(
            inventory, build_server_case(config=explicit_defaults | {"embedded-registry": False})[0]
        ).run_expecting_success("render")
        == ""
    )


def test_pod_range_at_full_capacity_is_accepted(inventory):
    nodes = TRIO | {"a1": {"role": "agent"}}
    assert (
        write_cluster(inventory, nodes, {"config": {"cluster-cidr": "10.42.0.0/22"}}).run_expecting_success(
            "render"
        )
        == ""
    )


@pytest.mark.parametrize("path", ["/k3s/config.yaml", "/k3s/token", "/k3s/token/x", ""])
def test_declared_file_conflicts_with_k3s_file(inventory, path):
    files = {f"/etc/rancher{path}": {"data": "x"}}
    write_cluster(inventory).write_files(
        {"nodes/s1.yml": {"classes": ["k3s"], "parameters": {"_files": files}}}
    )
    assert_contains(inventory.run_expecting_error("render"), "both write", "nodes/s1.yml:5")


def test_each_member_error_is_reported_once(inventory):
    invalid_k3s = {"role": "prime", "labels": {"a b": "c"}, "version": "1.34", "config": {"debgu": True}}
    assert (
        write_cluster(inventory, TRIO | {"s1": invalid_k3s}).run_expecting_error("render").count("error[")
        == 3
    )


@pytest.mark.parametrize(
    ("nodes", "warning"),
    [
        (TRIO | {"s4": {"role": "server"}}, "even number of members: s1, s2, s3, s4"),
        (build_server_case(config={"disable-etcd": True})[0], "even number of members: s1, s3"),
        (build_server_case(config={"disable": "traefik"})[0], "`disable` differs between s2"),
        (build_server_case(config={"disable-kube-proxy": True})[0], "`disable-kube-proxy` differs"),
        (build_config_case({"service-cidr": "10.64.0.0/10"})[0], "larger than k3s supports"),
    ],
)
def test_risky_configuration_emits_warning(inventory, nodes, warning):
    result = write_cluster(inventory, nodes).run_command("render")
    assert result.returncode == 0
    assert_contains(result.stderr, "warning[k3s-", warning)
