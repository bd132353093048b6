//! Finds known secrets in other text, in a time that does not depend on their number.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::MASK;

/// Shorter secrets are not searched for, because they would match by chance.
const MIN_LITERAL_LENGTH: usize = 4;

/// The text of each secret that contains no reference.
#[derive(Clone, Debug, Default)]
pub struct SecretLiterals {
    literals: HashSet<String>,
    lengths: BTreeSet<usize>,
}

impl SecretLiterals {
    pub fn add_literal(&mut self, literal: &str) {
        let literal = literal.trim();
        if literal.len() >= MIN_LITERAL_LENGTH {
            self.lengths.insert(literal.len());
            self.literals.insert(literal.to_owned());
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        self.literals.extend(other.literals.iter().cloned());
        self.lengths.extend(&other.lengths);
    }

    pub fn occurs_in(&self, text: &str) -> bool {
        text.char_indices().any(|(offset, _)| self.match_prefix(&text[offset..]).is_some())
    }

    /// Returns `text` with [`MASK`] in place of each literal.
    pub fn mask_text(&self, text: &str) -> String {
        let mut masked_text = String::new();
        let mut masked_end = 0;
        for (offset, character) in text.char_indices() {
            let length = self.match_prefix(&text[offset..]);
            if offset >= masked_end {
                match length {
                    Some(_) => masked_text.push_str(MASK),
                    None => masked_text.push(character),
                }
            }
            // Two literals may overlap.
            masked_end = masked_end.max(offset + length.unwrap_or(0));
        }
        masked_text
    }

    /// Returns the length of the longest literal that `text` starts with.
    fn match_prefix(&self, text: &str) -> Option<usize> {
        let is_match =
            |length: &usize| text.get(..*length).is_some_and(|prefix| self.literals.contains(prefix));
        self.lengths.range(..=text.len()).rev().copied().find(is_match)
    }
}
