//! Finds nodes by class, application and parameter value.

use bumpalo::Bump;

use super::SearchResults;
use crate::analysis::format::{build_record, format_inline, format_location};
use crate::analysis::pillar_filter::filter_as_in_pillar;
use crate::diagnostic::{Origin, Result};
use crate::engine::classes::Lineage;
use crate::engine::merge::SlotId;
use crate::engine::resolve::Failed;
use crate::engine::syntax;
use crate::inventory::{LoadedInventory, NodeId};
use crate::secrets::{EntityProvider, Secrets};
use crate::value::key_path::Wildcard;
use crate::value::{Key, LocatedValue, Value, python, yaml};

/// A node must match every filter. Names may contain `*`.
#[derive(Default)]
pub struct NodeFilters<'t> {
    pub classes: &'t [String],
    pub applications: &'t [String],
    /// `KEY`, `KEY=VALUE` or `KEY!=VALUE`.
    pub parameters: &'t [String],
}

/// A parsed item of [`NodeFilters::parameters`].
struct ParameterFilter<'a> {
    key: &'a str,
    path: &'a [Key<'a>],
    /// `None` if the key only has to exist.
    condition: Option<ValueCondition<'a>>,
}

/// The `=VALUE` or `!=VALUE` of a filter.
struct ValueCondition<'a> {
    /// Matches the text of a scalar.
    pattern: Wildcard,
    /// `VALUE` parsed as YAML, if it is valid and not empty.
    typed_value: Option<Value<'a>>,
    is_negated: bool,
}

impl<'a> ParameterFilter<'a> {
    fn parse_filter(inventory: &LoadedInventory<'a>, filter: &str) -> Self {
        let arena = inventory.workspace.get_arena();
        let filter = &*arena.alloc_str(filter);
        let (key, condition) = match filter.split_once('=') {
            Some((key, value)) => {
                let typed_value = match value {
                    "" => None,
                    _ => yaml::load_fragment(arena, value, Origin::BUILT_IN).ok(),
                };
                let condition = ValueCondition {
                    pattern: Wildcard::new(value),
                    typed_value,
                    is_negated: key.ends_with('!'),
                };
                (key.trim_suffix('!'), Some(condition))
            }
            None => (filter, None),
        };
        Self { key, path: syntax::parse_key_path(arena, key, &inventory.settings.syntax), condition }
    }

    /// A list matches if it equals the expected value, or if one of its items does.
    fn accepts_value(&self, value: Value) -> bool {
        let Some(condition) = &self.condition else { return true };
        let is_match = condition.matches_value(value)
            || value.as_items().iter().any(|item| condition.matches_value(item.value));
        is_match != condition.is_negated
    }
}

impl ValueCondition<'_> {
    fn matches_value(&self, value: Value) -> bool {
        let is_scalar = !matches!(value, Value::List(_) | Value::Map(_));
        (is_scalar && self.pattern.matches_name(&python::format_value(value)))
            || self.typed_value.is_some_and(|expected| {
                expected.get_type_name() == value.get_type_name() && expected == value
            })
    }
}

/// Returns the `nodes` that match `filters`. Resolves only the parameters that the filters name.
pub fn find_nodes<'a>(
    inventory: &LoadedInventory<'a>,
    nodes: &[NodeId],
    filters: &NodeFilters,
) -> (Vec<NodeId>, SearchResults<'a>) {
    let [class_patterns, application_patterns] = [filters.classes, filters.applications]
        .map(|names| names.iter().map(|name| Wildcard::new(name)).collect::<Vec<_>>());
    let parameter_filters: Vec<_> =
        filters.parameters.iter().map(|filter| ParameterFilter::parse_filter(inventory, filter)).collect();
    let list_entities =
        || if parameter_filters.is_empty() { Vec::new() } else { inventory.list_all_entities() };
    let secrets = Secrets::from_entities(inventory, list_entities);
    let node_results = inventory.settings.jobs.map_items_with_state(nodes, Bump::new, |arena, &node| {
        arena.reset();
        let lineage = inventory.build_lineage(node)?;
        let has_class = |pattern: &Wildcard| {
            lineage.classes.iter().any(|class| pattern.matches_name(class.name.as_str()))
        };
        let has_application =
            |pattern: &Wildcard| lineage.iter_applications().any(|name| pattern.matches_name(name));
        if !class_patterns.iter().all(has_class) || !application_patterns.iter().all(has_application) {
            return Ok(None);
        }
        resolve_matching_values(inventory, arena, node, &lineage, &parameter_filters)
    });

    let arena = inventory.workspace.get_arena();
    let mut matching_nodes = Vec::new();
    let mut results = SearchResults::default();
    for (&node, node_result) in nodes.iter().zip(node_results) {
        let Some(items) = results.diagnostics.collect_errors(node_result).flatten() else { continue };
        let name = inventory.get_node_name(node);
        let mut columns = vec![name.to_owned()];
        let mut parameter_records = Vec::new();
        for (filter, item) in parameter_filters.iter().zip(items) {
            let value = secrets.mask_value(arena, filter.path.iter().map(|key| key.as_str()), item);
            let location = format_location(inventory.workspace, item.origin);
            let position = location.as_ref().map(|location| Value::new_string(arena, location));
            columns.extend([format_inline(value.assume_masked()), location.unwrap_or_default()]);
            let fields =
                [("key", Some(Value::String(filter.key))), ("value", Some(value)), ("position", position)];
            parameter_records.push(build_record(arena, fields));
        }
        let fields =
            [("node", Value::String(name)), ("parameters", Value::new_list(arena, parameter_records))];
        results.add_match(&columns, Value::new_map(arena, fields));
        matching_nodes.push(node);
    }
    (matching_nodes, results)
}

/// Returns the value for each of `filters`, or `None` if one of them does not match.
fn resolve_matching_values<'a>(
    inventory: &LoadedInventory<'a>,
    arena: &Bump,
    node: NodeId,
    lineage: &Lineage<'a>,
    filters: &[ParameterFilter<'a>],
) -> Result<Option<Vec<LocatedValue<'a>>>> {
    if filters.is_empty() {
        return Ok(Some(Vec::new()));
    }
    inventory.inspect_node(arena, node, lineage, |resolver| {
        let resolve_match = |filter: &ParameterFilter<'a>| {
            let Some(item) = resolver.resolve_path(SlotId::PARAMETERS, filter.path)? else { return Ok(None) };
            let pillar_value = filter_as_in_pillar(arena, resolver, filter.path, item.value);
            let Some(value) = pillar_value.filter(|value| filter.accepts_value(*value)) else {
                return Ok(None);
            };
            Ok(Some(LocatedValue {
                value: value.copy_into(inventory.workspace.get_arena()),
                origin: item.origin,
            }))
        };
        let items: Result<_, Failed> = filters.iter().map(resolve_match).collect();
        items.map_err(|_| resolver.collect_diagnostics().with_node(inventory.get_node_name(node)))
    })?
}
