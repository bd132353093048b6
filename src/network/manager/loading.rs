//! Reads the maps and lock files, and resolves the parameters that select a node's subnets.

use std::sync::OnceLock;

use bumpalo::Bump;
use foldhash::HashMap;

use super::membership::LazyLineage;
use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::network::subnets::{UnexpandedMap, allocate_subnets};
use crate::network::{AddressAllocator, AddressAssignment, SelectorIndex};
use crate::value::{LocatedValue, Spanned, Value};

/// All maps, with the indexes that keep the cost for one node independent of their number.
pub(super) struct LoadedMaps<'a> {
    /// Sorted by name.
    pub maps: Vec<LoadedMap<'a>>,
    pub selectors: SelectorIndex<'a>,
    /// The indexes of the maps whose lock file is unusable as a whole.
    pub failed_map_indexes: Vec<usize>,
    /// For each map, the sorted names of a superset of its members.
    pub candidate_nodes: OnceLock<Vec<Vec<&'a str>>>,
}

/// The value of `per` that a member of a template has.
struct PerValue<'a> {
    map_index: usize,
    template_index: usize,
    value: Result<&'a str>,
}

impl<'i, 'a> AddressManager<'i, 'a> {
    pub(super) fn get_loaded_maps(&self) -> Result<&'i LoadedMaps<'a>> {
        self.state.maps.get_or_init(|| self.read_maps(HashMap::default())).as_ref().map_err(Clone::clone)
    }

    /// Reads the maps without caching them. New subnets are placed around `adopted_addresses`,
    /// which are keyed by map name.
    pub(super) fn read_maps(
        &self,
        mut adopted_addresses: HashMap<&'a str, Vec<AddressAssignment<'a>>>,
    ) -> Result<LoadedMaps<'a>> {
        let mut unexpanded_maps = Vec::new();
        for (mut map, lock) in self.state.directory.read_maps()? {
            self.bind_lab_machines(&mut map);
            let adopted_addresses = adopted_addresses.remove(map.name).unwrap_or_default();
            unexpanded_maps.push(UnexpandedMap { map, lock, members: HashMap::default(), adopted_addresses });
        }
        let selectors = SelectorIndex::new(unexpanded_maps.iter().map(|item| &item.map.members));
        self.group_members_by_value(&mut unexpanded_maps, &selectors);
        allocate_subnets(&mut unexpanded_maps);

        let mut maps = Vec::new();
        let mut failed_map_indexes = Vec::new();
        for (index, UnexpandedMap { map, lock, .. }) in unexpanded_maps.into_iter().enumerate() {
            let allocator = AddressAllocator::new(map, lock, || self.nodes.list_node_names());
            if allocator.get_all_subnet_assignments().is_err() {
                failed_map_indexes.push(index);
            }
            maps.push(LoadedMap::new(index, allocator));
        }
        Ok(LoadedMaps { maps, selectors, failed_map_indexes, candidate_nodes: OnceLock::new() })
    }

    /// Fills the `members` of `maps`. Loads no node unless a network has `per`.
    fn group_members_by_value(&self, maps: &mut [UnexpandedMap<'a>], selectors: &SelectorIndex<'a>) {
        let mut templates = maps.iter().flat_map(|item| &item.map.templates);
        if templates.all(|template| template.prototype.per.is_none()) {
            return;
        }
        let nodes = self.nodes.list_node_names();
        let values_by_node =
            self.state.settings.jobs.map_items_with_state(&nodes, Bump::new, |arena, &node| {
                arena.reset();
                self.list_per_values(arena, maps, selectors, node)
            });
        for (node, values) in nodes.into_iter().zip(values_by_node) {
            for PerValue { map_index, template_index, value } in values {
                let UnexpandedMap { map, members, .. } = &mut maps[map_index];
                match value.map_err(|errors| errors.with_node(node)) {
                    Ok(value) => members.entry((template_index, value)).or_default().push(node),
                    Err(errors) => {
                        map.subnet_problems.membership_errors.extend(errors.clone());
                        map.subnet_problems.errors_by_node.entry(node).or_default().extend(errors);
                    }
                }
            }
        }
    }

    /// Returns the value of `node` for each template with `per` of which it is a member.
    fn list_per_values(
        &self,
        arena: &Bump,
        maps: &[UnexpandedMap<'a>],
        selectors: &SelectorIndex<'a>,
        node: &'a str,
    ) -> Vec<PerValue<'a>> {
        let lineage = LazyLineage::new(self.nodes, node);
        // A node whose classes fail to load may be a member, so it gets that error as its value.
        let may_inherit_class =
            |class: &str| lineage.get().is_none_or(|lineage| lineage.inherits_class(class));
        let mut values_by_parameter = HashMap::default();
        let mut values = Vec::new();
        for map_index in selectors.list_candidates(node, || lineage.get()) {
            let map = &maps[map_index].map;
            for (template_index, template) in map.templates.iter().enumerate() {
                if let Some(per) = template.prototype.per
                    && map.members.matches_node(node, may_inherit_class)
                    && template.prototype.members.matches_node(node, may_inherit_class)
                {
                    let value = values_by_parameter
                        .entry(per.value)
                        .or_insert_with(|| self.resolve_per_value(arena, node, lineage.require()?, per));
                    values.push(PerValue { map_index, template_index, value: value.clone() });
                }
            }
        }
        values
    }

    /// Returns the parameter `per` of `node` as text. Fails unless it is a non-empty string or an integer.
    fn resolve_per_value(
        &self,
        arena: &Bump,
        node: &str,
        lineage: &Lineage<'a>,
        per: Spanned<&str>,
    ) -> Result<&'a str> {
        let create_error = |problem: &str, origin| {
            let message = format!("the parameter `{}`, which selects the subnet, {problem}", per.value);
            Diagnostic::new_error(Code::MembershipUnknown, message)
                .with_origin(origin)
                .with_label(per.origin, "the network has a subnet for each value")
                .with_help(
                    "set it to a name or a whole number, or exclude the node with `nodes` or `classes`",
                )
        };
        let add_context = |errors: Diagnostics| {
            let add_label = |error: Diagnostic| {
                error.with_label(
                    per.origin,
                    "this parameter is resolved before `_net`, and cannot depend on it",
                )
            };
            errors.into_iter().map(add_label).collect::<Diagnostics>()
        };
        let parameter =
            self.nodes.resolve_subnet_key(arena, node, lineage, per.value).map_err(add_context)?;
        let LocatedValue { value, origin } =
            parameter.ok_or_else(|| create_error("is not defined", lineage.node.origin))?;
        let text = match value {
            Value::String("") => return Err(create_error("is empty", origin).into()),
            Value::String(text) => text.to_owned(),
            Value::Int(number) => number.to_string(),
            _ => return Err(create_error(&format!("is {}", value.get_type_name()), origin).into()),
        };
        Ok(self.state.workspace.get_arena().alloc_str(&text))
    }
}
