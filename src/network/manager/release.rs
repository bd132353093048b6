//! Computes the edit of `net release`.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::subnet_edits::{matches_subnet_name, select_released_subnets};
use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::{
    AddressAllocator, AddressAssignment, LockEdit, NetworkMap, Owner, OwnerKind, format_net_command,
};

/// Selects the lock file entries that meet all of its conditions.
#[derive(Debug)]
pub struct ReleaseFilter<'r> {
    /// Owner names, addresses, subnets or values of `per`. An empty list matches every entry.
    pub names: &'r [String],
    pub network: Option<&'r str>,
    pub map: Option<&'r str>,
    /// Match only addresses that have more than one owner.
    pub contested: bool,
    /// Match only addresses outside the subnets of their network.
    pub outside: bool,
}

impl ReleaseFilter<'_> {
    fn select_assignments<'a>(&self, allocator: &AddressAllocator<'a>) -> Result<Vec<AddressAssignment<'a>>> {
        let mut assignments = allocator.get_lock_file()?.assignments.clone();
        if let Some(network) = self.network {
            assignments.retain(|assignment| assignment.network == network);
        }
        if !self.names.is_empty() {
            assignments.retain(|assignment| self.names.iter().any(|name| matches_name(assignment, name)));
        }
        if self.contested {
            let owners = group_owners_by_address(allocator);
            assignments.retain(|assignment| owners[&(assignment.network, assignment.address)].len() > 1);
        }
        if self.outside {
            assignments.retain(|assignment| !is_inside_network(&allocator.map, assignment));
        }
        Ok(assignments)
    }

    /// Rejects an edit that spans several maps. Nodes selected by name are exempt: a node name is
    /// global, whereas two maps may each define a network `mgmt` or a host `k3s_api`.
    fn check_single_map(&self, edit: &LockEdit) -> Result<()> {
        let is_named_node =
            |owner: Owner| owner.kind == OwnerKind::Node && self.names.iter().any(|name| name == owner.name);
        edit.check_single_map(is_named_node)
    }

    /// `name` is the first of `names` that matches no entry, if any.
    fn create_no_match_error(&self, maps: &[&LoadedMap], name: Option<&str>) -> Diagnostic {
        let contested = if self.contested { "contested " } else { "" };
        let outside = if self.outside { "out-of-network " } else { "" };
        let name_clause = name.map_or_default(|name| format!(" for `{name}`"));
        let network_clause = self.network.map_or_default(|network| format!(" on `{network}`"));
        let message =
            format!("no lock file has any {contested}{outside}address{name_clause}{network_clause}");
        let error = Diagnostic::new_error(Code::NotInLock, message);

        let assignments = maps.iter().flat_map(|loaded| loaded.allocator.iter_locked_assignments());
        let (networks, owners): (Vec<_>, Vec<_>) =
            assignments.map(|assignment| (assignment.network, assignment.owner.name)).unzip();
        match (name, self.network) {
            (_, Some(network)) if !networks.contains(&network) => error.with_suggestion(network, networks),
            (Some(name), _) if networks.contains(&name) => {
                let command = format_net_command(&["release", "--network", name]);
                error.with_help(format!("to release a whole network, run {command}"))
            }
            (Some(name), _) if !owners.contains(&name) => error.with_suggestion(name, owners),
            _ => error,
        }
    }
}

impl<'a> AddressManager<'_, 'a> {
    /// Returns the edit that releases the entries that match `filter`, even if their owners exist.
    /// In a lock file with a merge conflict, the other entries of both sides are retained.
    pub fn release_addresses(&self, filter: &ReleaseFilter) -> Result<LockEdit<'a>> {
        let maps = self.select_maps(filter.map)?;
        let mut edit = LockEdit::default();
        for loaded in &maps {
            let map_name = loaded.allocator.map.name;
            let (subnets, mut contained_assignments) = select_released_subnets(filter, &loaded.allocator)?;
            let assignments = filter.select_assignments(&loaded.allocator)?;
            let mut keys: HashSet<_> = assignments.iter().map(AddressAssignment::get_sort_key).collect();
            contained_assignments.retain(|assignment| keys.insert(assignment.get_sort_key()));
            edit.release_subnets(map_name, subnets);
            edit.release_assignments(map_name, assignments.into_iter().chain(contained_assignments));
        }
        let is_matched = |name: &str| {
            edit.released.iter().any(|line| matches_name(&line.assignment, name))
                || edit.released_subnets.iter().any(|line| matches_subnet_name(&line.subnet, name))
        };
        let unmatched_name = filter.names.iter().map(String::as_str).find(|name| !is_matched(name));
        if unmatched_name.is_some() || edit.is_empty() {
            return Err(filter.create_no_match_error(&maps, unmatched_name).into());
        }
        filter.check_single_map(&edit)?;
        Ok(edit)
    }
}

/// Whether `name` is the owner name or the address of `assignment`.
fn matches_name(assignment: &AddressAssignment, name: &str) -> bool {
    assignment.owner.name == name || name.parse::<IpAddr>() == Ok(assignment.address)
}

fn is_inside_network(map: &NetworkMap, assignment: &AddressAssignment) -> bool {
    map.find_containing_subnet(assignment.network, assignment.address).is_some()
}

/// Returns the owners that the lock file, `fixed` and the lab assign to each (network, address) pair.
fn group_owners_by_address<'a>(
    allocator: &AddressAllocator<'a>,
) -> HashMap<(&'a str, IpAddr), HashSet<Owner<'a>>> {
    let subnets = allocator.map.networks.iter().flat_map(|network| &network.subnets);
    let fixed = subnets.flat_map(|subnet| &subnet.fixed).copied();
    let records = allocator.iter_subnet_assignments().flat_map(|subnet| &subnet.assignments);
    let effective = records.map(|record| record.assignment);
    let mut owners = HashMap::<_, HashSet<_>>::default();
    for assignment in allocator.iter_locked_assignments().chain(fixed).chain(effective) {
        owners.entry((assignment.network, assignment.address)).or_default().insert(assignment.owner);
    }
    owners
}
