//! Networks with their owners and free ranges. These types are the schema of `addresses.json`.

use std::net::IpAddr;

use bumpalo::Bump;
use indexmap::IndexMap;
use ipnet::IpNet;
use serde::{Deserialize, Serialize, Serializer};

pub use super::subnet_assignments::ExcludedRange;
use super::{
    AddressAllocator, AddressAssignment, AddressRange, Allocation, Network, NetworkMap, Owner,
    format_network_label,
};
use crate::diagnostic::{Origin, Result};
use crate::value::Value;

pub const ADDRESSES_FILE: &str = "addresses.json";

/// Returns the content of [`ADDRESSES_FILE`], which is also the output of `net -o json`.
pub fn build_networks_value<'v>(arena: &'v Bump, networks: &[NetworkView]) -> Value<'v> {
    Value::new_map(arena, [("version", Value::Int(1)), ("networks", Value::from_serialize(arena, &networks))])
}

/// Reads the networks from the content of [`ADDRESSES_FILE`], without origins, ranges and free counts.
pub fn parse_networks(document: &serde_json::Value) -> serde_json::Result<Vec<NetworkView<'_>>> {
    Vec::deserialize(&document["networks"])
}

/// One network of one map. A network with `per` has one view for each value of that parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkView<'a> {
    pub map: &'a str,
    pub name: &'a str,
    #[serde(default)]
    pub address_space: &'a str,
    /// The parameter whose value selects a member's subnet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<&'a str>,
    /// The value of `per` that the members of these `subnets` have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_value: Option<&'a str>,
    /// Whether members get an address. If not, only `hosts` do.
    #[serde(skip_deserializing)]
    pub allocate: bool,
    pub vlan: Option<u16>,
    /// One subnet, or the IPv4 subnet followed by the IPv6 subnet.
    #[serde(borrow)]
    pub subnets: Vec<SubnetView<'a>>,
    #[serde(skip, default = "get_default_origin")]
    pub origin: Origin,
}

/// One subnet of a network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubnetView<'a> {
    pub cidr: IpNet,
    /// The network from which `cidr` is allocated; `None` if the map defines `cidr` itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supernet: Option<IpNet>,
    /// The state of `cidr` itself.
    #[serde(default)]
    pub state: AssignmentState,
    pub gateway: Option<IpAddr>,
    #[serde(skip_deserializing)]
    pub ranges: Vec<AddressRange>,
    #[serde(skip_deserializing)]
    pub reserved: Vec<AddressRange>,
    #[serde(skip_deserializing)]
    pub pools: IndexMap<&'a str, AddressRange>,
    /// All ranges excluded from allocation: the gateway, `reserved`, `pools` and the lab's addresses.
    #[serde(skip_deserializing)]
    pub set_aside: Vec<ExcludedRange>,
    /// Sorted by address.
    #[serde(borrow)]
    pub owners: Vec<OwnerView<'a>>,
    /// The number of addresses in `free_ranges`.
    #[serde(skip_deserializing, serialize_with = "serialize_count")]
    pub free: u128,
    #[serde(skip_deserializing)]
    pub free_ranges: Vec<AddressRange>,
    #[serde(skip, default = "get_default_origin")]
    pub origin: Origin,
}

/// One assigned address.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OwnerView<'a> {
    pub address: IpAddr,
    #[serde(flatten, borrow)]
    pub owner: Owner<'a>,
    pub state: AssignmentState,
    #[serde(skip, default = "get_default_origin")]
    pub origin: Origin,
}

/// Where an assignment comes from, and whether it can still change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AssignmentState {
    Locked,
    /// Defined by the map or the PDF.
    #[default]
    Fixed,
    /// Not in the lock file yet, so it may still change.
    Preview,
    /// Its owner is no longer a member of the network; `net prune` releases it.
    Stale,
}

impl AssignmentState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Locked => "locked",
            Self::Fixed => "fixed",
            Self::Preview => "preview",
            Self::Stale => "stale",
        }
    }
}

fn get_default_origin() -> Origin {
    Origin::BUILT_IN
}

/// Writes a `count` above 64 bits as a string, since JSON parsers reject or round such integers.
fn serialize_count<S: Serializer>(count: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    match u64::try_from(*count) {
        Ok(count) => serializer.serialize_u64(count),
        Err(_) => serializer.collect_str(count),
    }
}

impl<'a> NetworkView<'a> {
    pub fn find_containing_subnet(&self, address: IpAddr) -> Option<&SubnetView<'a>> {
        self.subnets.iter().find(|subnet| subnet.cidr.contains(&address))
    }

    /// Returns the name, followed by the value of `per` in brackets if there is one.
    pub fn format_label(&self) -> String {
        format_network_label(self.name, self.per_value)
    }

    fn new(map: &NetworkMap<'a>, network: &Network<'a>, subnets: Vec<SubnetView<'a>>) -> Self {
        Self {
            map: map.name,
            name: network.name,
            address_space: map.address_space,
            per: network.per.map(|per| per.value),
            per_value: network.per_value,
            allocate: network.allocate,
            vlan: network.get_vlan_tag(),
            subnets,
            origin: network.origin,
        }
    }
}

impl<'a> SubnetView<'a> {
    pub fn find_owner(&self, address: IpAddr) -> Option<&OwnerView<'a>> {
        let index = self.owners.binary_search_by_key(&address, |owner| owner.address).ok()?;
        Some(&self.owners[index])
    }

    /// Returns the first excluded range that contains `address`.
    pub fn find_excluded_range(&self, address: IpAddr) -> Option<&ExcludedRange> {
        self.set_aside.iter().find(|range| range.addresses.contains_address(address))
    }
}

impl<'a> OwnerView<'a> {
    fn new(assignment: AddressAssignment<'a>, state: AssignmentState) -> Self {
        Self { address: assignment.address, owner: assignment.owner, state, origin: assignment.origin }
    }
}

impl<'a> AddressAllocator<'a> {
    /// Returns a view of each network. The addresses of `allocation` get `allocated_state`.
    /// `is_stale` takes a network index and an owner.
    pub fn build_views(
        &self,
        allocation: &Allocation<'a>,
        allocated_state: AssignmentState,
        is_stale: impl Fn(usize, Owner<'a>) -> bool,
    ) -> Result<Vec<NetworkView<'a>>> {
        let mut networks = Vec::new();
        for (network_index, network) in self.map.networks.iter().enumerate() {
            let mut subnets = Vec::new();
            for (subnet_index, subnet) in network.subnets.iter().enumerate() {
                let assignments = self.get_subnet_assignments(network_index, subnet_index)?;
                let allocated: Vec<_> = allocation.iter_subnet(network_index, subnet_index).collect();
                let mut owners = Vec::new();
                for record in &assignments.assignments {
                    let state = if record.is_fixed && !network.is_stale() {
                        AssignmentState::Fixed
                    } else if is_stale(network_index, record.assignment.owner) {
                        AssignmentState::Stale
                    } else {
                        AssignmentState::Locked
                    };
                    owners.push(OwnerView::new(record.assignment, state));
                }
                owners
                    .extend(allocated.iter().map(|&assignment| OwnerView::new(assignment, allocated_state)));
                owners.sort_by_key(|owner| owner.address);
                let free_ranges = assignments
                    .list_free_ranges(subnet, allocated.iter().map(|assignment| assignment.address));
                subnets.push(SubnetView {
                    cidr: subnet.cidr.value,
                    supernet: subnet.supernet.map(|supernet| supernet.cidr),
                    state: match subnet.state {
                        AssignmentState::Preview => allocated_state,
                        state => state,
                    },
                    gateway: subnet.gateway.map(|gateway| gateway.value),
                    ranges: subnet.ranges.iter().map(|range| range.value).collect(),
                    reserved: subnet.reserved.iter().map(|range| range.value).collect(),
                    pools: subnet.pools.iter().map(|(name, range)| (*name, range.value)).collect(),
                    set_aside: assignments.excluded_ranges.clone(),
                    owners,
                    free: free_ranges
                        .iter()
                        .map(|range| range.count_addresses())
                        .fold(0, u128::saturating_add),
                    free_ranges,
                    origin: subnet.cidr.origin,
                });
            }
            networks.push(NetworkView::new(&self.map, network, subnets));
        }
        Ok(networks)
    }
}
