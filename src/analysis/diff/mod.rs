//! Compares two states of an inventory. A change that several nodes share is listed once.
//!
//! `edit` compares the input files, `trace` follows each changed value to those edits, `inference`
//! covers what references do not explain, and `cause` groups the result.

mod addresses;
mod cause;
mod cause_format;
mod change;
mod compare;
mod differ;
mod edit;
mod file_change;
mod format;
mod inference;
mod kapitan;
mod markdown;
mod myers;
mod position;
mod saved;
mod trace;
mod unsafe_changes;
mod unsafe_links;
mod unsafe_zones;

use bumpalo::Bump;
use foldhash::HashMap;
use indexmap::IndexMap;

pub use format::Layout;
pub use saved::SavedInventory;

use crate::diagnostic::{Diagnostics, Origin, Result};
use crate::inventory::LoadedInventory;
use cause::Cause;
use change::{Change, ChangeCache};
use differ::{Differ, NodeDiffStatus};
use edit::{Edit, EditIndex};
use position::{Attribution, OccurrencesByChange, add_occurrences};
use unsafe_changes::UnsafeChanges;

const PARAMETERS: &str = "parameters";
const FILES: &str = "files";
const ADDRESSES: &str = "addresses";
/// A key path that starts with none of these names is relative to `parameters`.
const SECTIONS: [&str; 7] =
    ["classes", "applications", PARAMETERS, "exports", "environment", FILES, ADDRESSES];

/// The old state of the comparison.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    Inventory(&'a LoadedInventory<'a>),
    Saved(&'a SavedInventory<'a>),
    /// The inventory does not exist at the old revision.
    Nothing,
}

/// Restricts what is compared.
pub struct DiffOptions<'o> {
    /// Patterns for node names. An empty list selects all nodes.
    pub nodes: &'o [glob::Pattern],
    /// Key paths to omit, in addition to the `diff_ignore` setting.
    pub ignored: &'o [String],
    /// Whether to omit changes of key order.
    pub ignores_order: bool,
}

/// The result of a comparison, with secrets masked.
#[derive(Default)]
pub struct Diff<'a> {
    compared_count: usize,
    added_nodes: Vec<&'a str>,
    removed_nodes: Vec<&'a str>,
    /// The nodes that fail only in the new state, by their first error.
    newly_failing_nodes: IndexMap<String, Vec<&'a str>>,
    still_failing_nodes: Vec<&'a str>,
    fixed_nodes: Vec<&'a str>,
    groups: Vec<ChangeGroup<'a>>,
    edits: Vec<Edit<'a>>,
    /// Empty if the old state has no input files.
    causes: Vec<Cause<'a>>,
    /// The two nodes of [`Diff::from_nodes`].
    node_pair: Option<[&'a str; 2]>,
    unsafe_changes: UnsafeChanges<'a>,
    /// The errors and warnings of the new state.
    pub diagnostics: Diagnostics,
}

/// Changes that affect exactly the same nodes. `nodes` is empty for changes of the address plan.
struct ChangeGroup<'a> {
    nodes: Vec<&'a str>,
    changes: Vec<(&'a Change<'a>, Attribution<'a>)>,
}

/// An origin in the old or the new state, each of which has its own source map.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StateOrigin {
    Old(Origin),
    New(Origin),
}

impl<'a> Diff<'a> {
    /// Compares `baseline` with `inventory`. Fails if a pattern of `options.nodes` matches no node.
    pub fn new(
        baseline: Baseline<'a>,
        inventory: &'a LoadedInventory<'a>,
        options: DiffOptions,
    ) -> Result<Self> {
        let differ = Differ::new(baseline, inventory, &options);
        let node_names = differ.select_node_names(options.nodes)?;
        let mut edit_index = EditIndex::from_entities(&differ);
        let create_state = || (Bump::new(), ChangeCache::default());
        let results = inventory.settings.jobs.map_items_with_state(
            &node_names,
            create_state,
            |(arena, cache), name| {
                arena.reset();
                let mut diagnostics = Diagnostics::default();
                let status = differ.compare_node(arena, cache, &edit_index, name, &mut diagnostics);
                (status, diagnostics)
            },
        );

        let mut diff = Self { compared_count: node_names.len(), ..Self::default() };
        let mut occurrences_by_change = OccurrencesByChange::default();
        for (name, (status, diagnostics)) in node_names.into_iter().zip(results) {
            match status {
                NodeDiffStatus::Added => diff.added_nodes.push(name),
                NodeDiffStatus::Removed => diff.removed_nodes.push(name),
                NodeDiffStatus::NewlyFailing => {
                    let first_error = differ.format_first_error(&diagnostics);
                    diff.newly_failing_nodes.entry(first_error).or_default().push(name);
                }
                NodeDiffStatus::StillFailing => diff.still_failing_nodes.push(name),
                NodeDiffStatus::Fixed => diff.fixed_nodes.push(name),
                NodeDiffStatus::Compared(changes, unsafe_changes) => {
                    for change in unsafe_changes {
                        diff.unsafe_changes.entry(change).or_default().push(name);
                    }
                    add_occurrences(&mut occurrences_by_change, changes, Some(name));
                }
            }
            diff.diagnostics.extend(diagnostics);
        }
        if options.nodes.is_empty() {
            let changes = diff.diagnostics.collect_errors(differ.collect_address_changes());
            add_occurrences(&mut occurrences_by_change, changes.unwrap_or_default(), None);
        }
        if differ.old.is_some() && !occurrences_by_change.is_empty() {
            edit_index.add_input_edits(&differ);
            diff.causes = cause::group_by_cause(&mut edit_index, &occurrences_by_change);
            diff.edits = edit_index.edits;
        }
        diff.groups = group_changes(&differ, occurrences_by_change);
        Ok(diff)
    }

    /// Compares the node `names[0]`, as the old state, with the node `names[1]`. Fails if either fails.
    pub fn from_nodes(
        inventory: &'a LoadedInventory<'a>,
        names: [&str; 2],
        options: DiffOptions,
    ) -> Result<Self> {
        let nodes = [inventory.require_node(names[0])?, inventory.require_node(names[1])?];
        let node_pair = nodes.map(|node| inventory.get_node_name(node));
        let differ = Differ::new(Baseline::Inventory(inventory), inventory, &options);
        let mut occurrences_by_change = OccurrencesByChange::default();
        add_occurrences(&mut occurrences_by_change, differ.compare_node_pair(nodes)?, Some(node_pair[1]));
        let groups = group_changes(&differ, occurrences_by_change);
        Ok(Self { groups, node_pair: Some(node_pair), ..Self::default() })
    }

    pub fn has_unsafe_changes(&self) -> bool {
        !self.unsafe_changes.is_empty()
    }

    /// Returns whether the states are equivalent. A node that fails in both is not a difference.
    pub fn is_empty(&self) -> bool {
        self.added_nodes.is_empty()
            && self.removed_nodes.is_empty()
            && self.fixed_nodes.is_empty()
            && self.newly_failing_nodes.is_empty()
            && self.groups.is_empty()
    }
}

/// Groups changes by the nodes that they affect, with the largest group first.
fn group_changes<'a>(
    differ: &Differ<'a>,
    occurrences_by_change: OccurrencesByChange<'a>,
) -> Vec<ChangeGroup<'a>> {
    let attributions = differ.attribute_changes(&occurrences_by_change);
    let mut changes_by_nodes = HashMap::<Vec<&str>, Vec<_>>::default();
    for ((change, occurrences), attribution) in occurrences_by_change.into_iter().zip(attributions) {
        changes_by_nodes.entry(occurrences.nodes).or_default().push((change, attribution));
    }
    let mut groups: Vec<_> =
        changes_by_nodes.into_iter().map(|(nodes, changes)| ChangeGroup { nodes, changes }).collect();
    groups.sort_by(|left, right| right.nodes.len().cmp(&left.nodes.len()).then(left.nodes.cmp(&right.nodes)));
    groups
}
