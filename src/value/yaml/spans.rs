//! Lists the dict entries and list items of a document with their byte ranges. The loader keeps only
//! start offsets, so this parses the text again.

use granit_parser::{Event, ScalarStyle};

use super::loader;
use super::source_scalar::{ByteRange, SourceScalar};

/// The syntactic form of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Scalar,
    Alias,
    List,
    Dict,
}

/// A dict entry or a list item.
#[derive(Clone, Debug)]
pub struct IndexedEntry {
    /// The index of the entry whose value contains this one. `None` at the top level.
    pub parent: Option<usize>,
    /// The key, or the index of a list item.
    pub name: String,
    /// The range of `name`, without quotes. `None` for a list item.
    pub key_range: Option<ByteRange>,
    /// Includes quotes and brackets, but not the header of a block scalar.
    pub value_range: ByteRange,
    pub kind: ValueKind,
    /// The value, if it is a scalar and is not absent.
    pub scalar: Option<SourceScalar>,
    /// The offset of the origin that the loader gives this entry.
    pub origin_offset: usize,
}

/// A collection whose end has not been parsed yet.
struct CollectionFrame {
    /// The entry whose value it is.
    entry_index: Option<usize>,
    is_mapping: bool,
    /// The number of keys and values so far.
    node_count: usize,
    /// The entry of the last key or item.
    member_index: usize,
}

#[derive(Default)]
struct EntryCollector {
    entries: Vec<IndexedEntry>,
    frames: Vec<CollectionFrame>,
    /// The end of the last scalar, alias or closing bracket.
    content_end: usize,
}

/// Returns the entries of `text` in file order, and whether `text` is valid YAML. If it is not, the
/// entries are those before the error.
pub fn list_entries(text: &str) -> (Vec<IndexedEntry>, bool) {
    let mut collector = EntryCollector::default();
    for result in loader::create_parser(text) {
        let Ok((event, span)) = result else {
            while !collector.frames.is_empty() {
                collector.end_collection();
            }
            return (collector.entries, false);
        };
        let [start, end] = [span.start, span.end].map(|marker| marker.byte_offset().unwrap_or(0));
        collector.handle_event(text, event, start..end);
    }
    (collector.entries, true)
}

impl EntryCollector {
    fn handle_event(&mut self, text: &str, event: Event, range: ByteRange) {
        match event {
            Event::Scalar { style: ScalarStyle::Plain { implicit: true, .. }, .. } => {
                self.add_node(ValueKind::Scalar, range.start..range.start, None);
            }
            Event::Scalar { value, style, .. } => {
                let scalar = SourceScalar::new(text, range.clone(), value.into_owned(), style);
                let length = text.get(range.clone()).unwrap_or_default().trim_ascii_end().len();
                self.content_end = range.start + length;
                self.add_node(ValueKind::Scalar, range.start..self.content_end, Some(scalar));
            }
            Event::Alias { .. } => {
                self.content_end = range.end;
                self.add_node(ValueKind::Alias, range, None);
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                let kind = if is_mapping { ValueKind::Dict } else { ValueKind::List };
                let entry_index = self.add_node(kind, range, None);
                self.frames.push(CollectionFrame { entry_index, is_mapping, node_count: 0, member_index: 0 });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if text.get(range.clone()).is_some_and(|token| token.starts_with([']', '}'])) {
                    self.content_end = range.start + 1;
                }
                self.end_collection();
            }
            _ => {}
        }
    }

    /// Adds a key, a value or a list item, and returns the index of its entry. The root has none.
    fn add_node(&mut self, kind: ValueKind, range: ByteRange, scalar: Option<SourceScalar>) -> Option<usize> {
        let frame = self.frames.last_mut()?;
        let node_index = frame.node_count;
        frame.node_count += 1;
        let is_key = frame.is_mapping && node_index.is_multiple_of(2);
        if is_key || !frame.is_mapping {
            frame.member_index = self.entries.len();
            self.entries.push(IndexedEntry {
                parent: frame.entry_index,
                name: if is_key { String::new() } else { node_index.to_string() },
                key_range: is_key.then(|| range.clone()),
                value_range: range.end..range.end,
                kind: ValueKind::Scalar,
                scalar: None,
                origin_offset: range.start,
            });
        }
        let entry = &mut self.entries[frame.member_index];
        if !is_key {
            entry.kind = kind;
            entry.value_range = range;
            entry.scalar = scalar;
        } else if let Some(key) = scalar {
            entry.key_range = Some(key.get_source_range(0..key.text.len()));
            entry.name = key.text;
        }
        Some(frame.member_index)
    }

    fn end_collection(&mut self) {
        if let Some(entry_index) = self.frames.pop().and_then(|frame| frame.entry_index) {
            let range = &mut self.entries[entry_index].value_range;
            range.end = self.content_end.max(range.start);
        }
    }
}
