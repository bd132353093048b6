//! Stores the values of all nodes in deduplicated tables, which `page/values.js` decodes.
//!
//! A dict or list is a list of chunks, and a chunk is a list of entries. Chunk boundaries depend on
//! key hashes, so a node that changes one of a thousand keys adds one chunk and shares the others.

use std::num::NonZeroU64;
use std::path::Path;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;

use super::paths::format_source_path;
use super::references::ReferenceTable;
use crate::diagnostic::{Origin, SourceMap};
use crate::secrets::MASK;
use crate::secrets::Secrets;
use crate::util::collections::FastIndexSet;
use crate::value::encode::Encoder;
use crate::value::{ExtendedValue, LocatedValue, Value, python};

const AVERAGE_CHUNK_LENGTH: u64 = 16;

/// A value's code is its table index times [`KIND_COUNT`], plus its kind.
#[derive(Clone, Copy)]
enum ValueKind {
    String,
    /// Any other scalar, stored as JSON.
    Literal,
    Masked,
    Dict,
    List,
}

const KIND_COUNT: usize = ValueKind::List as usize + 1;

/// The interned strings, entries and chunks of all values, with secrets masked.
#[derive(Serialize)]
pub struct ValueTable<'s, 'a> {
    strings: FastIndexSet<String>,
    /// The key's string index, the value's code, the path's string index, the line (0 for no file)
    /// and the index in `references`.
    entries: IndexSet<[usize; 5], RandomState>,
    /// Both lists of entry indexes and lists of chunk indexes.
    chunks: FastIndexSet<Vec<usize>>,
    pub references: ReferenceTable<'a>,
    #[serde(skip)]
    root: &'s Path,
    #[serde(skip)]
    location_cache: HashMap<Origin, (usize, usize)>,
    /// The code of each shared dict, by its id and whether it has a secret ancestor.
    #[serde(skip)]
    shared_dict_codes: HashMap<(NonZeroU64, bool), usize>,
    #[serde(skip)]
    source_map: &'s SourceMap,
    #[serde(skip)]
    secrets: &'s Secrets<'a>,
}

impl<'s, 'a> ValueTable<'s, 'a> {
    pub fn new(root: &'s Path, source_map: &'s SourceMap, secrets: &'s Secrets<'a>) -> Self {
        Self {
            strings: IndexSet::default(),
            entries: IndexSet::default(),
            chunks: IndexSet::default(),
            references: ReferenceTable::new(),
            root,
            location_cache: HashMap::default(),
            shared_dict_codes: HashMap::default(),
            source_map,
            secrets,
        }
    }

    /// Stores a node's parameters or exports, and returns their code.
    pub fn add_value(&mut self, value: Value) -> usize {
        self.encode_item(LocatedValue { value, origin: Origin::BUILT_IN }, false)
    }

    fn encode_item(&mut self, item: LocatedValue, has_secret_ancestor: bool) -> usize {
        let shared_id = match item.value {
            Value::Map(map) => map.get_shared_id(),
            _ => None,
        };
        let Some(shared_id) = shared_id else { return self.intern_item(item, has_secret_ancestor) };
        if let Some(&code) = self.shared_dict_codes.get(&(shared_id, has_secret_ancestor)) {
            return code;
        }
        let code = self.intern_item(item, has_secret_ancestor);
        self.shared_dict_codes.insert((shared_id, has_secret_ancestor), code);
        code
    }

    fn intern_item(&mut self, item: LocatedValue, has_secret_ancestor: bool) -> usize {
        let (kind, index) = match item.value {
            Value::Map(map) => {
                let members = map.entries.iter().map(|entry| {
                    let item = LocatedValue { value: entry.value, origin: entry.origin };
                    (entry.key.as_str(), item, entry.key.get_hash())
                });
                (ValueKind::Dict, self.intern_container(members, has_secret_ancestor))
            }
            Value::List(list) => {
                let members = list.items.iter().zip(1..).map(|(item, number)| ("", *item, number));
                (ValueKind::List, self.intern_container(members, has_secret_ancestor))
            }
            // A key-value pair is shown as a list of two items.
            Value::Extended(&ExtendedValue::Pair(pair)) => {
                let has_secret_key = self.secrets.is_secret_key(&python::format_value(pair.items[0].value));
                let list = LocatedValue { value: Value::List(pair), ..item };
                return self.encode_item(list, has_secret_ancestor || has_secret_key);
            }
            _ if self.secrets.is_secret_item(item, has_secret_ancestor) => {
                (ValueKind::Masked, self.intern_string(MASK))
            }
            Value::String(text) => (ValueKind::String, self.intern_string(text)),
            scalar => {
                let json =
                    String::from_utf8_lossy_owned(Encoder::CompactJson.to_bytes(scalar.assume_masked()));
                (ValueKind::Literal, self.intern_string(json.trim()))
            }
        };
        index * KIND_COUNT + kind as usize
    }

    /// Each member is a key, a value, and a hash that decides whether a chunk ends after it.
    fn intern_container<'v>(
        &mut self,
        members: impl Iterator<Item = (&'v str, LocatedValue<'v>, u64)>,
        has_secret_ancestor: bool,
    ) -> usize {
        let mut chunk_indexes = Vec::new();
        let mut chunk = Vec::new();
        for (key, item, boundary_hash) in members {
            let value_code = self.encode_item(item, has_secret_ancestor || self.secrets.is_secret_key(key));
            let key_index = self.intern_string(key);
            let (path_index, line) = self.intern_location(item.origin);
            let references = self.references.get_index(item);
            chunk.push(self.entries.insert_full([key_index, value_code, path_index, line, references]).0);
            if boundary_hash.is_multiple_of(AVERAGE_CHUNK_LENGTH) {
                chunk_indexes.push(self.chunks.insert_full(std::mem::take(&mut chunk)).0);
            }
        }
        chunk_indexes.push(self.chunks.insert_full(chunk).0);
        self.chunks.insert_full(chunk_indexes).0
    }

    fn intern_string(&mut self, text: &str) -> usize {
        self.strings.get_index_of(text).unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0)
    }

    /// Returns the string index of the path of `origin`, and its line.
    fn intern_location(&mut self, origin: Origin) -> (usize, usize) {
        if let Some(&location) = self.location_cache.get(&origin) {
            return location;
        }
        let location = match self.source_map.get_position(origin) {
            Some(position) => {
                let path = format_source_path(self.root, Path::new(&position.file.path));
                (self.intern_string(&path), position.line)
            }
            None => (self.intern_string(""), 0),
        };
        self.location_cache.insert(origin, location);
        location
    }
}
