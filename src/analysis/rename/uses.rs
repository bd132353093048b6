//! Finds the definitions of a class or key, and the references to it, without rendering a node.

use std::sync::Arc;

use foldhash::HashSet;

use super::sources::InventorySources;
use super::{class, key};
use crate::diagnostic::SourceFile;
use crate::engine::syntax::index::ByteRange;
use crate::inventory::LoadedInventory;

/// The path of the entries from which nodes are generated.
pub(super) const STORAGE_PATH: [&str; 3] = ["reclass", "storage", "node"];

/// A name that files can refer to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// An absolute class name.
    Class(String),
    /// A key path below `parameters`.
    Key(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UseKind {
    Definition,
    Reference,
}

/// One location of a symbol.
#[derive(Clone, Debug)]
pub struct SymbolUse {
    pub file: Arc<SourceFile>,
    /// The class name as written, or the last segment of the key. A class is defined at the start of its file.
    pub range: ByteRange,
    pub kind: UseKind,
}

/// Returns the uses of `symbol` in classes, nodes, maps, templates and settings, in that order.
pub fn find_uses(inventory: &LoadedInventory, symbol: &Symbol) -> Vec<SymbolUse> {
    let sources = InventorySources::collect_sources(inventory);
    let syntax = &inventory.settings.syntax;
    let mut seen_locations = HashSet::default();
    let mut uses = Vec::new();
    for document in &sources.documents {
        let mut ranges = match symbol {
            Symbol::Class(name) => class::find_class_uses(document, name, syntax),
            Symbol::Key(path) => {
                let key_uses = key::find_key_uses(document, path, syntax);
                key_uses.into_iter().map(|key_use| (key_use.range, key_use.form.to_kind())).collect()
            }
        };
        ranges.sort_by_key(|(range, _)| range.start);
        for (range, kind) in ranges {
            if seen_locations.insert((&document.real_path, range.clone())) {
                uses.push(SymbolUse { file: document.file.clone(), range, kind });
            }
        }
    }
    uses
}

/// Yields the range of each occurrence of `word` in `text` that is not a part of a longer name.
pub(super) fn find_words(text: &str, word: &str) -> impl Iterator<Item = ByteRange> {
    let is_name_character = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    let ranges = text.match_indices(word).map(|(start, word)| start..start + word.len());
    ranges.filter(move |range| {
        !text[..range.start].ends_with(is_name_character) && !text[range.end..].starts_with(is_name_character)
    })
}
