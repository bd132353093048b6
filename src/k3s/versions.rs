//! Checks a member's k3s version against its options and against the versions of the servers.

use super::config::K3sConfig;
use super::{Cluster, Member};
use crate::diagnostic::{Code, Diagnostic};
use crate::value::DictField;

/// The first release that has an option, as `(minor, patch)`, for each release line that got it as
/// a backport, in ascending order. Every later line has the option from its first release.
type FirstReleases = &'static [(u32, u32)];

const JUNE_2024_RELEASES: FirstReleases = &[(27, 15), (28, 11), (29, 6), (30, 2)];

/// Space-separated options that were added after v1.24.0, according to k3s's release tags.
const FIRST_RELEASES: &[(&str, FirstReleases)] = &[
    ("enable-pprof flannel-cni-conf servicelb-namespace", &[(24, 2)]),
    ("flannel-external-ip", &[(24, 7), (25, 3)]),
    ("prefer-bundled-bin", &[(24, 9), (25, 5)]),
    ("helm-job-image", &[(24, 16), (25, 12), (26, 7), (27, 4)]),
    ("tls-san-security", &[(24, 17), (25, 13), (26, 8), (27, 5)]),
    ("vpn-auth vpn-auth-file", &[(25, 11), (26, 6), (27, 3)]),
    ("image-service-endpoint", &[(25, 15), (26, 10), (27, 7), (28, 3)]),
    ("disable-apiserver-lb", &[(25, 16), (26, 11), (27, 8), (28, 4)]),
    ("default-runtime", &[(26, 12), (27, 9), (28, 5)]),
    ("disable-default-registry-endpoint embedded-registry", &[(26, 13), (27, 10), (28, 6), (29, 1)]),
    ("kine-tls", &[(27, 13), (28, 9), (29, 4)]),
    ("supervisor-metrics write-kubeconfig-group", JUNE_2024_RELEASES),
    ("etcd-s3-config-secret etcd-s3-proxy", &[(27, 16), (28, 12), (29, 7), (30, 3)]),
    ("nonroot-devices", &[(29, 11), (30, 7), (31, 3)]),
    (
        "apiserver-bind-address apiserver-port node-external-dns node-internal-dns supervisor-port",
        &[(29, 12), (30, 8), (31, 4)],
    ),
    ("etcd-s3-session-token", &[(29, 14), (30, 10), (31, 6), (32, 2)]),
    ("etcd-snapshot-reconcile-interval", &[(29, 15), (30, 11), (31, 7), (32, 3)]),
    ("secrets-encryption-provider", &[(30, 12), (31, 8), (32, 4)]),
    ("etcd-s3-bucket-lookup-type", &[(30, 13), (31, 9), (32, 5), (33, 1)]),
    ("etcd-s3-retention", &[(31, 12), (32, 8), (33, 4)]),
    ("helm-controller-arg", &[(33, 13), (34, 10), (35, 7), (36, 3)]),
    // Lower bounds: these options of the v1.37 line are in no earlier tag.
    ("etcd-snapshot-restrictions write-kubeconfig-name", &[(34, 11), (35, 8), (36, 4)]),
];

/// Options that agents accept only since [`JUNE_2024_RELEASES`], later than servers.
const LATER_AGENT_OPTIONS: [&str; 2] = ["bind-address", "enable-pprof"];

/// Kubernetes' version skew policy: the maximum number of minor releases behind the newest API server.
const MAX_SERVER_SKEW: u32 = 1;
const MAX_AGENT_SKEW: u32 = 3;
const MAX_AGENT_SKEW_BEFORE_1_25: u32 = 2;

/// Returns the earliest release after `version` that has the option `key`, or `None` if `version` has it.
fn find_required_release(key: &str, version: [u32; 3], is_server: bool) -> Option<(u32, u32)> {
    let releases = if !is_server && LATER_AGENT_OPTIONS.contains(&key) {
        JUNE_2024_RELEASES
    } else {
        FIRST_RELEASES.iter().find(|(keys, _)| keys.split(' ').any(|name| name == key))?.1
    };
    let [major, minor, patch] = version;
    let first_release = *releases.iter().find(|(first_minor, _)| *first_minor >= minor)?;
    (major == 1 && (minor, patch) < first_release).then_some(first_release)
}

/// Reports the options in `_k3s:config` that the k3s release `version` does not have. A server would
/// ignore them, and an agent would exit.
pub fn find_unsupported_options(
    k3s: &DictField,
    config: &K3sConfig,
    version: [u32; 3],
    is_server: bool,
) -> Vec<Diagnostic> {
    let mut options: Vec<_> = config
        .iter()
        .filter(|(key, _)| config.is_checked(key))
        .map(|(key, field)| (key, field.clone()))
        .collect();
    if is_server {
        options.extend(k3s.get_field("helm_controller_args").map(|field| ("helm-controller-arg", field)));
    }
    let mut errors = Vec::new();
    for (key, field) in options {
        let Some((minor, patch)) = find_required_release(key, version, is_server) else { continue };
        let mut error = field.create_error(Code::K3sVersion, format_args!("requires k3s v1.{minor}.{patch}"));
        if let Some(version_field) = k3s.get_field("version") {
            error = error.with_label(version_field.origin, "this release does not have the option");
        }
        errors.push(error.with_help("upgrade k3s, or remove the option"));
    }
    errors
}

impl Cluster<'_> {
    /// Reports `member` if it is more minor releases behind the newest server than Kubernetes supports.
    pub(super) fn check_version_skew(&self, member: &Member) -> Option<Diagnostic> {
        let newest_server = self.get_servers().iter().max_by_key(|server| server.release.number)?;
        let minor = member.release.number[1];
        let max_skew = match (member.is_server(), minor) {
            (true, _) => MAX_SERVER_SKEW,
            (false, ..25) => MAX_AGENT_SKEW_BEFORE_1_25,
            (false, _) => MAX_AGENT_SKEW,
        };
        let skew = newest_server.release.number[1].saturating_sub(minor);
        if skew <= max_skew || member.release.number > newest_server.release.number {
            return None;
        }
        let (node, server) = (member.membership.node, newest_server.membership.node);
        let message =
            format!("{node} is {skew} minor releases behind the server {server}; the limit is {max_skew}");
        let error = Diagnostic::new_error(Code::K3sVersion, message)
            .with_origin(member.get_key_origin("version"))
            .with_label(newest_server.get_key_origin("version"), format!("for node {server}"));
        Some(error.with_help(format!("upgrade {node} before you upgrade {server}")))
    }
}
