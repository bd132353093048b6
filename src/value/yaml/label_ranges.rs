//! Finds the source range of a label that points into a scalar.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::source_scalar::ByteRange;
use super::spans::{IndexedEntry, list_entries};
use crate::diagnostic::{Label, Origin, Position, SourceFile};
use crate::util::sync::lock_mutex;

/// Parses each file once. Its clones share the results, which belong to one source map.
#[derive(Clone, Debug, Default)]
pub struct LabelLocator {
    /// By the origin of the start of the file.
    entries_by_file: Arc<Mutex<HashMap<Origin, Vec<IndexedEntry>>>>,
}

impl LabelLocator {
    /// Returns the range in `file` of the substring of `label`. Returns `None` if it has no substring, or
    /// if the scalar is not at its origin, as for an alias or the output of a template.
    pub fn find_range(&self, file: &SourceFile, label: &Label) -> Option<ByteRange> {
        let substring = label.substring.as_ref()?;
        let mut entries_by_file = lock_mutex(&self.entries_by_file);
        let entries =
            entries_by_file.entry(Origin::new(file.id, 0)).or_insert_with(|| list_entries(&file.text).0);
        let offset = label.origin.get_offset();
        let candidates = entries[entries.partition_point(|entry| entry.origin_offset < offset)..].iter();
        let scalar = candidates
            .take_while(|entry| entry.origin_offset == offset)
            .find_map(|entry| entry.scalar.as_ref())?;
        (scalar.text.len() == substring.scalar_length)
            .then(|| scalar.get_source_range(substring.range.clone()))
    }
}

/// Returns the position of `offset`, which is not before the line of `position`.
pub fn advance_position(position: Position, offset: usize) -> Position {
    let line_start = position.file.get_line_origin(position.line).get_offset();
    let skipped_bytes = position.file.text.as_bytes().get(line_start..offset).unwrap_or_default();
    let line = position.line + memchr::memchr_iter(b'\n', skipped_bytes).count();
    let column = offset.saturating_sub(position.file.get_line_origin(line).get_offset());
    Position { line, column, ..position }
}
