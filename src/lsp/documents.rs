//! The text of the files that are open in the editor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::{DidChangeTextDocumentParams, TextDocumentContentChangeEvent as ChangeEvent};
use url::Url;

use super::line_index::{LineIndex, PositionEncoding};
use crate::inventory::cache::OverlayFiles;
use crate::util::file_system::is_same_file;

pub struct Document {
    pub uri: Url,
    pub version: i32,
    pub text: String,
}

/// The open documents at one time. A clone shares their text.
#[derive(Clone, Default)]
pub struct Documents {
    /// Increases with every change.
    pub generation: u64,
    by_path: BTreeMap<PathBuf, Arc<Document>>,
}

impl Documents {
    /// Ignores a document whose URI is not a file path.
    pub fn insert_document(&mut self, document: Document) {
        if let Some(path) = to_file_path(&document.uri) {
            self.by_path.insert(path, Arc::new(document));
            self.generation += 1;
        }
    }

    pub fn remove_document(&mut self, uri: &Url) {
        self.by_path.retain(|_, document| document.uri != *uri);
        self.generation += 1;
    }

    pub fn apply_changes(&mut self, params: DidChangeTextDocumentParams, encoding: PositionEncoding) {
        let uri = params.text_document.text_document_identifier.uri;
        let Some(document) = to_file_path(&uri).and_then(|path| self.by_path.get(&path)) else { return };
        let mut text = document.text.clone();
        for change in params.content_changes {
            match change {
                ChangeEvent::TextDocumentContentChangeWholeDocument(change) => text = change.text,
                ChangeEvent::TextDocumentContentChangePartial(change) => {
                    let lines = LineIndex::new(text, encoding);
                    let range = lines.to_byte_range(change.range);
                    text = lines.text;
                    text.replace_range(range, &change.text);
                }
            }
        }
        self.insert_document(Document { uri, version: params.text_document.version, text });
    }

    /// Returns the document of the file `path`, which the editor may have opened through a symbolic link.
    pub fn find_document(&self, path: &Path) -> Option<&Document> {
        let find_alias = || self.by_path.iter().find(|(open_path, _)| is_same_file(open_path, path));
        let (_, document) = self.by_path.get_key_value(path).or_else(find_alias)?;
        Some(document)
    }

    /// Returns the URI by which the client knows `path`, which may be relative to the working directory.
    pub fn get_uri(&self, path: &Path) -> Option<Url> {
        let path = std::path::absolute(path).ok()?;
        match self.find_document(&path) {
            Some(document) => Some(document.uri.clone()),
            // Parsing removes `..` segments.
            None => Url::parse(Url::from_file_path(path).ok()?.as_str()).ok(),
        }
    }

    pub fn get_version(&self, uri: &Url) -> Option<i32> {
        Some(self.by_path.get(&to_file_path(uri)?)?.version)
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = &Path> {
        self.by_path.keys().map(PathBuf::as_path)
    }

    pub fn to_overlay_files(&self) -> OverlayFiles {
        self.by_path
            .iter()
            .map(|(path, document)| (path.clone(), document.text.clone().into_bytes()))
            .collect()
    }
}

/// Returns `None` for other schemes, such as the `git:` URI of an older revision.
pub fn to_file_path(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}
