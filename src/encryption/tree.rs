//! Searches and rewrites the scalars of a value.

use bumpalo::Bump;

use crate::diagnostic::Origin;
use crate::value::{Entry, List, LocatedValue, Map, Value};

/// Returns the origin of the first value that `is_match` accepts: `value`, which is at `origin`, or a
/// descendant.
pub fn find_value(value: Value, origin: Origin, is_match: &impl Fn(Value) -> bool) -> Option<Origin> {
    match value {
        _ if is_match(value) => Some(origin),
        Value::List(list) => list.items.iter().find_map(|item| find_value(item.value, item.origin, is_match)),
        Value::Map(map) => {
            map.entries.iter().find_map(|entry| find_value(entry.value, entry.origin, is_match))
        }
        _ => None,
    }
}

/// The new value of one string.
pub enum Replacement<'a> {
    Keep,
    Remove,
    Secret(Value<'a>),
}

/// Returns a copy of `item` with `replace` applied to each string, or `None` if `item` is removed.
pub fn replace_strings<'a>(
    arena: &'a Bump,
    item: LocatedValue<'a>,
    replace: &impl Fn(&'a str) -> Replacement<'a>,
) -> Option<LocatedValue<'a>> {
    let value = match item.value {
        Value::String(text) => match replace(text) {
            Replacement::Keep => item.value,
            Replacement::Remove => return None,
            Replacement::Secret(value) => {
                return Some(LocatedValue { value, origin: item.origin.mark_secret() });
            }
        },
        Value::List(list) => {
            let items: Vec<_> =
                list.items.iter().filter_map(|&member| replace_strings(arena, member, replace)).collect();
            Value::List(List::new(arena, arena.alloc_slice_copy(&items)))
        }
        Value::Map(map) => {
            let replace_entry = |&Entry { key, value, origin }: &Entry<'a>| {
                let member = replace_strings(arena, LocatedValue { value, origin }, replace)?;
                Some(Entry { key, value: member.value, origin: member.origin })
            };
            let entries: Vec<_> = map.entries.iter().filter_map(replace_entry).collect();
            Value::Map(Map::new_shared(arena, arena.alloc_slice_copy(&entries)))
        }
        scalar => scalar,
    };
    Some(LocatedValue { value, ..item })
}
