//! Finds where two values differ.
//!
//! Values are equal only if their encodings are equal: `1`, `1.0` and `true` all differ.

use std::borrow::Cow;
use std::num::NonZeroU64;

use foldhash::HashMap;
use similar::DiffTag;

use super::myers;
use crate::diagnostic::Origin;
use crate::engine::syntax::visit::PathSegment;
use crate::value::encode::Encoder;
use crate::value::key_path::Wildcard;
use crate::value::{Entry, Key, LocatedValue, Value, python};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DifferenceKind {
    Added,
    Removed,
    Changed,
    /// The path is that of the list, because the index of the item differs between nodes.
    ItemAdded,
    ItemRemoved,
    /// A dict has the same keys in a different order.
    Reordered,
}

/// One unmasked difference. `old` is `None` for an addition, and `new` for a removal.
pub struct Difference<'v> {
    pub path: Vec<PathSegment<'v>>,
    pub kind: DifferenceKind,
    pub old: Option<LocatedValue<'v>>,
    pub new: Option<LocatedValue<'v>>,
}

/// Whether two dicts that many nodes share are equal, by their shared ids.
pub type EqualityCache = HashMap<(NonZeroU64, NonZeroU64), bool>;

/// Defines which values are equal and which differences are omitted.
#[derive(Default)]
pub struct ComparisonRules {
    /// Patterns for key paths. Each also matches_prefix all descendants.
    pub ignored_paths: Vec<Vec<Wildcard>>,
    pub ignores_order: bool,
    /// The old values were stored as JSON, which uses strings for keys, dates and binary data.
    pub is_baseline_json: bool,
}

impl ComparisonRules {
    pub fn is_ignored_path(&self, path: &[PathSegment]) -> bool {
        let matches_prefix = |pattern: &Vec<Wildcard>| {
            pattern.len() <= path.len()
                && pattern
                    .iter()
                    .zip(path)
                    .all(|(wildcard, segment)| wildcard.matches_name(&segment.to_string()))
        };
        self.ignored_paths.iter().any(matches_prefix)
    }

    /// Returns the differences between `old` and `new`, the values at `path`.
    pub fn compare_values<'v>(
        &self,
        equality_cache: &mut EqualityCache,
        path: Vec<PathSegment<'v>>,
        old: Value<'v>,
        new: Value<'v>,
    ) -> Vec<Difference<'v>> {
        let [old, new] = [old, new].map(|value| LocatedValue { value, origin: Origin::BUILT_IN });
        let mut comparison = Comparison { rules: self, equality_cache, path, differences: Vec::new() };
        comparison.compare_items(old, new);
        comparison.differences
    }

    fn is_equal(&self, old: Value, new: Value) -> bool {
        match (old, new) {
            (Value::String(old), Value::String(new)) => old == new,
            (Value::Map(old), Value::Map(new)) => {
                let is_equal_entry = |(old, new): (&Entry, &Entry)| {
                    self.is_equal_key(old.key, new.key) && self.is_equal(old.value, new.value)
                };
                old.entries.len() == new.entries.len()
                    && old.entries.iter().zip(new.entries).all(is_equal_entry)
            }
            (Value::List(old), Value::List(new)) => {
                old.items.len() == new.items.len()
                    && old.items.iter().zip(new.items).all(|(old, new)| self.is_equal(old.value, new.value))
            }
            (Value::Null, Value::Null) => true,
            (Value::Bool(old), Value::Bool(new)) => old == new,
            (Value::Int(old), Value::Int(new)) => old == new,
            // YAML 1.1 reads JSON's `1e+16` and `NaN` as strings.
            (Value::String(old), Value::Float(_)) if self.is_baseline_json => {
                old.as_bytes() == self.encode_value(new).trim_ascii_end() && old.contains(['e', 'N', 'I'])
            }
            (Value::Float(_), Value::Float(_)) | (_, Value::Extended(_)) => {
                self.encode_value(old) == self.encode_value(new)
            }
            _ => false,
        }
    }

    fn encode_value(&self, value: Value) -> Vec<u8> {
        let encoder = if self.is_baseline_json { Encoder::CompactJson } else { Encoder::Yaml };
        encoder.to_bytes(value.reveal_secrets())
    }

    fn is_equal_key(&self, old: Key, new: Key) -> bool {
        if old.is_string() && new.is_string() {
            old.as_str() == new.as_str()
        } else {
            self.get_key_identity(old) == self.get_key_identity(new)
        }
    }

    /// Returns the text of `key`, and whether its type is other than string.
    fn get_key_identity<'v>(&self, key: Key<'v>) -> (Cow<'v, str>, bool) {
        match key.to_value() {
            Value::String(text) => (text.into(), false),
            _ if !self.is_baseline_json => (key.as_str().into(), true),
            Value::Null => ("null".into(), false),
            Value::Bool(flag) => (flag.to_string().into(), false),
            other => (python::format_value(other), false),
        }
    }
}

/// The state of one recursive comparison.
struct Comparison<'r, 'v> {
    rules: &'r ComparisonRules,
    equality_cache: &'r mut EqualityCache,
    /// The path of the values that are being compared.
    path: Vec<PathSegment<'v>>,
    differences: Vec<Difference<'v>>,
}

impl<'v> Comparison<'_, 'v> {
    fn compare_items(&mut self, old: LocatedValue<'v>, new: LocatedValue<'v>) {
        match (old.value, new.value) {
            (Value::Map(old_map), Value::Map(new_map)) => {
                let is_equal = || self.rules.is_equal(old.value, new.value);
                let shared_ids = old_map.get_shared_id().zip(new_map.get_shared_id());
                if !shared_ids.is_some_and(|ids| *self.equality_cache.entry(ids).or_insert_with(is_equal)) {
                    self.compare_dicts(old_map.entries, new_map.entries);
                }
            }
            (old_value, new_value) if self.rules.is_equal(old_value, new_value) => {}
            (Value::List(old_list), Value::List(new_list)) => {
                self.compare_lists(old_list.items, new_list.items)
            }
            _ => self.add_difference(DifferenceKind::Changed, Some(old), Some(new)),
        }
    }

    fn add_difference(
        &mut self,
        kind: DifferenceKind,
        old: Option<LocatedValue<'v>>,
        new: Option<LocatedValue<'v>>,
    ) {
        if !self.rules.is_ignored_path(&self.path) {
            self.differences.push(Difference { path: self.path.clone(), kind, old, new });
        }
    }

    fn compare_children(
        &mut self,
        segment: PathSegment<'v>,
        old: Option<LocatedValue<'v>>,
        new: Option<LocatedValue<'v>>,
    ) {
        self.path.push(segment);
        match (old, new) {
            (Some(old), Some(new)) => self.compare_items(old, new),
            (Some(_), None) => self.add_difference(DifferenceKind::Removed, old, new),
            (None, _) => self.add_difference(DifferenceKind::Added, old, new),
        }
        self.path.pop();
    }

    fn is_ignored_child(&mut self, segment: PathSegment<'v>) -> bool {
        self.path.push(segment);
        let is_ignored = self.rules.is_ignored_path(&self.path);
        self.path.pop();
        is_ignored
    }

    fn compare_dicts(&mut self, mut old: &[Entry<'v>], mut new: &[Entry<'v>]) {
        // The common prefix of keys needs no hash map.
        while let ([old_entry, old_rest @ ..], [new_entry, new_rest @ ..]) = (old, new)
            && self.rules.is_equal_key(old_entry.key, new_entry.key)
        {
            // Most values are unchanged strings, which need no path.
            let is_unchanged_string = matches!((old_entry.value, new_entry.value), (Value::String(old), Value::String(new)) if old == new);
            if !is_unchanged_string {
                let segment = PathSegment::Key(new_entry.key.as_str());
                self.compare_children(segment, Some(to_item(old_entry)), Some(to_item(new_entry)));
            }
            old = old_rest;
            new = new_rest;
        }
        if !old.is_empty() || !new.is_empty() {
            self.compare_entries_by_key(old, new);
        }
    }

    fn compare_entries_by_key(&mut self, old: &[Entry<'v>], new: &[Entry<'v>]) {
        let rules = self.rules;
        let mut unmatched_indexes: HashMap<_, usize> =
            old.iter().map(|entry| rules.get_key_identity(entry.key)).zip(0..).collect();
        let mut matched_indexes = Vec::new();
        for new_entry in new {
            let segment = PathSegment::Key(new_entry.key.as_str());
            let old_index = unmatched_indexes.remove(&rules.get_key_identity(new_entry.key));
            self.compare_children(
                segment,
                old_index.map(|index| to_item(&old[index])),
                Some(to_item(new_entry)),
            );
            if let Some(old_index) = old_index
                && !self.is_ignored_child(segment)
            {
                matched_indexes.push(old_index);
            }
        }
        for old_entry in old {
            if unmatched_indexes.contains_key(&rules.get_key_identity(old_entry.key)) {
                self.compare_children(
                    PathSegment::Key(old_entry.key.as_str()),
                    Some(to_item(old_entry)),
                    None,
                );
            }
        }
        if !rules.ignores_order && !matched_indexes.is_sorted() {
            self.add_difference(DifferenceKind::Reordered, None, None);
        }
    }

    fn compare_lists(&mut self, old: &[LocatedValue<'v>], new: &[LocatedValue<'v>]) {
        let encoded_lists = [old, new]
            .map(|items| items.iter().map(|item| self.rules.encode_value(item.value)).collect::<Vec<_>>());
        let [old_slices, new_slices] =
            encoded_lists.each_ref().map(|items| items.iter().map(Vec::as_slice).collect::<Vec<_>>());
        for operation in myers::compute_operations(&old_slices, &new_slices) {
            let (tag, mut old_indexes, mut new_indexes) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            // Replaced items are compared in pairs, and the surplus is removed or added.
            loop {
                match (old_indexes.next(), new_indexes.next()) {
                    (Some(old_index), Some(new_index)) => {
                        self.compare_children(
                            PathSegment::Item(new_index),
                            Some(old[old_index]),
                            Some(new[new_index]),
                        );
                    }
                    (Some(index), None) => {
                        self.add_difference(DifferenceKind::ItemRemoved, Some(old[index]), None)
                    }
                    (None, Some(index)) => {
                        self.add_difference(DifferenceKind::ItemAdded, None, Some(new[index]))
                    }
                    (None, None) => break,
                }
            }
        }
    }
}

fn to_item<'v>(entry: &Entry<'v>) -> LocatedValue<'v> {
    LocatedValue { value: entry.value, origin: entry.origin }
}
