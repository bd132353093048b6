//! Computes the results that depend on all nodes: the members of each network and the new addresses.

use std::cell::OnceCell;

use super::validation::create_unlocked_subnet_error;
use super::{AddressManager, AllocationMode, LoadedMap, NodeDirectory};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::classes::Lineage;
use crate::network::{AddressAssignment, Allocation, NetworkMap, Owner, OwnerKind};

/// The classes of one node, which are loaded on first use.
pub(super) struct LazyLineage<'l, 'a> {
    nodes: &'l dyn NodeDirectory<'a>,
    node: &'l str,
    lineage: OnceCell<Result<Lineage<'a>>>,
}

impl<'l, 'a> LazyLineage<'l, 'a> {
    pub fn new(nodes: &'l dyn NodeDirectory<'a>, node: &'l str) -> Self {
        Self { nodes, node, lineage: OnceCell::new() }
    }

    pub fn require(&self) -> Result<&Lineage<'a>> {
        self.lineage.get_or_init(|| self.nodes.build_node_lineage(self.node)).as_result()
    }

    /// Returns `None` if the classes fail to load.
    pub fn get(&self) -> Option<&Lineage<'a>> {
        self.require().ok()
    }

    /// Fails if the classes were needed and failed to load.
    fn check_errors(self) -> Result<()> {
        self.lineage.into_inner().transpose().map(drop)
    }
}

impl<'i, 'a> AddressManager<'i, 'a> {
    /// Returns the maps of which `node` is a member, each with the indexes of its networks there.
    pub(super) fn list_node_memberships(
        &self,
        node: &'a str,
        lineage: &Lineage,
    ) -> Result<Vec<(&'i LoadedMap<'a>, Vec<usize>)>> {
        let loaded_maps = self.get_loaded_maps()?;
        self.check_failed_maps(node, |map| {
            map.members.matches_node(node, |class| lineage.inherits_class(class))
        })?;
        let mut memberships = Vec::new();
        for map_index in loaded_maps.selectors.list_candidates(node, || Some(lineage)) {
            let loaded = &loaded_maps.maps[map_index];
            let map = &loaded.allocator.map;
            check_node_has_subnets(map, node)?;
            let network_indexes = map.list_node_networks(node, || Some(lineage));
            let mut subnets =
                network_indexes.iter().flat_map(|&index| map.networks[index].iter_unlocked_subnets());
            if let Some(subnet) = subnets.next() {
                if self.state.mode == AllocationMode::RequireLocked {
                    return Err(create_unlocked_subnet_error(subnet).into());
                }
                self.record_preview(loaded);
            }
            drop(subnets);
            memberships.push((loaded, network_indexes));
        }
        Ok(memberships)
    }

    /// Returns each map in which `node` is a member of the network `name`, with that network's index.
    pub(super) fn list_named_memberships(
        &self,
        node: &'a str,
        name: &str,
    ) -> Result<Vec<(&'i LoadedMap<'a>, usize)>> {
        let loaded_maps = self.get_loaded_maps()?;
        self.check_failed_maps(node, |_| false)?;
        let lineage = LazyLineage::new(self.nodes, node);
        let mut memberships = Vec::new();
        for map_index in loaded_maps.selectors.list_candidates(node, || lineage.get()) {
            let loaded = &loaded_maps.maps[map_index];
            let index = self.find_member_network(&loaded.allocator.map, name, node)?;
            memberships.extend(index.map(|index| (loaded, index)));
        }
        Ok(memberships)
    }

    /// Returns the index of the network named `name` of which `node` is a member.
    pub(super) fn find_member_network(
        &self,
        map: &NetworkMap<'a>,
        name: &str,
        node: &str,
    ) -> Result<Option<usize>> {
        let indexes = map.list_network_indexes(name);
        if indexes.len() == 1 && map.networks[indexes.start].per.is_none() {
            return Ok(self.is_network_member(map, indexes.start, node)?.then_some(indexes.start));
        }
        if !map.has_network(name) {
            return Ok(None);
        }
        check_node_has_subnets(map, node)?;
        Ok(self.list_member_networks(map, node)?.into_iter().find(|index| indexes.contains(index)))
    }

    /// Fails if `node` may be on a network of a map whose lock file is unusable. Skipped in
    /// [`AllocationMode::Placeholder`]: the commands that repair a lock file must render nodes.
    fn check_failed_maps(&self, node: &'a str, is_map_member: impl Fn(&NetworkMap) -> bool) -> Result<()> {
        if self.state.mode == AllocationMode::Placeholder {
            return Ok(());
        }
        let loaded_maps = self.get_loaded_maps()?;
        for &index in &loaded_maps.failed_map_indexes {
            let allocator = &loaded_maps.maps[index].allocator;
            allocator.check_missing_networks(node, || is_map_member(&allocator.map))?;
        }
        Ok(())
    }

    fn is_network_member(&self, map: &NetworkMap, network_index: usize, node: &str) -> Result<bool> {
        let lineage = LazyLineage::new(self.nodes, node);
        let inherits_class = |class: &str| lineage.get().is_some_and(|lineage| lineage.inherits_class(class));
        let selectors = [&map.members, &map.networks[network_index].members];
        let is_member = selectors.iter().all(|selector| selector.matches_node(node, inherits_class));
        lineage.check_errors()?;
        Ok(is_member)
    }

    /// Returns the indexes of the networks of `map` of which `node` is a member.
    fn list_member_networks(&self, map: &NetworkMap<'a>, node: &str) -> Result<Vec<usize>> {
        let lineage = LazyLineage::new(self.nodes, node);
        let network_indexes = map.list_node_networks(node, || lineage.get());
        lineage.check_errors()?;
        Ok(network_indexes)
    }

    /// Returns the sorted names of a superset of the members of the map with the index `map_index`.
    fn get_candidate_nodes(&self, map_index: usize) -> Result<&'i [&'a str]> {
        let loaded_maps = self.get_loaded_maps()?;
        let nodes_by_map = loaded_maps.candidate_nodes.get_or_init(|| {
            let nodes = self.nodes.list_node_names();
            let maps_by_node = self.state.settings.jobs.map_items(&nodes, |&node| {
                let lineage = LazyLineage::new(self.nodes, node);
                loaded_maps.selectors.list_candidates(node, || lineage.get())
            });
            let mut nodes_by_map = vec![Vec::new(); loaded_maps.maps.len()];
            for (node, map_indexes) in nodes.into_iter().zip(maps_by_node) {
                for map_index in map_indexes {
                    nodes_by_map[map_index].push(node);
                }
            }
            nodes_by_map
        });
        Ok(&nodes_by_map[map_index])
    }

    /// Returns the sorted member names of each network. Fails if a selector needs the classes of a
    /// node and they cannot be loaded.
    pub(super) fn get_network_members<'m>(&self, loaded: &'m LoadedMap<'a>) -> Result<&'m [Vec<&'a str>]> {
        let members = loaded.members.get_or_init(|| self.compute_network_members(loaded));
        members.as_deref().map_err(Clone::clone)
    }

    fn compute_network_members(&self, loaded: &LoadedMap<'a>) -> Result<Vec<Vec<&'a str>>> {
        let map = &loaded.allocator.map;
        map.subnet_problems.membership_errors.clone().check_errors()?;
        let nodes = self.get_candidate_nodes(loaded.index)?;
        let networks_by_node =
            self.state.settings.jobs.map_items(nodes, |&node| self.list_member_networks(map, node));
        let mut members = vec![Vec::new(); map.networks.len()];
        let mut errors = Diagnostics::default();
        for (&node, network_indexes) in nodes.iter().zip(networks_by_node) {
            for network_index in errors.collect_errors(network_indexes).unwrap_or_default() {
                members[network_index].push(node);
            }
        }
        errors.check_errors()?;
        Ok(members)
    }

    /// Returns the addresses of all members and hosts that have no locked or fixed address.
    pub(super) fn get_allocation<'m>(&self, loaded: &'m LoadedMap<'a>) -> Result<&'m Allocation<'a>> {
        let allocation = loaded.allocation.get_or_init(|| {
            let members = self
                .get_network_members(loaded)
                .map_err(|errors| create_unknown_membership_error(&loaded.allocator.map, &errors[0]))?;
            loaded.allocator.map.check_supernet_capacity()?;
            loaded.allocator.allocate_addresses(members)
        });
        allocation.as_result()
    }

    /// Whether `owner` is no longer a member of the network. If the members cannot be computed, a
    /// node is stale only if it does not exist.
    pub(super) fn is_stale_owner(&self, loaded: &LoadedMap<'a>, network_index: usize, owner: Owner) -> bool {
        let network = &loaded.allocator.map.networks[network_index];
        match owner.kind {
            _ if network.is_stale() => true,
            OwnerKind::Node if !network.allocate => true,
            OwnerKind::Held => false,
            OwnerKind::Host => !network.has_host(owner.name),
            OwnerKind::Node => match loaded.members.get_or_init(|| self.compute_network_members(loaded)) {
                Ok(members) => members[network_index].binary_search(&owner.name).is_err(),
                Err(_) => !self.nodes.has_node(owner.name),
            },
        }
    }

    /// Returns the fixed addresses that the lock file lacks and, if allocation succeeds, the new ones.
    pub(super) fn list_unlocked_assignments(&self, loaded: &LoadedMap<'a>) -> Vec<AddressAssignment<'a>> {
        let allocated = self.get_allocation(loaded).into_iter().flat_map(Allocation::iter_all);
        loaded.allocator.iter_unlocked_fixed_assignments().chain(allocated).collect()
    }
}

/// Fails if `node` is a member of a network with `per`, and has no subnet there.
fn check_node_has_subnets(map: &NetworkMap, node: &str) -> Result<()> {
    map.subnet_problems.errors_by_node.get(node).map_or(Ok(()), |errors| Err(errors.clone()))
}

fn create_unknown_membership_error(map: &NetworkMap, cause: &Diagnostic) -> Diagnostic {
    let node = cause.node.as_deref().unwrap_or_default();
    let reason = if map.subnet_problems.membership_errors.is_empty() {
        format!("the classes of node `{node}` failed to load")
    } else {
        format!("the subnet of node `{node}` is unknown")
    };
    let message = format!("cannot allocate addresses in network map `{}`: {reason}", map.name);
    let origin = cause.labels.first().map_or(Origin::BUILT_IN, |label| label.origin);
    Diagnostic::new_error(Code::MembershipUnknown, message)
        .with_label(origin, &cause.message)
        .with_help(format!("fix node `{node}` first"))
}
