//! k3s clusters: parses each node's `_k3s`, validates the cluster, and renders its files.
//!
//! A [`Member`] is one node, validated in isolation. A [`Cluster`] takes the cluster-wide settings
//! from the prime (the server that initializes it) and validates the other members against them.
//! [`ClusterManager`] builds the clusters of an inventory. No code here connects to a node.

mod addresses;
mod agent_filter;
mod ansible;
mod ansible_tokens;
mod arguments;
mod cluster;
mod cluster_manager;
mod config;
mod cron;
mod firewall;
mod flags;
mod formats;
mod ignored_settings;
mod kubectl;
mod labels;
mod leaks;
mod login;
mod manifests;
mod member;
mod member_validation;
mod node_files;
mod options;
mod plan;
mod ports;
mod preconditions;
mod ranges;
mod registries;
mod release;
mod removal;
mod secrets;
mod summary;
mod token;
mod versions;

pub use agent_filter::AgentFilter;
pub use cluster::{Cluster, Datastore};
pub use cluster_manager::{AddressMode, ClusterManager, NodeSource, PlannedFiles};
pub use firewall::render_firewall;
pub use leaks::ServerSecrets;
pub use member::{ClusterMembership, Member, Role, list_member_keys};
pub use options::{get_rejection_reason, iter_option_names};
pub use plan::PlannedFile;
pub use preconditions::{Precondition, Property};
pub use removal::is_absent;
pub use summary::ClusterSummary;

use crate::diagnostic::{Origin, Result};
use crate::value::{DictField, Field, Value, reserved_keys};

/// The parameter that makes a node part of a cluster.
pub const PARAMETER: &str = reserved_keys::K3S;

/// The parameters that [`Member::from_parameters`] reads.
pub const INPUTS: [&str; 5] =
    [PARAMETER, reserved_keys::NET, reserved_keys::LAB, login::USER_PARAMETER, login::PORT_PARAMETER];

/// The keys of `_k3s` that hold k3s options.
const CONFIG_SECTIONS: [&str; 2] = ["config", "unchecked_config"];

/// Whether a node with these parameters is in a cluster.
pub fn is_member(parameters: Value) -> bool {
    parameters.get_member(PARAMETER).is_some_and(|k3s| k3s != Value::Null && k3s != Value::EMPTY_MAP)
}

/// Returns the parameter `name`, with a null value if it is undefined.
fn get_parameter<'a>(parameters: Value<'a>, name: &str) -> Field<'a> {
    match parameters.get_child(name) {
        Some(item) => Field::new(name, item.value, item.origin),
        None => Field::new(name, Value::Null, Origin::BUILT_IN),
    }
}

/// Returns the non-null entries of the optional dict `name`. Null unsets an inherited entry.
fn read_entries<'a>(fields: &DictField<'a>, name: &str) -> Result<Vec<(&'a str, Field<'a>)>> {
    let dict = fields.read_optional(name, Field::read_dict)?;
    Ok(dict.iter().flat_map(|dict| dict.iter()).filter(|(_, field)| field.value != Value::Null).collect())
}
