//! Parses a string into literal text, references and queries.
//!
//! `${a:b}` and `$<_param:x>` nest in each other. One escape before an opening or closing token makes
//! it literal. Two escapes yield one, and the token stays active. Any other escape is literal text.

use bumpalo::Bump;
use smallvec::SmallVec;

use super::query::{self, Query};
use super::{SyntaxError, parse_key_path};
use crate::diagnostic::{Code, Origin, create_limit_error};
use crate::engine::settings::SyntaxSettings;
use crate::util::limits;
use crate::value::{Key, Value, yaml};

/// Only an underscore after `$<` opens a reference, so make's and CMake's `$<` stay text.
const ANGLE_OPEN: &str = "$<_";
const ANGLE_CLOSE: &str = ">";

/// A string that contains at least one reference, query or escaped token.
#[derive(Debug)]
pub struct Interpolation<'a> {
    pub parts: &'a [InterpolationPart<'a>],
    pub source: &'a str,
    /// Set for a malformed string if the syntax defers errors. `parts` is then `source` as one text.
    pub error: Option<&'a SyntaxError<&'a str>>,
}

#[derive(Clone, Copy, Debug)]
pub enum InterpolationPart<'a> {
    Text(&'a str),
    Reference(&'a Reference<'a>),
    Query(&'a Query<'a>),
}

/// `${path}`, `${path::default}` or `$<_path>`.
#[derive(Debug)]
pub struct Reference<'a> {
    pub target: ReferenceTarget<'a>,
    /// The value after `::`, used if the path does not exist.
    pub default: Option<ReferenceDefault<'a>>,
    pub source: &'a str,
}

/// The key path of a reference.
#[derive(Clone, Copy, Debug)]
pub enum ReferenceTarget<'a> {
    Path(&'a [Key<'a>]),
    /// The path contains nested references, and is the concatenation of these parts.
    Computed(&'a [InterpolationPart<'a>]),
}

#[derive(Clone, Copy, Debug)]
pub enum ReferenceDefault<'a> {
    Value(Value<'a>),
    /// One reference keeps its type. Several parts are joined and read as YAML.
    Computed(&'a [InterpolationPart<'a>]),
}

impl Interpolation<'_> {
    pub fn has_query(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, InterpolationPart::Query(_)))
    }
}

/// Parses `text`. Returns `None` if it contains no opening token.
pub(super) fn parse_interpolation<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    text: &'a str,
    origin: Origin,
) -> Result<Option<&'a Interpolation<'a>>, SyntaxError> {
    let openers = [syntax.reference.0.as_str(), ANGLE_OPEN, syntax.query.0.as_str()];
    let [reference_byte, angle_byte, query_byte] = openers.map(|opener| opener.as_bytes()[0]);
    let is_opener_at =
        |offset: usize| openers.iter().any(|opener| text.as_bytes()[offset..].starts_with(opener.as_bytes()));
    if !memchr::memchr3_iter(reference_byte, angle_byte, query_byte, text.as_bytes()).any(is_opener_at) {
        return Ok(None);
    }
    let mut parser = Parser { arena, syntax, origin, text, rest: text, depth: 0 };
    let parts = parser.parse_parts(&openers, None)?;
    Ok(Some(arena.alloc(Interpolation { parts: arena.alloc_slice_copy(&parts), source: text, error: None })))
}

type Parts<'a> = SmallVec<InterpolationPart<'a>, 4>;

struct Parser<'a, 'm> {
    arena: &'a Bump,
    syntax: &'m SyntaxSettings,
    origin: Origin,
    text: &'a str,
    /// The suffix of `text` that has not been parsed.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a, '_> {
    /// Parses up to `closer`, or to the end of the input. Only `active_tokens` end a literal.
    fn parse_parts(
        &mut self,
        active_tokens: &[&str],
        closer: Option<&str>,
    ) -> Result<Parts<'a>, SyntaxError> {
        let SyntaxSettings { escape, reference, query, .. } = self.syntax;
        let mut parts = Parts::new();
        while !self.rest.is_empty() && !closer.is_some_and(|closer| self.rest.starts_with(closer)) {
            let start = self.get_offset();
            let after_escape = self.rest.strip_prefix(escape);
            // At the start of a part, reclass reduces two escapes to one before any token, even an inactive one.
            let mut all_tokens = active_tokens.iter().copied().chain([&*reference.1, &*query.0, &*query.1]);
            let after_two_escapes = after_escape.and_then(|rest| rest.strip_prefix(escape));
            let part = if self.rest.starts_with(&reference.0) {
                self.parse_reference(reference.0.len(), &reference.1)
                    .map_err(|error| self.locate_error(error, start))?
            } else if self.rest.starts_with(ANGLE_OPEN) {
                self.parse_reference(ANGLE_OPEN.len() - 1, ANGLE_CLOSE)
                    .map_err(|error| self.locate_error(error, start))?
            } else if closer.is_none() && self.rest.starts_with(&query.0) {
                self.parse_query().map_err(|error| self.locate_error(error, start))?
            } else if after_two_escapes.is_some_and(|rest| all_tokens.any(|token| rest.starts_with(token))) {
                self.consume_bytes(escape.len());
                InterpolationPart::Text(self.consume_bytes(escape.len()))
            } else if let Some(token) =
                after_escape.and_then(|rest| active_tokens.iter().find(|token| rest.starts_with(**token)))
            {
                self.consume_bytes(escape.len());
                InterpolationPart::Text(self.consume_bytes(token.len()))
            } else {
                InterpolationPart::Text(self.consume_bytes(self.measure_literal(active_tokens)))
            };
            match (parts.last_mut(), part) {
                (Some(InterpolationPart::Text(before)), InterpolationPart::Text(text))
                    if closer.is_some() =>
                {
                    *before = self.arena.alloc_str(&[before, text].concat());
                }
                _ => parts.push(part),
            }
        }
        Ok(parts)
    }

    fn get_offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// Locates `error` in the reference or query that begins at the offset `start`.
    fn locate_error(&self, error: SyntaxError, start: usize) -> SyntaxError {
        error.with_range(self.text, start..self.get_offset())
    }

    fn consume_bytes(&mut self, length: usize) -> &'a str {
        let (consumed, rest) = self.rest.split_at(length);
        self.rest = rest;
        consumed
    }

    /// Returns the number of bytes before the next active token and the one or two escapes that precede it.
    fn measure_literal(&self, active_tokens: &[&str]) -> usize {
        let bytes = self.rest.as_bytes();
        let is_token_at = |offset: &usize| {
            active_tokens
                .iter()
                .map(|token| token.as_bytes())
                .any(|token| token[0] == bytes[*offset] && bytes[*offset..].starts_with(token))
        };
        let Some(token_offset) = (1..bytes.len()).find(is_token_at) else { return bytes.len() };
        let strip_escape = |text: &'a str| {
            text.strip_suffix(&self.syntax.escape).filter(|rest| !rest.is_empty()).unwrap_or(text)
        };
        strip_escape(strip_escape(&self.rest[..token_offset])).len()
    }

    fn parse_reference(
        &mut self,
        opener_length: usize,
        closer: &str,
    ) -> Result<InterpolationPart<'a>, SyntaxError> {
        if self.depth == limits::MAX_NESTING_DEPTH {
            let cause = create_limit_error(limits::MAX_NESTING_DEPTH, "levels of nested references").message;
            return Err(SyntaxError::with_code(Code::Limit, cause));
        }
        let start = self.rest;
        let opener = self.consume_bytes(opener_length);
        self.depth += 1;
        let mut path = self.parse_parts(&[&self.syntax.reference.0, ANGLE_OPEN, closer], Some(closer))?;
        self.depth -= 1;
        self.rest = self
            .rest
            .strip_prefix(closer)
            .ok_or_else(|| SyntaxError::new(format!("unterminated `{opener}`: expected `{closer}`")))?;
        let default = self.split_off_default(&mut path)?;
        let target = match path.as_slice() {
            [] => return Err(SyntaxError::new("empty reference: expected a key path")),
            [InterpolationPart::Text(path)] => {
                ReferenceTarget::Path(parse_key_path(self.arena, path, self.syntax))
            }
            parts => ReferenceTarget::Computed(self.arena.alloc_slice_copy(parts)),
        };
        let source = &start[..start.len() - self.rest.len()];
        Ok(InterpolationPart::Reference(self.arena.alloc(Reference { target, default, source })))
    }

    /// Removes the first `::` and all that follows from `path`, and returns it as the default.
    fn split_off_default(&self, path: &mut Parts<'a>) -> Result<Option<ReferenceDefault<'a>>, SyntaxError> {
        let delimiter = self.syntax.delimiter.as_str();
        let split = path.iter().enumerate().find_map(|(index, part)| {
            let InterpolationPart::Text(text) = part else { return None };
            let (offset, _) = text
                .match_indices(delimiter)
                .find(|(offset, _)| text[offset + delimiter.len()..].starts_with(delimiter))?;
            Some((index, &text[..offset], &text[offset + 2 * delimiter.len()..]))
        });
        let Some((index, before, after)) = split else { return Ok(None) };
        let create_text_part = |text: &'a str| (!text.is_empty()).then_some(InterpolationPart::Text(text));
        let default: Parts = create_text_part(after).into_iter().chain(path.drain(index..).skip(1)).collect();
        path.extend(create_text_part(before));
        Ok(Some(match default.as_slice() {
            [] => ReferenceDefault::Value(Value::Null),
            [InterpolationPart::Text(yaml)] => ReferenceDefault::Value(
                yaml::load_fragment(self.arena, yaml, self.origin)
                    .map_err(|_| SyntaxError::new("invalid reference default: expected valid YAML"))?,
            ),
            parts => ReferenceDefault::Computed(self.arena.alloc_slice_copy(parts)),
        }))
    }

    fn parse_query(&mut self) -> Result<InterpolationPart<'a>, SyntaxError> {
        let (opener, closer) = &self.syntax.query;
        let length = self.rest[opener.len()..]
            .find(closer)
            .ok_or_else(|| SyntaxError::new(format!("unterminated `{opener}`: expected `{closer}`")))?;
        let source = self.consume_bytes(opener.len() + length + closer.len());
        let query = query::parse_query(self.arena, self.syntax, &source[opener.len()..][..length], source)?;
        Ok(InterpolationPart::Query(self.arena.alloc(query)))
    }
}
