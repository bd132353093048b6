//! Subnets that are allocated from a supernet. `docs/subnets.md` describes them.
//!
//! A network whose `cidr` has `{from, prefix}` is parsed as a [`NetworkTemplate`].
//! [`allocate_subnets`] creates one [`Network`](super::Network) from it, or one for each value of
//! its `per`, so that all later code works with concrete addresses.

mod block_allocator;
mod expansion;
mod overlap;
mod template;

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;

pub use expansion::{UnexpandedMap, allocate_subnets};
pub(super) use template::{Instance, read_subnets};
pub use template::{NetworkTemplate, Supernet};

use super::{format_net_command, format_network_label};
use crate::diagnostic::{Diagnostics, Origin};

/// One subnet of one network, as a lock file records it.
#[derive(Clone, Copy, Debug)]
pub struct SubnetLock<'a> {
    pub network: &'a str,
    pub cidr: IpNet,
    pub per_value: Option<&'a str>,
    /// The line of the lock file. For a new subnet, the `cidr` of the map.
    pub origin: Origin,
}

/// What [`allocate_subnets`] could not resolve in one map.
#[derive(Debug, Default)]
pub struct SubnetProblems<'a> {
    /// The errors that affect every member of the map, such as an overlap.
    pub map_errors: Diagnostics,
    /// The errors of the nodes whose value of `per` is unknown.
    pub membership_errors: Diagnostics,
    /// The errors of each node that has no subnet: its value of `per` is unknown, or the supernet is full.
    pub errors_by_node: HashMap<&'a str, Diagnostics>,
    /// The network name and the value of `per` of the members for which a supernet has no free block.
    pub unallocated_values: HashSet<(&'a str, &'a str)>,
    /// One error for each network whose supernet is full.
    pub full_supernet_errors: Diagnostics,
    /// The lock file entries that no longer match the `cidr` or `per` of their network.
    pub outdated_locks: Vec<SubnetLock<'a>>,
    /// The subnets that overlap another one of the address space.
    pub contested_locks: Vec<SubnetLock<'a>>,
}

impl<'a> SubnetLock<'a> {
    /// Returns the fields that identify and order lock file entries.
    pub fn get_sort_key(&self) -> (&'a str, IpNet, Option<&'a str>) {
        (self.network, self.cidr, self.per_value)
    }

    pub fn format_label(&self) -> String {
        format_network_label(self.network, self.per_value)
    }

    /// Returns the command that releases this subnet if it overlaps another.
    fn format_release_command(&self, map: &str) -> String {
        let cidr = self.cidr.to_string();
        match self.per_value {
            Some(value) => format_net_command(&["release", value, "--contested", "--map", map]),
            None => format_net_command(&["release", &cidr, "--network", self.network, "--map", map]),
        }
    }
}
