//! Finds assignments that repeat a key's current value in every node that merges them.
//!
//! The lint compares expressions as written and resolves nothing. It skips assignments that a
//! reference, a list or a key prefix could make significant. It also skips two classes of one top-level
//! directory when neither includes the other, such as two roles: each must work independently.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::filter::{Lint, LintFilter};
use super::usage::{ClassListGroup, FileUsage};
use crate::diagnostic::{Diagnostics, Origin};
use crate::engine::loader::{Entity, EntityId};
use crate::engine::merge::{MergeKind, MergeOutcome, merge_kinds};
use crate::engine::settings::Settings;
use crate::engine::syntax::visit::visit_members;
use crate::engine::syntax::{EntryExpr, Expr, MergeMode};
use crate::inventory::LoadedInventory;
use crate::value::{Key, Value, reserved_keys};

/// Automatic parameters merge between the classes, so the files alone do not determine their values.
const AUTOMATIC_KEYS: [&str; 3] = [reserved_keys::RECLASS, reserved_keys::NET, reserved_keys::LAB];

/// The value of one key after the files merged so far.
enum KeyState<'a> {
    Written(Expr<'a>, Origin),
    Merged(HashMap<&'a str, KeyState<'a>>),
}

/// An assignment at `origin` that repeats the value assigned at `earlier`.
struct RedundantOverride {
    path: String,
    origin: Origin,
    earlier: Origin,
}

/// Merges one file into a [`KeyState`].
struct OverrideFinder<'w, 'a> {
    settings: &'w Settings,
    /// False for a node's file, because the nodes of a group share the state of their classes.
    updates_state: bool,
    path: Vec<&'a str>,
    candidates: Vec<RedundantOverride>,
}

/// Reports the assignments that are redundant for every node that merges them.
pub fn lint_redundant_overrides<'a>(filter: &LintFilter<'_, 'a>, usage: &FileUsage<'a>) -> Diagnostics {
    if !usage.is_complete || !filter.is_enabled(Lint::RedundantOverride) {
        return Diagnostics::default();
    }
    let inventory = filter.inventory;
    let mut group_counts_by_class = HashMap::<EntityId, usize>::default();
    for class in usage.iter_classes() {
        *group_counts_by_class.entry(class.id).or_default() += 1;
    }
    let mut candidate_counts = IndexMap::new();
    // A skipped class could assign another value in between, so its groups are not analyzed.
    let groups: Vec<_> = usage.groups.iter().filter(|group| !group.has_skipped_class).collect();
    let candidates = inventory.settings.jobs.map_items(&groups, |group| find_candidates(inventory, group));
    for (entity, candidate) in candidates.into_iter().flatten() {
        let key = (entity.id, candidate.origin, candidate.path.clone());
        let (_, _, group_count) = candidate_counts.entry(key).or_insert((entity, candidate, 0));
        *group_count += 1;
    }
    let mut aliased_origins = HashMap::default();
    let entities_by_file: HashMap<_, _> =
        usage.files.iter().map(|entity| (entity.origin.file, *entity)).collect();
    let classes_by_name: HashMap<_, _> = usage.iter_classes().map(|class| (class.name, class)).collect();
    let is_independent_sibling = |class: &Entity<'a>, candidate: &RedundantOverride| {
        let get_directory =
            |entity: &Entity<'a>| entity.name.as_str().split_once('.').map(|(directory, _)| directory);
        entities_by_file.get(&candidate.earlier.file).is_some_and(|earlier| {
            get_directory(class).is_some()
                && get_directory(class) == get_directory(earlier)
                && !includes_class(class, earlier, &classes_by_name)
        })
    };
    let mut warnings = Diagnostics::default();
    for (entity, candidate, group_count) in candidate_counts.into_values() {
        let id = entity.id;
        let owns_file = entities_by_file.get(&entity.origin.file).is_some_and(|owner| owner.id == id);
        let is_always_redundant = || {
            group_counts_by_class
                .get(&id)
                .is_none_or(|&total| total == group_count && !is_independent_sibling(entity, &candidate))
        };
        if !owns_file || !is_always_redundant() {
            continue;
        }
        let is_aliased = aliased_origins
            .entry(id)
            .or_insert_with(|| collect_aliased_origins(entity))
            .contains(&candidate.origin);
        if !is_aliased && filter.should_report(Lint::RedundantOverride, &candidate.path, candidate.origin) {
            let warning = Lint::RedundantOverride
                .create_warning(format!("`{}` already has this value", candidate.path));
            warnings.push(warning.with_origin(candidate.origin).with_label(candidate.earlier, "set here"));
        }
    }
    warnings
}

/// Whether `class` includes `other` by name, directly or transitively.
fn includes_class<'a>(
    class: &Entity<'a>,
    other: &Entity<'a>,
    classes_by_name: &HashMap<Key<'a>, &Entity<'a>>,
) -> bool {
    let mut visited = HashSet::default();
    let mut pending = class.includes.to_vec();
    while let Some(include) = pending.pop() {
        pending.extend(include.inside);
        if visited.insert(include.name) {
            pending.extend(
                classes_by_name.get(&include.name).into_iter().flat_map(|included| included.includes),
            );
        }
    }
    visited.contains(&other.name)
}

fn find_candidates<'a>(
    inventory: &LoadedInventory<'a>,
    group: &ClassListGroup<'a>,
) -> Vec<(&'a Entity<'a>, RedundantOverride)> {
    let mut root = KeyState::Merged(HashMap::default());
    let classes = group.classes.iter().map(|&class| (class, true));
    let nodes = group.nodes.iter().filter_map(|&node| Some((inventory.load_node_entity(node).ok()?, false)));
    let mut candidates = Vec::new();
    for (entity, updates_state) in classes.chain(nodes) {
        let Some(section) = entity.parameters else { continue };
        let mut finder = OverrideFinder {
            settings: inventory.settings,
            updates_state,
            path: Vec::new(),
            candidates: Vec::new(),
        };
        finder.merge_layer(&mut root, section.expr, section.origin);
        candidates.extend(finder.candidates.into_iter().map(|candidate| (entity, candidate)));
    }
    candidates
}

impl<'a> OverrideFinder<'_, 'a> {
    /// Merges `expr` into `state`, and records it if it replaces an equal scalar.
    fn merge_layer(&mut self, state: &mut KeyState<'a>, expr: Expr<'a>, origin: Origin) {
        let kinds = state.get_kind().zip(MergeKind::from_expr(expr));
        let outcome =
            kinds.and_then(|(earlier, later)| merge_kinds(&self.settings.merge, earlier, later).ok());
        match (outcome, &*state) {
            (Some(MergeOutcome::Replaced), &KeyState::Written(earlier, earlier_origin))
                if is_same_scalar(earlier, expr) =>
            {
                let path = self.path.join(&self.settings.syntax.delimiter);
                self.candidates.push(RedundantOverride { path, origin, earlier: earlier_origin });
            }
            (Some(MergeOutcome::Merged), _) if state.get_kind() == Some(MergeKind::Dict) => {
                let members = state.expand_members();
                for entry in list_entries(expr) {
                    self.merge_entry(members, entry);
                }
            }
            _ if self.updates_state => *state = KeyState::Written(expr, origin),
            _ => {}
        }
    }

    fn merge_entry(&mut self, members: &mut HashMap<&'a str, KeyState<'a>>, entry: EntryExpr<'a>) {
        let (mode, name) = MergeMode::split_prefix(entry.key.as_str(), &self.settings.syntax);
        match members.get_mut(name) {
            _ if self.path.is_empty() && AUTOMATIC_KEYS.contains(&name) => {}
            Some(member) if mode == MergeMode::Merge => {
                self.path.push(name);
                self.merge_layer(member, entry.expr, entry.origin);
                self.path.pop();
            }
            _ if self.updates_state => {
                members.insert(name, KeyState::Written(entry.expr, entry.origin));
            }
            _ => {}
        }
    }
}

impl<'a> KeyState<'a> {
    fn get_kind(&self) -> Option<MergeKind> {
        match self {
            Self::Written(expr, _) => MergeKind::from_expr(*expr),
            Self::Merged(_) => Some(MergeKind::Dict),
        }
    }

    /// Returns the members of this dict, converting it to [`Self::Merged`] on first use.
    fn expand_members(&mut self) -> &mut HashMap<&'a str, Self> {
        match self {
            Self::Merged(members) => members,
            Self::Written(dict, _) => {
                let entries = list_entries(*dict).into_iter();
                let members =
                    entries.map(|entry| (entry.key.as_str(), Self::Written(entry.expr, entry.origin)));
                *self = Self::Merged(members.collect());
                self.expand_members()
            }
        }
    }
}

fn list_entries(dict: Expr) -> Vec<EntryExpr> {
    let mut entries = Vec::new();
    visit_members(dict, |key, _, expr, origin| {
        entries.extend(key.map(|key| EntryExpr { key, expr, origin }))
    });
    entries
}

fn is_same_scalar(earlier: Expr, later: Expr) -> bool {
    match (earlier, later) {
        (Expr::Const(Value::Null | Value::List(_) | Value::Map(_)), _) => false,
        // `1`, `1.0` and `true` compare equal, but are serialized differently.
        (Expr::Const(earlier), Expr::Const(later)) => {
            std::mem::discriminant(&earlier) == std::mem::discriminant(&later) && earlier == later
        }
        (Expr::Interpolation(earlier), Expr::Interpolation(later)) => earlier.source == later.source,
        _ => false,
    }
}

/// Returns the origins of the entries that a YAML alias repeats under more than one key.
fn collect_aliased_origins(entity: &Entity) -> HashSet<Origin> {
    let mut visited = HashSet::default();
    let mut aliased_origins = HashSet::default();
    let mut pending = vec![entity.document];
    while let Some(value) = pending.pop() {
        pending.extend(value.as_items().iter().map(|item| item.value));
        for entry in value.as_entries() {
            if visited.insert(entry.origin) || aliased_origins.insert(entry.origin) {
                pending.push(entry.value);
            }
        }
    }
    aliased_origins
}
