//! Converts one node's differences into masked changes that outlive the node's arena.

use bumpalo::Bump;
use foldhash::HashMap;

use super::compare::{Difference, DifferenceKind, EqualityCache};
use super::differ::{Differ, InventoryState};
use super::file_change::ComparedFile;
use super::myers::format_patch;
use super::position::find_included_origin;
use super::trace::ChangeTracer;
use super::{PARAMETERS, StateOrigin};
use crate::analysis::format;
use crate::diagnostic::Origin;
use crate::engine::syntax::visit::{PathSegment, format_path};
use crate::inventory::RenderedNode;
use crate::value::{LocatedValue, Value};

/// One masked change. Two changes are equal if their `identity` is equal.
pub struct Change<'a> {
    pub identity: ChangeIdentity,
    pub old: Option<Value<'a>>,
    pub new: Option<Value<'a>>,
    /// The name of a changed file's template.
    pub template: Option<String>,
}

/// A change of one node, or of the address plan.
pub(super) struct NodeChange<'a> {
    pub change: &'a Change<'a>,
    /// The line that sets the value: in the new state, or in the old state for a removal.
    pub origin: StateOrigin,
    /// The origins that the change was traced to.
    pub sources: Vec<StateOrigin>,
}

/// The displayed form of a change, by which equal changes of different nodes are grouped.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ChangeIdentity {
    pub section: String,
    /// The key path relative to `section`.
    pub key: String,
    pub kind: DifferenceKind,
    /// Each line starts with `-`, `+`, `@` or a space, as in a patch.
    pub lines: Vec<String>,
    /// Distinguishes equal items that are added to or removed from one list.
    pub duplicate_index: usize,
}

impl PartialEq for Change<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Change<'_> {}

impl std::hash::Hash for Change<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

/// The per-thread cache through which nodes share changes and comparison results.
#[derive(Default)]
pub struct ChangeCache<'a> {
    changes: HashMap<ChangeIdentity, &'a Change<'a>>,
    equality_cache: EqualityCache,
    /// The most recent change of each file path.
    pub(super) compared_files: HashMap<String, ComparedFile<'a>>,
}

impl<'a> ChangeCache<'a> {
    /// Returns the cached change for `identity`, or allocates it in `arena` with copies of `values`.
    pub(super) fn intern_change(
        &mut self,
        arena: &'a Bump,
        identity: ChangeIdentity,
        values: [Option<Value>; 2],
        template: Option<&str>,
    ) -> &'a Change<'a> {
        self.changes.entry(identity).or_insert_with_key(|identity| {
            let [old, new] = values.map(|value| value.map(|value| value.copy_into(arena)));
            arena.alloc(Change {
                identity: identity.clone(),
                old,
                new,
                template: template.map(str::to_owned),
            })
        })
    }
}

impl<'a> Differ<'a> {
    /// Compares the values at `path`. `old_node` and `new_node` are their nodes, if they have any.
    pub(super) fn collect_value_changes<'v>(
        &self,
        arena: &'v Bump,
        cache: &mut ChangeCache<'a>,
        path: Vec<PathSegment<'v>>,
        [old_root, new_root]: [Value<'v>; 2],
        [old_node, new_node]: [Option<&RenderedNode>; 2],
        mut tracer: Option<&mut ChangeTracer<'_, 'a, 'v>>,
    ) -> Vec<NodeChange<'a>>
    where
        'a: 'v,
    {
        let inventory = self.new.inventory;
        let mut duplicate_counts = HashMap::<ChangeIdentity, usize>::default();
        let mut changes = Vec::new();
        for difference in self.rules.compare_values(&mut cache.equality_cache, path, old_root, new_root) {
            let masked_values = self.mask_difference(arena, &difference);
            let traced_sources = tracer.as_mut().map(|tracer| tracer.trace_difference(&difference));
            let Difference { path, kind, old, new } = difference;
            let mut identity = ChangeIdentity {
                section: path[0].to_string(),
                key: format_path(&path[1..], &inventory.settings.syntax),
                kind,
                lines: format_value_lines(masked_values),
                duplicate_index: 0,
            };
            if matches!(kind, DifferenceKind::ItemAdded | DifferenceKind::ItemRemoved) {
                let duplicate_count = duplicate_counts.entry(identity.clone()).or_default();
                identity.duplicate_index = *duplicate_count;
                *duplicate_count += 1;
            }
            let get_origin = |node: Option<&RenderedNode>, root, item: LocatedValue| {
                node.map_or(item.origin, |node| find_included_origin(node, root, &path, item.origin))
            };
            let origin = match (old, new) {
                (Some(old), None) => StateOrigin::Old(get_origin(old_node, old_root, old)),
                (_, Some(new)) => StateOrigin::New(get_origin(new_node, new_root, new)),
                (None, None) => StateOrigin::New(Origin::BUILT_IN),
            };
            let change = cache.intern_change(inventory.workspace.get_arena(), identity, masked_values, None);
            let sources = traced_sources.map_or_else(|| vec![origin], Vec::from_iter);
            changes.push(NodeChange { change, origin, sources });
        }
        changes
    }

    /// Returns the old and the new value. A value that is secret in either state is masked in both.
    pub(super) fn mask_difference<'v>(
        &self,
        arena: &'v Bump,
        difference: &Difference<'v>,
    ) -> [Option<Value<'v>>; 2] {
        let Difference { path, old, new, .. } = difference;
        if !matches!(path[0], PathSegment::Key(PARAMETERS | "exports")) {
            return [old, new].map(|item| item.map(|item| item.value));
        }
        let old_secrets = self.old.as_ref().map(InventoryState::get_secrets);
        let new_secrets = self.new.get_secrets();
        let is_secret = path
            .iter()
            .any(|segment| matches!(segment, PathSegment::Key(key) if new_secrets.is_secret_key(key)))
            || new.is_some_and(|new| new_secrets.is_secret_item(new, false))
            || old.is_some_and(|old| old_secrets.unwrap_or(new_secrets).is_secret_item(old, false));
        let masked_old = old.map(|old| match old_secrets {
            Some(old_secrets) => old_secrets.mask_below(arena, old, is_secret),
            None => new_secrets.mask_external_value(arena, old, is_secret),
        });
        [masked_old, new.map(|new| new_secrets.mask_below(arena, new, is_secret))]
    }
}

/// Formats two multi-line strings as a patch, and any other values as YAML.
fn format_value_lines([old, new]: [Option<Value>; 2]) -> Vec<String> {
    if let (Some(Value::String(old)), Some(Value::String(new))) = (old, new)
        && old.trim_end().contains('\n')
        && new.trim_end().contains('\n')
    {
        return format_patch(old, new);
    }
    let mut lines = Vec::new();
    for (sign, value) in [('-', old), ('+', new)] {
        if let Some(value) = value {
            lines.extend(
                format::format_block(value.assume_masked()).lines().map(|line| format!("{sign} {line}")),
            );
        }
    }
    lines
}
