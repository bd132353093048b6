//! Converts serde types to values, so that reports use the same encoders as nodes.

use bumpalo::Bump;
use serde::Serialize;
use serde_json::Value as Json;

use super::{ExtendedValue, Value};

impl<'a> Value<'a> {
    /// Converts `data` through its JSON representation.
    ///
    /// # Panics
    /// If `data` has no JSON representation, which is a bug in its type.
    pub fn from_serialize(arena: &'a Bump, data: &impl Serialize) -> Self {
        Self::from_json(arena, &serde_json::to_value(data).expect("a type with a JSON form"))
    }

    fn from_json(arena: &'a Bump, json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(boolean) => Self::Bool(*boolean),
            Json::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(integer), _) => Self::Int(integer),
                (None, Some(float)) if number.is_f64() => Self::Float(float),
                _ => Self::Extended(arena.alloc(ExtendedValue::BigInt(arena.alloc_str(&number.to_string())))),
            },
            Json::String(text) => Self::new_string(arena, text),
            Json::Array(items) => {
                Self::new_list(arena, items.iter().map(|item| Self::from_json(arena, item)))
            }
            Json::Object(entries) => Self::new_map(
                arena,
                entries.iter().map(|(name, value)| (&*arena.alloc_str(name), Self::from_json(arena, value))),
            ),
        }
    }
}
