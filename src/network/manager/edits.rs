//! Computes the edits of `net lock` and `net prune`, and writes any [`LockEdit`] to the lock files.

use super::{AddressManager, AllocationMode, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::subnets::SubnetLock;
use crate::network::{AddressAssignment, LockEdit, NetworkMap};
use crate::util::sync::lock_mutex;

impl<'a> AddressManager<'_, 'a> {
    /// Writes the lock files that `edit` changes, and releases the directory lock.
    ///
    /// A non-empty `edit` fails without the directory lock: in a read-only [`AllocationMode`], or on
    /// a second call, when the cached lock files may be out of date.
    pub fn apply_lock_edit(&self, edit: &LockEdit<'a>) -> Result<()> {
        let directory_lock = lock_mutex(&self.state.directory_lock).take();
        if edit.is_empty() {
            return Ok(());
        }
        let Some(directory_lock) = directory_lock else {
            let message = "cannot write lock files: this process does not hold the lock on net_maps/";
            return Err(Diagnostic::new_error(Code::Io, message).into());
        };
        let mut lock_files = Vec::new();
        let edits_by_map = edit.group_by_map();
        for loaded in self.load_maps()? {
            let map_name = loaded.allocator.map.name;
            if let Some(map_edit) = edits_by_map.get(map_name) {
                lock_files.push((map_name, map_edit.apply_to_lock(loaded.allocator.get_lock_file()?)));
            }
        }
        self.state.directory.write_lock_files(&directory_lock, lock_files)
    }

    /// In [`AllocationMode::Allocate`], records the new addresses. Returns how many were recorded.
    pub fn write_locks(&self) -> Result<usize> {
        if self.state.mode != AllocationMode::Allocate {
            return Ok(0);
        }
        let edit = self.lock_new_addresses()?;
        self.apply_lock_edit(&edit)?;
        Ok(edit.locked.len())
    }

    /// Returns the edit that locks every unlocked subnet and address that can be computed.
    pub fn lock_new_addresses(&self) -> Result<LockEdit<'a>> {
        let mut edit = LockEdit::default();
        for loaded in self.load_maps()? {
            let map = &loaded.allocator.map;
            let mut unlocked = self.list_unlocked_assignments(loaded);
            let mut new_subnets: Vec<_> = map.iter_new_subnets().collect();
            if !new_subnets.is_empty() && self.get_allocation(loaded).is_err() {
                new_subnets.clear();
                unlocked
                    .retain(|assignment| !map.is_in_unlocked_subnet(assignment.network, assignment.address));
            }
            if !unlocked.is_empty() || !new_subnets.is_empty() {
                self.check_referenced_names(map).check_errors()?;
                edit.lock_subnets(map.name, new_subnets);
                edit.release_assignments(
                    map.name,
                    loaded.allocator.find_superseded_held_addresses(&unlocked),
                );
                edit.lock_assignments(map.name, unlocked);
            }
        }
        Ok(edit)
    }

    /// Returns the edit that releases the addresses of nodes and hosts that are no longer members,
    /// and the subnets without members.
    pub fn prune_addresses(&self, map_name: Option<&str>) -> Result<LockEdit<'a>> {
        let mut edit = LockEdit::default();
        for loaded in self.select_maps(map_name)? {
            let map = &loaded.allocator.map;
            // A misspelled class would make all its nodes appear stale.
            self.check_selector_classes(map).check_errors()?;
            self.get_network_members(loaded)?;
            edit.release_assignments(map.name, self.list_stale_assignments(loaded)?);
            edit.release_subnets(map.name, list_stale_subnets(map));
        }
        Ok(edit)
    }

    /// Returns the locked addresses whose owners are no longer members of their network.
    pub(super) fn list_stale_assignments(
        &self,
        loaded: &LoadedMap<'a>,
    ) -> Result<Vec<AddressAssignment<'a>>> {
        let mut assignments = Vec::new();
        for (network_index, subnets) in loaded.allocator.get_all_subnet_assignments()?.iter().enumerate() {
            let is_stale_network = loaded.allocator.map.networks[network_index].is_stale();
            let stale_assignments = subnets
                .iter()
                .flat_map(|subnet| &subnet.assignments)
                .filter(|record| record.is_locked && (!record.is_fixed || is_stale_network))
                .map(|record| record.assignment)
                .filter(|assignment| self.is_stale_owner(loaded, network_index, assignment.owner));
            assignments.extend(stale_assignments);
        }
        Ok(assignments)
    }
}

/// Returns the locked subnets whose value of `per` no member has.
pub(super) fn list_stale_subnets<'a>(map: &NetworkMap<'a>) -> Vec<SubnetLock<'a>> {
    let mut subnets = Vec::new();
    for network in map.networks.iter().filter(|network| network.is_stale()) {
        let locked_subnets = network.subnets.iter().filter(|subnet| subnet.lock_origin.is_some());
        subnets.extend(locked_subnets.map(|subnet| network.to_subnet_lock(subnet)));
    }
    subnets
}
