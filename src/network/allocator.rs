//! Combines a map with its lock file, and allocates new addresses.
//!
//! Owners without an address get the lowest free addresses, in natural name order (`n2` before `n10`).

use std::iter;
use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::subnet_assignments::{collect_service_addresses, create_outside_error};
use super::{
    AddressAssignment, AddressRange, LockFile, Network, NetworkMap, Owner, OwnerKind, Subnet,
    SubnetAssignments, format_net_command,
};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, Origin, Result, find_closest_match};
use crate::util::collections::FastIndexMap;

/// A map, its lock file, and the assignments that result from both.
#[derive(Debug)]
pub struct AddressAllocator<'a> {
    pub map: NetworkMap<'a>,
    pub lock: Result<LockFile<'a>>,
    /// Indexed by network and then by subnet. An error if the lock file as a whole is unusable.
    subnet_assignments: Result<Vec<Vec<SubnetAssignments<'a>>>>,
    /// The owners of lock file entries whose network is not in `map`.
    orphaned_owners: HashSet<Owner<'a>>,
    /// Whether the networks of `map` may be incomplete, or have subnets that cannot be used.
    may_lack_network: bool,
}

/// The new addresses of one subnet, in allocation order.
type SubnetAllocation<'a> = FastIndexMap<Owner<'a>, AddressAssignment<'a>>;

/// The new addresses of one map, indexed by network and then by subnet.
#[derive(Debug, Default)]
pub struct Allocation<'a>(Vec<Vec<SubnetAllocation<'a>>>);

impl<'a> Allocation<'a> {
    pub fn is_empty(&self) -> bool {
        self.iter_all().next().is_none()
    }

    pub fn find_assignment(
        &self,
        network_index: usize,
        subnet_index: usize,
        owner: Owner<'a>,
    ) -> Option<AddressAssignment<'a>> {
        self.0.get(network_index)?[subnet_index].get(&owner).copied()
    }

    pub fn iter_subnet(
        &self,
        network_index: usize,
        subnet_index: usize,
    ) -> impl Iterator<Item = AddressAssignment<'a>> {
        self.0.get(network_index).into_iter().flat_map(move |subnets| subnets[subnet_index].values().copied())
    }

    pub fn iter_all(&self) -> impl Iterator<Item = AddressAssignment<'a>> {
        self.0.iter().flatten().flat_map(|subnet| subnet.values().copied())
    }
}

impl<'a> AddressAllocator<'a> {
    /// `list_node_names` returns the names of all nodes. It is called only for a map with a lab.
    pub fn new(
        map: NetworkMap<'a>,
        lock: Result<LockFile<'a>>,
        list_node_names: impl FnOnce() -> Vec<&'a str>,
    ) -> Self {
        let subnet_assignments = match &lock {
            Ok(lock) => check_merge_conflict(&map, lock)
                .and_then(|()| check_locked_network_names(&map, lock))
                .and_then(|()| map.subnet_problems.map_errors.clone().check_errors())
                .and_then(|()| build_subnet_assignments(&map, lock, list_node_names)),
            Err(errors) => Err(errors.clone()),
        };
        let mut orphaned_owners = HashSet::default();
        let may_lack_network = !map.subnet_problems.map_errors.is_empty()
            || lock
                .as_ref()
                .map_or(true, |lock| lock.iter_network_names().any(|name| !map.has_network(name)));
        if let (Ok(lock), Err(_)) = (&lock, &subnet_assignments) {
            let orphaned = lock.assignments.iter().filter(|assignment| !map.has_network(assignment.network));
            orphaned_owners.extend(orphaned.map(|assignment| assignment.owner));
        }
        Self { map, lock, subnet_assignments, orphaned_owners, may_lack_network }
    }

    /// Returns the assignments that would result from `lock`, indexed by network and then by subnet.
    pub fn evaluate_lock_file(
        &self,
        lock: &LockFile<'a>,
        list_node_names: impl FnOnce() -> Vec<&'a str>,
    ) -> Result<Vec<Vec<SubnetAssignments<'a>>>> {
        build_subnet_assignments(&self.map, lock, list_node_names)
    }

    /// Fails if `node` may be on a network that the lock has and the map lacks. An unreadable lock
    /// may have such a network. `is_map_member` evaluates the map's own selector for `node`.
    pub fn check_missing_networks(&self, node: &'a str, is_map_member: impl FnOnce() -> bool) -> Result<()> {
        let Err(errors) = &self.subnet_assignments else { return Ok(()) };
        if self.orphaned_owners.contains(&Owner::new_node(node)) || (self.may_lack_network && is_map_member())
        {
            return Err(errors.clone());
        }
        Ok(())
    }

    pub fn get_lock_file(&self) -> Result<&LockFile<'a>> {
        self.lock.as_result()
    }

    /// Iterates over the lock file's entries; over none if it cannot be read.
    pub fn iter_locked_assignments(&self) -> impl Iterator<Item = AddressAssignment<'a>> {
        self.lock.iter().flat_map(|lock| &lock.assignments).copied()
    }

    /// Returns the assignments indexed by network and then by subnet.
    pub fn get_all_subnet_assignments(&self) -> Result<&[Vec<SubnetAssignments<'a>>]> {
        self.subnet_assignments.as_deref().map_err(Clone::clone)
    }

    pub fn get_subnet_assignments(
        &self,
        network_index: usize,
        subnet_index: usize,
    ) -> Result<&SubnetAssignments<'a>> {
        Ok(&self.get_all_subnet_assignments()?[network_index][subnet_index])
    }

    /// Iterates over all subnets; over none if the lock file is unusable.
    pub fn iter_subnet_assignments(&self) -> impl Iterator<Item = &SubnetAssignments<'a>> {
        self.subnet_assignments.iter().flatten().flatten()
    }

    /// Allocates an address to each host and member that has none. `members` has the node names of
    /// each network. Fails if a subnet has too few free addresses.
    pub fn allocate_addresses(&self, members: &[Vec<&'a str>]) -> Result<Allocation<'a>> {
        let mut allocation = Allocation::default();
        let mut errors = Diagnostics::default();
        for (network_index, subnets) in self.get_all_subnet_assignments()?.iter().enumerate() {
            let network = &self.map.networks[network_index];
            let hosts = network.hosts.iter().map(|host| Owner::new_host(host.value));
            let nodes = members[network_index].iter().map(|node| Owner::new_node(node));
            let hosts = hosts.filter(|_| !network.is_stale());
            let mut owners: Vec<_> = hosts.chain(nodes.filter(|_| network.allocate)).collect();
            owners.retain(|&owner| subnets.iter().any(|assignments| assignments.needs_address(owner)));
            owners.sort_by(|left, right| natord::compare(left.name, right.name).then(left.cmp(right)));
            let mut network_allocation = Vec::new();
            for (subnet, assignments) in network.subnets.iter().zip(subnets) {
                let result = allocate_in_subnet(network, subnet, assignments, &owners);
                network_allocation.push(errors.collect_errors(result).unwrap_or_default());
            }
            allocation.0.push(network_allocation);
        }
        errors.check_errors()?;
        Ok(allocation)
    }

    /// Returns the lock file's entries. Fails if it has a merge conflict.
    pub fn get_unconflicted_assignments(&self) -> Result<&[AddressAssignment<'a>]> {
        let lock = self.get_lock_file()?;
        check_merge_conflict(&self.map, lock)?;
        Ok(&lock.assignments)
    }

    /// Returns the lock file's `held` entries whose address occurs in `assignments`.
    pub fn find_superseded_held_addresses(
        &self,
        assignments: &[AddressAssignment<'a>],
    ) -> Vec<AddressAssignment<'a>> {
        let mut held: Vec<_> =
            self.iter_locked_assignments().filter(|entry| entry.owner.kind == OwnerKind::Held).collect();
        if !held.is_empty() {
            let assigned: HashSet<_> =
                assignments.iter().map(|entry| (entry.network, entry.address)).collect();
            held.retain(|entry| assigned.contains(&(entry.network, entry.address)));
        }
        held
    }

    /// Iterates over the valid fixed addresses that the lock file lacks. They are locked too, so that
    /// they do not change when the `fixed` entry is removed.
    pub fn iter_unlocked_fixed_assignments(&self) -> impl Iterator<Item = AddressAssignment<'a>> {
        let networks = self.map.networks.iter().zip(self.subnet_assignments.iter().flatten());
        let active_subnets =
            networks.filter(|(network, _)| !network.is_stale()).flat_map(|(_, subnets)| subnets);
        active_subnets.flat_map(|subnet| {
            let unlocked = subnet.assignments.iter().filter(|record| !record.is_locked);
            unlocked
                .map(|record| record.assignment)
                .filter(|assignment| subnet.find_by_owner(assignment.owner).is_ok())
        })
    }
}

/// Assigns the lowest free addresses of `subnet` to those of `owners` that need one, in order.
fn allocate_in_subnet<'a>(
    network: &Network<'a>,
    subnet: &Subnet,
    assignments: &SubnetAssignments,
    owners: &[Owner<'a>],
) -> Result<SubnetAllocation<'a>> {
    let pending: Vec<_> = owners.iter().copied().filter(|&owner| assignments.needs_address(owner)).collect();
    let mut allocation = SubnetAllocation::default();
    if pending.is_empty() {
        return Ok(allocation);
    }
    allocation.reserve(pending.len());
    let free_ranges = assignments.list_free_ranges(subnet, iter::empty());
    let free_addresses = free_ranges.into_iter().flat_map(AddressRange::iter_addresses);
    for (&owner, address) in pending.iter().zip(free_addresses) {
        allocation.insert(
            owner,
            AddressAssignment { network: network.name, address, owner, origin: network.origin },
        );
    }
    if allocation.len() < pending.len() {
        return Err(create_network_full_error(network, subnet, allocation.len(), &pending).into());
    }
    Ok(allocation)
}

fn build_subnet_assignments<'a>(
    map: &NetworkMap<'a>,
    lock: &LockFile<'a>,
    list_node_names: impl FnOnce() -> Vec<&'a str>,
) -> Result<Vec<Vec<SubnetAssignments<'a>>>> {
    let locked_by_network = group_by_subnet(map, lock)?;
    let service_addresses = collect_service_addresses(map);
    let mut machine_nodes = Vec::new();
    if let Some(lab) = &map.lab {
        // Classes are not loaded here, so only the selector's `nodes` applies.
        let nodes = list_node_names().into_iter().filter(|node| map.members.matches_node(node, |_| true));
        machine_nodes.extend(nodes.filter_map(|node| Some((node, lab.find_machine(node)?))));
    }
    let networks = map.networks.iter().zip(locked_by_network).map(|(network, locked_by_subnet)| {
        let subnets = network.subnets.iter().zip(locked_by_subnet);
        subnets
            .map(|(subnet, locked)| {
                SubnetAssignments::new(map, network, subnet, locked, &machine_nodes, &service_addresses)
            })
            .collect()
    });
    Ok(networks.collect())
}

/// Returns the entries of `lock`, indexed by network and then by subnet. Fails if no subnet of a network
/// with `per` contains one of its addresses.
fn group_by_subnet<'a>(
    map: &NetworkMap,
    lock: &LockFile<'a>,
) -> Result<Vec<Vec<Vec<AddressAssignment<'a>>>>> {
    let mut groups: Vec<_> =
        map.networks.iter().map(|network| vec![Vec::new(); network.subnets.len()]).collect();
    for &assignment in &lock.assignments {
        let Some(index) = map.find_locked_network_index(assignment.network, assignment.address) else {
            let definition = map.iter_definitions().find(|network| network.name == assignment.network);
            let cidr_origin = definition.map_or(Origin::BUILT_IN, |network| network.subnets[0].cidr.origin);
            return Err(create_outside_error(map.name, assignment, cidr_origin).into());
        };
        let subnet_index = map.networks[index].find_subnet_index_by_family(assignment.address).unwrap_or(0);
        groups[index][subnet_index].push(assignment);
    }
    Ok(groups)
}

/// Fails for each network that `lock` has and `map` lacks.
fn check_locked_network_names(map: &NetworkMap, lock: &LockFile) -> Result<()> {
    let subnets = lock.subnets.iter().map(|subnet| (subnet.network, subnet.cidr.network(), subnet.origin));
    let addresses = lock.assignments.iter().map(|entry| (entry.network, entry.address, entry.origin));
    let mut errors = FastIndexMap::default();
    for (name, address, origin) in subnets.chain(addresses).filter(|(name, ..)| !map.has_network(name)) {
        errors.entry(name).or_insert_with(|| create_missing_network_error(map, name, address, origin));
    }
    errors.into_values().collect::<Diagnostics>().check_errors()
}

fn check_merge_conflict(map: &NetworkMap, lock: &LockFile) -> Result<()> {
    let Some(marker_origin) = lock.conflict else { return Ok(()) };
    let error = Diagnostic::new_error(Code::LockConflict, "the lock file has an unresolved merge conflict")
        .with_origin(marker_origin);
    // The addresses in a contested subnet conflict too, but releasing the subnet resolves both.
    if !map.subnet_problems.contested_locks.is_empty() {
        let error =
            error.with_help("releasing one of the overlapping subnets keeps all other lines of both sides");
        return Err(iter::once(error).chain(map.subnet_problems.map_errors.clone()).collect());
    }
    let mut by_address = HashMap::default();
    for second in &lock.assignments {
        if let Some(first) = by_address.insert((second.network, second.address), second)
            && first.owner != second.owner
        {
            let help = format!(
                "to keep both sides, release the entry that is not in use yet: {} or {}",
                first.format_release_command(map.name),
                second.format_release_command(map.name)
            );
            let error = error
                .with_label(first.origin, format!("{} holds {}", first.owner, first.address))
                .with_label(second.origin, format!("also assigned to {}", second.owner));
            return Err(error.with_help(help).into());
        }
    }
    let help =
        "keep the lines of both sides and remove the markers; `reclassify net prune` releases stale entries";
    Err(error.with_help(help).into())
}

fn create_missing_network_error(
    map: &NetworkMap,
    old_name: &str,
    address: IpAddr,
    origin: Origin,
) -> Diagnostic {
    let new_name = map
        .iter_definitions()
        .find(|network| network.can_contain_address(address))
        .map(|network| network.name)
        .or_else(|| find_closest_match(old_name, map.iter_network_names()));
    let rename_command = format_net_command(&["rename", old_name, new_name.unwrap_or("NEW")]);
    let release_command = format_net_command(&["release", "--network", old_name, "--map", map.name]);
    let message =
        format!("the lock file has a network `{old_name}`, which the map `{}` does not define", map.name);
    Diagnostic::new_error(Code::LockWithoutNetwork, message).with_origin(origin).with_help(format!(
        "if it was renamed, run {rename_command}; if it was removed, run {release_command}"
    ))
}

fn create_network_full_error(
    network: &Network,
    subnet: &Subnet,
    free_count: usize,
    pending: &[Owner],
) -> Diagnostic {
    let needed_count = pending.len();
    let message = format!(
        "the network `{}` is full: {needed_count} needed, {free_count} free, {} short",
        network.name,
        needed_count - free_count
    );
    Diagnostic::new_error(Code::NetworkFull, message)
        .with_label(subnet.ranges[0].origin, format!("no free address for {}", pending[free_count]))
        .with_help("widen its `range` or `cidr`, or release the addresses of removed nodes with `reclassify net prune`")
}
