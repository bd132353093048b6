//! Key paths such as `network:hosts:0`, and patterns that match their segments.

use std::fmt;

/// Returns the index that `segment` selects in a list of `length` items, or `None` if `segment` is
/// not an integer or is out of range. A negative index counts from the end.
pub fn parse_list_index(segment: &str, length: usize) -> Option<usize> {
    let index: isize = segment.trim().parse().ok()?;
    let index = if index < 0 { length.checked_add_signed(index)? } else { index.unsigned_abs() };
    (index < length).then_some(index)
}

/// A pattern for one key, in which `*` matches any substring. It stores the literal parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wildcard(Vec<String>);

impl Wildcard {
    pub fn new(pattern: &str) -> Self {
        Self::from_pieces(pattern.split('*'))
    }

    /// Returns the pattern that matches `literals` in order, with any substring between them.
    pub fn from_pieces<'p>(literals: impl IntoIterator<Item = &'p str>) -> Self {
        Self(literals.into_iter().map(str::to_owned).collect())
    }

    /// Returns the only matching name, or `None` if the pattern contains `*`.
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [literal] => Some(literal),
            _ => None,
        }
    }

    /// Returns whether the pattern matches all of `name`.
    pub fn matches_name(&self, name: &str) -> bool {
        let [prefix, infixes @ .., suffix] = self.0.as_slice() else {
            return self.as_literal() == Some(name);
        };
        // The emptiness checks avoid glibc's `memcmp`, which is slow on the dangling pointer of an empty string.
        if !prefix.is_empty() && !name.starts_with(prefix.as_str()) {
            return false;
        }
        let mut remainder = &name[prefix.len()..];
        if !suffix.is_empty() && !remainder.ends_with(suffix.as_str()) {
            return false;
        }
        remainder = &remainder[..remainder.len() - suffix.len()];
        for infix in infixes {
            let Some((_, after_infix)) = remainder.split_once(infix.as_str()) else { return false };
            remainder = after_infix;
        }
        true
    }
}

impl fmt::Display for Wildcard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.join("*"))
    }
}
