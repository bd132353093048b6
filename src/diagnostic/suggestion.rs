//! Searches for similar names, for "did you mean" help.
//!
//! Many nodes can have the same error, so its search is deferred until the report has merged them.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use foldhash::fast::FixedState;

/// Longer names are not indexed, because the cost of a name is quadratic in its length.
const MAX_INDEXED_NAME_BYTES: usize = 100;

/// Returns the candidate with the smallest edit distance to `name`, if it is close enough for a typo.
pub fn find_closest_match<'k>(name: &str, candidates: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let name = name.to_lowercase();
    let max_distance = name.len().div_ceil(3).clamp(1, 8);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= max_distance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= max_distance && *distance < name.len())
        .min()
        .map(|(_, candidate)| candidate)
}

/// Returns the help for a key path that is written with dots, such as `_param.x`.
/// `missing_key` is the segment of `path` that does not exist, and `has_sibling` tests the keys beside it.
pub fn suggest_delimiter(
    path: &str,
    missing_key: &str,
    delimiter: &str,
    has_sibling: impl FnOnce(&str) -> bool,
) -> Option<String> {
    let (first_key, _) = missing_key.split_once('.')?;
    has_sibling(first_key).then(|| {
        let corrected_path = path.replacen(missing_key, &missing_key.replace('.', delimiter), 1);
        format!("did you mean `{corrected_path}`? `{delimiter}` separates keys, and `.` does not")
    })
}

/// A set of names, which can be searched for typos without a comparison with each.
#[derive(Debug)]
pub struct NameIndex {
    names: Vec<Box<str>>,
    /// Indexes into `names`, by each result of [`hash_variants`]. Built on first use.
    indexes_by_variant: OnceLock<HashMap<u64, Vec<usize>>>,
}

impl NameIndex {
    pub fn new<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        Self { names: names.into_iter().map(Box::from).collect(), indexes_by_variant: OnceLock::new() }
    }

    /// Returns the names that differ from `name` by at most one insertion, deletion, substitution or
    /// transposition, in their original order. Edits to digits are not found: they distinguish numbered names.
    pub fn find_single_edits(&self, name: &str) -> Vec<&str> {
        let indexes_by_variant = self.indexes_by_variant.get_or_init(|| {
            let mut indexes_by_variant = HashMap::<u64, Vec<usize>>::default();
            for (index, name) in self.names.iter().enumerate() {
                for variant in hash_variants(name) {
                    indexes_by_variant.entry(variant).or_default().push(index);
                }
            }
            indexes_by_variant
        });
        let buckets = hash_variants(name).filter_map(|variant| indexes_by_variant.get(&variant));
        let mut indexes: Vec<usize> = buckets.flatten().copied().collect();
        indexes.sort_unstable();
        indexes.dedup();
        let candidates = indexes.into_iter().map(|index| &*self.names[index]);
        candidates
            .filter(|candidate| *candidate == name || strsim::osa_distance(name, candidate) == 1)
            .collect()
    }
}

/// Hashes `name`, and `name` without each of its non-digit characters. Names one edit apart share a hash.
fn hash_variants(name: &str) -> impl Iterator<Item = u64> {
    let hash_text = |text: &str| FixedState::default().hash_one(text);
    let mut variant = String::new();
    let deletions = name
        .char_indices()
        .filter(move |(_, character)| name.len() <= MAX_INDEXED_NAME_BYTES && !character.is_ascii_digit());
    let hashes = deletions.map(move |(offset, _)| {
        name.clone_into(&mut variant);
        variant.remove(offset);
        hash_text(&variant)
    });
    hashes.chain([hash_text(name)])
}

/// Builds a help text from the closest name, if there is one.
type HelpFormatter = dyn Fn(Option<&str>) -> Option<String> + Send + Sync;

/// A help text that depends on a search for `name` in `candidates`.
pub struct DeferredHelp {
    pub(super) name: String,
    pub(super) candidates: Arc<NameIndex>,
    pub(super) format_help: Box<HelpFormatter>,
}

impl DeferredHelp {
    /// Runs the search. Unless `is_exhaustive`, it finds only names that are one edit away.
    pub(super) fn build_help(&self, is_exhaustive: bool) -> Option<String> {
        let closest_name = if is_exhaustive {
            find_closest_match(&self.name, self.candidates.names.iter().map(Box::as_ref))
        } else {
            find_closest_match(&self.name, self.candidates.find_single_edits(&self.name))
        };
        (self.format_help)(closest_name)
    }
}

impl fmt::Debug for DeferredHelp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("DeferredHelp").field("name", &self.name).finish_non_exhaustive()
    }
}
