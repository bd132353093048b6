//! Masks the secrets in a line of a source file.
//!
//! Lines are analyzed as text, because the file of a diagnostic may not parse. References to
//! existing parameters stay visible. Any other `${...}` may be part of a password.

mod outline;

use std::ops::Range;

use foldhash::HashSet;

pub use outline::OutlineCache;

use super::key_patterns::SecretKeyPatterns;
use super::{MASK, content};
use crate::diagnostic::Position;

/// Indentation and list item markers.
const LINE_PREFIX_CHARACTERS: [char; 3] = [' ', '\t', '-'];
/// YAML syntax that starts a value and contains no data.
const SYNTAX_TOKENS: [&str; 9] = ["", "|", "|-", ">", ">-", "{", "[", "{}", "[]"];

/// A source line or expression with [`MASK`] in place of each secret substring.
#[derive(Clone, Debug)]
pub struct MaskedLine {
    pub text: String,
    masked_substrings: Vec<String>,
}

/// How the preceding lines classify a line.
enum LineContext {
    Plain,
    /// The line is nested below a secret key, so its value is secret.
    BelowSecretKey,
    /// The line continues a multi-line secret, so all of it is secret.
    InsideSecretScalar,
}

impl MaskedLine {
    /// Masks `line` from the byte offset `mask_offset` to its end, except for plain references
    /// that are the whole value or that start with one of `root_keys`.
    pub fn new(line: &str, mask_offset: usize, root_keys: &HashSet<String>) -> Self {
        let is_padding = |character: char| character.is_whitespace() || "\"'".contains(character);
        let value = &line[mask_offset..];
        let mut text = String::new();
        let mut masked_substrings = Vec::new();
        let mut copied_length = 0;
        let is_visible = |reference: &str| {
            reference == value.trim_matches(is_padding)
                || has_known_root(&reference[2..reference.len() - 1], root_keys)
        };
        for range in split_at_references(value, is_visible) {
            let literal = &value[range.clone()];
            let secret = literal.trim_matches(is_padding);
            if SYNTAX_TOKENS.contains(&secret) {
                continue;
            }
            let secret_offset = mask_offset + range.end - literal.trim_start_matches(is_padding).len();
            text.extend([&line[copied_length..secret_offset], MASK]);
            masked_substrings.push(secret.to_owned());
            copied_length = secret_offset + secret.len();
        }
        text.push_str(&line[copied_length..]);
        Self { text, masked_substrings }
    }

    /// Masks the line at `position`. `is_secret_value` is set if the line is known to define a secret.
    pub fn from_position(
        patterns: &SecretKeyPatterns,
        outlines: &OutlineCache,
        position: &Position,
        is_secret_value: bool,
        root_keys: &HashSet<String>,
    ) -> Self {
        let line = position.get_source_line();
        let mask_offset = find_mask_offset(patterns, outlines, position, is_secret_value);
        Self::new(line, mask_offset.unwrap_or(line.len()), root_keys)
    }

    /// Returns `text`, a label or a help message, with the secrets of this line masked.
    pub fn redact_text(&self, text: &str) -> String {
        let mut redacted_text = text.to_owned();
        for substring in &self.masked_substrings {
            let without_comment = substring.split(" #").next().unwrap_or(substring);
            for secret in [substring, without_comment] {
                // One or two characters occur in unrelated words.
                if secret.len() > 2 {
                    redacted_text = redacted_text.replace(secret, MASK);
                }
            }
        }
        redacted_text
    }
}

/// Returns the offset at which the secret starts in the line at `position`, or `None` if it has none.
fn find_mask_offset(
    patterns: &SecretKeyPatterns,
    outlines: &OutlineCache,
    position: &Position,
    is_secret_value: bool,
) -> Option<usize> {
    if patterns.is_disabled() {
        return None;
    }
    let line = position.get_source_line();
    let content = line.trim_start_matches(LINE_PREFIX_CHARACTERS);
    let content_offset = line.len() - content.len();
    let value_offset = content_offset + get_key_length(content).unwrap_or(0);
    match classify_line(patterns, outlines, position) {
        LineContext::InsideSecretScalar => Some(content_offset),
        LineContext::BelowSecretKey => Some(value_offset),
        LineContext::Plain if is_secret_value => Some(value_offset),
        LineContext::Plain => {
            let offset_by_content =
                content::contains_secret(patterns, &line[value_offset..]).then_some(value_offset);
            // `password x` and `password:x` are common typos, and syntax errors quote them.
            let first_word = content.split([' ', '\t', ':']).next().unwrap_or_default();
            let offset_by_first_word = patterns
                .matches_key(first_word)
                .then(|| line.len().min(content_offset + first_word.len() + 1));
            let offset_by_key = patterns.find_secret_value_offset(line);
            [offset_by_content, offset_by_first_word, offset_by_key].into_iter().flatten().min()
        }
    }
}

fn classify_line(patterns: &SecretKeyPatterns, outlines: &OutlineCache, position: &Position) -> LineContext {
    let outline = outlines.get_outline(position);
    let line = position.get_source_line();
    let preceding_text = &position.file.text[..position.file.get_line_origin(position.line).get_offset()];
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let preceding_lines = preceding_text.lines().rev().filter(is_content);

    // A line without a key may continue the previous value, whatever its indentation.
    if get_key_length(line.trim_start_matches(LINE_PREFIX_CHARACTERS)).is_none() {
        let previous_line = preceding_lines.clone().next();
        if previous_line.is_some_and(|previous_line| patterns.contains_secret_setting(previous_line))
            || outline.is_inside_private_key(position.line)
        {
            return LineContext::InsideSecretScalar;
        }
    }

    // The second line of a `name` and `value` pair.
    if line.trim_start().starts_with("value")
        && let Some(name_line) = preceding_lines.clone().next()
        && let Some(name) = name_line.trim_start_matches(LINE_PREFIX_CHARACTERS).strip_prefix("name:")
        && patterns.matches_key(name.trim_matches([' ', '"', '\'']))
    {
        return LineContext::BelowSecretKey;
    }

    let mut is_inside_scalar = false;
    for parent_line in outline.iter_parent_lines(position.line) {
        let content = parent_line.trim_start_matches(LINE_PREFIX_CHARACTERS);
        is_inside_scalar |= get_key_length(content).is_none_or(|length| !content[length..].trim().is_empty());
        if patterns.find_secret_value_offset(parent_line).is_some() {
            return if is_inside_scalar {
                LineContext::InsideSecretScalar
            } else {
                LineContext::BelowSecretKey
            };
        }
    }
    LineContext::Plain
}

/// Returns the length of the leading `key:` of `content`, including the colon.
fn get_key_length(content: &str) -> Option<usize> {
    let word = content.split([' ', '\t']).next()?;
    (word.ends_with(':') && !word.starts_with(['{', '['])).then_some(word.len())
}

/// Returns the byte ranges of `text` before, between and after its plain references.
pub(super) fn find_literal_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    split_at_references(text, |_| true)
}

/// Returns whether the key path `path` starts with one of `root_keys`, or with a key such as `_param`.
pub(super) fn has_known_root(path: &str, root_keys: &HashSet<String>) -> bool {
    path.starts_with('_') || path.split(':').next().is_some_and(|key| root_keys.contains(key))
}

/// Like [`find_literal_ranges`], for only the references that `is_separator` accepts.
fn split_at_references(
    text: &str,
    is_separator: impl Fn(&str) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let references = text.match_indices('$').filter_map(|(offset, _)| match_plain_reference(text, offset));
    let references = references.filter(move |range| is_separator(&text[range.clone()]));
    let end_of_text = std::iter::once(text.len()..text.len());
    references.chain(end_of_text).scan(0, |literal_start, reference| {
        let literal_range = *literal_start..reference.start;
        *literal_start = reference.end;
        Some(literal_range)
    })
}

/// Returns the range of the `${path}` or `$<_path>` at `offset`, unless it is escaped or has a default.
fn match_plain_reference(text: &str, offset: usize) -> Option<Range<usize>> {
    let delimiters = [("${", '}'), ("$<_", '>')];
    let (_, closing_delimiter) =
        delimiters.into_iter().find(|(opening, _)| text[offset..].starts_with(opening))?;
    let body = &text[offset + 2..];
    let path_length =
        body.find(|character: char| !character.is_alphanumeric() && !"_-.:/".contains(character))?;
    let (path, remainder) = body.split_at(path_length);
    let is_plain =
        remainder.starts_with(closing_delimiter) && !path.contains("::") && !text[..offset].ends_with('\\');
    is_plain.then(|| offset..offset + path_length + 3)
}
