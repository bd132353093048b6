//! Attributes each change to lines in files that its nodes include.

use bumpalo::Bump;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::change::{Change, NodeChange};
use super::differ::Differ;
use super::{PARAMETERS, StateOrigin};
use crate::analysis::explain::explain_key;
use crate::diagnostic::Origin;
use crate::engine::syntax::visit::PathSegment;
use crate::inventory::RenderedNode;
use crate::util::collections::FastIndexMap;
use crate::value::{LocatedValue, Value, reserved_keys};

/// How many distinct lines of one change are traced to their references. Tracing resolves a node again.
const TRACED_LINE_LIMIT: usize = 8;

/// The nodes that have one change.
#[derive(Default)]
pub(super) struct Occurrences<'a> {
    /// In name order. Empty for a change of the address plan.
    pub nodes: Vec<&'a str>,
    pub nodes_by_origin: FastIndexMap<StateOrigin, Vec<&'a str>>,
    /// The nodes by the origins that their change was traced to.
    pub nodes_by_sources: FastIndexMap<Vec<StateOrigin>, Vec<&'a str>>,
}

pub(super) type OccurrencesByChange<'a> = FastIndexMap<&'a Change<'a>, Occurrences<'a>>;

/// Records that `node` has `changes`. It is `None` for the address plan.
pub(super) fn add_occurrences<'a>(
    occurrences_by_change: &mut OccurrencesByChange<'a>,
    changes: Vec<NodeChange<'a>>,
    node: Option<&'a str>,
) {
    for NodeChange { change, origin, sources } in changes {
        let occurrences = occurrences_by_change.entry(change).or_default();
        occurrences.nodes.extend(node);
        occurrences.nodes_by_origin.entry(origin).or_default().extend(node);
        occurrences.nodes_by_sources.entry(sources).or_default().extend(node);
    }
}

/// The source positions that are reported for one change.
pub(super) enum Attribution<'a> {
    /// One position applies to all nodes. It is `None` for a value that no file sets.
    Shared(Option<String>),
    /// Each position with the nodes that it applies to.
    PerNode(Vec<(String, Vec<&'a str>)>),
}

impl<'a> Differ<'a> {
    /// Returns the attribution of each change, in the order of `changes`.
    pub(super) fn attribute_changes(&self, changes: &OccurrencesByChange<'a>) -> Vec<Attribution<'a>> {
        let mut single_cause_changes = HashMap::<&str, Vec<&Occurrences>>::default();
        for (change, occurrences) in changes {
            if change.identity.section == PARAMETERS && occurrences.nodes_by_origin.len() == 1 {
                single_cause_changes.entry(&change.identity.key).or_default().push(occurrences);
            }
        }
        let attribute_change = |(change, occurrences): (&&Change, &Occurrences<'a>)| {
            let cause = match occurrences.nodes_by_origin.len() {
                1 => occurrences.nodes_by_origin.keys().next().copied(),
                _ => self.find_shared_cause(change, occurrences, &single_cause_changes),
            };
            if let Some(cause) = cause {
                return Attribution::Shared(self.format_origin(cause));
            }
            let mut positions = IndexMap::<String, Vec<&str>>::new();
            for (cause, nodes) in &occurrences.nodes_by_origin {
                if let Some(position) = self.format_origin(*cause) {
                    positions.entry(position).or_default().extend(nodes);
                }
            }
            Attribution::PerNode(positions.into_iter().collect())
        };
        changes.iter().map(attribute_change).collect()
    }

    /// For a parameter that the nodes set on different lines, returns the line of a parameter that those
    /// lines refer to, and that changed in all of the nodes.
    fn find_shared_cause(
        &self,
        change: &Change,
        occurrences: &Occurrences,
        single_cause_changes: &HashMap<&str, Vec<&Occurrences>>,
    ) -> Option<StateOrigin> {
        if change.identity.section != PARAMETERS || single_cause_changes.is_empty() {
            return None;
        }
        let mut key_lists = occurrences
            .nodes_by_origin
            .values()
            .take(TRACED_LINE_LIMIT)
            .map(|nodes| self.list_referenced_keys(nodes[0], &change.identity.key).unwrap_or_default());
        let mut keys = key_lists.next()?;
        keys.retain(|key| single_cause_changes.contains_key(key.as_str()));
        while !keys.is_empty()
            && let Some(other_keys) = key_lists.next()
        {
            keys.retain(|key| other_keys.contains(key));
        }
        let source = keys
            .iter()
            .flat_map(|key| &single_cause_changes[key.as_str()])
            .find(|source| occurrences.nodes.iter().all(|node| source.nodes.binary_search(node).is_ok()))?;
        source.nodes_by_origin.keys().next().copied()
    }

    /// Returns the keys that `key` refers to in the new state of `node`, directly or indirectly.
    fn list_referenced_keys(&self, node: &str, key: &str) -> Option<Vec<String>> {
        let arena = &Bump::new();
        let inventory = self.new.inventory;
        let explanation = explain_key(inventory, arena, inventory.find_node(node)?, key).ok()?;
        let sources = explanation.to_value(arena).get_member("sources")?.as_items().iter();
        Some(
            sources.filter_map(|source| Some(source.value.get_member("key")?.as_str()?.to_owned())).collect(),
        )
    }
}

/// The members of a query result have origins in other nodes' files. For those, returns the origin
/// of the innermost key of `path` that a file of `node` sets. `value` is the entire rendered node.
pub(super) fn find_included_origin(
    node: &RenderedNode,
    mut value: Value,
    path: &[PathSegment],
    origin: Origin,
) -> Origin {
    let is_included =
        |origin: Origin| node.lineage.iter_entities().any(|entity| entity.origin.file == origin.file);
    // Values below `_net` come from network maps and locks, which no node includes.
    if !node.has_read_other_nodes
        || path.get(1) == Some(&PathSegment::Key(reserved_keys::NET))
        || is_included(origin)
    {
        return origin;
    }
    let mut included_origin = origin;
    for segment in path {
        let Some(LocatedValue { value: child, origin }) = value.get_child(&segment.to_string()) else {
            break;
        };
        if is_included(origin) {
            included_origin = origin;
        }
        value = child;
    }
    included_origin
}
