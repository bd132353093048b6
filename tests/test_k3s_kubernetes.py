"""Validates the rendered files with a real kubelet and API server. No k3s binary is run."""

import random
import re
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
import yaml

from k3s_support import PAIR, VERSION, copy_example, read_config, read_plan, write_cluster
from support import PEERS, Inventory, build_environment, get_shared_path, load_yaml, skip_unless

BIN = PEERS / "kubernetes" / "bin"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example inventory, with its restricted labels as manifests so that those are validated too."""
    skip_unless((BIN / "kubelet").exists(), "tools/install/kubernetes")
    inventory = copy_example(Inventory(tmp_path_factory.mktemp("example")))
    common = load_yaml(inventory.read_file("classes/k3s/init.yml"))
    common["parameters"]["_k3s"]["restricted_labels"] = "manifest"
    inventory.write_files({"classes/k3s/init.yml": common}).run_expecting_success("render")
    return inventory


def is_accepted_by_kubelet(directory, *flags):
    """A kubelet checks its flags before it reads its config file. That file is absent, so it never starts."""
    assert not any(flag.startswith("--config") for flag in flags)
    command = [BIN / "kubelet", f"--config={directory}/absent", *flags]
    stderr = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    is_accepted = "failed to load kubelet config file" in stderr.lower()
    assert is_accepted or "failed to parse kubelet flag" in stderr or "failed to validate" in stderr, stderr
    return is_accepted


def build_kubelet_flags(config):
    lists = {"node-labels": config.get("node-label"), "register-with-taints": config.get("node-taint")}
    flags = [f"{flag}={','.join(items)}" for flag, items in lists.items() if items]
    return [f"--{flag}" for flag in flags + config.get("kubelet-arg", [])]


def test_the_kubelet_accepts_every_node_of_the_example(example):
    nodes = [directory.name for directory in (example.root / "rendered/files").iterdir()]
    assert len(nodes) == 8
    for node in nodes:
        assert is_accepted_by_kubelet(example.root, *build_kubelet_flags(read_config(example, node))), node
    assert not is_accepted_by_kubelet(example.root, "--node-labels=node-role.kubernetes.io/prime=true")


PREFIXES = [
    "",
    "",
    "example.com/",
    "a-b.c/",
    "kubernetes.io/",
    "k8s.io/",
    "x.k8s.io/",
    "xk8s.io/",
    "node.kubernetes.io/",
]
PREFIXES += [
    "a.kubelet.kubernetes.io/",
    "node-role.kubernetes.io/",
    "topology.kubernetes.io/",
    "beta.kubernetes.io/",
]
PREFIXES += ["xnode.kubernetes.io/", "failure-domain.beta.kubernetes.io/", "a" * 253 + "/"]
INVALID_PREFIXES = ["/", "Example.com/", "a_b/", "a..b/", "-a/", "a/b/", "a" * 254 + "/"]
NAMES = ["a", "Z9", "a-b_c.d", "os", "arch", "zone", "region", "hostname", "instance-type", "a" * 63]
INVALID_NAMES = ["", "-a", "a.", "a b", "é", "a+b", "a/8", "a" * 64]


def test_label_and_taint_validation_matches_kubelet(example, inventory):
    generator = random.Random(4)

    def select_sample(valid_samples, invalid):
        return generator.choice(invalid if generator.random() < 0.15 else valid_samples)

    write_cluster(inventory).run_expecting_success("render")
    outcomes = []
    for number in range(160):
        key, value = (
            select_sample(PREFIXES, INVALID_PREFIXES) + select_sample(NAMES, INVALID_NAMES),
            select_sample(NAMES + [""], INVALID_NAMES),
        )
        if number % 4:
            overrides, flag = {"labels": {key: value}}, f"--node-labels={key}={value}"
        else:
            effect = select_sample(["NoSchedule", "PreferNoSchedule", "NoExecute"], ["noschedule", "Never"])
            overrides = {"taints": [{"key": key, "value": value, "effect": effect}]}
            flag = f"--register-with-taints={key}={value}:{effect}"
        is_valid = write_cluster(inventory, {"s1": overrides}).run_command("render").returncode == 0
        flags = build_kubelet_flags(read_config(inventory, "s1")) if is_valid else []
        assert is_accepted_by_kubelet(inventory.root, *(flags or [flag])) == bool(flags), flag
        if is_valid and not flags:
            assert read_plan(inventory)["steps"][-1]["labels"][key] == value
        outcomes.append((is_valid, bool(flags)))
    assert all(outcomes.count(kind) >= 15 for kind in [(True, True), (True, False), (False, False)])


def find_free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@pytest.fixture(scope="module")
def kubectl(example, tmp_path_factory):
    """Yields a kubectl runner for a loopback API server with the example's audit and admission files."""
    directory = tmp_path_factory.mktemp("apiserver")
    client, peer, api = (f"127.0.0.1:{port}" for port in find_free_ports(3))
    subprocess.run(["openssl", "genrsa", "-out", directory / "key", "2048"], check=True, capture_output=True)
    (directory / "tokens").write_text("test,test,test,system:masters\n")
    (directory / "kubeconfig").write_text("")
    files = example.root / "rendered/files/ctl01.north.example"
    # With the OIDC flags it would contact the issuer.
    overrides = [
        flag
        for flag in read_config(example, files.name)["kube-apiserver-arg"]
        if not flag.startswith("oidc-")
    ]
    overrides = [
        flag.replace("=/etc", f"={files}/etc").replace("=/var/log", f"={directory}") for flag in overrides
    ]
    etcd = [f"data-dir={directory}/etcd", f"initial-cluster=default=http://{peer}"]
    etcd += [f"{flag}-client-urls=http://{client}" for flag in ("listen", "advertise")]
    etcd += [f"{flag}-peer-urls=http://{peer}" for flag in ("listen", "initial-advertise")]
    server = f"""
        bind-address=127.0.0.1 advertise-address=127.0.0.1 secure-port={api.split(":")[1]}
        endpoint-reconciler-type=none etcd-servers=http://{client} cert-dir={directory} authorization-mode=RBAC
        token-auth-file={directory}/tokens service-cluster-ip-range=10.43.0.0/16 service-account-issuer=test
        service-account-key-file={directory}/key service-account-signing-key-file={directory}/key
    """.split()
    connection = f"""
        --kubeconfig={directory}/kubeconfig --cache-dir={directory}/cache --server=https://{api} --token=test
        --certificate-authority={directory}/apiserver.crt
    """.split()

    def run_kubectl(*arguments, input=""):
        command = [BIN / "kubectl", *connection, *arguments]
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)

    with ExitStack() as stack:
        log = stack.enter_context((directory / "log").open("w"))
        for program, flags in (("etcd", etcd), ("kube-apiserver", server + overrides)):
            process = subprocess.Popen(
                [BIN / program, *(f"--{flag}" for flag in flags)], stdout=log, stderr=log
            )
            stack.enter_context(process)
            stack.callback(process.kill)
        deadline = time.monotonic() + 180
        while run_kubectl("get", "--raw=/readyz").returncode != 0:
            assert process.poll() is None and time.monotonic() < deadline, (directory / "log").read_text()[
                -3000:
            ]
            time.sleep(0.5)
        yield run_kubectl


def assert_success(result):
    assert result.returncode == 0, result.stderr


def test_the_api_server_accepts_every_manifest_of_the_example(example, kubectl):
    assert_success(kubectl("apply", "--server-side", "-f", get_shared_path("corpus/crds")))
    assert_success(kubectl("wait", "crd", "--all", "--for=condition=Established"))
    manifests = sorted(
        (example.root / "rendered/files").glob("*/var/lib/rancher/k3s/server/manifests/*"),
        key=lambda path: path.stem,
    )
    assert len(manifests) == 11
    for manifest in manifests:
        assert_success(kubectl("apply", "--validate=strict", "-f", manifest))
    texts = {manifest.stem: manifest.read_text() for manifest in manifests}
    invalid_manifests = [
        manifests[-2].read_text().replace('"true"', "true"),
        texts["kube-vip"].replace("targetNamespace", "targetNamspace"),
        texts["metallb-pool"].replace("ipAddressPools", "addressPools"),
    ]
    for text in invalid_manifests:
        assert (
            kubectl("apply", "--validate=strict", "--dry-run=server", "-f", "-", input=text).returncode != 0
        )


def test_kube_vip_class_tolerates_control_plane_taints(example):
    """helm-controller gives only the job of a `bootstrap` chart tolerations for control-plane taints."""
    [path] = (example.root / "rendered/files").glob("*/var/lib/rancher/k3s/server/manifests/kube-vip.yaml")
    spec = load_yaml(path.read_text())["spec"]
    assert spec["bootstrap"] is True
    assert load_yaml(spec["valuesContent"])["tolerations"] == [{"operator": "Exists"}]


def run_help(program, *flags):
    """With `--help`, `program` parses `flags` but does not start."""
    return subprocess.run([BIN / program, "--help", *flags], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("program", ["kubelet", "kube-apiserver"])
def test_every_documented_flag_is_accepted(example, inventory, program):
    flags = set(re.findall(r"^ {6}--([a-z0-9-]+)", run_help(program).stdout, re.M))
    flags -= {"version", "hostname-override", "node-labels", "register-with-taints"}
    assert len(flags) > 100
    common = {f"{program.replace('-', '_')}_args": dict.fromkeys(sorted(flags), "")}
    write_cluster(inventory, common=common).run_expecting_success("render")


def test_the_api_server_parses_repeated_flags(example, inventory):
    key_pairs = ["a.crt,a.key", "b.crt,b.key"]
    common = {"kube_apiserver_args": {"tls-sni-cert-key": key_pairs}}
    write_cluster(inventory, common=common).run_expecting_success("render")
    flags = [f"--{flag}" for flag in read_config(inventory, "s1")["kube-apiserver-arg"]]
    assert_success(run_help("kube-apiserver", *flags))
    assert run_help("kube-apiserver", f"--tls-sni-cert-key={','.join(key_pairs)}").returncode != 0


@pytest.fixture
def run_plan(kubectl, inventory):
    """Returns a function that renders `nodes` and executes the plan's commands, with `k3s kubectl` as kubectl."""
    kubectl_command = shlex.join(map(str, kubectl("version", "--client").args[:-2]))
    inventory.write_files({"bin/k3s": f'#!/bin/sh\nshift\nexec {kubectl_command} "$@"\n'})
    (inventory.root / "bin/k3s").chmod(0o755)
    environment = build_environment(PATH=f"{inventory.root}/bin:/usr/bin:/bin")

    def run_commands(nodes, includes_waits=False):
        write_cluster(inventory, nodes).run_expecting_success("render")
        for step in read_plan(inventory)["steps"]:
            actions = [step] if step["action"] != "install" else step["wait"] * includes_waits
            for command in filter(None, (action.get("command") for action in actions)):
                assert_success(
                    subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
                )

    return run_commands


def create_node(kubectl, name, labels=None, taints=()):
    """Registers a ready Node, as a kubelet would."""
    status = {"nodeInfo": {"kubeletVersion": VERSION}, "conditions": [{"type": "Ready", "status": "True"}]}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
    node |= {"spec": {"taints": list(taints)}, "status": status}
    assert_success(kubectl("create", "-f", "-", input=yaml.safe_dump(node)))


def read_nodes(kubectl):
    return {
        node["metadata"]["name"]: node
        for node in load_yaml(kubectl("get", "nodes", "-o", "json").stdout)["items"]
    }


def test_plan_adds_and_removes_only_its_own_labels_and_taints(kubectl, run_plan):
    def read_labels_and_taints():
        node = read_nodes(kubectl)["a1"]
        taints = {
            f"{taint['key']}={taint.get('value', '')}:{taint['effect']}" for taint in node["spec"]["taints"]
        }
        return node["metadata"]["labels"], {taint for taint in taints if "not-ready" not in taint}

    create_node(kubectl, "s1")
    create_node(kubectl, "a1", {"disk": "ssd", "foreign": "x"}, [{"key": "db", "effect": "PreferNoSchedule"}])
    labels = {"kubernetes.io/role": "db", "disk": "ssd"}
    agent = {"role": "agent", "labels": labels, "taints": ["db=pg:NoSchedule", "x:NoExecute", "y:NoExecute"]}
    run_plan(PAIR | {"a1": agent}, includes_waits=True)
    assert read_labels_and_taints() == (
        labels | {"foreign": "x"},
        {"db=:PreferNoSchedule", "db=pg:NoSchedule", "x=:NoExecute", "y=:NoExecute"},
    )

    # A taint that was already removed by hand is no error.
    assert_success(kubectl("taint", "node", "a1", "y:NoExecute-"))
    nodes = PAIR | {"a1": {"role": "agent", "taints": ["x=2:NoExecute"]}}
    run_plan(nodes)
    assert read_labels_and_taints() == ({"foreign": "x"}, {"db=:PreferNoSchedule", "x=2:NoExecute"})
    snapshot = read_nodes(kubectl)
    run_plan(nodes)
    assert read_nodes(kubectl) == snapshot


def test_plan_drains_and_deletes_an_absent_node(kubectl, run_plan):
    create_node(kubectl, "p1")
    create_node(kubectl, "gone")
    # Without a kubelet, only a pod that has finished terminates.
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}}
    pod["spec"] = {"nodeName": "gone", "containers": [{"name": "job", "image": "job"}]}
    assert_success(kubectl("create", "serviceaccount", "default"))
    assert_success(kubectl("create", "-f", "-", input=yaml.safe_dump(pod)))
    assert_success(
        kubectl("patch", "pod/job", "--subresource=status", "-p", '{"status": {"phase": "Succeeded"}}')
    )

    nodes = {"p1": {"role": "prime"}, "gone": {"role": "server", "state": "absent"}}
    run_plan(nodes)
    snapshot = read_nodes(kubectl)
    assert "gone" not in snapshot and "p1" in snapshot
    assert kubectl("get", "pods", "-o", "name").stdout == ""
    run_plan(nodes)
    assert read_nodes(kubectl) == snapshot
