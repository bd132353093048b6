//! Defines the properties of a member that cannot change freely once k3s has started on it.
//!
//! A runner compares them with the node's recorded state, and `diff` with an earlier revision.

use serde::Serialize;

use super::ranges::{PODS, SERVICES, join_with_commas};
use super::{Cluster, Datastore, Member};
use crate::diagnostic::Origin;

/// A property that a running node must keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Property {
    Cluster,
    Unit,
    Version,
    DataDirectory,
    PodRanges,
    ServiceRanges,
    Datastore,
    DatastoreEndpoint,
    Token,
    EtcdAddress,
}

impl Property {
    /// Returns the name in the plan, and a description of a change that violates the precondition.
    pub fn describe_violation(self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster => ("cluster", "the node moves to another cluster"),
            Self::Unit => ("unit", "the node changes between server and agent"),
            Self::Version => ("version", "k3s is downgraded, or skips a minor release"),
            Self::DataDirectory => ("data_directory", "k3s's data directory changes"),
            Self::PodRanges => ("pod_ranges", "the pod ranges or their families change"),
            Self::ServiceRanges => ("service_ranges", "the service ranges or their families change"),
            Self::Datastore => ("datastore", "the datastore changes, and not from SQLite to etcd"),
            Self::DatastoreEndpoint => ("datastore_endpoint", "the external datastore is another database"),
            Self::Token => ("token", "the server token changes"),
            Self::EtcdAddress => ("etcd_address", "an etcd member gets a new address"),
        }
    }

    /// Returns how to make the change safely. `docs/k3s-procedures.md` has the full procedures.
    pub fn get_procedure(self) -> &'static str {
        match self {
            Self::Cluster | Self::Unit => {
                "Restore the old value, remove the node with `_k3s:state: absent`, delete its k3s data, \
                 then add it again."
            }
            Self::Version => {
                "Upgrade by one minor release at a time, and run the plan after each. To downgrade, \
                 restore a datastore snapshot that the older release took."
            }
            Self::DataDirectory => "Stop k3s on the node and move its data to the new directory first.",
            Self::PodRanges | Self::ServiceRanges => {
                "Ranges are fixed at installation. Restore the old ones, or build a new cluster and \
                 move the workloads."
            }
            Self::Datastore => {
                "k3s migrates only from SQLite to etcd. Set `_k3s:datastore` to the old datastore, or \
                 build a new cluster."
            }
            Self::DatastoreEndpoint => "Stop every server and copy the database to the new endpoint first.",
            Self::Token => {
                "Run `k3s token rotate --token OLD --new-token NEW` on one server first, and keep the \
                 old token for older snapshots."
            }
            Self::EtcdAddress => {
                "Restore the old address, remove the server with `_k3s:state: absent`, delete its k3s \
                 data, then add it with the new address."
            }
        }
    }
}

/// One entry of an `install` step's `preconditions`.
#[derive(Debug, Serialize)]
pub struct Precondition {
    #[serde(rename = "name")]
    pub property: Property,
    /// `None` for a secret, which the runner reads from its variables or from `config.yaml`.
    value: Option<String>,
    /// Recorded values other than `value` from which k3s migrates.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    migrates_from: &'static [&'static str],
    /// The lowest and highest accepted version, as major, minor and patch. The highest is `value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    version_range: Option<[[u32; 3]; 2]>,
    /// The value of a secret property, if the inventory defines it.
    #[serde(skip)]
    secret_value: Option<String>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Precondition {
    fn new(property: Property, value: &str, origin: Origin) -> Self {
        Self { value: Some(value.to_owned()), ..Self::new_secret(property, None, origin) }
    }

    fn new_secret(property: Property, secret_value: Option<&str>, origin: Origin) -> Self {
        let secret_value = secret_value.map(str::to_owned);
        Self { property, value: None, migrates_from: &[], version_range: None, secret_value, origin }
    }

    /// Whether a node that runs with `previous`, a precondition of the same property, may restart.
    pub fn accepts(&self, previous: &Self) -> bool {
        if let (Some([lowest, highest]), Some([_, version])) = (self.version_range, previous.version_range) {
            return (lowest..=highest).contains(&version);
        }
        if let (Some(secret), Some(previous_secret)) = (&self.secret_value, &previous.secret_value) {
            return secret == previous_secret;
        }
        self.value == previous.value
            || previous.value.as_deref().is_some_and(|value| self.migrates_from.contains(&value))
    }
}

impl Cluster<'_> {
    /// Returns the preconditions of the member `node`, or none if it is absent or invalid.
    pub fn list_node_preconditions(&self, node: &str) -> Vec<Precondition> {
        self.find_member(node).map_or_default(|member| self.list_preconditions(member))
    }

    pub(super) fn list_preconditions(&self, member: &Member) -> Vec<Precondition> {
        let config = &member.config;
        let [major, minor, _] = member.release.number;
        let data_directory = config.get_data_path("");
        let mut preconditions = vec![
            Precondition::new(Property::Cluster, self.name, member.membership.cluster_origin),
            Precondition::new(Property::Unit, member.get_unit(), member.membership.role_origin),
            Precondition {
                version_range: Some([[major, minor.saturating_sub(1), 0], member.release.number]),
                ..Precondition::new(
                    Property::Version,
                    member.release.version,
                    member.get_key_origin("version"),
                )
            },
            Precondition::new(
                Property::DataDirectory,
                data_directory.trim_end_matches('/'),
                config.get_origin("data-dir"),
            ),
        ];
        if member.is_server() {
            preconditions.extend(self.list_server_preconditions(member));
        }
        preconditions
    }

    fn list_server_preconditions(&self, server: &Member) -> Vec<Precondition> {
        let config = &server.config;
        let (datastore, migrates_from): (_, &[_]) = match self.datastore {
            Datastore::Sqlite => ("sqlite", &[]),
            Datastore::Etcd => ("etcd", &["sqlite"]),
            Datastore::External => ("external", &[]),
        };
        let token = config.get_string("token").map(get_token_password);
        let mut preconditions = vec![
            Precondition::new(
                Property::PodRanges,
                &join_with_commas(&self.ranges.pods),
                config.get_origin(PODS),
            ),
            Precondition::new(
                Property::ServiceRanges,
                &join_with_commas(&self.ranges.services),
                config.get_origin(SERVICES),
            ),
            Precondition {
                migrates_from,
                ..Precondition::new(Property::Datastore, datastore, server.get_key_origin("datastore"))
            },
            Precondition::new_secret(Property::Token, token, config.get_origin("token")),
        ];
        if let Some(endpoint) = config.get_string("datastore-endpoint") {
            let database = identify_database(endpoint);
            let origin = config.get_origin("datastore-endpoint");
            preconditions.push(Precondition::new_secret(
                Property::DatastoreEndpoint,
                Some(&database),
                origin,
            ));
        }
        if self.runs_etcd(server) {
            let address = self.get_node_ip(server).to_string();
            preconditions.push(Precondition::new(
                Property::EtcdAddress,
                &address,
                server.attachment.internal.origin,
            ));
        }
        preconditions
    }
}

/// Returns the password of a token, whose long form is `K10<CA hash>::<user>:<password>`.
fn get_token_password(token: &str) -> &str {
    let token = token.trim();
    let credentials = token.strip_prefix("K10").and_then(|rest| rest.split_once("::"));
    credentials
        .and_then(|(_, credentials)| credentials.split_once(':'))
        .map_or(token, |(_, password)| password)
}

/// Returns `endpoint` without its credentials and query, which may change for the same database.
fn identify_database(endpoint: &str) -> String {
    let (scheme, rest) = endpoint.split_once("://").unwrap_or(("", endpoint));
    let location = rest.rsplit_once('@').map_or(rest, |(_, location)| location);
    format!("{scheme}://{}", location.split_once('?').map_or(location, |(location, _)| location))
}
