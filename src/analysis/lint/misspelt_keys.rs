//! The `misspelt-key` lint: a key that nothing reads, one typo away from a sibling that its file inherits.
//!
//! Similar siblings are found once for the whole inventory. Only those few are then followed through
//! each class list.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::filter::{Lint, LintFilter};
use super::readers::LazyReaders;
use super::usage::FileUsage;
use crate::diagnostic::{Diagnostic, Diagnostics, NameIndex, Origin};
use crate::engine::loader::{Entity, EntityId};
use crate::engine::merge::MergeKind;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::visit_members;
use crate::engine::syntax::{Expr, MergeMode};
use crate::util::collections::FastIndexSet;
use crate::value::reserved_keys::PARAM;

/// Shorter words that are one edit apart are usually different words, such as `sda` and `sdb`.
const MIN_WORD_LENGTH: usize = 4;
/// The same for a replaced letter, as in `host` and `post`.
const MIN_SUBSTITUTED_WORD_LENGTH: usize = 6;

/// An index into [`KeyTable::keys`].
type KeyId = usize;

/// Every key path that a file sets outside a list.
#[derive(Default)]
struct KeyTable<'a> {
    /// The parent and the name of each key.
    keys: FastIndexSet<(Option<KeyId>, &'a str)>,
    /// The keys to which any file assigns a dict.
    dict_keys: HashSet<KeyId>,
    assignments_by_entity: HashMap<EntityId, Vec<(KeyId, Origin)>>,
}

impl<'a> KeyTable<'a> {
    fn add_members(
        &mut self,
        entity: EntityId,
        parent: Option<KeyId>,
        dict: Expr<'a>,
        syntax: &SyntaxSettings,
    ) {
        visit_members(dict, |key, _, expr, origin| {
            let Some(key) = key else { return };
            let (id, _) = self.keys.insert_full((parent, MergeMode::split_prefix(key.as_str(), syntax).1));
            self.assignments_by_entity.entry(entity).or_default().push((id, origin));
            if MergeKind::from_expr(expr) == Some(MergeKind::Dict) {
                self.dict_keys.insert(id);
            }
            self.add_members(entity, Some(id), expr, syntax);
        });
    }

    fn get_path(&self, id: KeyId) -> Vec<&'a str> {
        let ancestors = std::iter::successors(Some(id), |&id| self.keys[id].0);
        let mut path: Vec<_> = ancestors.map(|id| self.keys[id].1).collect();
        path.reverse();
        path
    }

    /// Returns the siblings that are one typo away, for each key that has any.
    fn find_similar_siblings(&self) -> HashMap<KeyId, Vec<KeyId>> {
        let mut names_by_parent = IndexMap::<_, Vec<&str>>::new();
        // File paths and URLs are data, in which similar names are normal.
        for &(parent, name) in self.keys.iter().filter(|(_, name)| !name.contains('/')) {
            names_by_parent.entry(parent).or_default().push(name);
        }
        let mut siblings_by_key = HashMap::<_, Vec<_>>::default();
        for (parent, names) in names_by_parent.into_iter().filter(|(_, names)| names.len() > 1) {
            let index = NameIndex::new(names.iter().copied());
            let get_id =
                |name: &str| self.keys.get_index_of(&(parent, name)).expect("the key is in the table");
            for name in names {
                for sibling in index.find_single_edits(name) {
                    let (id, sibling_id) = (get_id(name), get_id(sibling));
                    let is_same_kind = self.dict_keys.contains(&id) == self.dict_keys.contains(&sibling_id);
                    if is_same_kind && is_plausible_typo(name, sibling) {
                        siblings_by_key.entry(id).or_default().push(sibling_id);
                    }
                }
            }
        }
        siblings_by_key
    }

    /// Discards the assignments to keys that are not in `siblings_by_key`, and the pairs that one file sets
    /// together: its author knows both keys.
    fn retain_suspects(&mut self, siblings_by_key: &mut HashMap<KeyId, Vec<KeyId>>) {
        self.assignments_by_entity.retain(|_, assignments| {
            assignments.retain(|(key, _)| siblings_by_key.contains_key(key));
            let own_keys: HashSet<_> = assignments.iter().map(|(key, _)| *key).collect();
            for key in &own_keys {
                siblings_by_key.entry(*key).or_default().retain(|sibling| !own_keys.contains(sibling));
            }
            !assignments.is_empty()
        });
    }

    fn get_assignments(&self, entity: &Entity) -> &[(KeyId, Origin)] {
        self.assignments_by_entity.get(&entity.id).map_or_default(Vec::as_slice)
    }
}

/// Returns whether `left` and `right`, which are at most one edit apart, differ in a long enough word.
fn is_plausible_typo(left: &str, right: &str) -> bool {
    let is_separator = |character: char| !character.is_alphabetic();
    let mut word_pairs = left.split(is_separator).zip(right.split(is_separator));
    let Some((left_word, right_word)) = word_pairs.find(|(left, right)| left != right) else {
        // Only a separator differs, as in `log-level` and `log_level`.
        return left != right;
    };
    let differing_count = left.chars().zip(right.chars()).filter(|(left, right)| left != right).count();
    let is_substitution = left.len() == right.len() && differing_count == 1;
    let min_length = if is_substitution { MIN_SUBSTITUTED_WORD_LENGTH } else { MIN_WORD_LENGTH };
    left_word.len().max(right_word.len()) >= min_length
}

pub fn find_misspelt_keys(filter: &LintFilter, usage: &FileUsage, readers: &LazyReaders) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    if !filter.is_enabled(Lint::MisspeltKey) {
        return warnings;
    }
    let syntax = &filter.inventory.settings.syntax;
    let mut table = KeyTable::default();
    for entity in &usage.files {
        if let Some(parameters) = entity.parameters {
            table.add_members(entity.id, None, parameters.expr, syntax);
        }
    }
    let mut siblings_by_key = table.find_similar_siblings();
    table.retain_suspects(&mut siblings_by_key);
    for ((key, origin), (sibling, sibling_origin)) in find_new_keys(filter, usage, &table, &siblings_by_key) {
        let path = table.get_path(key);
        let name = path.join(&syntax.delimiter);
        if !readers.is_read(&path) && filter.should_report(Lint::MisspeltKey, &name, origin) {
            let warning = create_warning(&name, table.keys[sibling].1, origin);
            warnings.push(warning.with_label(sibling_origin, "inherited from here"));
        }
    }
    warnings
}

/// Returns each assignment of a key that its file does not inherit, with a similar sibling that it does.
fn find_new_keys(
    filter: &LintFilter,
    usage: &FileUsage,
    table: &KeyTable,
    siblings_by_key: &HashMap<KeyId, Vec<KeyId>>,
) -> IndexMap<(KeyId, Origin), (KeyId, Origin)> {
    let mut new_keys = IndexMap::new();
    for group in &usage.groups {
        let mut inherited_origins = HashMap::default();
        let classes = group.classes.iter().map(|&class| (class, true));
        let nodes = group.nodes.iter().flat_map(|&node| filter.inventory.load_node_entity(node));
        for (entity, is_class) in classes.chain(nodes.map(|node| (node, false))) {
            let assignments = table.get_assignments(entity);
            for &(key, origin) in assignments.iter().filter(|(key, _)| !inherited_origins.contains_key(key)) {
                let mut siblings = siblings_by_key[&key].iter();
                if let Some(sibling) = siblings.find_map(|id| Some((*id, *inherited_origins.get(id)?))) {
                    new_keys.entry((key, origin)).or_insert(sibling);
                }
            }
            if is_class {
                inherited_origins.extend(assignments.iter().copied());
            }
        }
    }
    new_keys
}

/// Reports a top-level key such as `_params`, even if its file inherits no `_param`.
pub fn find_misspelt_param_keys(
    filter: &LintFilter,
    usage: &FileUsage,
    readers: &LazyReaders,
) -> Diagnostics {
    let sections = usage.files.iter().filter_map(|entity| entity.document.get_member("parameters"));
    let mut warnings = Diagnostics::default();
    for entry in sections.flat_map(|section| section.as_entries()) {
        let (_, name) = MergeMode::split_prefix(entry.key.as_str(), &filter.inventory.settings.syntax);
        if name.starts_with('_')
            && strsim::osa_distance(name, PARAM) == 1
            && filter.should_report(Lint::MisspeltKey, name, entry.origin)
            && !readers.is_read(&[name])
        {
            warnings.push(create_warning(name, PARAM, entry.origin));
        }
    }
    warnings
}

fn create_warning(path: &str, expected_name: &str, origin: Origin) -> Diagnostic {
    Lint::MisspeltKey
        .create_warning(format!("nothing refers to `{path}`, which is one typo away from `{expected_name}`"))
        .with_origin(origin)
        .with_help(format!("did you mean `{expected_name}`?"))
}
