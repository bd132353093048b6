//! Infers the causes of changes that no reference explains: the output of templates, queries and the
//! address allocator. An edit is a cause if it adds or removes a word that the change adds or removes.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use foldhash::{HashMap, HashSet};

use super::change::Change;
use crate::secrets::MASK;

/// A word that more edits share identifies none of them.
const MAX_EDITS_PER_WORD: usize = 8;

pub(super) type Words = HashSet<String>;

/// Returns the words that only one of `old_text` and `new_text` has.
pub(super) fn collect_changed_words(old_text: &str, new_text: &str) -> Words {
    let [old_words, new_words] = [old_text, new_text].map(|text| {
        let is_separator = |character: char| !character.is_alphanumeric() && !"._-<>".contains(character);
        text.split(is_separator).filter(|word| !matches!(*word, "" | "-" | MASK)).collect::<HashSet<_>>()
    });
    old_words.symmetric_difference(&new_words).map(|word| (*word).to_owned()).collect()
}

impl Change<'_> {
    /// Returns the changed words of the masked patch, and the name of an added or removed key.
    pub(super) fn collect_changed_words(&self) -> Words {
        let [old_text, new_text] = ['-', '+'].map(|sign| {
            self.identity.lines.iter().filter_map(|line| line.strip_prefix(sign)).collect::<String>()
        });
        let mut words = collect_changed_words(&old_text, &new_text);
        if self.old.is_some() != self.new.is_some() {
            words.extend(self.identity.key.rsplit(':').next().map(str::to_owned));
        }
        words
    }
}

/// The indexes of the edits that change each word.
#[derive(Default)]
pub(super) struct WordIndex(HashMap<String, BTreeSet<usize>>);

impl WordIndex {
    pub fn add_words(&mut self, words: &Words, edit_indexes: &BTreeSet<usize>) {
        for word in words {
            let known_indexes = self.0.entry(word.clone()).or_default();
            if known_indexes.len() <= MAX_EDITS_PER_WORD {
                known_indexes.extend(edit_indexes.iter().take(MAX_EDITS_PER_WORD + 1));
            }
        }
    }

    pub fn find_edits(&self, words: &Words) -> BTreeSet<usize> {
        let network_words: Words = words.iter().flat_map(|word| iter_network_addresses(word)).collect();
        let matches = words.iter().chain(&network_words).filter_map(|word| self.0.get(word));
        matches.filter(|indexes| indexes.len() <= MAX_EDITS_PER_WORD).flatten().copied().collect()
    }
}

/// If `word` is an IPv4 address, returns its networks from /8 to /24. Templates compute hosts from those.
fn iter_network_addresses(word: &str) -> impl Iterator<Item = String> {
    word.parse::<Ipv4Addr>().into_iter().flat_map(|address| {
        (8..=24).map(move |host_bits| {
            Ipv4Addr::from_bits(address.to_bits() >> host_bits << host_bits).to_string()
        })
    })
}
