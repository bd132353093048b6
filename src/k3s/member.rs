//! Parses one node's `_k3s`, with the validation that needs no other node.

use serde::Serialize;

use super::addresses::{Endpoint, NetworkAttachment, parse_address};
use super::arguments::{self, Argument, COMPONENTS};
use super::config::K3sConfig;
use super::labels::{self, Labels, MAX_NAME_LENGTH, PRIME_LABEL, Taint};
use super::login::Login;
use super::manifests::{self, Manifest};
use super::ranges::ClusterRanges;
use super::registries::read_registries;
use super::release::Release;
use super::removal::read_is_absent;
use super::versions::find_unsupported_options;
use super::{Datastore, PARAMETER, get_parameter};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::settings::read_choice;
use crate::value::{DictField, Field, Value, reserved_keys};

const KEYS: [&str; 20] = [
    "cluster",
    "role",
    "state",
    "login",
    "version",
    "arch",
    "download_url",
    "network",
    "connect_network",
    "external_network",
    "api_endpoint",
    "datastore",
    "agent_token",
    "labels",
    "restricted_labels",
    "taints",
    "registries",
    "manifests",
    "config",
    "unchecked_config",
];

/// Pairs of keys that cannot both be set on one node.
const MUTUALLY_EXCLUSIVE_KEYS: [(&str, &str); 4] = [
    ("disable-etcd", "datastore-endpoint"),
    ("disable-apiserver", "datastore-endpoint"),
    ("token", "token-file"),
    ("agent-token", "agent-token-file"),
];

/// Returns the valid keys of `_k3s`.
pub fn list_member_keys() -> Vec<&'static str> {
    [&KEYS[..], &COMPONENTS.map(|(dict, _)| dict)].concat()
}

/// A node's role. The variants are ordered by installation sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The server that initializes the cluster.
    Prime,
    Server,
    Agent,
}

/// A node's cluster and role, which can be valid even if the rest of its `_k3s` is not.
#[derive(Clone, Copy, Debug)]
pub struct ClusterMembership<'a> {
    /// The node's name in the inventory.
    pub node: &'a str,
    pub cluster: &'a str,
    pub role: Option<Role>,
    /// The origin of the node's file.
    pub origin: Origin,
    pub(super) cluster_origin: Origin,
    pub(super) role_origin: Origin,
}

impl<'a> ClusterMembership<'a> {
    /// The keys of `_k3s` that [`Self::from_parameters`] reads.
    pub const INPUTS: [&'static str; 2] = ["cluster", "role"];

    pub fn from_parameters(node: &'a str, origin: Origin, parameters: Value<'a>) -> Result<Self> {
        let k3s = get_parameter(parameters, PARAMETER).read_dict()?;
        let cluster = k3s.require_field("cluster")?;
        if !labels::is_name(cluster.read_string()?) {
            let problem = "must be a name of at most 63 letters, digits, `-`, `_` and `.`";
            return Err(cluster.create_error(Code::K3sValue, problem).into());
        }
        let roles = [("prime", Role::Prime), ("server", Role::Server), ("agent", Role::Agent)];
        Ok(Self {
            node,
            cluster: cluster.read_string()?,
            role: k3s.read_optional("role", |role| read_choice(role, &roles))?,
            origin,
            cluster_origin: cluster.origin,
            role_origin: k3s.get_field("role").map_or(origin, |role| role.origin),
        })
    }

    /// Defaults to the prime. [`super::Cluster`] checks that a node without a role is the only member.
    pub fn get_role(&self) -> Role {
        self.role.unwrap_or(Role::Prime)
    }
}

/// Cluster-wide settings. The prime's values apply; other members must omit or repeat them.
#[derive(Debug, Default)]
pub(super) struct ClusterOptions {
    pub datastore: Option<Datastore>,
    pub agent_token: Option<bool>,
    pub node_manifests: Option<bool>,
}

/// The parsed `_k3s` of one node.
#[derive(Debug)]
pub struct Member<'a> {
    pub membership: ClusterMembership<'a>,
    pub(super) k3s: DictField<'a>,
    /// The node's name in Kubernetes.
    pub(super) name: String,
    /// Whether the plan removes the node from the cluster.
    pub(super) is_absent: bool,
    pub(super) login: Login<'a>,
    pub(super) release: Release<'a>,
    pub(super) attachment: NetworkAttachment<'a>,
    pub(super) config: K3sConfig<'a>,
    pub(super) arguments: Vec<Argument<'a>>,
    /// The labels that the kubelet sets when it registers.
    pub(super) labels: Labels<'a>,
    /// The labels that only the API server may set.
    pub(super) restricted_labels: Labels<'a>,
    pub(super) taints: Vec<Taint<'a>>,
    pub(super) manifests: Vec<Manifest<'a>>,
    pub(super) registries: Option<Field<'a>>,
    pub(super) cluster_options: ClusterOptions,
    /// `None` on an agent.
    pub(super) ranges: Option<ClusterRanges>,
}

impl<'a> Member<'a> {
    /// Parses the `parameters` of `node`, whose file is at `origin`. Reports every independent error.
    pub fn from_parameters(node: &'a str, origin: Origin, parameters: Value<'a>) -> Result<Self> {
        let k3s = get_parameter(parameters, PARAMETER).read_dict()?;
        let mut errors = Diagnostics::default();
        errors.collect_errors(k3s.reject_unknown_keys(&list_member_keys()));
        let membership = errors.collect_errors(ClusterMembership::from_parameters(node, origin, parameters));
        let is_server = membership.is_none_or(|membership| membership.get_role() != Role::Agent);
        let role = membership.map(|membership| membership.get_role());
        let is_absent = errors.collect_errors(read_is_absent(&k3s, role)).unwrap_or_default();
        let login = errors.collect_errors(Login::from_parameters(parameters)).unwrap_or_default();
        let release = errors
            .collect_errors(Release::from_fields(&k3s, &get_parameter(parameters, reserved_keys::LAB)))
            .unwrap_or_default();
        let config = errors.collect_errors(K3sConfig::from_fields(&k3s, is_server));
        // `config` can override the name and the addresses, so they are unknown if it is invalid.
        let name = config.as_ref().and_then(|config| errors.collect_errors(read_name(node, origin, config)));
        let net = get_parameter(parameters, reserved_keys::NET);
        let attachment = config
            .as_ref()
            .and_then(|config| errors.collect_errors(NetworkAttachment::from_fields(&k3s, config, &net)));
        let config = config.unwrap_or_default();
        let ranges = match &attachment {
            Some(attachment) if is_server => {
                errors.collect_errors(ClusterRanges::from_config(&config, attachment.internal.get_first()))
            }
            _ => None,
        };
        let arguments = errors
            .collect_errors(arguments::read_arguments(&k3s, &config, is_server, release.number[1]))
            .unwrap_or_default();
        errors.extend(find_unsupported_options(&k3s, &config, release.number, is_server));
        let all_labels = errors.collect_errors(labels::read_labels(&k3s, &config)).unwrap_or_default();
        let (restricted_labels, labels) =
            all_labels.into_iter().partition(|(key, _)| labels::is_restricted(key));
        let taints = errors.collect_errors(labels::read_taints(&k3s, &config)).unwrap_or_default();
        let manifests = errors.collect_errors(manifests::read_manifests(&k3s, &config)).unwrap_or_default();
        let registries = errors.collect_errors(read_registries(&k3s)).flatten();
        let cluster_options = errors.collect_errors(ClusterOptions::from_fields(&k3s)).unwrap_or_default();
        errors.collect_errors(
            k3s.read_optional("api_endpoint", |field| Endpoint::from_field(field, config.get_join_port())),
        );
        let (Some(membership), Some(name), Some(attachment)) = (membership, name, attachment) else {
            return Err(errors);
        };
        let mut member = Self {
            membership,
            k3s,
            name,
            is_absent,
            login,
            release,
            attachment,
            config,
            arguments,
            labels,
            restricted_labels,
            taints,
            manifests,
            registries,
            cluster_options,
            ranges,
        };
        errors.extend(member.find_conflicts());
        errors.collect_errors(member.check_advertised_family());
        if membership.get_role() == Role::Prime && member.has_known_node() {
            member.restricted_labels.insert(PRIME_LABEL, "true".to_owned());
        }
        errors.check_errors()?;
        Ok(member)
    }

    pub(super) fn is_server(&self) -> bool {
        self.membership.get_role() != Role::Agent
    }

    pub(super) fn get_unit(&self) -> &'static str {
        if self.is_server() { "k3s" } else { "k3s-agent" }
    }

    /// Whether Kubernetes will have a Node of this member's name.
    pub(super) fn has_known_node(&self) -> bool {
        !self.config.get_bool("disable-agent") && !self.config.get_bool("with-node-id")
    }

    pub(super) fn serves_api(&self) -> bool {
        self.is_server() && !self.config.get_bool("disable-apiserver")
    }

    pub(super) fn has_agent_token(&self) -> bool {
        self.cluster_options.agent_token == Some(true)
            || self.is_set("agent-token")
            || self.is_set("agent-token-file")
    }

    /// k3s's network policy controller requires flannel, so it is disabled by default with another CNI.
    pub(super) fn disables_network_policy(&self) -> bool {
        match self.config.get_field("disable-network-policy") {
            Some(_) => self.config.get_bool("disable-network-policy"),
            None => self.config.get_flannel_backend() == "none",
        }
    }

    /// Returns the origin of `_k3s:<key>`, or [`Origin::BUILT_IN`] if it is undefined.
    pub(super) fn get_key_origin(&self, key: &str) -> Origin {
        self.k3s.get_field(key).map_or(Origin::BUILT_IN, |field| field.origin)
    }

    pub(super) fn is_set(&self, key: &str) -> bool {
        self.config.get_bool(key) || self.config.get_string(key).is_some()
    }

    fn find_conflicts(&self) -> Vec<Diagnostic> {
        let create_conflict_error = |key: &str, message: String, second: Origin| {
            Diagnostic::new_error(Code::K3sConflict, message)
                .with_origin(self.config.get_origin(key))
                .with_origin(second)
        };
        let both_set = MUTUALLY_EXCLUSIVE_KEYS
            .iter()
            .filter(|(first, second)| self.is_set(first) && self.is_set(second));
        let mut errors: Vec<_> = both_set
            .map(|(first, second)| {
                create_conflict_error(
                    first,
                    format!("`{first}` cannot be combined with `{second}`"),
                    self.config.get_origin(second),
                )
            })
            .collect();
        if self.membership.get_role() == Role::Prime && self.is_set("disable-etcd") {
            let message = "the prime cannot have `disable-etcd`, since it joins no other server";
            errors.push(create_conflict_error(
                "disable-etcd",
                message.to_owned(),
                self.membership.role_origin,
            ));
        }
        for key in ["disable-agent", "with-node-id"].into_iter().filter(|key| self.is_set(key)) {
            errors.extend(self.restricted_labels.keys().map(|label| {
                let message =
                    format!("cannot set label `{label}`: with `{key}`, no Node has a predictable name");
                create_conflict_error(key, message, self.get_key_origin("labels"))
            }));
        }
        errors
    }

    fn check_advertised_family(&self) -> Result<()> {
        let (Some(field), Some(ranges)) = (self.config.get_field("advertise-address"), &self.ranges) else {
            return Ok(());
        };
        if parse_address(field.read_string()?, field)?.is_ipv4() == ranges.services[0].addr().is_ipv4() {
            return Ok(());
        }
        let error = field.create_error(Code::K3sFamily, "must have the family of the first service range");
        Err(error.with_origin(self.config.get_origin("service-cidr")).into())
    }
}

impl ClusterOptions {
    fn from_fields(k3s: &DictField) -> Result<Self> {
        let datastores =
            [("sqlite", Datastore::Sqlite), ("etcd", Datastore::Etcd), ("external", Datastore::External)];
        let read_flag = |field: &Field| match field.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(field
                .create_type_error("true or false")
                .with_help("the runner supplies the token value")
                .into()),
        };
        Ok(Self {
            datastore: k3s.read_optional("datastore", |field| read_choice(field, &datastores))?,
            agent_token: k3s.read_optional("agent_token", read_flag)?,
            node_manifests: k3s.read_optional("restricted_labels", |field| {
                read_choice(field, &[("step", false), ("manifest", true)])
            })?,
        })
    }
}

fn read_name(node: &str, origin: Origin, config: &K3sConfig) -> Result<String> {
    let configured_name = config.get_string("node-name");
    let name = configured_name.unwrap_or(node).to_ascii_lowercase();
    // `node` appears in the plan and the Ansible inventory, where `:` and `[` are pattern syntax.
    let error = if !labels::is_word(node, |c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        Diagnostic::new_error(Code::K3sNodeName, format!("invalid k3s host name `{node}`"))
            .with_origin(origin)
            .with_help("rename its file, using letters, digits, `-` and `.`")
    } else if name.len() > MAX_NAME_LENGTH || !labels::is_domain(&name) {
        Diagnostic::new_error(Code::K3sNodeName, format!("invalid Kubernetes node name for {node}"))
            .with_origin(if configured_name.is_some() { config.get_origin("node-name") } else { origin })
            .with_help("a name is at most 63 letters, digits, `-` and `.`; `_k3s:config:node-name` sets it")
    } else {
        return Ok(name);
    };
    Err(error.into())
}
