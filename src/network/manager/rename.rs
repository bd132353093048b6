//! Computes the edit of `net rename`, which moves addresses to the new name of a node, host or network,
//! and subnets to the new name of a value of `per`.
//!
//! The user renames in the inventory first, so that a misspelled new name can be rejected.

use foldhash::HashSet;

use super::subnet_edits::rename_per_value;
use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::network::subnets::SubnetLock;
use crate::network::{AddressAllocator, AddressAssignment, LockEdit, Owner, OwnerKind, format_net_command};

impl<'a> AddressManager<'_, 'a> {
    /// Returns the edit that moves the entries of `old_name` to `new_name`. Fails if none can move.
    pub fn rename_address_owner(
        &self,
        old_name: &str,
        new_name: &'a str,
        map_name: Option<&str>,
    ) -> Result<LockEdit<'a>> {
        let maps = self.select_maps(map_name)?;
        let mut edit = LockEdit::default();
        let mut last_rejection = None;
        for loaded in &maps {
            let assignments = loaded.allocator.get_unconflicted_assignments()?;
            if let Some(error) = rename_per_value(&loaded.allocator, old_name, new_name, &mut edit)? {
                last_rejection = Some(error);
            }
            if let Err(error) = rename_network(&loaded.allocator, old_name, new_name, &mut edit) {
                last_rejection = Some(error);
            }
            for assignment in assignments {
                if assignment.owner.name == old_name
                    && assignment.owner.kind != OwnerKind::Held
                    && let Some(error) = self.rename_owner(loaded, *assignment, new_name, &mut edit)?
                {
                    last_rejection = Some(error);
                }
            }
        }
        if edit.is_empty() {
            return Err(last_rejection.unwrap_or_else(|| create_unknown_name_error(&maps, old_name)).into());
        }
        Ok(edit)
    }

    /// Moves `assignment` to `new_name`, replacing any address that is locked for `new_name`.
    /// Returns the reason if it rejects the move.
    fn rename_owner(
        &self,
        loaded: &LoadedMap<'a>,
        assignment: AddressAssignment<'a>,
        new_name: &'a str,
        edit: &mut LockEdit<'a>,
    ) -> Result<Option<Diagnostic>> {
        let map = &loaded.allocator.map;
        let AddressAssignment { owner: old_owner, address, origin, .. } = assignment;
        let new_owner = Owner { name: new_name, ..old_owner };
        let subnets_by_network = loaded.allocator.get_all_subnet_assignments()?;
        let Some(network_index) = map.find_locked_network_index(assignment.network, address) else {
            return Ok(None);
        };
        let network = &map.networks[network_index];

        let is_node = old_owner.kind == OwnerKind::Node;
        let old_owner_exists =
            if is_node { self.nodes.has_node(old_owner.name) } else { network.has_host(old_owner.name) };
        if old_owner_exists {
            let error = create_rename_error(format!("{old_owner} still exists"), origin);
            return Ok(Some(error.with_help("rename it in the inventory first, and then run this again")));
        }
        let is_new_owner_member = if is_node {
            self.find_member_network(map, network.name, self.nodes.require_node_name(new_name)?)?.is_some()
        } else {
            network.has_host(new_name)
        };
        if !is_new_owner_member {
            let message = format!("{new_owner} is not a member of any network of {old_owner}");
            return Ok(Some(create_rename_error(message, origin)));
        }

        let subnet =
            &subnets_by_network[network_index][network.find_subnet_index_by_family(address).unwrap_or(0)];
        let records = subnet.assignments.iter().filter(|record| record.assignment.owner == new_owner);
        if let Some(fixed) =
            records.clone().find(|record| record.is_fixed && record.assignment.address != address)
        {
            let error = create_rename_error(format!("{new_owner} has a different fixed address"), origin);
            return Ok(Some(error.with_origin(fixed.assignment.origin)));
        }
        let replaced = records.filter(|record| record.is_locked).map(|record| record.assignment);
        edit.release_assignments(map.name, replaced.chain([assignment]));
        edit.lock_assignments(map.name, [AddressAssignment { owner: new_owner, ..assignment }]);
        Ok(None)
    }
}

/// Moves all entries of the network `old_name`, if there are any, to the network `new_name`.
fn rename_network<'a>(
    allocator: &AddressAllocator<'a>,
    old_name: &str,
    new_name: &'a str,
    edit: &mut LockEdit<'a>,
) -> Result<(), Diagnostic> {
    let map = &allocator.map;
    let list_entries = |name: &str| {
        let subnets = allocator.lock.iter().flat_map(|lock| &lock.subnets).copied();
        let subnets: Vec<_> = subnets.filter(|subnet| subnet.network == name).collect();
        let assignments: Vec<_> =
            allocator.iter_locked_assignments().filter(|entry| entry.network == name).collect();
        let first_subnet = subnets.first().map(|subnet| (subnet.cidr.network(), subnet.origin));
        let first_entry = assignments.first().map(|entry| (entry.address, entry.origin)).or(first_subnet);
        first_entry.map(|first_entry| (first_entry, subnets, assignments))
    };
    let Some(((address, origin), subnets, assignments)) = list_entries(old_name) else { return Ok(()) };
    let Some(new_network) = map.iter_definitions().find(|network| network.name == new_name) else {
        let candidates = map.iter_network_names().filter(|name| *name != old_name);
        return Err(create_rename_error(
            format!("the map `{}` has no network `{new_name}`", map.name),
            origin,
        )
        .with_help("rename it in the map first, and then run this again")
        .with_suggestion(new_name, candidates));
    };
    let is_in_new_network = new_network.can_contain_address(address);
    if old_name == new_name || (map.has_network(old_name) && !is_in_new_network) {
        let message = format!("the map `{}` still has the network `{old_name}`", map.name);
        return Err(create_rename_error(message, origin));
    }
    if let Some(((_, existing_origin), ..)) = list_entries(new_name) {
        let message = format!("the lock file has addresses of both `{old_name}` and `{new_name}`");
        let release_command = format_net_command(&["release", "--network", new_name, "--map", map.name]);
        return Err(create_rename_error(message, origin)
            .with_origin(existing_origin)
            .with_help(format!("to release those of `{new_name}`, run {release_command}")));
    }
    let renamed = assignments.iter().map(|&assignment| AddressAssignment { network: new_name, ..assignment });
    edit.release_assignments(map.name, assignments.iter().copied());
    edit.lock_assignments(map.name, renamed);
    edit.release_subnets(map.name, subnets.iter().copied());
    edit.lock_subnets(map.name, subnets.into_iter().map(|subnet| SubnetLock { network: new_name, ..subnet }));
    Ok(())
}

fn create_rename_error(message: String, origin: Origin) -> Diagnostic {
    Diagnostic::new_error(Code::CannotRename, message).with_origin(origin)
}

fn create_unknown_name_error(maps: &[&LoadedMap], name: &str) -> Diagnostic {
    let assignments = maps.iter().flat_map(|loaded| loaded.allocator.iter_locked_assignments());
    let candidates: HashSet<_> =
        assignments.flat_map(|assignment| [assignment.network, assignment.owner.name]).collect();
    Diagnostic::new_error(Code::NotInLock, format!("no lock file has a node, host or network `{name}`"))
        .with_suggestion(name, candidates)
}
