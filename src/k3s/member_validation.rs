//! Validates one member against its cluster. These errors do not fail unrelated members.

use std::collections::BTreeSet;

use super::addresses::Endpoint;
use super::cluster::{Identity, create_missing_role_error};
use super::config::format_scalar;
use super::options::SHARED_BY_SERVERS;
use super::ranges::{DNS, PODS, SERVICES};
use super::{Cluster, Member, Role};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};

impl Cluster<'_> {
    /// Fails if `member` is inconsistent with the cluster. A mismatch between a server and the prime
    /// fails both.
    pub fn validate_member(&self, member: &Member) -> Result<()> {
        let mut errors = Diagnostics::default();
        if member.membership.role.is_none() && member.membership.node != self.get_prime().membership.node {
            return Err(create_missing_role_error(&member.membership).into());
        }
        if member.is_absent {
            return self.validate_absent_member(member);
        }
        match member.membership.get_role() {
            Role::Prime => {
                errors.extend(self.unknown_server_errors.clone());
                for server in &self.get_servers()[1..] {
                    errors.extend(self.find_server_mismatches(server));
                }
            }
            Role::Server => errors.extend(self.find_server_mismatches(member)),
            Role::Agent => errors.extend(self.check_agent(member)),
        }
        errors.extend(self.find_cluster_option_mismatches(member));
        errors.extend(self.check_duplicate_identities(member));
        errors.extend(self.check_addresses(member));
        errors.extend(self.check_container_runtime(member));
        errors.extend(self.check_version_skew(member));
        errors.extend(self.find_ignored_settings(member));
        errors.check_errors()
    }

    /// The embedded registry requires k3s's own containerd.
    fn check_container_runtime(&self, member: &Member) -> Vec<Diagnostic> {
        let prime = self.get_prime();
        let mut errors = Vec::new();
        for key in ["docker", "container-runtime-endpoint"] {
            if member.is_set(key) && prime.is_set("embedded-registry") {
                let message = format!("`{key}` cannot be combined with `embedded-registry`");
                let error = Diagnostic::new_error(Code::K3sConflict, message)
                    .with_origin(member.config.get_origin(key))
                    .with_origin(prime.config.get_origin("embedded-registry"));
                errors.push(error);
            }
        }
        errors
    }

    /// Labels a setting on both `member` and the prime. Labels the node file if the setting is undefined.
    fn label_mismatch(
        &self,
        mut error: Diagnostic,
        member: &Member,
        get_origin: impl Fn(&Member) -> Origin,
    ) -> Diagnostic {
        let mut members = [member, self.get_prime()];
        members.sort_by_key(|compared| get_origin(compared) == Origin::BUILT_IN);
        for compared in members {
            let node = compared.membership.node;
            error = match get_origin(compared) {
                origin if origin == Origin::BUILT_IN => {
                    error.with_label(compared.membership.origin, format!("{node} does not set it"))
                }
                origin => error.with_label(origin, format!("for node {node}")),
            };
        }
        error
    }

    /// Reports the options that k3s requires to be equal on `server` and the prime, and that differ.
    fn find_server_mismatches(&self, server: &Member) -> Vec<Diagnostic> {
        let prime = self.get_prime();
        let mut comparisons = Vec::new();
        for &(key, default) in SHARED_BY_SERVERS {
            comparisons
                .push((key, format_option(server, key, default) == format_option(prime, key, default)));
        }
        let ranges = server.ranges.as_ref().unwrap_or(&self.ranges);
        let has_same_services = ranges.services == self.ranges.services;
        comparisons.extend([
            (PODS, ranges.pods == self.ranges.pods),
            (SERVICES, has_same_services),
            // The default DNS address derives from the service range, whose mismatch is already reported.
            (DNS, ranges.dns == self.ranges.dns || !has_same_services),
            ("disable", has_service_lb(server) == has_service_lb(prime)),
            ("agent-token-file", !server.is_set("agent-token-file") || prime.has_agent_token()),
        ]);

        let node = server.membership.node;
        let mut errors = Vec::new();
        for key in iter_unequal_keys(comparisons) {
            let subject =
                if key == "disable" { "`servicelb` in `disable`".to_owned() } else { format!("`{key}`") };
            let message = format!("{subject} must be the same on all servers, and differs on {node}");
            let error = Diagnostic::new_error(Code::K3sMismatch, message);
            errors.push(self.label_mismatch(error, server, |member| member.config.get_origin(key)));
        }
        errors
    }

    /// Warns about differences from the prime that k3s accepts but that cause inconsistent behavior.
    pub(super) fn find_server_differences(&self, server: &Member) -> Vec<Diagnostic> {
        let prime = self.get_prime();
        let comparisons = [
            ("disable", list_disabled_components(server) == list_disabled_components(prime)),
            ("disable-kube-proxy", server.is_set("disable-kube-proxy") == prime.is_set("disable-kube-proxy")),
        ];
        let mut warnings = Vec::new();
        for key in iter_unequal_keys(comparisons) {
            let message = format!("`{key}` differs between {} and the prime", server.membership.node);
            let warning = Diagnostic::new_warning(Code::K3sMismatch, message);
            warnings.push(self.label_mismatch(warning, server, |member| member.config.get_origin(key)));
        }
        warnings
    }

    /// Reports cluster-wide settings of `member` that differ from the prime's and would be ignored.
    fn find_cluster_option_mismatches(&self, member: &Member) -> Vec<Diagnostic> {
        let options = &member.cluster_options;
        let prime = self.get_prime();
        let endpoint = member.k3s.get_field("api_endpoint");
        let endpoint =
            endpoint.and_then(|field| Endpoint::from_field(&field, prime.config.get_join_port()).ok());
        let comparisons = [
            ("api_endpoint", endpoint.is_none_or(|value| value == self.endpoint)),
            ("datastore", options.datastore.is_none_or(|value| value == self.datastore)),
            ("agent_token", options.agent_token.is_none_or(|value| value == self.has_agent_token())),
            (
                "restricted_labels",
                options.node_manifests.is_none_or(|value| value == self.has_node_manifests()),
            ),
        ];
        let mut errors = Vec::new();
        for key in iter_unequal_keys(comparisons) {
            let message = format!("`_k3s:{key}` is cluster-wide, and differs from the value on the prime");
            let error = Diagnostic::new_error(Code::K3sMismatch, message);
            errors.push(self.label_mismatch(error, member, |member| member.get_key_origin(key)));
        }
        let prime_node = prime.membership.node;
        for manifest in &member.manifests {
            if prime.manifests.iter().any(|applied| applied.name == manifest.name) {
                continue;
            }
            let message = format!("the prime lacks the manifest `{}`", manifest.name);
            let help = format!("only the prime's manifests are applied; define it on {prime_node} too");
            let error = Diagnostic::new_error(Code::K3sManifest, message);
            errors.push(error.with_origin(manifest.origin).with_help(help));
        }
        errors
    }

    /// Checks that `agent` is not newer than any server.
    fn check_agent(&self, agent: &Member) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        let oldest_server = &self.members[self.oldest_server_index];
        if agent.release.number > oldest_server.release.number {
            let message = format!("an agent is newer than its server {}", oldest_server.membership.node);
            let error =
                Diagnostic::new_error(Code::K3sVersion, message).with_origin(agent.get_key_origin("version"));
            let error = error.with_label(
                oldest_server.get_key_origin("version"),
                format!("for node {}", oldest_server.membership.node),
            );
            errors.push(error.with_help("upgrade every server first"));
        }
        errors
    }

    /// Reports each node name or address of `member` that another member also has.
    pub(super) fn check_duplicate_identities(&self, member: &Member) -> impl Iterator<Item = Diagnostic> {
        self.list_identities(member).into_iter().filter_map(move |identity| {
            let (first, second) = *self.identity_owners.get(&identity)?;
            let mut owners = [Some(first), second].into_iter().flatten().map(|index| &self.members[index]);
            let duplicate = owners.find(|other| other.membership.node != member.membership.node)?;
            let mut pair = [member, duplicate];
            pair.sort_by_key(|compared| compared.membership.node);
            let (code, description, key) = match identity {
                Identity::Name(_) => (Code::K3sNodeName, "node name in lower case", "node-name"),
                Identity::Address(_) => (Code::K3sNetwork, "address", "node-ip"),
            };
            let message = format!(
                "{} and {} have the same {description}",
                pair[0].membership.node, pair[1].membership.node
            );
            let origins = pair.map(|compared| {
                compared.config.get_field(key).map_or(compared.membership.origin, |field| field.origin)
            });
            Some(Diagnostic::new_error(code, message).with_origin(origins[0]).with_origin(origins[1]))
        })
    }

    /// Checks the address families of `member`, range overlaps, and the subnet that `host-gw` requires.
    fn check_addresses(&self, member: &Member) -> Diagnostics {
        let attachment = &member.attachment;
        let prime = self.get_prime();
        let mut errors = Diagnostics::default();
        let create_family_error = |description: String, origin| {
            let error = Diagnostic::new_error(Code::K3sFamily, format!("the node has no {description}"))
                .with_origin(origin);
            error.with_label(prime.config.get_origin(PODS), "the cluster's families")
        };
        for family in
            self.ranges.iter_families().filter(|family| attachment.internal.get_by_family(*family).is_none())
        {
            errors.push(create_family_error(
                format!("{} address, which its cluster needs", family.as_str()),
                attachment.internal.origin,
            ));
        }
        if let Some(external) = attachment.external.as_ref()
            && self.list_external_ips(member).is_empty()
        {
            errors.push(create_family_error(
                "external address in a family of its cluster".to_owned(),
                external.origin,
            ));
        }
        for addresses in [&attachment.internal].into_iter().chain(&attachment.external) {
            for &address in addresses.as_slice() {
                errors.collect_errors(self.ranges.check_overlap(
                    address.into(),
                    "a node's address",
                    addresses.origin,
                ));
            }
        }
        let prime_ip = self.get_node_ip(prime);
        let subnet = prime.attachment.networks.iter().find(|network| network.range.contains(&prime_ip));
        if prime.config.get_flannel_backend() == "host-gw"
            && errors.is_empty()
            && subnet.is_some_and(|subnet| !subnet.range.contains(&self.get_node_ip(member)))
        {
            let error =
                Diagnostic::new_error(Code::K3sNetwork, "`host-gw` needs every node on the prime's subnet");
            errors.push(
                error
                    .with_origin(prime.config.get_origin("flannel-backend"))
                    .with_origin(attachment.internal.origin),
            );
        }
        errors
    }
}

/// Returns the keys of the `(key, is_equal)` pairs that are not equal.
fn iter_unequal_keys<'k>(
    comparisons: impl IntoIterator<Item = (&'k str, bool)>,
) -> impl Iterator<Item = &'k str> {
    comparisons.into_iter().filter(|(_, is_equal)| !is_equal).map(|(key, _)| key)
}

/// Formats the effective value of the option `key` for comparison.
fn format_option(server: &Member, key: &str, default: &str) -> String {
    if key == "disable-network-policy" {
        return server.disables_network_policy().to_string();
    }
    let value = server.config.get_field(key).and_then(|field| format_scalar(field).ok());
    value.as_deref().unwrap_or(default).to_owned()
}

fn has_service_lb(server: &Member) -> bool {
    !server.config.iter_strings("disable").any(|name| name == "servicelb")
}

/// Omits `servicelb`, for which a difference between servers is an error instead of a warning.
fn list_disabled_components<'a>(server: &Member<'a>) -> BTreeSet<&'a str> {
    server.config.iter_strings("disable").filter(|name| *name != "servicelb").collect()
}
