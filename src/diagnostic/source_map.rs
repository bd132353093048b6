//! Stores the text of every input file, to convert a compact [`Origin`] to `path:line` on demand.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};

use crate::util::sync::lock_mutex;

/// The index of a file in the [`SourceMap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u32);

/// The source location of a value: a file and a byte offset.
///
/// It also carries the value's secret and untracked flags, which equality and hashing ignore.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Origin {
    pub file: FileId,
    /// The two highest bits are [`Self::SECRET_FLAG`] and [`Self::UNTRACKED_FLAG`].
    offset: u32,
}

impl Origin {
    /// The origin of generated values, such as `_reclass_`.
    pub const BUILT_IN: Self = Self { file: FileId(u32::MAX), offset: 0 };

    const SECRET_FLAG: u32 = 1 << 31;
    const UNTRACKED_FLAG: u32 = 1 << 30;
    const MAX_OFFSET: u32 = Self::UNTRACKED_FLAG - 1;

    pub fn new(file: FileId, offset: usize) -> Self {
        Self { file, offset: offset.min(Self::MAX_OFFSET as usize) as u32 }
    }

    pub fn get_offset(self) -> usize {
        (self.offset & Self::MAX_OFFSET) as usize
    }

    /// Returns the same location, for a value that is secret under any key.
    pub fn mark_secret(self) -> Self {
        Self { offset: self.offset | Self::SECRET_FLAG, ..self }
    }

    pub fn is_secret(self) -> bool {
        self.offset & Self::SECRET_FLAG != 0
    }

    /// Returns the same location, for a value that was built from references without secret tracking.
    pub fn mark_untracked(self) -> Self {
        Self { offset: self.offset | Self::UNTRACKED_FLAG, ..self }
    }

    pub fn is_untracked(self) -> bool {
        self.offset & Self::UNTRACKED_FLAG != 0
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file && self.get_offset() == other.get_offset()
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.file.0) << 32 | self.get_offset() as u64);
    }
}

/// The decoded text of one input file.
#[derive(Debug)]
pub struct SourceFile {
    pub id: FileId,
    /// The path for use in messages.
    pub path: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    fn get_line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let offsets_after_newlines =
                memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|offset| offset + 1);
            std::iter::once(0).chain(offsets_after_newlines).collect()
        })
    }

    /// Returns the origin of the start of the 1-based `line`.
    pub fn get_line_origin(&self, line: usize) -> Origin {
        let start = self.get_line_starts().get(line.saturating_sub(1));
        Origin::new(self.id, start.copied().unwrap_or(self.text.len()))
    }
}

/// An origin resolved to a line and column. It displays as `path:line`.
#[derive(Clone, Debug)]
pub struct Position {
    pub file: Arc<SourceFile>,
    /// The 1-based line number.
    pub line: usize,
    /// The byte offset in the line.
    pub column: usize,
}

impl Position {
    /// Returns the source line, without its line break.
    pub fn get_source_line(&self) -> &str {
        let start = self.file.get_line_starts()[self.line - 1];
        self.file.text[start..].lines().next().unwrap_or_default()
    }

    /// Returns the first non-ASCII whitespace character in this line or an adjacent one, with its line
    /// number. A parser often reports the error one line away from the cause.
    pub fn find_non_ascii_whitespace(&self) -> Option<(usize, char)> {
        let first_line = self.line.saturating_sub(1).max(1);
        let lines = self.file.text[self.file.get_line_starts()[first_line - 1]..].lines();
        (first_line..=self.line + 1).zip(lines).find_map(|(line_number, line)| {
            Some((line_number, line.chars().find(|&character| is_non_ascii_whitespace(character))?))
        })
    }
}

/// Returns whether `character` is invisible but is not whitespace in YAML, such as a no-break space.
pub fn is_non_ascii_whitespace(character: char) -> bool {
    !character.is_ascii()
        && (character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}'))
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.path, self.line)
    }
}

/// All input files, indexed by [`FileId`].
#[derive(Debug, Default)]
pub struct SourceMap(Mutex<Vec<Arc<SourceFile>>>);

impl SourceMap {
    pub fn add_file(&self, path: String, text: String) -> Arc<SourceFile> {
        let mut files = lock_mutex(&self.0);
        let id = FileId(files.len() as u32);
        let file = Arc::new(SourceFile { id, path, text, line_starts: OnceLock::new() });
        files.push(Arc::clone(&file));
        file
    }

    /// Returns all files, in the order in which they were read.
    pub fn list_files(&self) -> Vec<Arc<SourceFile>> {
        lock_mutex(&self.0).clone()
    }

    /// Resolves `origin`. Returns `None` for [`Origin::BUILT_IN`].
    pub fn get_position(&self, origin: Origin) -> Option<Position> {
        let file = Arc::clone(lock_mutex(&self.0).get(origin.file.0 as usize)?);
        // An error at the very end belongs to the last line that has text.
        let offset = origin.get_offset().min(file.text.trim_end_matches(['\n', '\r']).len());
        let line = file.get_line_starts().partition_point(|&start| start <= offset);
        let column = offset - file.get_line_starts()[line - 1];
        Some(Position { file, line, column })
    }
}
