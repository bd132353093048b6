//! Detects addresses in parameters that the first allocation on a network could assign to other owners.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashSet;

use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::network::{AddressRange, Network, format_net_command};

impl<'i, 'a> AddressManager<'i, 'a> {
    /// Whether a network with members has no entry in its lock file.
    pub fn has_unlocked_network(&self) -> bool {
        self.load_maps()
            .unwrap_or_default()
            .iter()
            .any(|loaded| !self.list_unlocked_networks(loaded).is_empty())
    }

    /// Fails if the parameters of a member have an allocatable address of a network that has no entry
    /// in its lock file. Requires [`AllocationMode::Placeholder`](super::AllocationMode::Placeholder).
    pub fn check_unadopted_addresses(&self) -> Result<()> {
        let maps = self.load_maps()?;
        let mut memberships = BTreeMap::<&str, Vec<_>>::new();
        for loaded in maps {
            for network_index in self.list_unlocked_networks(loaded) {
                for &node in &self.get_network_members(loaded)?[network_index] {
                    memberships.entry(node).or_default().push((loaded, network_index));
                }
            }
        }
        let nodes: Vec<_> = memberships.keys().copied().collect();
        let findings = self.map_pillar_addresses(&nodes, |node, addresses| {
            let mut findings = Vec::new();
            for &(loaded, network_index) in &memberships[node] {
                let ranges = addresses.iter_ranges();
                let mut ranges =
                    ranges.filter(|(range, _)| is_allocatable(maps, loaded, network_index, *range));
                findings
                    .extend(ranges.next().map(|(_, occurrence)| (loaded, network_index, occurrence.clone())));
            }
            findings
        });
        let mut errors = Diagnostics::default();
        let mut reported_networks = HashSet::default();
        // The render itself reports the nodes that fail.
        for (loaded, network_index, (key, origin)) in findings.into_iter().flatten().flatten() {
            let map = &loaded.allocator.map;
            let network = &map.networks[network_index];
            if reported_networks.insert((map.name, network.name)) {
                errors.push(create_unadopted_error(map.name, network, &key, origin));
            }
        }
        errors.check_errors()
    }

    /// Returns the indexes of the networks that have members, and whose name is not in the lock file.
    fn list_unlocked_networks(&self, loaded: &LoadedMap<'a>) -> Vec<usize> {
        let allocator = &loaded.allocator;
        if allocator.get_all_subnet_assignments().is_err() {
            return Vec::new();
        }
        let locked_names: HashSet<_> =
            allocator.lock.iter().flat_map(|lock| lock.iter_network_names()).collect();
        let networks = &allocator.map.networks;
        let has_members =
            |index: usize| self.get_network_members(loaded).is_ok_and(|all| !all[index].is_empty());
        (0..networks.len())
            .filter(|&index| !locked_names.contains(networks[index].name) && has_members(index))
            .collect()
    }
}

/// Whether an address of `range` may be allocated on the network, or on another subnet of its name.
fn is_allocatable(maps: &[LoadedMap], loaded: &LoadedMap, network_index: usize, range: AddressRange) -> bool {
    let map = &loaded.allocator.map;
    let network = &map.networks[network_index];
    let ends = [range.first, range.last];
    let mut subnets =
        ends.iter().filter_map(|&address| map.find_containing_subnet(network.name, address)).peekable();
    if subnets.peek().is_none() {
        return range.first == range.last && is_in_unused_block(maps, network, range.first);
    }
    subnets.any(|(network_index, subnet_index)| {
        let subnet = &map.networks[network_index].subnets[subnet_index];
        let assignments = loaded.allocator.get_subnet_assignments(network_index, subnet_index);
        assignments.is_ok_and(|assignments| {
            let free_ranges = assignments.list_free_ranges(subnet, std::iter::empty());
            !range.covers_cidr(subnet.cidr.value)
                && free_ranges.iter().any(|free| free.intersect_with(range).is_some())
        })
    })
}

/// Whether `address` is a host address in a block of a supernet of `network` that no subnet of `maps` uses.
fn is_in_unused_block(maps: &[LoadedMap], network: &Network, address: IpAddr) -> bool {
    let block = network.find_supernet_by_family(address).and_then(|supernet| supernet.find_block(address));
    block.is_some_and(|block| AddressRange::from_cidr_default(block).contains_address(address))
        && !maps.iter().any(|loaded| {
            let map = &loaded.allocator.map;
            map.iter_network_names().any(|name| map.find_containing_subnet(name, address).is_some())
        })
}

fn create_unadopted_error(map_name: &str, network: &Network, key: &str, origin: Origin) -> Diagnostic {
    let message = format!(
        "`{}` has no locked address yet, and a member's parameters have an address that it can allocate",
        network.name
    );
    let adopt_command = format_net_command(&["adopt", network.name, "--from", "KEY", "--map", map_name]);
    Diagnostic::new_error(Code::AddressNotHeld, message)
        .with_label(origin, format!("in `{key}`"))
        .with_label(network.origin, "the network")
        .with_help(format!(
            "to keep the existing addresses, run {adopt_command} or add them to `reserved`; \
             to allocate regardless, run `reclassify net lock`"
        ))
}
