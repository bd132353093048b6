//! Converts between inventory values and MiniJinja's values.

use bumpalo::Bump;
use minijinja::value::{Tuple, ValueKind};
use minijinja::{Error, State};

use super::containers::{create_dict, create_list};
use super::dates::DateValue;
use super::encrypted::convert_encrypted_value;
use super::errors::{create_error, require_defined};
use super::traversal::{check_printable, read_entries, read_items};
use super::types::JinjaValue;
use crate::diagnostic::Origin;
use crate::value::{Entry, ExtendedValue, Key, Value};

/// Which container types a conversion creates.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Private to one expansion, which may mutate it.
    Mutable,
    /// Immutable, and shared between expansions.
    Shared,
}

/// Converts `value`, with the container types that `access` selects.
pub fn to_jinja_value(value: Value, access: Access) -> JinjaValue {
    let convert_member = |value| to_jinja_value(value, access);
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::String(text) => text.into(),
        Value::List(list) => {
            let items = list.items.iter().map(|item| convert_member(item.value));
            if access == Access::Mutable { create_list(items) } else { items.collect::<Vec<_>>().into() }
        }
        Value::Map(_) if let Some(unreadable) = convert_encrypted_value(value) => unreadable,
        Value::Map(map) => {
            let entries = map
                .entries
                .iter()
                .map(|entry| (convert_member(entry.key.to_value()), convert_member(entry.value)));
            if access == Access::Mutable { create_dict(entries) } else { JinjaValue::from_pairs(entries) }
        }
        Value::Extended(ExtendedValue::BigInt(digits)) => {
            digits.parse::<i128>().map_or((*digits).into(), JinjaValue::from)
        }
        Value::Extended(ExtendedValue::Binary(bytes)) => JinjaValue::from_bytes(bytes.to_vec()),
        Value::Extended(ExtendedValue::Set(set)) => {
            set.entries.iter().map(|member| convert_member(member.key.to_value())).collect::<Vec<_>>().into()
        }
        Value::Extended(ExtendedValue::Pair(pair)) => {
            Tuple::from(pair.items.iter().map(|item| convert_member(item.value)).collect::<Vec<_>>()).into()
        }
        Value::Extended(ExtendedValue::Date(date)) => JinjaValue::from_object(DateValue::Date(*date)),
        Value::Extended(ExtendedValue::Timestamp(time, offset)) => {
            JinjaValue::from_object(DateValue::Timestamp(*time, *offset))
        }
    }
}

/// Converts `value` for serialization. An undefined member is an error.
pub fn to_value<'b>(
    state: &State,
    arena: &'b Bump,
    value: &JinjaValue,
    sort_keys: bool,
) -> Result<Value<'b>, Error> {
    check_printable(state, value)?;
    ValueConverter { state, arena, sort_keys }.convert_value(value)
}

struct ValueConverter<'w, 's, 'e, 'b> {
    state: &'w State<'s, 'e>,
    arena: &'b Bump,
    sort_keys: bool,
}

impl<'b> ValueConverter<'_, '_, '_, 'b> {
    fn convert_value(&self, value: &JinjaValue) -> Result<Value<'b>, Error> {
        let arena = self.arena;
        self.state.consume_fuel(3)?;
        Ok(match require_defined(value)?.kind() {
            ValueKind::None => Value::Null,
            ValueKind::Bool => Value::Bool(value.is_true()),
            ValueKind::Number if value.is_integer() => {
                Value::new_integer(arena, &i128::try_from(value.clone())?.into())
            }
            ValueKind::Number => Value::Float(value.clone().try_into()?),
            ValueKind::Bytes => {
                Value::Extended(arena.alloc(ExtendedValue::Binary(
                    arena.alloc_slice_copy(value.as_bytes().unwrap_or_default()),
                )))
            }
            ValueKind::Seq | ValueKind::Iterable => {
                let items = read_items(self.state, value)?;
                Value::new_list(
                    arena,
                    items.iter().map(|item| self.convert_value(item)).collect::<Result<Vec<_>, _>>()?,
                )
            }
            ValueKind::Map => {
                let mut entries = read_entries(self.state, value)?;
                if self.sort_keys {
                    entries.sort_keys();
                }
                let convert_entry = |(key, value)| {
                    let key = Key::from_value(arena, self.convert_value(key)?);
                    Ok(Entry { key, value: self.convert_value(value)?, origin: Origin::BUILT_IN })
                };
                Value::from_entries(
                    arena,
                    entries.iter().map(convert_entry).collect::<Result<Vec<_>, Error>>()?,
                )
            }
            ValueKind::Plain if let Some(date) = value.downcast_object_ref::<DateValue>() => {
                Value::Extended(arena.alloc(date.to_extended()))
            }
            ValueKind::Invalid => return Err(create_error(value.to_string())),
            _ => Value::new_string(arena, &value.to_string()),
        })
    }
}
