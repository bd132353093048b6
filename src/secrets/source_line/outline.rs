//! The nesting of a file's lines. It is computed once for each file, so that masking many lines is linear.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::diagnostic::{Position, SourceFile};
use crate::util::sync::lock_mutex;

/// The relation of one line to the lines before it. Comments and blank lines have no effect on later lines.
#[derive(Clone, Copy, Debug)]
struct LineRelations {
    /// The index of the line that this one is indented below.
    parent_index: Option<usize>,
    /// Whether the nearest preceding PEM boundary opens a private key.
    is_inside_private_key: bool,
}

/// The [`LineRelations`] of each line of one file.
#[derive(Debug)]
pub(super) struct Outline {
    file: Arc<SourceFile>,
    lines: Vec<LineRelations>,
}

impl Outline {
    fn new(file: Arc<SourceFile>) -> Self {
        // The depth and the index of each line that can still be a parent, outermost first.
        let mut open_lines: Vec<(usize, usize)> = Vec::new();
        let mut is_inside_private_key = false;
        let mut lines = Vec::new();
        for (index, line) in file.text.split('\n').enumerate() {
            let content = line.trim_start();
            // A list item may have the indentation of its key, so its marker counts as half a column.
            let depth = 2 * (line.len() - content.len()) + usize::from(content.starts_with("- "));
            let ancestor_count = open_lines.partition_point(|(open_depth, _)| *open_depth < depth);
            let parent_index = open_lines[..ancestor_count].last().map(|(_, index)| *index);
            lines.push(LineRelations { parent_index, is_inside_private_key });
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            open_lines.truncate(ancestor_count);
            open_lines.push((depth, index));
            if line.contains("-----") {
                is_inside_private_key = line.contains("PRIVATE KEY") && !line.contains("-END");
            }
        }
        Self { file, lines }
    }

    /// `line` is 1-based.
    pub fn is_inside_private_key(&self, line: usize) -> bool {
        self.lines[line - 1].is_inside_private_key
    }

    /// Iterates over the lines that the 1-based `line` is indented below, innermost first.
    pub fn iter_parent_lines(&self, line: usize) -> impl Iterator<Item = &str> {
        let indexes =
            std::iter::successors(self.lines[line - 1].parent_index, |&index| self.lines[index].parent_index);
        indexes.filter_map(|index| {
            self.file.text[self.file.get_line_origin(index + 1).get_offset()..].lines().next()
        })
    }
}

/// Outlines by the address of their file. File ids are not unique across the revisions of an inventory.
#[derive(Clone, Debug, Default)]
pub struct OutlineCache(Arc<Mutex<HashMap<usize, Arc<Outline>>>>);

impl OutlineCache {
    /// Returns the outline of the file that contains `position`.
    pub(super) fn get_outline(&self, position: &Position) -> Arc<Outline> {
        let mut outlines = lock_mutex(&self.0);
        let entry = outlines.entry(Arc::as_ptr(&position.file).addr());
        Arc::clone(entry.or_insert_with(|| Arc::new(Outline::new(Arc::clone(&position.file)))))
    }
}
