//! Renders a member's `config.yaml`, `registries.yaml` and manifests.

use std::path::Path;

use bumpalo::Bump;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::addresses::Endpoint;
use super::arguments::COMPONENTS;
use super::manifests::format_node_manifest_name;
use super::options::{self, OptionType};
use super::ranges::{ClusterRanges, DNS, PODS, SERVICES, join_with_commas};
use super::{Cluster, Datastore, Member, Role, labels};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::node_files::NodeFile;
use crate::value::Value;
use crate::value::encode::Encoder;

const CONFIG_PATH: &str = "/etc/rancher/k3s/config.yaml";
const REGISTRIES_PATH: &str = "/etc/rancher/k3s/registries.yaml";
const FILE_MODE: u32 = 0o600;

/// Options in output order. `None` omits the option, even if `_k3s:config` sets it.
type OptionMap<'b> = IndexMap<&'b str, Option<Value<'b>>>;

pub fn encode_yaml(value: Value) -> String {
    String::from_utf8_lossy_owned(Encoder::Yaml.to_bytes(value.reveal_secrets()))
}

impl Cluster<'_> {
    /// Validates `member` and renders its k3s files. Fails if one conflicts with `declared_files`.
    pub fn render_node_files(
        &self,
        arena: &Bump,
        member: &Member,
        declared_files: &[NodeFile],
    ) -> Result<Vec<NodeFile>> {
        self.validate_member(member)?;
        if member.is_absent {
            return Ok(Vec::new());
        }
        self.check_flannel_address(arena, member, declared_files)?;
        let files = self.build_k3s_files(arena, member)?;
        let secrets = self.list_secret_files(member);
        let k3s_paths = files.iter().map(|file| (file.path.as_str(), file.origin, "`_k3s`"));
        let token_paths =
            secrets.iter().map(|file| (file.path, member.config.get_origin(file.key), "the runner's token"));
        let declared_paths = declared_files.iter().map(|file| (file.path.as_str(), file.origin, "`_files`"));
        check_path_conflicts(k3s_paths.chain(token_paths).chain(declared_paths).collect())?;
        Ok(files)
    }

    fn build_k3s_files(&self, arena: &Bump, member: &Member) -> Result<Vec<NodeFile>> {
        let create_file = |path: &str, content, origin: Origin| NodeFile {
            path: path.to_owned(),
            content,
            mode: FILE_MODE,
            origin,
        };
        let config = encode_yaml(Value::new_map(arena, self.build_config(arena, member)));
        let mut files = vec![create_file(CONFIG_PATH, config, member.membership.cluster_origin)];
        if let Some(registries) = &member.registries {
            files.push(create_file(
                get_registries_path(member),
                encode_yaml(registries.value),
                registries.origin,
            ));
        }
        if member.membership.get_role() != Role::Prime {
            return Ok(files);
        }
        for manifest in &member.manifests {
            let format_document = |value: &Value| match value.as_str() {
                Some(text) if text.ends_with('\n') => text.to_owned(),
                Some(text) => format!("{text}\n"),
                None => encode_yaml(*value),
            };
            let content = manifest.documents.iter().map(format_document).collect::<Vec<_>>().join("---\n");
            files.push(create_file(&self.get_manifest_path(manifest.name), content, manifest.origin));
        }
        if self.has_node_manifests() {
            self.require_all_members()?;
            for labeled_member in self.iter_members_with_restricted_labels() {
                let content = encode_yaml(build_node_object(arena, labeled_member));
                files.push(create_file(
                    &self.get_node_manifest_path(labeled_member),
                    content,
                    member.get_key_origin("restricted_labels"),
                ));
            }
        }
        Ok(files)
    }

    pub(super) fn has_node_manifests(&self) -> bool {
        self.get_prime().cluster_options.node_manifests == Some(true)
    }

    /// Returns the members with labels that a kubelet is not allowed to set.
    pub(super) fn iter_members_with_restricted_labels(&self) -> impl Iterator<Item = &Member<'_>> {
        self.members.iter().filter(|member| !member.restricted_labels.is_empty())
    }

    /// Returns the path on the prime. k3s does not replicate manifests between servers.
    pub(super) fn get_manifest_path(&self, name: &str) -> String {
        self.get_prime().config.get_data_path(&format!("server/manifests/{name}.yaml"))
    }

    pub(super) fn get_node_manifest_path(&self, member: &Member) -> String {
        self.get_manifest_path(&format_node_manifest_name(&member.name))
    }

    /// Whether the endpoint is the name or an address of `member`.
    pub(super) fn is_endpoint(&self, member: &Member) -> bool {
        self.endpoint.host == member.name
            || self.endpoint.get_address().is_some_and(|address| {
                self.list_node_ips(member).contains(&address)
                    || self.list_external_ips(member).contains(&address)
            })
    }

    /// Returns the `server` option: `None` for the prime and for servers with an external datastore.
    pub(super) fn get_join_url(&self, member: &Member) -> Option<String> {
        match (member.membership.get_role(), self.datastore) {
            (Role::Prime, _) | (Role::Server, Datastore::External) => None,
            _ if self.is_endpoint(member) => Some(self.get_server_url(self.get_prime())),
            _ => Some(self.endpoint.to_url()),
        }
    }

    pub(super) fn get_server_url(&self, server: &Member) -> String {
        Endpoint::from_address(self.get_node_ip(server), server.config.get_join_port()).to_url()
    }

    /// Builds `config.yaml`: derived options, then the member's `config`, then labels, taints and flags.
    pub(super) fn build_config<'b>(
        &'b self,
        arena: &'b Bump,
        member: &'b Member,
    ) -> IndexMap<&'b str, Value<'b>> {
        let mut config = self.derive_node_options(arena, member);
        if let Some(ranges) = &member.ranges {
            config.extend(self.derive_server_options(arena, member, ranges));
        }
        let list_options = build_list_options(arena, member);
        for (key, field) in member.config.iter().filter(|(key, _)| !list_options.contains_key(key)) {
            config.entry(key).or_insert_with(|| match options::find_option(key) {
                Some((_, OptionType::List | OptionType::CommaList)) => {
                    build_list(arena, member.config.iter_strings(key).collect::<IndexSet<_>>())
                }
                _ => Some(field.value),
            });
        }
        config.into_iter().chain(list_options).filter_map(|(key, value)| Some((key, value?))).collect()
    }

    fn derive_node_options<'b>(&'b self, arena: &'b Bump, member: &'b Member) -> OptionMap<'b> {
        let to_value = |text: String| Value::new_string(arena, &text);
        let initializes_etcd =
            member.membership.get_role() == Role::Prime && self.datastore == Datastore::Etcd;
        let mut config = OptionMap::new();
        config.insert("node-name", Some(Value::String(&member.name)));
        config.insert("cluster-init", initializes_etcd.then_some(Value::Bool(true)));
        config.insert("server", self.get_join_url(member).map(to_value));
        config.insert("token", self.get_inline_token(member).map(Value::String));
        for file in self.list_secret_files(member) {
            config.insert(file.key, Some(Value::String(file.path)));
        }
        config.insert("node-ip", Some(to_value(join_with_commas(&self.list_node_ips(member)))));
        let external_ips = self.list_external_ips(member);
        config.insert(
            "node-external-ip",
            (!external_ips.is_empty()).then(|| to_value(join_with_commas(&external_ips))),
        );
        let uses_flannel = self.get_prime().config.get_flannel_backend() != "none";
        let device = if uses_flannel { member.attachment.device } else { None };
        config
            .insert("flannel-iface", member.config.get_string("flannel-iface").or(device).map(Value::String));
        config
    }

    fn derive_server_options<'b>(
        &self,
        arena: &'b Bump,
        server: &Member,
        ranges: &ClusterRanges,
    ) -> OptionMap<'b> {
        let to_value = |text: String| Value::new_string(arena, &text);
        // k3s advertises an external address by default, which would route API traffic over it. That is
        // intended only with `flannel-external-ip`.
        let default_address = self.list_external_ips(server).first().map(|&external_ip| {
            let address =
                if server.is_set("flannel-external-ip") { external_ip } else { self.get_node_ip(server) };
            address.to_string()
        });
        let advertised_address = server.config.get_string("advertise-address").or(default_address.as_deref());
        let mut certificate_names = IndexSet::from([self.endpoint.host.as_str()]);
        certificate_names.extend(advertised_address);
        certificate_names.extend(server.config.iter_strings("tls-san"));

        let mut config = OptionMap::new();
        config
            .insert("advertise-address", advertised_address.map(|address| Value::new_string(arena, address)));
        config.insert("tls-san", build_list(arena, certificate_names));
        config.insert(PODS, (!ranges.are_default()).then(|| to_value(join_with_commas(&ranges.pods))));
        config
            .insert(SERVICES, (!ranges.are_default()).then(|| to_value(join_with_commas(&ranges.services))));
        let has_dns = server.config.get_field(DNS).is_some();
        config.insert(DNS, has_dns.then(|| to_value(join_with_commas(&ranges.dns))));
        if server.disables_network_policy() {
            config.insert("disable-network-policy", Some(Value::Bool(true)));
        }
        config
    }
}

/// Builds the options for labels, taints and component flags.
fn build_list_options<'b>(arena: &'b Bump, member: &Member) -> OptionMap<'b> {
    let mut config = OptionMap::new();
    config.insert("node-label", build_list(arena, labels::iter_label_pairs(&member.labels)));
    config.insert("node-taint", build_list(arena, member.taints.iter().map(ToString::to_string)));
    for (_, key) in COMPONENTS {
        let arguments = member.arguments.iter().filter(|argument| argument.key == key);
        let flags = arguments.map(|argument| format!("{}={}", argument.name, argument.value));
        config.insert(key, build_list(arena, flags));
    }
    config
}

/// Returns `None` if `items` is empty.
fn build_list<'b>(arena: &'b Bump, items: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Value<'b>> {
    let values: Vec<_> = items.into_iter().map(|item| Value::new_string(arena, item.as_ref())).collect();
    (!values.is_empty()).then(|| Value::new_list(arena, values))
}

/// Fails if a path is a duplicate or a descendant of another. Each item of `files` is a path, its
/// origin and a description of its source.
fn check_path_conflicts(mut files: Vec<(&str, Origin, &str)>) -> Result<()> {
    // Sorting by component puts the descendants of a path directly after it.
    files.sort_by_key(|(path, ..)| Path::new(*path));
    let mut errors = Diagnostics::default();
    for &[(path, origin, source), (next_path, next_origin, next_source)] in files.array_windows() {
        if Path::new(next_path).starts_with(path) {
            let message = format!("{next_source} and {source} both write `{path}`");
            errors.push(
                Diagnostic::new_error(Code::FileConflict, message)
                    .with_origin(next_origin)
                    .with_origin(origin),
            );
        }
    }
    errors.check_errors()
}

pub fn get_registries_path<'a>(member: &Member<'a>) -> &'a str {
    member.config.get_string("private-registry").unwrap_or(REGISTRIES_PATH)
}

/// Builds a Node manifest. It includes the taints, because a kubelet does not apply its
/// `node-taint` option to an existing Node.
fn build_node_object<'b>(arena: &'b Bump, member: &Member) -> Value<'b> {
    let metadata = json!({"name": member.name, "labels": member.restricted_labels});
    let mut object = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
    if !member.taints.is_empty() {
        object["spec"] = json!({"taints": member.taints});
    }
    Value::from_serialize(arena, &object)
}
