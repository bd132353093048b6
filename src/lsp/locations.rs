//! Indexes source files, and converts origins to the protocol's locations.

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;
use gen_lsp_types::Location;

use super::documents::Documents;
use super::line_index::{LineIndex, PositionEncoding};
use crate::diagnostic::{Origin, SourceFile, SourceMap};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::index::{ByteRange, FileIndex};

/// The text of one file, with its lines and the ranges of its syntax elements.
pub struct IndexedFile {
    pub lines: LineIndex,
    pub index: FileIndex,
}

impl IndexedFile {
    pub fn new(path: &Path, text: &str, syntax: &SyntaxSettings, encoding: PositionEncoding) -> Self {
        let index = if path.extension().is_some_and(|extension| extension == "j2") {
            FileIndex::new(&blank_template_tags(text), syntax)
        } else {
            FileIndex::new(text, syntax)
        };
        Self { lines: LineIndex::new(text.to_owned(), encoding), index }
    }

    pub fn get_text(&self, range: &ByteRange) -> &str {
        self.lines.text.get(range.clone()).unwrap_or_default()
    }

    /// Returns the range of the reference, include or key at `offset`, or else the rest of the line.
    pub fn find_element_range(&self, offset: usize) -> ByteRange {
        let index = &self.index;
        let range = index.find_reference_at(offset).map(|reference| reference.range.clone());
        let range = range.or_else(|| Some(index.find_include_at(offset)?.range.clone()));
        let range = range.or_else(|| index.entries[index.find_key_at(offset)?].key_range.clone());
        range.unwrap_or_else(|| {
            offset..self.lines.get_line_range(self.lines.find_line(offset)).end.max(offset)
        })
    }
}

/// Replaces the Jinja tags in `template` so that the rest parses as YAML, and keeps every byte offset.
pub fn blank_template_tags(template: &str) -> String {
    const TAGS: [(&str, &str, u8); 3] = [("{%", "%}", b' '), ("{#", "#}", b' '), ("{{", "}}", b'x')];
    let mut bytes = template.as_bytes().to_vec();
    let mut previous_end = 0;
    for (start, _) in template.match_indices('{') {
        let tag =
            TAGS.iter().find(|(opening, ..)| start >= previous_end && template[start..].starts_with(opening));
        let Some(&(_, closing, filler)) = tag else { continue };
        let Some(length) = template[start..].find(closing) else { break };
        previous_end = start + length + closing.len();
        for byte in &mut bytes[start..previous_end] {
            if filler != b' ' || !matches!(byte, b'\n' | b'\r') {
                *byte = filler;
            }
        }
    }
    String::from_utf8(bytes).expect("only whole characters are replaced")
}

/// Converts origins and byte ranges to locations, and indexes each file once.
pub struct LocationResolver<'r> {
    source_map: &'r SourceMap,
    syntax: &'r SyntaxSettings,
    pub documents: &'r Documents,
    encoding: PositionEncoding,
    files_by_path: HashMap<String, Rc<IndexedFile>>,
}

impl<'r> LocationResolver<'r> {
    pub fn new(
        source_map: &'r SourceMap,
        syntax: &'r SyntaxSettings,
        documents: &'r Documents,
        encoding: PositionEncoding,
    ) -> Self {
        Self { source_map, syntax, documents, encoding, files_by_path: HashMap::default() }
    }

    pub fn index_file(&mut self, file: &SourceFile) -> Rc<IndexedFile> {
        let build_index =
            || Rc::new(IndexedFile::new(file.path.as_ref(), &file.text, self.syntax, self.encoding));
        Rc::clone(self.files_by_path.entry(file.path.clone()).or_insert_with(build_index))
    }

    pub fn locate_range(&mut self, file: &SourceFile, range: &ByteRange) -> Option<Location> {
        let uri = self.documents.get_uri(file.path.as_ref())?;
        Some(Location { uri, range: self.index_file(file).lines.to_range(range) })
    }

    /// Returns the location of the syntax element at `origin`, or `None` if `origin` is not in a file.
    pub fn locate_origin(&mut self, origin: Origin) -> Option<Location> {
        let position = self.source_map.get_position(origin)?;
        let offset = position.file.get_line_origin(position.line).get_offset() + position.column;
        let range = self.index_file(&position.file).find_element_range(offset);
        self.locate_range(&position.file, &range)
    }
}

/// Returns the location of the start of the file `path`.
pub fn locate_file(documents: &Documents, path: &Path) -> Option<Location> {
    Some(Location { uri: documents.get_uri(path)?, range: Default::default() })
}
