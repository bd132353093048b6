//! Collects the errors and warnings of the maps and lock files.

use std::sync::atomic::Ordering;

use foldhash::HashMap;

use super::edits::list_stale_subnets;
use super::{AddressManager, AllocationMode, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, format_count};
use crate::engine::classes::create_class_not_found_error;
use crate::network::subnets::SubnetLock;
use crate::network::{AddressAssignment, Network, NetworkMap, Owner, OwnerKind, format_net_command};

impl<'a> AddressManager<'_, 'a> {
    /// Returns the errors and then the warnings of all maps, regardless of earlier calls.
    pub fn collect_address_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = self.collect_address_errors();
        diagnostics.extend(self.collect_address_warnings());
        diagnostics.extend(
            self.load_maps()
                .unwrap_or_default()
                .iter()
                .flat_map(|loaded| self.warn_about_stale_entries(loaded)),
        );
        diagnostics
    }

    /// Returns every error of the maps and lock files, whether or not a node needs the address.
    pub fn collect_address_errors(&self) -> Diagnostics {
        let mut errors = Diagnostics::default();
        let maps = errors.collect_errors(self.load_maps()).unwrap_or_default();
        for loaded in maps {
            errors.extend(self.check_referenced_names(&loaded.allocator.map));
            let result = self.check_assignments(loaded, &mut errors);
            errors.collect_errors(result);
        }
        errors.extend(self.check_duplicate_networks(maps));
        errors.extend(self.check_link_settings(maps));
        errors
    }

    /// Returns the warnings about the maps and addresses that earlier calls used. Computes nothing
    /// new, so that a command for one node does not load the others.
    pub fn collect_address_warnings(&self) -> Diagnostics {
        let mut warnings = Diagnostics::default();
        let Some(Ok(loaded_maps)) = self.state.maps.get() else { return warnings };
        for loaded in &loaded_maps.maps {
            let map = &loaded.allocator.map;
            warnings.extend(map.warnings.clone());
            if loaded.was_previewed.load(Ordering::Relaxed) {
                let message = format!(
                    "some addresses of the map `{}` are a preview: they are not locked yet",
                    map.name
                );
                let warning = Diagnostic::new_warning(Code::AddressPreview, message);
                warnings.push(warning.with_help("`reclassify net lock` or `reclassify render` locks them"));
            }
            warnings.extend(self.detect_likely_rename(loaded));
            warnings.extend(detect_subnet_change(loaded));
        }
        warnings
    }

    /// Adds the errors of individual owners to `errors`. Fails on an error that affects the whole map.
    fn check_assignments(&self, loaded: &LoadedMap<'a>, errors: &mut Diagnostics) -> Result<()> {
        let subnets = loaded.allocator.get_all_subnet_assignments()?.iter().flatten();
        for (owner, owner_errors) in subnets.flat_map(|subnet| subnet.iter_errors()) {
            errors.extend(attribute_to_owner(owner_errors.clone(), owner));
        }
        self.get_network_members(loaded)?;
        self.get_allocation(loaded)?;
        if self.state.mode == AllocationMode::RequireLocked {
            errors.extend(loaded.allocator.map.iter_new_subnets().map(create_unlocked_subnet_error));
            for AddressAssignment { network, owner, origin, .. } in self.list_unlocked_assignments(loaded) {
                errors
                    .extend(attribute_to_owner(create_unlocked_address_error(network, origin).into(), owner));
            }
        }
        Ok(())
    }

    /// Rejects unknown names in `fixed` and `classes`: a typo there would silently change an address.
    pub(super) fn check_referenced_names(&self, map: &NetworkMap<'a>) -> Diagnostics {
        let mut errors = Diagnostics::default();
        for network in map.iter_definitions() {
            for AddressAssignment { owner, origin, .. } in
                network.subnets.iter().flat_map(|subnet| &subnet.fixed)
            {
                if owner.kind != OwnerKind::Node || self.nodes.has_node(owner.name) {
                    continue;
                }
                let message = format!(
                    "unknown name `{}` in `networks:{}:fixed`: expected a node name or an entry of `hosts`",
                    owner.name, network.name
                );
                let host_names = network.hosts.iter().map(|host| host.value);
                let error = Diagnostic::new_error(Code::NodeNotFound, message)
                    .with_origin(*origin)
                    .with_help("to exclude the address from allocation, use `reserved`")
                    .with_suggestion(owner.name, self.nodes.list_node_names().into_iter().chain(host_names));
                errors.push(error);
            }
        }
        errors.extend(self.check_selector_classes(map));
        errors
    }

    /// Rejects unknown names in the `classes` of `map` and of its networks.
    pub(super) fn check_selector_classes(&self, map: &NetworkMap<'a>) -> Diagnostics {
        let mut errors = Diagnostics::default();
        let Ok(catalog) = self.nodes.get_default_class_catalog() else { return errors };
        let selectors = map.iter_definitions().map(|network| &network.members).chain([&map.members]);
        for class in selectors.flat_map(|selector| selector.classes.iter().flatten()) {
            if catalog.find_by_name(class.value).is_none() {
                let error = create_class_not_found_error(class.value, catalog.get_name_index().clone());
                errors.push(error.with_origin(class.origin));
            }
        }
        errors
    }

    /// Rejects a node that is a member of two networks with the same name.
    fn check_duplicate_networks(&self, maps: &[LoadedMap<'a>]) -> Diagnostics {
        let mut errors = Diagnostics::default();
        if maps.len() < 2 {
            return errors;
        }
        let mut memberships = HashMap::default();
        for loaded in maps {
            let members = self.get_network_members(loaded).unwrap_or_default();
            for (network, nodes) in loaded.allocator.map.networks.iter().zip(members) {
                for node in nodes {
                    if let Some(previous) = memberships.insert((network.name, *node), network) {
                        errors.push(create_duplicate_network_error(previous, network).with_node(node));
                    }
                }
            }
        }
        errors
    }

    /// Returns one warning for the stale subnets of the map, and one for its stale addresses.
    fn warn_about_stale_entries(&self, loaded: &LoadedMap<'a>) -> Diagnostics {
        let map = &loaded.allocator.map;
        let mut warnings = Diagnostics::default();
        let mut add_warning = |count: String, origin, label: String| {
            let warning =
                Diagnostic::new_warning(Code::AddressStale, format!("{}.lock has {count}", map.name));
            warnings.push(warning.with_label(origin, label).with_help(
                "`reclassify net prune` lists and releases stale entries; after a rename, `reclassify net rename` keeps them",
            ));
        };
        let subnets = list_stale_subnets(map);
        if let Some(first) = subnets.first() {
            let label = format!("`{}` has no members", first.format_label());
            add_warning(format_count(subnets.len(), "stale subnet", "stale subnets"), first.origin, label);
        }
        let assignments = self.list_stale_assignments(loaded).unwrap_or_default();
        if let Some(first) = assignments.first() {
            let label = format!("{} no longer uses {}", first.owner, first.address);
            add_warning(
                format_count(assignments.len(), "stale address", "stale addresses"),
                first.origin,
                label,
            );
        }
        warnings
    }

    /// Warns if the lock file has a removed node, and a node without any locked address was allocated one.
    fn detect_likely_rename(&self, loaded: &LoadedMap<'a>) -> Option<Diagnostic> {
        let allocation = loaded.allocation.get()?.as_ref().ok()?;
        if allocation.is_empty() {
            return None;
        }
        let is_node = |assignment: &AddressAssignment| assignment.owner.kind == OwnerKind::Node;
        let mut locked_nodes = HashMap::default();
        for assignment in loaded.allocator.iter_locked_assignments().filter(is_node) {
            locked_nodes.entry(assignment.owner.name).or_insert(assignment);
        }
        let allocated_names = allocation.iter_all().filter(is_node).map(|assignment| assignment.owner.name);
        let new_name = allocated_names.filter(|name| !locked_nodes.contains_key(name)).min()?;
        let removed_nodes = locked_nodes.into_iter().filter(|(name, _)| !self.nodes.has_node(name));
        let (old_name, assignment) =
            removed_nodes.min_by_key(|&(name, _)| (strsim::levenshtein(name, new_name), name))?;
        let message =
            format!("node `{old_name}` was removed and `{new_name}` is new, so it gets new addresses");
        let rename_command = format_net_command(&["rename", old_name, new_name]);
        let help = format!(
            "if it was renamed, {rename_command} restores its addresses; otherwise `reclassify net prune` releases them"
        );
        Some(
            Diagnostic::new_warning(Code::LikelyRename, message)
                .with_origin(assignment.origin)
                .with_help(help),
        )
    }
}

/// Warns if a node was allocated an address while it has a locked one in another subnet of that network.
fn detect_subnet_change<'a>(loaded: &LoadedMap<'a>) -> Option<Diagnostic> {
    let map = &loaded.allocator.map;
    let allocation = loaded.allocation.get()?.as_ref().ok()?;
    if allocation.is_empty() || map.templates.is_empty() {
        return None;
    }
    let get_key = |entry: AddressAssignment<'a>| (entry.network, entry.owner.name, entry.address.is_ipv4());
    let nodes = allocation.iter_all().filter(|entry| entry.owner.kind == OwnerKind::Node);
    let allocated: HashMap<_, _> = nodes.map(|entry| (get_key(entry), entry)).collect();
    let mut locked =
        loaded.allocator.iter_locked_assignments().filter(|entry| entry.owner.kind == OwnerKind::Node);
    let (old, new) = locked.find_map(|old| Some((old, *allocated.get(&get_key(old))?)))?;
    let get_value = |entry: AddressAssignment| {
        map.networks[map.find_locked_network_index(entry.network, entry.address)?].per_value
    };
    let rename_command = format_net_command(&["rename", get_value(old)?, get_value(new)?, "--map", map.name]);
    let message =
        format!("{} is in another subnet of `{}` now, so it gets a new address", old.owner, old.network);
    let warning = Diagnostic::new_warning(Code::LikelyRename, message)
        .with_label(old.origin, format!("replaced by {}", new.address))
        .with_help(format!(
            "if only the value was renamed, {rename_command} restores the subnet; otherwise `reclassify net prune` releases the old address"
        ));
    Some(warning)
}

pub(super) fn create_unlocked_subnet_error(subnet: SubnetLock) -> Diagnostic {
    Diagnostic::new_error(
        Code::AddressUnlocked,
        format!("a subnet of `{}` is not locked yet", subnet.network),
    )
    .with_label(subnet.origin, format!("for `{}`", subnet.format_label()))
    .with_help("run `reclassify net lock`, and commit net_maps/")
}

fn attribute_to_owner(errors: Diagnostics, owner: Owner) -> Diagnostics {
    if owner.kind == OwnerKind::Node { errors.with_node(owner.name) } else { errors }
}

pub(super) fn create_unlocked_address_error(network: &str, origin: Origin) -> Diagnostic {
    Diagnostic::new_error(Code::AddressUnlocked, format!("an address on `{network}` is not locked yet"))
        .with_origin(origin)
        .with_help("run `reclassify net lock`, and commit net_maps/")
}

pub(super) fn create_duplicate_network_error(first: &Network, second: &Network) -> Diagnostic {
    let message = format!("duplicate network `{}`: two maps define it for the same node", first.name);
    Diagnostic::new_error(Code::NetworkTwice, message)
        .with_origin(second.origin)
        .with_label(first.origin, "first defined here")
        .with_help("restrict the `nodes` or `classes` of one map")
}
