//! Detects valid YAML whose meaning is probably unintended. The loader discards the source form of
//! scalars, so this is a second pass over the text.

use bumpalo::Bump;
use foldhash::HashMap;
use granit_parser::{Event, ScalarStyle};

use super::{loader, scalar};
use crate::diagnostic::{Origin, SourceFile, is_non_ascii_whitespace};
use crate::value::{Key, Value};

/// Words in a key whose value is a code such as `no`.
const CODE_WORDS: [&str; 8] =
    ["country", "countries", "lang", "language", "languages", "locale", "locales", "tld"];
const VERSION_WORDS: [&str; 5] = ["version", "versions", "release", "tag", "branch"];

/// A kind of probably unintended YAML.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum YamlLint {
    /// `line` is the line of the earlier key.
    DuplicateKey { line: usize },
    /// `0644`
    Octal,
    /// `22:22`
    Base60,
    /// `52:54:00:12:34:56`
    NumericMac,
    /// `country: no`, or `on` as a key
    Boolean,
    /// `version: 1.10`
    TrailingZero,
    /// A no-break space as indentation, or after `:` or `-`
    NonAsciiWhitespace,
}

/// One occurrence of a lint.
pub struct YamlLintMatch<'a> {
    pub lint: YamlLint,
    /// The source text of the enclosing key; `None` if the lint concerns the type of a key.
    pub key: Option<&'a str>,
    pub origin: Origin,
}

/// The result of [`lint_yaml`] for one file.
#[derive(Default)]
pub struct YamlLintResult<'a> {
    pub matches: Vec<YamlLintMatch<'a>>,
    /// The top-level keys that have an anchor below them.
    pub keys_with_anchors: Vec<&'a str>,
}

/// A collection whose end has not been parsed yet.
#[derive(Default)]
struct CollectionFrame<'a> {
    is_mapping: bool,
    member_count: usize,
    /// The key that the next value belongs to. A list's items belong to the list's key.
    key: Option<&'a str>,
    key_origin: Option<Origin>,
    key_lines: HashMap<Key<'a>, usize>,
    /// In a list: items such as `no`, which are reported if another item is a code such as `se`.
    short_booleans: Vec<Origin>,
    has_short_text: bool,
}

/// Returns the lints of `file`, which must load without errors.
pub fn lint_yaml<'a>(arena: &'a Bump, file: &SourceFile) -> YamlLintResult<'a> {
    let mut result = YamlLintResult::default();
    let mut frames: Vec<CollectionFrame> = Vec::new();
    for (event, span) in loader::create_parser(&file.text).map_while(Result::ok) {
        let origin = Origin::new(file.id, span.start.byte_offset().unwrap_or(0));
        match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                frames.push(CollectionFrame {
                    is_mapping,
                    key: frames.last().and_then(|parent| parent.key),
                    ..CollectionFrame::default()
                });
                continue;
            }
            Event::Anchor { .. } => {
                result.keys_with_anchors.extend(frames.first().and_then(|root| root.key));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some(list) = frames.pop().filter(|list| list.has_short_text) {
                    let create_match =
                        |origin| YamlLintMatch { lint: YamlLint::Boolean, key: list.key, origin };
                    result.matches.extend(list.short_booleans.iter().copied().map(create_match));
                }
            }
            Event::Scalar { value: text, style, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let plain_value = is_plain.then(|| scalar::parse_plain_scalar(arena, &text).ok()).flatten();
                if let Some(parent) = frames.last_mut() {
                    parent.visit_scalar(
                        arena,
                        &text,
                        plain_value,
                        (origin, span.start.line()),
                        &mut result.matches,
                    );
                }
            }
            Event::Alias { .. } => {}
            _ => continue,
        }
        if let Some(parent) = frames.last_mut() {
            parent.member_count += 1;
        }
    }
    result
}

impl<'a> CollectionFrame<'a> {
    /// `plain_value` is the value of the scalar if it is unquoted and untagged.
    fn visit_scalar(
        &mut self,
        arena: &'a Bump,
        text: &str,
        plain_value: Option<Value<'a>>,
        (origin, line): (Origin, usize),
        matches: &mut Vec<YamlLintMatch<'a>>,
    ) {
        let is_key = self.is_mapping && self.member_count.is_multiple_of(2);
        if is_key {
            let source_text = &*arena.alloc_str(text);
            self.key = Some(source_text);
            self.key_origin = Some(origin);
            let key = Key::from_value(arena, plain_value.unwrap_or(Value::String(source_text)));
            if let Some(line) = self.key_lines.insert(key, line)
                && text != "<<"
            {
                matches.push(YamlLintMatch { lint: YamlLint::DuplicateKey { line }, key: self.key, origin });
            }
        }
        let key = if is_key { None } else { self.key };
        match plain_value.and_then(|value| classify_scalar(text, value, key)) {
            // A loaded entry has its key's origin, which is how secrets are identified.
            Some(lint) => {
                matches.push(YamlLintMatch { lint, key, origin: self.key_origin.unwrap_or(origin) })
            }
            None if self.is_mapping || text.len() != 2 => {}
            None if matches!(plain_value, Some(Value::Bool(_))) => self.short_booleans.push(origin),
            None => self.has_short_text |= text.bytes().all(|byte| byte.is_ascii_alphabetic()),
        }
    }
}

/// Returns the lint for a plain scalar. `key` is `None` if the scalar is itself a key.
fn classify_scalar(text: &str, value: Value, key: Option<&str>) -> Option<YamlLint> {
    let has_key_suffix = |words: &[&str]| key.is_none_or(|key| has_word_suffix(key, words));
    match value {
        Value::Int(_) | Value::Float(_) if text.contains(':') => Some(YamlLint::Base60),
        // Below 8, the octal and decimal values are equal.
        Value::Int(number) if number.unsigned_abs() > 7 => {
            matches!(scalar::strip_sign(text).as_bytes(), [b'0', b'0'..=b'7', ..]).then_some(YamlLint::Octal)
        }
        Value::Float(_) if text.ends_with('0') && !text.ends_with(".0") && has_key_suffix(&VERSION_WORDS) => {
            Some(YamlLint::TrailingZero)
        }
        // `C` is the country in a certificate's subject.
        Value::Bool(_)
            if text.len() <= 3 && (has_key_suffix(&CODE_WORDS) || matches!(key, Some("C" | "c"))) =>
        {
            (key.is_none() || text.len() == 2).then_some(YamlLint::Boolean)
        }
        Value::String(_) if scalar::is_numeric_mac(text) => Some(YamlLint::NumericMac),
        Value::String(_) if has_non_ascii_separator(text) => Some(YamlLint::NonAsciiWhitespace),
        _ => None,
    }
}

/// Ignores non-ASCII whitespace between words, which is probably intended.
fn has_non_ascii_separator(text: &str) -> bool {
    text.match_indices(is_non_ascii_whitespace).any(|(offset, space)| {
        matches!(&text[..offset], "" | "-")
            || text[..offset].ends_with(':')
            || offset + space.len() == text.len()
    })
}

/// Returns whether `key` ends with one of `words`, optionally followed by `code` or `name`.
fn has_word_suffix(key: &str, words: &[&str]) -> bool {
    let key = key.to_lowercase();
    let stem = ["code", "codes", "name"].iter().find_map(|suffix| key.strip_suffix(suffix)).unwrap_or(&key);
    words.iter().any(|word| stem.trim_end_matches(['_', '-']).ends_with(word))
}
