//! Converts between byte offsets and the protocol's positions.

use gen_lsp_types::{Position, Range};

use crate::engine::syntax::index::ByteRange;

/// The unit of a position's `character`.
#[derive(Clone, Copy)]
pub enum PositionEncoding {
    Utf8,
    Utf16,
}

impl PositionEncoding {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Utf8 => "utf-8",
            Self::Utf16 => "utf-16",
        }
    }

    fn count_units(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
        }
    }
}

/// A text and the start of each line. As in the protocol, `\n`, `\r\n` and `\r` end a line.
pub struct LineIndex {
    pub text: String,
    line_starts: Vec<usize>,
    encoding: PositionEncoding,
}

impl LineIndex {
    pub fn new(text: String, encoding: PositionEncoding) -> Self {
        let line_breaks = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
        let line_ends = line_breaks.filter(|&offset| !text[offset..].starts_with("\r\n"));
        let line_starts = std::iter::once(0).chain(line_ends.map(|offset| offset + 1)).collect();
        Self { text, line_starts, encoding }
    }

    /// Returns the zero-based line that contains `offset`.
    pub fn find_line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// Returns the start of `line`, or the end of the text if there is no such line.
    pub fn get_line_start(&self, line: usize) -> usize {
        self.line_starts.get(line).copied().unwrap_or(self.text.len())
    }

    /// Returns the range of `line` without its line break.
    pub fn get_line_range(&self, line: usize) -> ByteRange {
        let start = self.get_line_start(line);
        start..start + self.text[start..self.get_line_start(line + 1)].trim_end_matches(['\n', '\r']).len()
    }

    /// A `position` past the end of its line or of the text is clamped.
    pub fn to_offset(&self, position: Position) -> usize {
        let line = self.get_line_range(position.line as usize);
        let mut unit_count = 0;
        for (column, character) in self.text[line.clone()].char_indices() {
            unit_count += self.encoding.count_units(character);
            if unit_count > position.character as usize {
                return line.start + column;
            }
        }
        line.end
    }

    pub fn to_position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.find_line(offset);
        let characters = self.text[self.line_starts[line]..offset].chars();
        let unit_count: usize = characters.map(|character| self.encoding.count_units(character)).sum();
        Position { line: line as u32, character: unit_count as u32 }
    }

    pub fn to_range(&self, range: &ByteRange) -> Range {
        Range { start: self.to_position(range.start), end: self.to_position(range.end) }
    }

    pub fn to_byte_range(&self, range: Range) -> ByteRange {
        let start = self.to_offset(range.start);
        start..self.to_offset(range.end).max(start)
    }
}
