//! The parts of `net release` and `net rename` that concern subnets allocated from a supernet.

use foldhash::HashSet;
use ipnet::IpNet;

use super::ReleaseFilter;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::subnets::SubnetLock;
use crate::network::{
    AddressAllocator, AddressAssignment, LockEdit, LockFile, Network, OwnerKind, format_net_command,
};

/// Whether `name` is the value of `per` or the CIDR of `subnet`.
pub(super) fn matches_subnet_name(subnet: &SubnetLock, name: &str) -> bool {
    subnet.per_value == Some(name) || name.parse::<IpNet>() == Ok(subnet.cidr)
}

/// Returns the locked subnets that match `filter`, and the addresses that are released with them.
pub(super) fn select_released_subnets<'a>(
    filter: &ReleaseFilter,
    allocator: &AddressAllocator<'a>,
) -> Result<(Vec<SubnetLock<'a>>, Vec<AddressAssignment<'a>>)> {
    let map = &allocator.map;
    let lock = allocator.get_lock_file()?;
    let to_keys = |subnets: &[SubnetLock<'a>]| subnets.iter().map(SubnetLock::get_sort_key).collect();
    let contested_keys: HashSet<_> = to_keys(&map.subnet_problems.contested_locks);
    let outdated_keys: HashSet<_> = to_keys(&map.subnet_problems.outdated_locks);
    let (released, retained): (Vec<SubnetLock>, Vec<_>) = lock.subnets.iter().partition(|subnet| {
        filter.network.is_none_or(|network| network == subnet.network)
            && (filter.names.is_empty() || filter.names.iter().any(|name| matches_subnet_name(subnet, name)))
            && (!filter.contested || contested_keys.contains(&subnet.get_sort_key()))
            && (!filter.outside || outdated_keys.contains(&subnet.get_sort_key()))
    });
    let retained_blocks: HashSet<_> = retained.iter().map(|subnet| (subnet.network, subnet.cidr)).collect();
    let sorted_assignments = SortedAssignments::new(lock);
    let mut assignments = Vec::new();
    for subnet in &released {
        let contained = sorted_assignments.get_contained(subnet.network, subnet.cidr).iter().copied();
        if !retained_blocks.contains(&(subnet.network, subnet.cidr)) {
            assignments.extend(contained);
        } else if let Some(network) = map.find_network_by_value(subnet.network, subnet.per_value) {
            // Two branches gave the block to different values, so only this value's nodes leave it.
            assignments.extend(contained.filter(|assignment| is_member(network, assignment)));
        }
    }
    Ok((released, assignments))
}

/// Moves the locked subnets of `old_value` to `new_value`, and releases those that `new_value` got
/// meanwhile. Returns the reason if it rejects the move of a subnet.
pub(super) fn rename_per_value<'a>(
    allocator: &AddressAllocator<'a>,
    old_value: &str,
    new_value: &'a str,
    edit: &mut LockEdit<'a>,
) -> Result<Option<Diagnostic>> {
    let map = &allocator.map;
    let lock = allocator.get_lock_file()?;
    let sorted_assignments = SortedAssignments::new(lock);
    let mut last_rejection = None;
    for &subnet in lock.subnets.iter().filter(|subnet| subnet.per_value == Some(old_value)) {
        map.subnet_problems.membership_errors.clone().check_errors()?;
        let create_error =
            |message| Diagnostic::new_error(Code::CannotRename, message).with_origin(subnet.origin);
        let has_members = |value| {
            let network = map.find_network_by_value(subnet.network, Some(value));
            network.is_some_and(|network| !network.is_stale())
        };
        if has_members(old_value) {
            let error = create_error(format!("`{}` still has members", subnet.format_label()));
            last_rejection =
                Some(error.with_help("change the parameter in the inventory first, and then run this again"));
            continue;
        }
        let renamed = SubnetLock { per_value: Some(new_value), ..subnet };
        let has_unallocated_members =
            map.subnet_problems.unallocated_values.contains(&(subnet.network, new_value));
        if !has_members(new_value) && !has_unallocated_members {
            last_rejection = Some(create_error(format!("`{}` has no members", renamed.format_label())));
            continue;
        }
        let replaced = lock.subnets.iter().find(|other| {
            (other.network, other.per_value) == (subnet.network, Some(new_value))
                && other.cidr.addr().is_ipv4() == subnet.cidr.addr().is_ipv4()
        });
        if let Some(&replaced) = replaced {
            let old_assignments = sorted_assignments.get_contained(subnet.network, subnet.cidr);
            let new_assignments = sorted_assignments.get_contained(subnet.network, replaced.cidr);
            check_replaced_subnet(map.name, replaced, old_assignments, new_assignments)?;
            edit.release_subnets(map.name, [replaced]);
            edit.release_assignments(map.name, new_assignments.iter().copied());
        }
        edit.release_subnets(map.name, [subnet]);
        edit.lock_subnets(map.name, [renamed]);
    }
    Ok(last_rejection)
}

/// Fails if a node has an address in `replaced` and none in the old subnet, since it would lose it.
fn check_replaced_subnet(
    map_name: &str,
    replaced: SubnetLock,
    old_assignments: &[AddressAssignment],
    new_assignments: &[AddressAssignment],
) -> Result<()> {
    let old_owners: HashSet<_> = old_assignments.iter().map(|old| old.owner).collect();
    let mut nodes = new_assignments.iter().filter(|new| new.owner.kind == OwnerKind::Node);
    let Some(other) = nodes.find(|new| !old_owners.contains(&new.owner)) else { return Ok(()) };
    let command = format_net_command(&["release", replaced.per_value.unwrap_or_default(), "--map", map_name]);
    let message =
        format!("`{}` has its own subnet, in which {} has an address", replaced.format_label(), other.owner);
    let error = Diagnostic::new_error(Code::CannotRename, message)
        .with_origin(replaced.origin)
        .with_origin(other.origin);
    Err(error.with_help(format!("if that subnet is not in use, run {command} first")).into())
}

fn is_member(network: &Network, assignment: &AddressAssignment) -> bool {
    assignment.owner.kind == OwnerKind::Node && network.members.matches_node(assignment.owner.name, |_| true)
}

/// The addresses of a lock file, sorted by network and address.
struct SortedAssignments<'a>(Vec<AddressAssignment<'a>>);

impl<'a> SortedAssignments<'a> {
    /// Empty if `lock` has no subnet.
    fn new(lock: &LockFile<'a>) -> Self {
        let mut assignments = if lock.subnets.is_empty() { Vec::new() } else { lock.assignments.clone() };
        assignments.sort_by_key(|assignment| (assignment.network, assignment.address));
        Self(assignments)
    }

    fn get_contained(&self, network: &str, cidr: IpNet) -> &[AddressAssignment<'a>] {
        let start = self.0.partition_point(|item| (item.network, item.address) < (network, cidr.network()));
        let end = self.0.partition_point(|item| (item.network, item.address) <= (network, cidr.broadcast()));
        &self.0[start..end]
    }
}
