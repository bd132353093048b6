//! Finds the selectors that may match a node, without evaluating every selector.

use std::collections::BTreeSet;

use foldhash::HashMap;
use glob::Pattern;

use super::NodeSelector;
use crate::engine::classes::Lineage;

/// Maps what a node must have to the indexes of the selectors that require it.
#[derive(Debug, Default)]
pub struct SelectorIndex<'a> {
    by_name: HashMap<&'a str, Vec<usize>>,
    /// Keyed by a literal substring of a glob.
    by_fragment: HashMap<Vec<u8>, Vec<usize>>,
    fragment_lengths: BTreeSet<usize>,
    /// The selectors that have `classes` and no `nodes`.
    by_class: HashMap<&'a str, Vec<usize>>,
    /// The selectors that may match any node.
    unconditional: Vec<usize>,
}

impl<'a> SelectorIndex<'a> {
    pub fn new<'s>(selectors: impl Iterator<Item = &'s NodeSelector<'a>> + Clone) -> Self
    where
        'a: 's,
    {
        let mut fragment_counts = HashMap::<&str, usize>::default();
        let globs = selectors.clone().flat_map(|selector| &selector.nodes).flat_map(|nodes| &nodes.globs);
        for fragment in globs.flat_map(iter_fragments) {
            *fragment_counts.entry(fragment).or_default() += 1;
        }
        let mut result = Self::default();
        for (index, selector) in selectors.enumerate() {
            match (&selector.nodes, &selector.classes) {
                (Some(nodes), _) => {
                    for &name in &nodes.exact_names {
                        result.by_name.entry(name).or_default().push(index);
                    }
                    for glob in &nodes.globs {
                        // The rarest fragment results in the fewest candidates.
                        let fragment = iter_fragments(glob).min_by_key(|fragment| fragment_counts[fragment]);
                        result.add_fragment(fragment, index);
                    }
                }
                (None, Some(classes)) => {
                    for class in classes {
                        result.by_class.entry(class.value).or_default().push(index);
                    }
                }
                (None, None) => result.unconditional.push(index),
            }
        }
        result
    }

    fn add_fragment(&mut self, fragment: Option<&str>, index: usize) {
        let Some(fragment) = fragment else { return self.unconditional.push(index) };
        self.fragment_lengths.insert(fragment.len());
        self.by_fragment.entry(fragment.into()).or_default().push(index);
    }

    /// Returns the sorted indexes of a superset of the selectors that match `node`. `get_lineage` is
    /// called only if a selector has `classes` alone, and returns `None` if the classes fail to load.
    pub fn list_candidates<'l, 'c: 'l>(
        &self,
        node: &str,
        get_lineage: impl FnOnce() -> Option<&'l Lineage<'c>>,
    ) -> Vec<usize> {
        let mut indexes = self.unconditional.clone();
        indexes.extend(self.by_name.get(node).into_iter().flatten());
        let fragments = self.fragment_lengths.iter().flat_map(|&length| node.as_bytes().windows(length));
        indexes.extend(fragments.filter_map(|fragment| self.by_fragment.get(fragment)).flatten());
        if !self.by_class.is_empty() {
            match get_lineage() {
                Some(lineage) => {
                    let classes = lineage.classes.iter().map(|class| class.name.as_str());
                    indexes.extend(classes.filter_map(|class| self.by_class.get(class)).flatten());
                }
                None => indexes.extend(self.by_class.values().flatten()),
            }
        }
        indexes.sort_unstable();
        indexes.dedup();
        indexes
    }
}

/// Iterates over non-empty substrings that every name that matches `glob` contains.
fn iter_fragments(glob: &Pattern) -> impl Iterator<Item = &str> {
    let before_character_class = glob.as_str().split('[').next().unwrap_or_default();
    // `**/` also matches an empty string, so the slash is not literal.
    before_character_class.split(['*', '?', '/']).filter(|fragment| !fragment.is_empty())
}
