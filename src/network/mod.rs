//! Network maps, address allocation and lock files. `docs/networks.md` describes them.
//!
//! A [`NetworkMap`] defines networks, a [`LockFile`] records the assigned addresses, and an
//! [`AddressAllocator`] combines the two. They identify nodes by name only; [`manager`] connects
//! them to the inventory.

mod address_range;
mod allocator;
pub mod audit;
mod definition;
pub mod export;
pub mod hosts_file;
pub mod lab;
pub mod link_settings;
pub mod links;
mod lock_edit;
pub mod lock_file;
pub mod manager;
mod map;
mod maps_directory;
mod offset;
pub mod parameter_address;
mod selector;
pub mod services;
mod subnet_assignments;
pub mod subnets;
#[cfg(test)]
mod tests;
pub mod view;

use std::fmt;
use std::net::IpAddr;

pub use address_range::AddressRange;
pub use allocator::{AddressAllocator, Allocation};
pub use definition::{NETWORK_KEYS, Network, Subnet, Vlan, format_device_name};
pub use link_settings::LinkSettings;
pub use lock_edit::LockEdit;
pub use lock_file::LockFile;
pub use map::{MAP_KEYS, NetworkMap};
pub use maps_directory::{MAPS_DIRECTORY_NAME, MapsDirectory};
pub use selector::{NodeSelector, SelectorIndex};
pub use subnet_assignments::SubnetAssignments;

use crate::diagnostic::Origin;

/// The third column of a lock file entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OwnerKind {
    Node,
    /// One of a network's `hosts`.
    Host,
    /// An address that `net adopt` found in a pillar. The owner's name is the parameter path.
    Held,
}

impl OwnerKind {
    const ALL: [Self; 3] = [Self::Node, Self::Host, Self::Held];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Host => "host",
            Self::Held => "held",
        }
    }
}

/// The node, host or parameter to which an address is assigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Owner<'a> {
    pub kind: OwnerKind,
    pub name: &'a str,
}

impl<'a> Owner<'a> {
    pub fn new_node(name: &'a str) -> Self {
        Self { kind: OwnerKind::Node, name }
    }

    pub fn new_host(name: &'a str) -> Self {
        Self { kind: OwnerKind::Host, name }
    }
}

impl fmt::Display for Owner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            OwnerKind::Held => write!(f, "the parameter `{}`", self.name),
            kind => write!(f, "{} `{}`", kind.as_str(), self.name),
        }
    }
}

/// One address of one owner.
#[derive(Clone, Copy, Debug)]
pub struct AddressAssignment<'a> {
    pub network: &'a str,
    pub address: IpAddr,
    pub owner: Owner<'a>,
    /// The defining line of the map, PDF or lock file. For a new address, the network's origin.
    pub origin: Origin,
}

impl<'a> AddressAssignment<'a> {
    /// Returns the fields that identify and order lock file entries.
    fn get_sort_key(&self) -> (&'a str, IpAddr, Owner<'a>) {
        (self.network, self.address, self.owner)
    }

    /// Returns the command that releases all duplicate addresses of the owner.
    fn format_release_command(&self, map: &str) -> String {
        match self.owner.kind {
            OwnerKind::Node => format_net_command(&["release", self.owner.name, "--contested"]),
            _ => format_net_command(&["release", self.owner.name, "--contested", "--map", map]),
        }
    }
}

/// Formats a `net` command for a message, with `arguments` quoted for a shell.
pub fn format_net_command(arguments: &[&str]) -> String {
    let quoted = shlex::try_join(arguments.iter().copied()).unwrap_or_else(|_| arguments.join(" "));
    format!("`reclassify net {quoted}`")
}

/// Returns `name`, or `name[per_value]` for one subnet of a network with `per`.
pub fn format_network_label(name: &str, per_value: Option<&str>) -> String {
    per_value.map_or_else(|| name.to_owned(), |value| format!("{name}[{value}]"))
}
