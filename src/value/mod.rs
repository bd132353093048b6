//! Plain data: the content of YAML files and the result of rendering. It contains no references.
//!
//! Values live in a bump allocator and are `Copy`, so sharing one costs nothing. Every dict entry
//! and list item has the origin of its source text.

pub mod encode;
mod equality;
mod field;
mod key;
pub mod key_path;
pub mod python;
pub mod reserved_keys;
mod serialize;
mod spanned;
pub mod workspace;
pub mod yaml;

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use bumpalo::Bump;
use jiff::civil;
use num_bigint::BigInt;

pub use field::{DictField, Field};
pub use key::Key;
pub use key_path::parse_list_index;
pub use spanned::Spanned;

use crate::diagnostic::{Diagnostic, Origin, create_limit_error};
use crate::util::limits;

/// `==` on values is Python's: `1`, `1.0` and `true` are equal, and key order is ignored.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(&'a str),
    List(&'a List<'a>),
    Map(&'a Map<'a>),
    Extended(&'a ExtendedValue<'a>),
}

/// The YAML 1.1 types that are rare in inventories. All of them merge as scalars.
#[derive(Clone, Copy, Debug)]
pub enum ExtendedValue<'a> {
    /// An integer beyond 64 bits, in decimal.
    BigInt(&'a str),
    Date(civil::Date),
    /// A date and time, with an optional UTC offset in minutes.
    Timestamp(civil::DateTime, Option<i16>),
    Binary(&'a [u8]),
    /// The members are the keys.
    Set(&'a Map<'a>),
    /// One key and value of an `!!omap` or `!!pairs`.
    Pair(&'a List<'a>),
}

/// A value and its origin, such as a list item.
#[derive(Clone, Copy, Debug)]
pub struct LocatedValue<'a> {
    pub value: Value<'a>,
    pub origin: Origin,
}

/// One entry of a dict. `origin` is that of the key.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub key: Key<'a>,
    pub value: Value<'a>,
    pub origin: Origin,
}

/// The items of a list, with their precomputed size.
#[derive(Debug)]
pub struct List<'a> {
    pub items: &'a [LocatedValue<'a>],
    size: SizeEstimate,
}

/// Entries in merge order, with distinct keys.
#[derive(Debug)]
pub struct Map<'a> {
    pub entries: &'a [Entry<'a>],
    size: SizeEstimate,
    shared: Option<&'a SharedMap<'a>>,
}

/// The additional data of a large dict that many nodes may share.
#[derive(Debug)]
struct SharedMap<'a> {
    id: NonZeroU64,
    /// The indexes of the entries, sorted by key hash. Empty for a dict with few entries.
    key_index: &'a [u32],
}

/// The approximate encoded size and the nesting depth. A shared value counts once for each use.
#[derive(Clone, Copy, Debug)]
struct SizeEstimate {
    bytes: u32,
    depth: u32,
}

impl SizeEstimate {
    const MEMBER_OVERHEAD_BYTES: usize = 16;
    const EMPTY: Self = Self { bytes: 0, depth: 1 };

    fn from_scalar_length(bytes: usize) -> Self {
        Self { bytes: u32::try_from(bytes).unwrap_or(u32::MAX), depth: 0 }
    }

    fn add_member(self, key_bytes: usize, value: Value) -> Self {
        let value_size = value.estimate_size();
        let overhead_bytes = Self::from_scalar_length(Self::MEMBER_OVERHEAD_BYTES + key_bytes).bytes;
        Self {
            bytes: self.bytes.saturating_add(overhead_bytes).saturating_add(value_size.bytes),
            depth: self.depth.max(value_size.depth + 1),
        }
    }
}

impl<'a> List<'a> {
    pub fn new(arena: &'a Bump, items: &'a [LocatedValue<'a>]) -> &'a Self {
        let size = items.iter().fold(SizeEstimate::EMPTY, |sum, item| sum.add_member(0, item.value));
        arena.alloc(Self { items, size })
    }
}

impl<'a> Map<'a> {
    /// Encoding a smaller dict is faster than a cache lookup.
    const MIN_CACHED_BYTES: u32 = 200;
    /// A reference into a dict with fewer entries creates a slot for each of them.
    const MIN_INDEXED_ENTRY_COUNT: usize = 64;

    pub fn new(arena: &'a Bump, entries: &'a [Entry<'a>]) -> &'a Self {
        arena.alloc(Self::from_entries(entries))
    }

    /// Creates a dict that many nodes may share. A large one gets an id for caches, and a key index.
    pub fn new_shared(arena: &'a Bump, entries: &'a [Entry<'a>]) -> &'a Self {
        static NEXT_SHARED_ID: AtomicU64 = AtomicU64::new(0);
        let map = arena.alloc(Self::from_entries(entries));
        if map.size.bytes >= Self::MIN_CACHED_BYTES {
            let id = NonZeroU64::MIN.saturating_add(NEXT_SHARED_ID.fetch_add(1, Ordering::Relaxed));
            map.shared =
                Some(arena.alloc(SharedMap { id, key_index: Self::build_key_index(arena, entries) }));
        }
        map
    }

    fn build_key_index(arena: &'a Bump, entries: &[Entry]) -> &'a [u32] {
        if entries.len() < Self::MIN_INDEXED_ENTRY_COUNT {
            return &[];
        }
        let key_index = arena.alloc_slice_fill_iter(0..entries.len() as u32);
        key_index.sort_unstable_by_key(|&index| entries[index as usize].key.get_hash());
        key_index
    }

    pub fn has_key_index(&self) -> bool {
        self.shared.is_some_and(|shared| !shared.key_index.is_empty())
    }

    /// Returns the entry for `key`, by binary search. `None` if the dict has no key index.
    pub fn find_indexed_entry(&self, key: Key) -> Option<&'a Entry<'a>> {
        let key_index = self.shared?.key_index;
        let get_entry = |index: &u32| &self.entries[*index as usize];
        let start = key_index.partition_point(|index| get_entry(index).key.get_hash() < key.get_hash());
        let candidates = key_index[start..].iter().map(get_entry);
        candidates.take_while(|entry| entry.key.get_hash() == key.get_hash()).find(|entry| entry.key == key)
    }

    fn from_entries(entries: &'a [Entry<'a>]) -> Self {
        let size = entries
            .iter()
            .fold(SizeEstimate::EMPTY, |sum, entry| sum.add_member(entry.key.as_str().len(), entry.value));
        Self { entries, size, shared: None }
    }

    /// Returns an id that is unique in this process, if this is a large shared dict.
    pub fn get_shared_id(&self) -> Option<NonZeroU64> {
        self.shared.map(|shared| shared.id)
    }

    /// Returns the entry whose key is the string `name`, by linear search.
    pub fn find_entry(&self, name: &str) -> Option<&'a Entry<'a>> {
        self.entries.iter().find(|entry| entry.key.is_string() && entry.key.as_str() == name)
    }
}

impl<'a> Value<'a> {
    pub const EMPTY_MAP: Value<'static> =
        Value::Map(&Map { entries: &[], size: SizeEstimate::EMPTY, shared: None });

    /// Copies `text` into `arena`.
    pub fn new_string(arena: &'a Bump, text: &str) -> Self {
        Self::String(arena.alloc_str(text))
    }

    /// Creates an integer of any size.
    pub fn new_integer(arena: &'a Bump, number: &BigInt) -> Self {
        match i64::try_from(number) {
            Ok(number) => Self::Int(number),
            Err(_) => {
                Self::Extended(arena.alloc(ExtendedValue::BigInt(arena.alloc_str(&number.to_string()))))
            }
        }
    }

    /// Creates a list whose items have no origin.
    pub fn new_list(arena: &'a Bump, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        let items = values.into_iter().map(|value| LocatedValue { value, origin: Origin::BUILT_IN });
        let items = bumpalo::collections::Vec::from_iter_in(items, arena);
        Self::List(List::new(arena, items.into_bump_slice()))
    }

    /// Creates a list of strings that have no origin.
    pub fn new_string_list(arena: &'a Bump, strings: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new_list(arena, strings.into_iter().map(Value::String))
    }

    /// Creates a dict whose entries have no origin. The names must be distinct.
    pub fn new_map(arena: &'a Bump, pairs: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Self {
        let create_entry =
            |(name, value)| Entry { key: Key::new(arena, name), value, origin: Origin::BUILT_IN };
        Self::from_entries(arena, pairs.into_iter().map(create_entry))
    }

    /// Creates a dict whose entries have origins. The keys must be distinct.
    pub fn from_entries(arena: &'a Bump, entries: impl IntoIterator<Item = Entry<'a>>) -> Self {
        let entries = bumpalo::collections::Vec::from_iter_in(entries, arena);
        Self::Map(Map::new(arena, entries.into_bump_slice()))
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the entries of a dict, or an empty slice for any other type.
    pub fn as_entries(self) -> &'a [Entry<'a>] {
        match self {
            Self::Map(map) => map.entries,
            _ => &[],
        }
    }

    /// Returns the items of a list, or an empty slice for any other type.
    pub fn as_items(self) -> &'a [LocatedValue<'a>] {
        match self {
            Self::List(list) => list.items,
            _ => &[],
        }
    }

    /// Returns the value at the key `name`; `None` if it is absent or this is not a dict.
    pub fn get_member(self, name: &str) -> Option<Value<'a>> {
        match self {
            Self::Map(map) => map.find_entry(name).map(|entry| entry.value),
            _ => None,
        }
    }

    /// Returns the child at one segment of a key path: a dict key or a list index.
    pub fn get_child(self, name: &str) -> Option<LocatedValue<'a>> {
        match self {
            Self::Map(map) => {
                map.find_entry(name).map(|entry| LocatedValue { value: entry.value, origin: entry.origin })
            }
            Self::List(list) => parse_list_index(name, list.items.len()).map(|index| list.items[index]),
            _ => None,
        }
    }

    /// Returns the type's name with its article, for messages.
    pub fn get_type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) | Self::Extended(ExtendedValue::BigInt(_)) => "a number",
            Self::String(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a dict",
            Self::Extended(ExtendedValue::Date(_) | ExtendedValue::Timestamp(..)) => "a date",
            Self::Extended(ExtendedValue::Binary(_)) => "binary data",
            Self::Extended(ExtendedValue::Set(_)) => "a set",
            Self::Extended(ExtendedValue::Pair(_)) => "a pair",
        }
    }

    /// Returns the approximate encoded size in bytes.
    pub fn estimate_encoded_size(self) -> usize {
        self.estimate_size().bytes as usize
    }

    fn estimate_size(self) -> SizeEstimate {
        match self {
            Self::String(text) => SizeEstimate::from_scalar_length(text.len()),
            Self::List(list) => list.size,
            Self::Map(map) => map.size,
            Self::Extended(ExtendedValue::BigInt(digits)) => SizeEstimate::from_scalar_length(digits.len()),
            Self::Extended(ExtendedValue::Binary(bytes)) => SizeEstimate::from_scalar_length(bytes.len()),
            Self::Extended(ExtendedValue::Set(members)) => members.size,
            Self::Extended(ExtendedValue::Pair(pair)) => pair.size,
            _ => SizeEstimate::from_scalar_length(0),
        }
    }

    /// Returns an error if the depth or size exceeds its limit. Recursive traversals rely on this check.
    pub fn check_limits(self) -> Option<Diagnostic> {
        let SizeEstimate { bytes, depth } = self.estimate_size();
        if depth as usize > limits::MAX_NESTING_DEPTH {
            Some(create_limit_error(limits::MAX_NESTING_DEPTH, "levels of nesting"))
        } else if bytes as usize > limits::MAX_EXPANDED_BYTES {
            Some(create_limit_error(limits::MAX_EXPANDED_BYTES, "bytes after expansion"))
        } else {
            None
        }
    }

    /// Returns a deep copy in `arena`, for a value that must outlive its current arena.
    pub fn copy_into<'b>(self, arena: &'b Bump) -> Value<'b> {
        let copy_list = |list: &List| {
            let copy_item = |item: &LocatedValue| LocatedValue {
                value: item.value.copy_into(arena),
                origin: item.origin,
            };
            List::new(arena, arena.alloc_slice_fill_iter(list.items.iter().map(copy_item)))
        };
        let copy_map = |map: &Map| {
            let copy_entry = |entry: &Entry| Entry {
                key: entry.key.copy_into(arena),
                value: entry.value.copy_into(arena),
                origin: entry.origin,
            };
            Map::new(arena, arena.alloc_slice_fill_iter(map.entries.iter().map(copy_entry)))
        };
        match self {
            Self::Null => Value::Null,
            Self::Bool(boolean) => Value::Bool(boolean),
            Self::Int(number) => Value::Int(number),
            Self::Float(number) => Value::Float(number),
            Self::String(text) => Value::new_string(arena, text),
            Self::List(list) => Value::List(copy_list(list)),
            Self::Map(map) => Value::Map(copy_map(map)),
            Self::Extended(extended) => Value::Extended(arena.alloc(match *extended {
                ExtendedValue::BigInt(digits) => ExtendedValue::BigInt(arena.alloc_str(digits)),
                ExtendedValue::Date(date) => ExtendedValue::Date(date),
                ExtendedValue::Timestamp(time, offset) => ExtendedValue::Timestamp(time, offset),
                ExtendedValue::Binary(bytes) => ExtendedValue::Binary(arena.alloc_slice_copy(bytes)),
                ExtendedValue::Set(members) => ExtendedValue::Set(copy_map(members)),
                ExtendedValue::Pair(pair) => ExtendedValue::Pair(copy_list(pair)),
            })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn value_and_entry_sizes_are_bounded() {
        assert!(size_of::<Value>() <= 24);
        assert!(size_of::<Entry>() <= 40);
    }
}
