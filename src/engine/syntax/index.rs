//! The byte ranges of the keys, values, includes and references of one file, computed on demand.

use bumpalo::Bump;

use super::{
    InterpolationPart, MergeMode, Query, Reference, ReferenceDefault, ReferenceTarget, Section, reference,
    split_path,
};
use crate::diagnostic::Origin;
use crate::engine::settings::SyntaxSettings;
pub use crate::value::yaml::source_scalar::{ByteRange, SourceScalar};
use crate::value::yaml::spans::list_entries;
pub use crate::value::yaml::spans::{IndexedEntry, ValueKind};

const MERGE_KEY: &str = "<<";
/// Replaces each byte of a nested reference while a path is split.
const PLACEHOLDER: &str = "\0";

/// The index of one YAML text. All ranges are byte offsets in that text.
#[derive(Debug)]
pub struct FileIndex {
    /// In file order. The name and range of a key exclude its `~` or `=`.
    pub entries: Vec<IndexedEntry>,
    pub includes: Vec<IndexedInclude>,
    /// In file order, each reference before those that it contains.
    pub references: Vec<IndexedReference>,
    /// False if the text is invalid YAML. The index then covers the text before the error.
    pub is_complete: bool,
}

/// One item of `classes`.
#[derive(Debug)]
pub struct IndexedInclude {
    /// As written, so it may be relative or contain references.
    pub name: String,
    pub range: ByteRange,
    pub entry_index: usize,
}

/// A reference, or a `self:` or `exports:` operand of a query.
#[derive(Debug)]
pub struct IndexedReference {
    pub range: ByteRange,
    /// The decoded text of `range`.
    pub source: String,
    /// The section that the path is relative to.
    pub section: Section,
    pub segments: Vec<PathSegment>,
    pub entry_index: usize,
}

/// One key of a reference's path.
#[derive(Debug)]
pub struct PathSegment {
    /// `None` if the segment contains a nested reference.
    pub name: Option<String>,
    pub range: ByteRange,
}

impl FileIndex {
    pub fn new(text: &str, syntax: &SyntaxSettings) -> Self {
        let (mut entries, is_complete) = list_entries(text);
        let mut includes = Vec::new();
        let mut references = Vec::new();
        for entry in &mut entries {
            strip_key_prefix(entry, text, syntax);
        }
        for (entry_index, entry) in entries.iter().enumerate() {
            let Some(scalar) = &entry.scalar else { continue };
            let parent = entry.parent.map(|index| &entries[index]);
            if parent.is_some_and(|parent| {
                parent.parent.is_none() && parent.name == "classes" && parent.kind == ValueKind::List
            }) {
                let range = scalar.get_source_range(0..scalar.text.len());
                includes.push(IndexedInclude { name: scalar.text.clone(), range, entry_index });
            }
            references.extend(list_references(scalar, &scalar.text, entry_index, syntax));
        }
        Self { entries, includes, references, is_complete }
    }

    /// Returns the keys and list indices from the root of the document to an entry. A `<<` is omitted,
    /// because its keys belong to the enclosing dict.
    pub fn get_key_path(&self, entry_index: usize) -> Vec<&str> {
        let is_merge_key = |entry: &IndexedEntry| entry.name == MERGE_KEY;
        let ancestors =
            std::iter::successors(Some(&self.entries[entry_index]), |entry| self.get_parent(entry));
        let mut path: Vec<_> = ancestors
            .filter(|entry| !is_merge_key(entry))
            .filter(|entry| entry.key_range.is_some() || !self.get_parent(entry).is_some_and(is_merge_key))
            .map(|entry| entry.name.as_str())
            .collect();
        path.reverse();
        path
    }

    pub fn get_parent(&self, entry: &IndexedEntry) -> Option<&IndexedEntry> {
        entry.parent.map(|index| &self.entries[index])
    }

    /// Returns the index of the entry whose key contains `offset`.
    pub fn find_key_at(&self, offset: usize) -> Option<usize> {
        self.entries
            .iter()
            .position(|entry| entry.key_range.as_ref().is_some_and(|range| contains_offset(range, offset)))
    }

    /// Returns the index of the innermost entry whose value contains `offset`.
    pub fn find_value_at(&self, offset: usize) -> Option<usize> {
        self.entries.iter().rposition(|entry| contains_offset(&entry.value_range, offset))
    }

    pub fn find_include_at(&self, offset: usize) -> Option<&IndexedInclude> {
        self.includes.iter().find(|include| contains_offset(&include.range, offset))
    }

    /// Returns the innermost reference that contains `offset`.
    pub fn find_reference_at(&self, offset: usize) -> Option<&IndexedReference> {
        self.references.iter().rfind(|reference| reference.range.contains(&offset))
    }
}

/// The end counts as inside, because a cursor after a name is on that name.
fn contains_offset(range: &ByteRange, offset: usize) -> bool {
    (range.start..=range.end).contains(&offset)
}

fn strip_key_prefix(entry: &mut IndexedEntry, text: &str, syntax: &SyntaxSettings) {
    let Some(range) = &mut entry.key_range else { return };
    let prefix_length = entry.name.len() - MergeMode::split_prefix(&entry.name, syntax).1.len();
    if text.get(range.clone()).is_some_and(|key| key.starts_with(&entry.name[..prefix_length])) {
        range.start += prefix_length;
    }
    entry.name.drain(..prefix_length);
}

/// Returns the references in `text`, which must be a substring of `scalar.text`. Malformed text has none.
pub fn list_references(
    scalar: &SourceScalar,
    text: &str,
    entry_index: usize,
    syntax: &SyntaxSettings,
) -> Vec<IndexedReference> {
    let arena = Bump::new();
    let mut collector = ReferenceCollector { scalar, entry_index, syntax, references: Vec::new() };
    if let Ok(Some(interpolation)) = reference::parse_interpolation(&arena, syntax, text, Origin::BUILT_IN) {
        collector.add_parts(interpolation.parts);
    }
    collector.references
}

/// Returns the range of `substring` in `text`, which it must be a slice of.
pub fn get_substring_range(text: &str, substring: &str) -> ByteRange {
    let start = substring.as_ptr().addr() - text.as_ptr().addr();
    start..start + substring.len()
}

/// Collects the references of one scalar.
struct ReferenceCollector<'s> {
    scalar: &'s SourceScalar,
    entry_index: usize,
    syntax: &'s SyntaxSettings,
    references: Vec<IndexedReference>,
}

impl ReferenceCollector<'_> {
    fn add_parts(&mut self, parts: &[InterpolationPart]) {
        for part in parts {
            match part {
                InterpolationPart::Text(_) => {}
                InterpolationPart::Reference(reference) => self.add_reference(reference),
                InterpolationPart::Query(query) => self.add_query(query),
            }
        }
    }

    fn add_reference(&mut self, reference: &Reference) {
        let (opener, closer) = match &self.syntax.reference {
            (opener, closer) if reference.source.starts_with(opener) => (opener.as_str(), closer.as_str()),
            _ => ("$<", ">"),
        };
        let body = &reference.source[opener.len()..reference.source.len() - closer.len()];
        let nested_parts = match reference.target {
            ReferenceTarget::Path(_) => &[][..],
            ReferenceTarget::Computed(parts) => parts,
        };
        let mut path = body.to_owned();
        for part in nested_parts {
            if let InterpolationPart::Reference(nested) = part {
                let range = get_substring_range(body, nested.source);
                path.replace_range(range, &PLACEHOLDER.repeat(nested.source.len()));
            }
        }
        path.truncate(path.find(&self.syntax.delimiter.repeat(2)).unwrap_or(path.len()));
        let segments = self.split_segments(&path, body);
        self.push_reference(reference.source, Section::Parameters, segments);
        self.add_parts(nested_parts);
        if let Some(ReferenceDefault::Computed(parts)) = reference.default {
            self.add_parts(parts);
        }
    }

    fn add_query(&mut self, query: &Query) {
        let (opener, closer) = &self.syntax.query;
        for word in query.source[opener.len()..query.source.len() - closer.len()].split_whitespace() {
            let operand = word.trim_start_matches(['=', '!']);
            let Some((root, path)) = operand.split_once(&self.syntax.delimiter) else { continue };
            let section = match root.to_ascii_lowercase().as_str() {
                "self" => Section::Parameters,
                "exports" => Section::Exports,
                _ => continue,
            };
            self.push_reference(operand, section, self.split_segments(path, path));
        }
    }

    /// Splits `path`, whose offsets are those of `source`, a substring of the scalar.
    fn split_segments(&self, path: &str, source: &str) -> Vec<PathSegment> {
        let create_segment = |name: &str| PathSegment {
            name: (!name.contains(PLACEHOLDER)).then(|| name.to_owned()),
            range: self.get_source_range(&source[get_substring_range(path, name)]),
        };
        split_path(path, &self.syntax.delimiter).map(create_segment).collect()
    }

    fn push_reference(&mut self, source: &str, section: Section, segments: Vec<PathSegment>) {
        self.references.push(IndexedReference {
            range: self.get_source_range(source),
            source: source.to_owned(),
            section,
            segments,
            entry_index: self.entry_index,
        });
    }

    fn get_source_range(&self, substring: &str) -> ByteRange {
        self.scalar.get_source_range(get_substring_range(&self.scalar.text, substring))
    }
}
