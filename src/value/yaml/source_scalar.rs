//! Maps offsets in a decoded scalar to offsets in its YAML source.
//!
//! Folding and indentation change only whitespace, so the other characters of the decoded text
//! correspond, in order, to the characters and escape sequences of the source.

use granit_parser::ScalarStyle;

/// A range of byte offsets.
pub type ByteRange = std::ops::Range<usize>;

const YAML_WHITESPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// A decoded scalar with the source range of each of its characters.
#[derive(Clone, Debug)]
pub struct SourceScalar {
    pub text: String,
    /// The source without its quotes.
    content_range: ByteRange,
    /// Ascending. Empty if the source equals `text`.
    runs: Vec<Run>,
}

/// Consecutive characters that are copied from the source, or one escape sequence.
#[derive(Clone, Debug)]
struct Run {
    decoded: ByteRange,
    source: ByteRange,
}

impl SourceScalar {
    /// `range` is the span in `document` that the parser decoded to `text`.
    pub(super) fn new(document: &str, range: ByteRange, text: String, style: ScalarStyle) -> Self {
        let is_quoted = matches!(style, ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. });
        let content_range =
            if is_quoted && range.len() >= 2 { range.start + 1..range.end - 1 } else { range };
        let content = document.get(content_range.clone()).unwrap_or_default();
        let runs = if content == text { Vec::new() } else { align_text(&text, content, style) };
        Self { text, content_range, runs }
    }

    /// Returns the range in the document that decodes to `range` of [`Self::text`].
    pub fn get_source_range(&self, range: ByteRange) -> ByteRange {
        let start = self.map_start_offset(range.start);
        let end = self.map_end_offset(range.end).max(start);
        let to_document_offset =
            |offset: usize| (self.content_range.start + offset).min(self.content_range.end);
        to_document_offset(start)..to_document_offset(end)
    }

    fn map_start_offset(&self, offset: usize) -> usize {
        match self.runs.get(self.runs.partition_point(|run| run.decoded.end <= offset)) {
            Some(run) => run.source.start + offset.saturating_sub(run.decoded.start),
            None => self.map_end_offset(offset),
        }
    }

    fn map_end_offset(&self, offset: usize) -> usize {
        match self.runs[..self.runs.partition_point(|run| run.decoded.start < offset)].last() {
            Some(run) => run.source.end - run.decoded.end.saturating_sub(offset),
            None => offset,
        }
    }
}

/// Pairs each character of `text` that is not whitespace with its token in `content`.
fn align_text(text: &str, content: &str, style: ScalarStyle) -> Vec<Run> {
    let characters = text.char_indices().filter(|(_, character)| !YAML_WHITESPACE.contains(character));
    let mut runs: Vec<Run> = Vec::new();
    for ((offset, character), source) in characters.zip(iter_tokens(content, style)) {
        let decoded = offset..offset + character.len_utf8();
        match runs.last_mut() {
            Some(run)
                if decoded.len() == source.len()
                    && run.decoded.len() == run.source.len()
                    && decoded.start - run.decoded.end == source.start - run.source.end =>
            {
                run.decoded.end = decoded.end;
                run.source.end = source.end;
            }
            _ => runs.push(Run { decoded, source }),
        }
    }
    runs
}

/// Yields the range of each character or escape sequence in `content` that does not decode to whitespace.
fn iter_tokens(content: &str, style: ScalarStyle) -> impl Iterator<Item = ByteRange> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end;
            let character = content.get(start..)?.chars().next()?;
            let (length, is_whitespace) = match (character, style) {
                ('\'', ScalarStyle::SingleQuoted { .. }) => (2, false),
                ('\\', ScalarStyle::DoubleQuoted { .. }) => measure_escape(&content[start..])?,
                _ => (character.len_utf8(), YAML_WHITESPACE.contains(&character)),
            };
            end += length;
            if !is_whitespace {
                return Some(start..end);
            }
        }
    })
}

/// Returns the length of the escape sequence that starts `text`, and whether it decodes to whitespace
/// or to nothing.
fn measure_escape(text: &str) -> Option<(usize, bool)> {
    let length = match text[1..].chars().next()? {
        'x' => 4,
        'u' => 6,
        'U' => 10,
        't' | 'n' | 'r' | ' ' | '\t' | '\n' | '\r' => return Some((2, true)),
        character => return Some((1 + character.len_utf8(), false)),
    };
    Some(match char::from_u32(u32::from_str_radix(text.get(2..length)?, 16).ok()?) {
        Some(character) => (length, YAML_WHITESPACE.contains(&character)),
        // A surrogate pair is two escape sequences.
        None => (2 * length, false),
    })
}
