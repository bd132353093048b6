//! Reports combinations of valid settings with which k3s starts, but ignores one of them.

use std::net::IpAddr;

use bumpalo::Bump;
use ipnet::IpNet;

use super::manifests::Manifest;
use super::{Cluster, Member, Role};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::node_files::NodeFile;
use crate::value::{Value, yaml};

const HELM_KINDS: [&str; 2] = ["HelmChart", "HelmChartConfig"];
/// If one of these is set, k3s does not read `etcd-s3-config-secret`.
const S3_CONNECTION_KEYS: [&str; 10] = [
    "etcd-s3-access-key",
    "etcd-s3-bucket",
    "etcd-s3-bucket-lookup-type",
    "etcd-s3-endpoint-ca",
    "etcd-s3-folder",
    "etcd-s3-insecure",
    "etcd-s3-proxy",
    "etcd-s3-secret-key",
    "etcd-s3-session-token",
    "etcd-s3-skip-ssl-verify",
];

impl Cluster<'_> {
    /// Reports the manifests, tokens and snapshot options of `member` that would have no effect.
    pub(super) fn find_ignored_settings(&self, member: &Member) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        if member.membership.get_role() == Role::Prime && member.is_set("disable-helm-controller") {
            for manifest in member.manifests.iter().filter(|manifest| needs_helm_controller(manifest)) {
                let message = format!("the manifest `{}` needs the Helm controller", manifest.name);
                let error = Diagnostic::new_error(Code::K3sConflict, message)
                    .with_origin(manifest.origin)
                    .with_label(member.config.get_origin("disable-helm-controller"), "it is disabled here");
                errors.push(error.with_help("remove `disable-helm-controller`, or the manifest"));
            }
        }
        let agent_token = member.config.get_string("agent-token");
        if agent_token.is_some() && agent_token == member.config.get_string("token") {
            let error = Diagnostic::new_error(Code::K3sToken, "`agent-token` equals the server `token`")
                .with_origin(member.config.get_origin("agent-token"))
                .with_origin(member.config.get_origin("token"));
            errors.push(error.with_help("every agent could join as a server; choose another `agent-token`"));
        }
        if self.runs_etcd(member) {
            errors.extend(check_s3_options(member));
        }
        errors
    }

    /// Fails if a netplan file in `declared_files` gives flannel's device another IPv4 address before
    /// `node-ip`. Flannel uses the first address of its device, whatever `node-ip` is.
    pub(super) fn check_flannel_address(
        &self,
        arena: &Bump,
        member: &Member,
        declared_files: &[NodeFile],
    ) -> Result<()> {
        let prime_config = &self.get_prime().config;
        let uses_external_ip =
            prime_config.get_bool("flannel-external-ip") && member.attachment.external.is_some();
        let device = member.config.get_string("flannel-iface").or(member.attachment.device);
        let node_ip = self.list_node_ips(member).into_iter().find(IpAddr::is_ipv4);
        let (Some(device), Some(node_ip)) = (device, node_ip) else { return Ok(()) };
        if uses_external_ip || prime_config.get_flannel_backend() == "none" {
            return Ok(());
        }
        for file in declared_files.iter().filter(|file| file.path.starts_with("/etc/netplan/")) {
            let Ok(netplan) = yaml::load_fragment(arena, &file.content, file.origin) else { continue };
            let addresses = list_netplan_ipv4_addresses(netplan, device);
            if addresses.contains(&node_ip) && addresses[0] != node_ip {
                let message =
                    format!("`{}` lists another address of flannel's device before `node-ip`", file.path);
                let error = Diagnostic::new_error(Code::K3sNetwork, message)
                    .with_origin(file.origin)
                    .with_label(member.attachment.internal.origin, "this selects `node-ip`")
                    .with_help("flannel uses the first address of its device; list the address of `_k3s:network` first");
                return Err(error.into());
            }
        }
        Ok(())
    }
}

fn needs_helm_controller(manifest: &Manifest) -> bool {
    let is_helm_kind = |kind: &str| HELM_KINDS.contains(&kind.trim().trim_matches(['"', '\'']));
    manifest.documents.iter().any(|document| match document.as_str() {
        Some(text) => text.lines().filter_map(|line| line.strip_prefix("kind:")).any(is_helm_kind),
        None => document.get_member("kind").and_then(Value::as_str).is_some_and(is_helm_kind),
    })
}

/// Returns an error if the S3 options of `server` would upload no snapshot, or ignore their Secret.
fn check_s3_options(server: &Member) -> Option<Diagnostic> {
    let config = &server.config;
    let destination_key =
        ["etcd-s3-config-secret", "etcd-s3-bucket"].into_iter().find(|key| server.is_set(key));
    let (key, problem) = match (config.get_field("etcd-s3"), destination_key) {
        (None, Some(key)) => (key, "has no effect without `etcd-s3: true`".to_owned()),
        _ if !config.get_bool("etcd-s3") => return None,
        (_, None) => ("etcd-s3", "needs `etcd-s3-bucket` or `etcd-s3-config-secret`".to_owned()),
        (_, Some(key @ "etcd-s3-config-secret")) => {
            let overriding_key = S3_CONNECTION_KEYS.into_iter().find(|key| server.is_set(key))?;
            (key, format!("is ignored, because `{overriding_key}` is set"))
        }
        _ => return None,
    };
    Some(config.get_field(key)?.create_error(Code::K3sConflict, problem))
}

/// Returns the IPv4 addresses that the document `netplan` assigns to `device`, in order.
fn list_netplan_ipv4_addresses(netplan: Value, device: &str) -> Vec<IpAddr> {
    let sections = netplan.get_member("network").map_or_default(Value::as_entries);
    let addresses =
        sections.iter().find_map(|section| section.value.get_member(device)?.get_member("addresses"));
    let items = addresses.map_or_default(Value::as_items).iter();
    items
        .filter_map(|item| Some(item.value.as_str()?.parse::<IpNet>().ok()?.addr()))
        .filter(IpAddr::is_ipv4)
        .collect()
}
