"""Tests that options, flags and registries are validated as k3s and Kubernetes parse them."""

import re

import pytest

from k3s_support import PAIR, TRIO, read_config, read_plan, write_cluster
from pages import run_page
from support import assert_contains

CA_HASH = "0" * 64
BOOTSTRAP_TOKEN = "abc123.0123456789abcdef"
HELM_CHART = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "x"}}

# For each option: the valid values, and the invalid values.
# fmt: off
OPTION_VALUES = {
    "etcd-snapshot-schedule-cron": (
        ["15 */4 * * *", "0 0 29 feb ?", "5/10 1-3,7 * * MON-fri", "@daily", "@every 1h30m", "CRON_TZ=UTC 0 0 30 2 0"],
        [r"15 \*/4 \* \* \*", "0 0 */6 * * *", "0 0 * * 7", "60 * * * *", "*/0 * * * *", "0 5-1 * * *", "0 0 30 2 *", "@reboot", "@every 1d", "TZ=UTC", ""],
    ),
    "etcd-snapshot-reconcile-interval": (["10m", "0.5h"], ["0", "0s", "1d", "-5m"]),
    "service-node-port-range": (["30000-32767", "30000+100"], ["30000:32767", "2-1", "1-65536", "65535+1"]),
    "etcd-s3-endpoint": (["s3.example:9000", "[fd00::1]:9000"], ["https://s3.example", "s3.example/bucket"]),
    "etcd-s3-proxy": (["none", "http://proxy:3128"], ["proxy:3128"]),
    "system-default-registry": (["", "registry.example:5000/k3s"], ["https://registry.example", "registry.example/"]),
    "pause-image": (["registry.example:5000/pause:3.6"], ["https://registry.example/pause"]),
    "datastore-endpoint": (["mysql://u:p@tcp(db:3306)/k3s", "https://a:2379,https://b:2379"], ["db:5432", "mariadb://db"]),
    "bind-address": (["::"], ["0.0.0.0:6443", "localhost"]),
    "cluster-domain": (["lab.local"], [".lab.local"]),
    "servicelb-namespace": (["lb"], ["Load.Balancer"]),
    "container-runtime-endpoint": (["unix:///run/a.sock"], ["unix://run/a.sock"]),
    "vpn-auth": (["name=tailscale,joinKey=k,extraArgs=--a=b,c"], ["name=tailscale", "name=other,joinKey=k", "name"]),
    "vmodule": (["a*=2,b=3"], ["2"]),
    "disable": (["traefik,local-storage"], ["local-path-provisioner", "traefik kube-proxy"]),
    "etcd-snapshot-retention": ([0], [-1]),
    "token": (["a{{b", "a:b", f"K10{CA_HASH}::server:x"], ["{{ vault_k3s_token }}", BOOTSTRAP_TOKEN, "K10abc::server:x", "K10password"]),
    "agent-token": (["x"], ["{{ x }}", f"K10{CA_HASH}::{BOOTSTRAP_TOKEN}"]),
}

# Each case is (nodes, common `_k3s`, error code, *expected fragments of stderr).
ERROR_CASES = {
    "kubelet field as flag": (PAIR, {"kubelet_args": {"singleProcessOOMKill": True}}, "k3s-argument", "configuration file", "k3s.yml:7"),
    "misspelt flag": (None, {"kubelet_args": {"max-pod": 1}}, "k3s-argument", "did you mean `max-pods`"),
    "listed flag": (None, {"config": {"kube-apiserver-arg": ["--oidc-client-secret=x"]}}, "k3s-argument", "unchecked_config", "k3s.yml:8"),
    "removed flag": (None, {"kubelet_args": {"cloud-config": "/x"}}, "k3s-argument", "removed in Kubernetes 1.34"),
    "newer flag": (None, {"version": "v1.30.2+k3s1", "kubelet_args": {"fail-cgroupv1": True}}, "k3s-argument", "requires Kubernetes 1.31"),
    "flag form": (None, {"kube_proxy_args": {"metricsBindAddress": "::"}}, "k3s-argument", "kube-proxy flag"),
    "TLS version": (None, {"kube_apiserver_args": {"tls-min-version": "TLS1.2"}}, "k3s-argument", "VersionTLS12"),
    "OpenSSL cipher": (None, {"kube_apiserver_args": {"tls-cipher-suites": ["AES256-SHA"]}}, "k3s-argument", "IANA"),
    "mirror with a scheme": (PAIR, {"registries": {"mirrors": {"https://a.example:5000": {}}}}, "k3s-value", "no scheme", "k3s.yml:8"),
    "registry config with a path": (None, {"registries": {"configs": {"a.example/v2": {}}}}, "k3s-value", "matches no registry"),
    "mirror endpoint": (None, {"registries": {"mirrors": {"*": {"endpoint": ["docker://a"]}}}}, "k3s-value", "http or https"),
    "rewrite pattern": (None, {"registries": {"mirrors": {"*": {"rewrite": {"(a": "b"}}}}}, "k3s-value", "regular expression"),
    "chart without a controller": (None, {"config": {"disable-helm-controller": True}, "manifests": {"x": HELM_CHART}}, "k3s-conflict", "Helm controller", "k3s.yml:9"),
    "chart text without a controller": (None, {"config": {"disable-helm-controller": True}, "manifests": {"x": "kind: HelmChart"}}, "k3s-conflict", "Helm controller"),
    "S3 without a bucket": (TRIO, {"config": {"etcd-s3": True}}, "k3s-conflict", "`etcd-s3-bucket`"),
    "bucket without S3": (TRIO, {"config": {"etcd-s3-bucket": "b"}}, "k3s-conflict", "no effect"),
    "ignored S3 Secret": (TRIO, {"config": {"etcd-s3": True, "etcd-s3-config-secret": "s", "etcd-s3-folder": "f"}}, "k3s-conflict", "is ignored"),
    "equal tokens": (PAIR, {"config": {"token": "x", "agent-token": "x"}}, "k3s-token", "equals"),
    "option before its backport": (None, {"version": "v1.32.7+k3s1", "config": {"etcd-s3-retention": 3}}, "k3s-version", "v1.32.8", "k3s.yml:7"),
    "option of a later line": (None, {"version": "v1.28.15+k3s1", "config": {"nonroot-devices": True}}, "k3s-version", "v1.29.11"),
    "option that agents got later": (PAIR, {"version": "v1.30.1+k3s1", "config": {"enable-pprof": True}}, "k3s-version", "node a1"),
    "helm controller arguments": (None, {"helm_controller_args": {"threads": 2}}, "k3s-version", "v1.34.10"),
    "server skew": (TRIO | {"s2": {"role": "server", "version": "v1.32.9+k3s1"}}, {}, "k3s-version", "s2 is 2 minor", "s2.yml:6"),
    "agent skew": (PAIR | {"a1": {"role": "agent", "version": "v1.30.9+k3s1"}}, {}, "k3s-version", "a1 is 4 minor", "a1.yml:6"),
    "mirror password with a slash": (None, {"download_url": "https://a:b/c@mirror.example"}, "k3s-value", "no secret"),
}
# fmt: on


@pytest.mark.parametrize("key", OPTION_VALUES)
def test_option_value_is_validated(inventory, key):
    valid_values, invalid_values = OPTION_VALUES[key]
    for value in valid_values:
        write_cluster(inventory, common={"config": {key: value}}).run_expecting_success("render")
    for value in invalid_values:
        errors = write_cluster(inventory, common={"config": {key: value}}).run_expecting_error("check")
        assert_contains(errors, f"`_k3s:config:{key}`", "classes/k3s.yml:7")


@pytest.mark.parametrize("name", ERROR_CASES)
def test_setting_that_k3s_rejects_or_ignores_is_an_error(inventory, name):
    nodes, common, code, *expected_fragments = ERROR_CASES[name]
    errors = write_cluster(inventory, nodes, common).run_expecting_error("render")
    assert_contains(errors, f"error[{code}]", *expected_fragments)
    assert re.search(r"--> \S+\.yml:\d+", errors), errors
    assert_contains(inventory.run_expecting_error("check"), code)


def test_documented_example_is_current(inventory):
    run_page(inventory, "docs/k3s-checks.md")


def test_supported_skew_and_agent_bootstrap_token_are_accepted(inventory):
    agent = {"role": "agent", "version": "v1.31.0+k3s1", "config": {"token": BOOTSTRAP_TOKEN}}
    nodes = TRIO | {"s2": {"role": "server", "version": "v1.33.0+k3s1"}, "a1": agent}
    write_cluster(inventory, nodes).run_expecting_success("render")
    assert read_config(inventory, "a1")["token"] == BOOTSTRAP_TOKEN


def test_unchecked_config_accepts_newer_options_and_flags(inventory):
    options = {"kubelet-arg": ["new-flag=1"], "write-kubeconfig-name": "lab", "disable": ["other"]}
    write_cluster(inventory, common={"unchecked_config": options}).run_expecting_success("render")
    assert options.items() <= read_config(inventory, "s1").items()


def test_repeated_flags_are_not_joined(inventory):
    arguments = {
        "tls-sni-cert-key": ["a.crt,a.key", "b.crt,b.key"],
        "service_account_issuer+": ["https://a", "https://b"],
        "oidc-required-claim": {"a": 1, "b": 2},
        "api-audiences": ["a", "b"],
    }
    write_cluster(inventory, common={"kube_apiserver_args": arguments}).run_expecting_success("render")
    assert read_config(inventory, "s1")["kube-apiserver-arg"] == [
        "tls-sni-cert-key=a.crt,a.key",
        "tls-sni-cert-key=b.crt,b.key",
        "service_account_issuer+=https://a",
        "service_account_issuer+=https://b",
        "oidc-required-claim=a=1",
        "oidc-required-claim=b=2",
        "api-audiences=a,b",
    ]


@pytest.mark.parametrize(("is_multicloud", "expected_address"), [(True, "203.0.113.5"), (False, "10.1.0.5")])
def test_flannel_external_ip_selects_external_endpoint(inventory, is_multicloud, expected_address):
    prime = {"node-ip": "10.1.0.5", "node-external-ip": "203.0.113.5", "flannel-external-ip": is_multicloud}
    agent = {"node-ip": "172.16.0.9", "node-external-ip": "198.51.100.9"}
    nodes = {"s1": {"role": "prime", "config": prime}, "a1": {"role": "agent", "config": agent}}
    write_cluster(inventory, nodes).run_expecting_success("net", "lock")
    inventory.run_expecting_success("render")
    assert read_config(inventory, "s1")["advertise-address"] == expected_address
    assert read_config(inventory, "s1")["tls-san"] == [expected_address]
    url = f"https://{expected_address}:6443"
    assert read_config(inventory, "a1")["server"] == read_plan(inventory)["endpoint"] == url


def test_node_ip_must_be_the_first_address_of_the_flannel_device(inventory):
    def write_netplan(*addresses):
        netplan = {"data": {"network": {"ethernets": {"eth1": {"addresses": list(addresses)}}}}}
        parameters = {"_files": {"/etc/netplan/a.yaml": netplan}}
        return inventory.write_files({"nodes/s1.yml": {"classes": ["k3s"], "parameters": parameters}})

    write_cluster(inventory).run_expecting_success("net", "lock")
    write_netplan("fd00::2/64", "10.0.0.2/24", "192.168.0.2/24").run_expecting_success("render")
    errors = write_netplan("192.168.0.2/24", "10.0.0.2/24").run_expecting_error("render")
    assert_contains(errors, "k3s-network", "before `node-ip`", "nodes/s1.yml:5")
