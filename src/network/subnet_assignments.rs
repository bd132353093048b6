//! The address assignments of one subnet, combined from the map, the lab and the lock file.
//!
//! Each error is stored under the owners that it affects, so that other nodes still render.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::address_range::subtract_ranges;
use super::lab::{Lab, Machine};
use super::{
    AddressAssignment, AddressRange, Network, NetworkMap, Owner, OwnerKind, Subnet, format_net_command,
};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::value::Spanned;

/// An assignment with its sources. It can be both fixed and locked.
#[derive(Clone, Copy, Debug)]
pub struct TrackedAssignment<'a> {
    pub assignment: AddressAssignment<'a>,
    /// Whether the map's `fixed` or the lab's PDF defines it.
    pub is_fixed: bool,
    pub is_locked: bool,
}

/// Addresses that are excluded from allocation.
#[derive(Clone, Debug, serde::Serialize)]
pub struct ExcludedRange {
    pub addresses: AddressRange,
    /// The reason, as a phrase that completes "the address is ...".
    #[serde(rename = "as")]
    pub purpose: String,
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    policy: AssignmentPolicy,
}

impl ExcludedRange {
    /// Whether a lock file entry in this range is an error, unless `fixed` permits it.
    pub fn is_unassignable(&self) -> bool {
        self.policy != AssignmentPolicy::Allowed
    }
}

/// Whether an excluded address may be assigned explicitly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AssignmentPolicy {
    Forbidden,
    /// Assignable only through `fixed`, so that a node can have the gateway address.
    FixedOnly,
    /// Assignable through `fixed` or the lock file.
    Allowed,
}

/// The fixed and locked addresses of one subnet, and its excluded ranges.
#[derive(Debug, Default)]
pub struct SubnetAssignments<'a> {
    map_name: &'a str,
    /// Sorted by address.
    pub assignments: Vec<TrackedAssignment<'a>>,
    /// Sorted by address.
    pub excluded_ranges: Vec<ExcludedRange>,
    /// Indexes into `assignments`.
    index_by_owner: HashMap<Owner<'a>, usize>,
    errors: IndexMap<Owner<'a>, Diagnostics>,
}

/// The name of each node that is a machine of the map's lab, with that machine.
pub(super) type LabMachineNodes<'m, 'a> = [(&'a str, &'m Machine<'a>)];

/// The gateways and DNS servers of a map, keyed by address and network name.
pub(super) type ServiceAddresses<'a> = BTreeMap<(IpAddr, &'a str), Origin>;

pub(super) fn collect_service_addresses<'a>(map: &NetworkMap<'a>) -> ServiceAddresses<'a> {
    let mut addresses = ServiceAddresses::new();
    for network in &map.networks {
        let gateways = network.subnets.iter().filter_map(|subnet| subnet.gateway);
        for address in gateways.chain(network.dns.iter().copied()) {
            addresses.entry((address.value, network.name)).or_insert(address.origin);
        }
    }
    addresses
}

impl<'a> SubnetAssignments<'a> {
    /// `locked` has the lock file's entries for `subnet`.
    pub(super) fn new(
        map: &NetworkMap<'a>,
        network: &Network<'a>,
        subnet: &Subnet<'a>,
        locked: Vec<AddressAssignment<'a>>,
        machine_nodes: &LabMachineNodes<'_, 'a>,
        service_addresses: &ServiceAddresses,
    ) -> Self {
        let mut result = Self { map_name: map.name, ..Self::default() };
        for &assignment in &subnet.fixed {
            result.add_fixed(assignment);
        }
        result.add_map_exclusions(map, network, subnet);
        result.add_service_exclusions(network, subnet, service_addresses);
        if let Some(lab) = &map.lab {
            let machine_nodes = if network.allocate { machine_nodes } else { &[] };
            result.add_lab_addresses(lab, network, subnet, machine_nodes);
        }
        result.index_by_owner.reserve(locked.len());
        for assignment in locked {
            result.add_locked(assignment, subnet);
        }
        result.sort_and_deduplicate();
        result.check_duplicate_addresses();
        result.check_excluded_addresses();
        result
    }

    /// Returns the assignment of `owner`, or `None` if it has none. Fails with the errors of `owner`.
    pub fn find_by_owner(&self, owner: Owner) -> Result<Option<TrackedAssignment<'a>>> {
        // These bindings shorten the keys' lifetime to that of `owner`.
        let errors: &IndexMap<Owner, _> = &self.errors;
        let index_by_owner: &HashMap<Owner, _> = &self.index_by_owner;
        match errors.get(&owner) {
            Some(errors) => Err(errors.clone()),
            None => Ok(index_by_owner.get(&owner).map(|&index| self.assignments[index])),
        }
    }

    /// Whether `owner` has neither an assignment nor an error.
    pub fn needs_address(&self, owner: Owner) -> bool {
        matches!(self.find_by_owner(owner), Ok(None))
    }

    pub fn find_by_address(&self, address: IpAddr) -> Option<TrackedAssignment<'a>> {
        let index =
            self.assignments.binary_search_by_key(&address, |record| record.assignment.address).ok()?;
        Some(self.assignments[index])
    }

    pub fn iter_excluded_ranges_at(&self, address: IpAddr) -> impl Iterator<Item = &ExcludedRange> {
        self.excluded_ranges.iter().filter(move |range| range.addresses.contains_address(address))
    }

    pub fn iter_errors(&self) -> impl Iterator<Item = (Owner<'a>, &Diagnostics)> {
        self.errors.iter().map(|(owner, errors)| (*owner, errors))
    }

    /// Returns the ranges of `subnet` without the assigned, excluded and `allocated` addresses.
    pub fn list_free_ranges(
        &self,
        subnet: &Subnet,
        allocated: impl Iterator<Item = IpAddr>,
    ) -> Vec<AddressRange> {
        let assigned = self.assignments.iter().map(|record| record.assignment.address).chain(allocated);
        let excluded = self.excluded_ranges.iter().map(|range| range.addresses);
        let unavailable = assigned.map(AddressRange::from_address).chain(excluded).collect();
        subtract_ranges(subnet.ranges.iter().map(|range| range.value).collect(), unavailable)
    }

    fn add_fixed(&mut self, assignment: AddressAssignment<'a>) {
        self.index_by_owner.insert(assignment.owner, self.assignments.len());
        self.assignments.push(TrackedAssignment { assignment, is_fixed: true, is_locked: false });
    }

    fn add_error(&mut self, owner: Owner<'a>, error: Diagnostic) {
        self.errors.entry(owner).or_default().push(error);
    }

    /// Excludes the part of `range` that is inside `subnet`.
    fn exclude_range(
        &mut self,
        subnet: &Subnet,
        range: Spanned<AddressRange>,
        purpose: &str,
        policy: AssignmentPolicy,
    ) {
        if let Some(addresses) = range.value.intersect_with(AddressRange::from_cidr(subnet.cidr.value)) {
            let purpose = purpose.to_owned();
            self.excluded_ranges.push(ExcludedRange { addresses, purpose, origin: range.origin, policy });
        }
    }

    fn exclude_address(
        &mut self,
        subnet: &Subnet,
        address: Spanned<IpAddr>,
        purpose: &str,
        policy: AssignmentPolicy,
    ) {
        let range = Spanned { value: AddressRange::from_address(address.value), origin: address.origin };
        self.exclude_range(subnet, range, purpose, policy);
    }

    fn add_map_exclusions(&mut self, map: &NetworkMap, network: &Network, subnet: &Subnet) {
        use AssignmentPolicy::{Allowed, FixedOnly, Forbidden};

        if let Some(gateway) = subnet.gateway {
            self.exclude_address(subnet, gateway, "the gateway", FixedOnly);
        }
        for &server in &network.dns {
            self.exclude_address(subnet, server, "a DNS server", Allowed);
        }
        for &range in &subnet.reserved {
            self.exclude_range(subnet, range, "reserved", Forbidden);
        }
        for &range in &map.lab_ranges {
            self.exclude_range(subnet, range, "in the lab's BMC range", FixedOnly);
        }
        let Spanned { value: cidr, origin } = subnet.cidr;
        for value in [cidr.network(), cidr.broadcast()] {
            if !AddressRange::from_cidr_hosts(cidr).contains_address(value) {
                let purpose = "the network's own or its broadcast address";
                self.exclude_address(subnet, Spanned { value, origin }, purpose, Forbidden);
            }
        }
        for (name, range) in &subnet.pools {
            self.exclude_range(subnet, *range, &format!("in the pool `{name}`"), Forbidden);
        }
    }

    /// In real IDFs, the gateway or DNS server of one network can be inside another network.
    fn add_service_exclusions(&mut self, network: &Network, subnet: &Subnet, addresses: &ServiceAddresses) {
        let cidr = subnet.cidr.value;
        let contained =
            addresses.range((cidr.network(), "")..).take_while(|((address, _), _)| cidr.contains(address));
        for (&(value, name), &origin) in contained.filter(|((_, name), _)| *name != network.name) {
            let purpose = format!("a gateway or DNS server of `{name}`");
            self.exclude_address(subnet, Spanned { value, origin }, &purpose, AssignmentPolicy::Allowed);
        }
    }

    /// Fixes each machine's first PDF address in `subnet` for its node, and excludes its other
    /// addresses. The network's NIC takes precedence over the other NICs.
    fn add_lab_addresses(
        &mut self,
        lab: &Lab,
        network: &Network<'a>,
        subnet: &Subnet,
        machine_nodes: &LabMachineNodes<'_, 'a>,
    ) {
        for machine in lab.iter_machines_and_jumphost() {
            if let Some(bmc) = machine.get_bmc_ip() {
                let purpose = format!("the BMC of `{}`", machine.name);
                self.exclude_address(subnet, bmc, &purpose, AssignmentPolicy::Forbidden);
            }
            let network_nic = network.nic.and_then(|index| machine.nics.get(index.value));
            let nic_addresses = network_nic.into_iter().chain(&machine.nics).filter_map(|nic| nic.address);
            let mut addresses: Vec<_> =
                nic_addresses.filter(|address| subnet.cidr.value.contains(&address.value)).collect();
            let Some(&Spanned { value: address, origin }) = addresses.first() else { continue };
            let mut policy = AssignmentPolicy::Forbidden;
            for (node, _) in machine_nodes.iter().filter(|(_, other)| other.origin == machine.origin) {
                let owner = Owner::new_node(node);
                if self.index_by_owner.contains_key(&owner) {
                    policy = AssignmentPolicy::FixedOnly;
                } else {
                    self.add_fixed(AddressAssignment { network: network.name, address, owner, origin });
                    addresses.retain(|other| other.value != address);
                }
            }
            addresses.dedup_by_key(|address| address.value);
            for address in addresses {
                self.exclude_address(
                    subnet,
                    address,
                    &format!("used by the machine `{}`", machine.name),
                    policy,
                );
            }
        }
    }

    fn add_locked(&mut self, assignment: AddressAssignment<'a>, subnet: &Subnet) {
        let AddressAssignment { owner, address, .. } = assignment;
        if !subnet.cidr.value.contains(&address) {
            self.add_error(owner, create_outside_error(self.map_name, assignment, subnet.cidr.origin));
            return;
        }
        // One parameter can contain several held addresses.
        if owner.kind != OwnerKind::Held
            && let Some(&index) = self.index_by_owner.get(&owner)
        {
            let existing = self.assignments[index];
            if existing.assignment.address == address {
                self.assignments[index].is_locked = true;
                return;
            }
            self.add_error(owner, self.create_two_addresses_error(existing, &assignment));
        } else {
            self.index_by_owner.insert(owner, self.assignments.len());
        }
        self.assignments.push(TrackedAssignment { assignment, is_fixed: false, is_locked: true });
    }

    fn create_two_addresses_error(
        &self,
        existing: TrackedAssignment,
        locked: &AddressAssignment,
    ) -> Diagnostic {
        let command = self.format_address_release(locked);
        let help = if existing.is_fixed {
            format!("to move it to the fixed address, run {command}")
        } else {
            let other_command = self.format_address_release(&existing.assignment);
            format!("release the address that is not in use: {other_command} or {command}")
        };
        Diagnostic::new_error(
            Code::TwoAddresses,
            format!("{} has two addresses on `{}`", locked.owner, locked.network),
        )
        .with_label(existing.assignment.origin, existing.assignment.address.to_string())
        .with_label(locked.origin, locked.address.to_string())
        .with_help(help)
    }

    /// Removes repeated entries, and `held` entries whose address has another owner.
    fn sort_and_deduplicate(&mut self) {
        self.assignments.sort_by_key(|record| (record.assignment.address, record.assignment.owner));
        self.assignments.dedup_by(|current, previous| {
            let AddressAssignment { address, owner, .. } = current.assignment;
            address == previous.assignment.address
                && (owner.kind == OwnerKind::Held || owner == previous.assignment.owner)
        });
        for (index, record) in self.assignments.iter().enumerate() {
            self.index_by_owner.insert(record.assignment.owner, index);
        }
        self.excluded_ranges.sort_by_key(|range| range.addresses);
    }

    fn check_duplicate_addresses(&mut self) {
        for index in 1..self.assignments.len() {
            let pair = [self.assignments[index - 1], self.assignments[index]];
            let [first, second] = pair.map(|record| record.assignment);
            if first.address != second.address {
                continue;
            }
            let release_commands: Vec<_> = pair
                .iter()
                .filter(|record| !record.is_fixed)
                .map(|record| record.assignment.format_release_command(self.map_name))
                .collect();
            let help = match release_commands.as_slice() {
                [] if [first, second].iter().all(|assignment| assignment.owner.kind == OwnerKind::Node) => {
                    "give one of them another address in `fixed`; for an address that nodes share, \
                     list a name in `hosts` and set `allocate: false`"
                        .to_owned()
                }
                [] => "give one of them another address in `fixed`".to_owned(),
                [release_command] if first.owner.kind == second.owner.kind => {
                    let [locked, fixed] = if pair[0].is_fixed { [second, first] } else { [first, second] };
                    let rename_command = format_net_command(&["rename", locked.owner.name, fixed.owner.name]);
                    format!(
                        "if it was renamed, run {rename_command}; to move {}, run {release_command}",
                        locked.owner
                    )
                }
                commands => format!("release the entry that is not in use yet: {}", commands.join(" or ")),
            };
            let message =
                format!("{} and {} hold the same address on `{}`", first.owner, second.owner, first.network);
            let error = Diagnostic::new_error(Code::AddressTwice, message)
                .with_label(second.origin, format!("{} holds {}", second.owner, second.address))
                .with_label(first.origin, format!("also assigned to {}", first.owner))
                .with_help(help);
            self.add_error(first.owner, error.clone());
            self.add_error(second.owner, error);
        }
    }

    fn check_excluded_addresses(&mut self) {
        for range in self.excluded_ranges.iter().filter(|range| range.is_unassignable()) {
            let AddressRange { first, last } = range.addresses;
            let start = self.assignments.partition_point(|record| record.assignment.address < first);
            let end = self.assignments.partition_point(|record| record.assignment.address <= last);
            for TrackedAssignment { assignment, is_fixed, .. } in &self.assignments[start..end] {
                let AddressAssignment { owner, network, address, origin } = *assignment;
                if owner.kind == OwnerKind::Held {
                    continue;
                }
                let help = match (is_fixed, range.policy) {
                    (true, AssignmentPolicy::FixedOnly) => continue,
                    (true, _) => "choose another address in `fixed`".to_owned(),
                    (false, AssignmentPolicy::FixedOnly) => format!(
                        "if this is intended, add it to `fixed`; to move it, run {}",
                        self.format_address_release(assignment)
                    ),
                    (false, _) => format!("to move it, run {}", self.format_address_release(assignment)),
                };
                let message = format!("the address of {owner} on `{network}` is {}", range.purpose);
                let error = Diagnostic::new_error(Code::AddressSetAside, message)
                    .with_label(origin, address.to_string())
                    .with_label(range.origin, &range.purpose)
                    .with_help(help);
                self.errors.entry(owner).or_default().push(error);
            }
        }
    }

    /// Returns the command that releases the address of `assignment`.
    fn format_address_release(&self, assignment: &AddressAssignment) -> String {
        format_net_command(&["release", &assignment.address.to_string(), "--map", self.map_name])
    }
}

/// Returns the error for a locked `assignment` outside the `cidr` that is defined at `cidr_origin`.
pub(super) fn create_outside_error(
    map_name: &str,
    assignment: AddressAssignment,
    cidr_origin: Origin,
) -> Diagnostic {
    let AddressAssignment { network, owner, address, origin } = assignment;
    let renumber_command = format_net_command(&["renumber", network, "--map", map_name]);
    let release_command =
        format_net_command(&["release", "--network", network, "--outside", "--map", map_name]);
    let message = format!("the lock file has addresses outside the network `{network}`");
    Diagnostic::new_error(Code::AddressOutside, message)
        .with_label(cidr_origin, "the network")
        .with_label(origin, format!("{owner} holds {address}"))
        .with_help(format!(
            "to keep their offsets, run {renumber_command}; to allocate new ones, run {release_command}"
        ))
}
