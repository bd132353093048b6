//! Converts between the owned [`Value`] and the arena-allocated values of the engine.

use std::num::NonZeroU64;
use std::sync::Arc;

use bumpalo::Bump;
use foldhash::HashMap;
use hashbrown::HashTable;

use super::Value;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, create_limit_error};
use crate::util::collections::FastIndexMap;
use crate::value::encode::OutputValue;
use crate::value::{Entry, ExtendedValue, Key, List, LocatedValue, Map, Value as ArenaValue, python, yaml};

/// Creates owned values. Each distinct key, and each dict that nodes share, is allocated once.
#[derive(Default)]
pub struct ValueConverter {
    /// String keys, with their `Key::get_hash`.
    keys: HashTable<(u64, Arc<str>)>,
    /// Converted dicts by `Map::get_shared_id`. An id is never reused, so no entry becomes stale.
    shared_maps: HashMap<NonZeroU64, Value>,
    cached_bytes: usize,
}

impl ValueConverter {
    /// Returns an estimate of the memory that the converter retains.
    pub fn get_cached_bytes(&self) -> usize {
        self.cached_bytes
    }

    pub fn convert_value(&mut self, value: OutputValue) -> Value {
        self.convert_member(value.into_value())
    }

    fn convert_member(&mut self, value: ArenaValue) -> Value {
        match value {
            ArenaValue::Null => Value::Null,
            ArenaValue::Bool(boolean) => Value::Bool(boolean),
            ArenaValue::Int(integer) => Value::Int(integer),
            ArenaValue::Float(float) => Value::Float(float),
            ArenaValue::String(string) => string.into(),
            ArenaValue::List(list) => Value::List(self.convert_items(list)),
            ArenaValue::Map(map) => self.convert_map(map),
            ArenaValue::Extended(extended) => self.convert_extended_value(extended),
        }
    }

    fn convert_extended_value(&mut self, value: &ExtendedValue) -> Value {
        match *value {
            ExtendedValue::BigInt(digits) => Value::BigInt(digits.into()),
            ExtendedValue::Date(date) => Value::Date(date.to_string().into()),
            ExtendedValue::Timestamp(time, offset) => {
                Value::Timestamp(python::format_iso_timestamp(time, offset, 'T').into())
            }
            ExtendedValue::Binary(bytes) => Value::Binary(bytes.into()),
            ExtendedValue::Set(members) => {
                Value::Set(members.entries.iter().map(|member| self.convert_key(member.key)).collect())
            }
            ExtendedValue::Pair(pair) => Value::Pair(self.convert_items(pair)),
        }
    }

    fn convert_items(&mut self, list: &List) -> Arc<[Value]> {
        list.items.iter().map(|item| self.convert_member(item.value)).collect()
    }

    fn convert_map(&mut self, map: &Map) -> Value {
        let Some(shared_id) = map.get_shared_id() else { return self.convert_entries(map) };
        if let Some(cached) = self.shared_maps.get(&shared_id) {
            return cached.clone();
        }
        let initial_bytes = self.cached_bytes;
        let converted = self.convert_entries(map);
        // The size of `map` includes what the conversion of its entries has counted.
        self.cached_bytes = initial_bytes + ArenaValue::Map(map).estimate_encoded_size();
        self.shared_maps.insert(shared_id, converted.clone());
        converted
    }

    fn convert_entries(&mut self, map: &Map) -> Value {
        let convert_entry = |entry: &Entry| (self.convert_key(entry.key), self.convert_member(entry.value));
        Value::Map(map.entries.iter().map(convert_entry).collect())
    }

    fn convert_key(&mut self, key: Key) -> Value {
        if !key.is_string() {
            return self.convert_member(key.to_value());
        }
        let hash = key.get_hash();
        if let Some((_, string)) = self.keys.find(hash, |(_, string)| &**string == key.as_str()) {
            return Value::String(string.clone());
        }
        let string: Arc<str> = key.as_str().into();
        self.cached_bytes += size_of::<(u64, Arc<str>)>() + string.len();
        self.keys.insert_unique(hash, (hash, string.clone()), |(hash, _)| *hash);
        Value::String(string)
    }
}

/// Copies a caller's `value` into `arena`, and validates what the type cannot enforce.
pub fn to_arena_value<'a>(arena: &'a Bump, value: &Value) -> Result<ArenaValue<'a>> {
    copy_value(arena, value, 0)
}

fn copy_value<'a>(arena: &'a Bump, value: &Value, depth: usize) -> Result<ArenaValue<'a>> {
    if depth > Value::MAX_DEPTH {
        return Err(create_limit_error(Value::MAX_DEPTH, "levels of nesting").into());
    }
    let allocate_extended = |extended| ArenaValue::Extended(arena.alloc(extended));
    Ok(match value {
        Value::Null => ArenaValue::Null,
        Value::Bool(boolean) => ArenaValue::Bool(*boolean),
        Value::Int(integer) => ArenaValue::Int(*integer),
        Value::Float(float) => ArenaValue::Float(*float),
        Value::String(string) => ArenaValue::new_string(arena, string),
        Value::List(items) => ArenaValue::List(copy_list(arena, items, depth)?),
        Value::Map(entries) => {
            ArenaValue::Map(copy_map(arena, entries.iter().map(|(key, value)| (key, value)), depth)?)
        }
        Value::BigInt(text) | Value::Date(text) | Value::Timestamp(text) => parse_scalar(arena, value, text)?,
        Value::Binary(bytes) => allocate_extended(ExtendedValue::Binary(arena.alloc_slice_copy(bytes))),
        Value::Set(members) => {
            let entries = members.iter().map(|member| (member, &Value::Null));
            allocate_extended(ExtendedValue::Set(copy_map(arena, entries, depth)?))
        }
        Value::Pair(items) if items.len() == 2 => {
            allocate_extended(ExtendedValue::Pair(copy_list(arena, items, depth)?))
        }
        Value::Pair(_) => {
            return Err(create_invalid_value_error("invalid `Value::Pair`: expected two items"));
        }
    })
}

fn copy_list<'a>(arena: &'a Bump, items: &[Value], depth: usize) -> Result<&'a List<'a>> {
    let mut copies = Vec::with_capacity(items.len());
    for item in items {
        copies.push(LocatedValue { value: copy_value(arena, item, depth + 1)?, origin: Origin::BUILT_IN });
    }
    Ok(List::new(arena, arena.alloc_slice_copy(&copies)))
}

/// If a key occurs twice in `entries`, the last value wins.
fn copy_map<'a, 'v>(
    arena: &'a Bump,
    entries: impl Iterator<Item = (&'v Value, &'v Value)>,
    depth: usize,
) -> Result<&'a Map<'a>> {
    let mut copies = FastIndexMap::<_, _>::default();
    for (key, value) in entries {
        let key = Key::from_value(arena, copy_value(arena, key, depth + 1)?);
        copies.insert(key, copy_value(arena, value, depth + 1)?);
    }
    let entries = copies.into_iter().map(|(key, value)| Entry { key, value, origin: Origin::BUILT_IN });
    Ok(Map::new(arena, arena.alloc_slice_fill_iter(entries)))
}

/// Parses the `text` of a big integer, date or timestamp, which must have the same type as `value`.
fn parse_scalar<'a>(arena: &'a Bump, value: &Value, text: &str) -> Result<ArenaValue<'a>> {
    use ArenaValue::{Extended, Int};
    match (value, yaml::load_fragment(arena, text, Origin::BUILT_IN)) {
        (Value::BigInt(_), Ok(scalar @ (Int(_) | Extended(ExtendedValue::BigInt(_)))))
        | (Value::Date(_), Ok(scalar @ Extended(ExtendedValue::Date(_))))
        | (Value::Timestamp(_), Ok(scalar @ Extended(ExtendedValue::Timestamp(..)))) => Ok(scalar),
        (Value::BigInt(_), _) => Err(create_invalid_value_error("invalid `Value::BigInt`: expected digits")),
        _ => {
            Err(create_invalid_value_error("invalid `Value::Date` or `Value::Timestamp`: expected ISO 8601"))
        }
    }
}

fn create_invalid_value_error(message: &str) -> Diagnostics {
    Diagnostic::new_error(Code::BadStructure, message).into()
}
