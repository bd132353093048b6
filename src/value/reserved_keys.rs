//! The keys that have a meaning to this program.

/// The node's name and environment, generated as in reclass.
pub const RECLASS: &str = "_reclass_";
/// The node's networks and addresses, generated from the network maps.
pub const NET: &str = "_net";
/// The node's hardware, generated from a Pharos lab.
pub const LAB: &str = "_lab";
/// The node's k3s cluster membership and configuration.
pub const K3S: &str = "_k3s";
/// The files to write for the node.
pub const FILES: &str = "_files";
/// The variables of a Salt formula model, by convention.
pub const PARAM: &str = "_param";
/// The only key of the dict that represents a `!vault` scalar.
pub const ANSIBLE_VAULT: &str = "__ansible_vault";
