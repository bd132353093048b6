//! The keys of k3s's `config.yaml`, as of its v1.37 line.

use std::sync::LazyLock;

use foldhash::HashMap;

/// The roles that accept an option. An agent exits on an unknown option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionScope {
    All,
    Servers,
    Agents,
}

/// The value type of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionType {
    Flag,
    Number,
    Text,
    /// Go's syntax, such as `1h30m`.
    Duration,
    List,
    /// A list whose items k3s also splits at commas.
    CommaList,
}

/// Space-separated option names, grouped by scope and type.
const OPTION_GROUPS: &[(OptionScope, OptionType, &str)] = &[
    (OptionScope::Agents, OptionType::Flag, "disable-apiserver-lb"),
    (OptionScope::All, OptionType::CommaList, "node-external-ip node-ip"),
    (
        OptionScope::All,
        OptionType::Flag,
        "alsologtostderr debug disable-default-registry-endpoint docker enable-pprof nonroot-devices \
        prefer-bundled-bin protect-kernel-defaults rootless selinux with-node-id",
    ),
    (
        OptionScope::All,
        OptionType::List,
        "airgap-extra-registry kube-proxy-arg kubelet-arg node-external-dns node-internal-dns node-label \
        node-taint",
    ),
    (OptionScope::All, OptionType::Number, "lb-server-port v"),
    (
        OptionScope::All,
        OptionType::Text,
        "bind-address container-runtime-endpoint data-dir default-runtime flannel-cni-conf flannel-conf \
        flannel-iface image-credential-provider-bin-dir image-credential-provider-config \
        image-service-endpoint log node-name pause-image private-registry resolv-conf server snapshotter \
        token token-file vmodule vpn-auth vpn-auth-file",
    ),
    (
        OptionScope::Servers,
        OptionType::CommaList,
        "cluster-cidr cluster-dns disable etcd-snapshot-restrictions service-cidr tls-san",
    ),
    (OptionScope::Servers, OptionType::Duration, "etcd-s3-timeout etcd-snapshot-reconcile-interval"),
    (
        OptionScope::Servers,
        OptionType::Flag,
        "cluster-init disable-agent disable-apiserver disable-cloud-controller disable-controller-manager \
        disable-etcd disable-helm-controller disable-kube-proxy disable-network-policy disable-scheduler \
        embedded-registry etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure \
        etcd-s3-skip-ssl-verify etcd-snapshot-compress flannel-external-ip flannel-ipv6-masq kine-tls \
        secrets-encryption supervisor-metrics tls-san-security",
    ),
    (
        OptionScope::Servers,
        OptionType::List,
        "etcd-arg helm-controller-arg kube-apiserver-arg kube-cloud-controller-manager-arg \
        kube-controller-manager-arg kube-scheduler-arg",
    ),
    (
        OptionScope::Servers,
        OptionType::Number,
        "advertise-port apiserver-port etcd-s3-retention etcd-snapshot-retention https-listen-port \
        supervisor-port",
    ),
    (
        OptionScope::Servers,
        OptionType::Text,
        "advertise-address agent-token agent-token-file apiserver-bind-address cluster-domain \
        datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile \
        default-local-storage-path egress-selector-mode etcd-s3-access-key etcd-s3-bucket \
        etcd-s3-bucket-lookup-type etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca \
        etcd-s3-folder etcd-s3-proxy etcd-s3-region etcd-s3-secret-key etcd-s3-session-token \
        etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-schedule-cron flannel-backend helm-job-image \
        secrets-encryption-provider service-node-port-range servicelb-namespace system-default-registry \
        write-kubeconfig write-kubeconfig-group write-kubeconfig-mode write-kubeconfig-name",
    ),
];

/// The options whose values can contain a credential.
pub const SECRET_KEYS: &[&str] = &[
    "agent-token",
    "datastore-endpoint",
    "etcd-s3-access-key",
    "etcd-s3-secret-key",
    "etcd-s3-session-token",
    "token",
    "vpn-auth",
];

const ALLOWED_VALUES: &[(&str, &[&str])] = &[
    (
        "disable",
        &[
            "ccm",
            "coredns",
            "gateway-api-crd",
            "local-storage",
            "metrics-server",
            "rolebindings",
            "runtimes",
            "servicelb",
            "traefik",
        ],
    ),
    ("egress-selector-mode", &["agent", "cluster", "pod", "disabled"]),
    ("etcd-s3-bucket-lookup-type", &["auto", "dns", "path"]),
    (
        "etcd-snapshot-restrictions",
        &["snapshot-dir", "s3-endpoint", "s3-bucket", "s3-folder", "s3-proxy", "all"],
    ),
    ("flannel-backend", &["none", "vxlan", "host-gw", "wireguard-native"]),
    ("secrets-encryption-provider", &["aescbc", "secretbox"]),
];

/// Keys that must be equal on all servers, each with its default. The address ranges must be too,
/// and their defaults depend on the node.
pub const SHARED_BY_SERVERS: &[(&str, &str)] = &[
    ("agent-token", ""),
    ("cluster-domain", "cluster.local"),
    ("datastore-endpoint", ""),
    ("disable-cloud-controller", "false"),
    ("disable-helm-controller", "false"),
    ("disable-network-policy", "false"),
    ("egress-selector-mode", "agent"),
    ("embedded-registry", "false"),
    ("flannel-backend", "vxlan"),
    ("flannel-external-ip", "false"),
    ("flannel-ipv6-masq", "false"),
    ("secrets-encryption", "false"),
    ("secrets-encryption-provider", "aescbc"),
    ("supervisor-metrics", "false"),
    ("token", ""),
];

static OPTIONS_BY_NAME: LazyLock<HashMap<&str, (OptionScope, OptionType)>> = LazyLock::new(|| {
    let rows = OPTION_GROUPS.iter();
    rows.flat_map(|&(scope, option_type, keys)| keys.split(' ').map(move |key| (key, (scope, option_type))))
        .collect()
});

pub fn find_option(key: &str) -> Option<(OptionScope, OptionType)> {
    OPTIONS_BY_NAME.get(key).copied()
}

pub fn is_server_option(key: &str) -> bool {
    find_option(key).is_some_and(|(scope, _)| scope == OptionScope::Servers)
}

pub fn iter_option_names<'k>() -> impl Iterator<Item = &'k str> {
    OPTIONS_BY_NAME.keys().copied()
}

/// Returns the allowed values if `key` is an enumeration.
pub fn get_allowed_values(key: &str) -> Option<&'static [&'static str]> {
    ALLOWED_VALUES.iter().find(|(name, _)| *name == key).map(|(_, choices)| *choices)
}

/// Returns the reason if `key` is not allowed in `_k3s:config` or `_k3s:unchecked_config`.
pub fn get_rejection_reason(key: &str) -> Option<&'static str> {
    match key {
        "cluster-init" => Some("it is derived from `_k3s:role` and `_k3s:datastore`"),
        "server" => Some("it is derived from `_k3s:api_endpoint`"),
        "config" | "cluster-reset" | "cluster-reset-restore-path" => {
            Some("pass it on the command line; in `config.yaml` it would apply at every start")
        }
        // A short name or a `+` suffix would bypass validation.
        "c" | "d" | "i" | "l" | "o" | "s" | "t" => Some("use the option's long name"),
        _ if key.ends_with('+') => {
            Some("remove the `+`; lists from several classes are already concatenated")
        }
        _ => None,
    }
}

/// Returns the replacement for an option that k3s has renamed or removed.
pub fn get_replacement(key: &str) -> Option<&'static str> {
    match key {
        "cluster-secret" => Some("token"),
        "disable-selinux" => Some("selinux"),
        "kube-cloud-controller-arg" => Some("kube-cloud-controller-manager-arg"),
        "kube-controller-arg" => Some("kube-controller-manager-arg"),
        "no-deploy" => Some("disable"),
        "no-flannel" => Some("flannel-backend: none"),
        _ => None,
    }
}
