//! The public, owned form of inventory data.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};

use super::Error;
use super::convert::{self, ValueConverter};
use crate::diagnostic::Diagnostics;
use crate::inventory::cache::RequestFailure;
use crate::util::limits;
use crate::value::encode::Encoder;
use crate::value::workspace::Workspace;
use crate::value::yaml;

/// Rendered data, with the types of YAML 1.1. Cloning takes constant time.
///
/// With serde, dates and timestamps serialize as ISO 8601 strings, binary data as a Base64 string,
/// sets and pairs as sequences, and integers beyond 128 bits as strings. `==` compares variants and
/// respects the order of entries.
///
/// ```
/// use reclassify::Value;
///
/// let value = Value::from_yaml("{port: 443, tls: yes, hosts: [a, b]}")?;
///
/// assert_eq!(value.get_member("port"), Some(&Value::Int(443)));
/// assert_eq!(serde_json::to_string(&value)?, r#"{"port":443,"tls":true,"hosts":["a","b"]}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer that fits in 64 bits.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// A string.
    String(Arc<str>),
    /// A list.
    List(Arc<[Value]>),
    /// A dict's keys and values, in merge order. A key is not always a string.
    Map(Arc<[(Value, Value)]>),
    /// An integer that does not fit in 64 bits, in decimal.
    BigInt(Arc<str>),
    /// A date in ISO 8601 format: `2031-04-05`.
    Date(Arc<str>),
    /// A date and time in ISO 8601 format, with an optional offset: `2031-04-05T06:07:08+02:00`.
    Timestamp(Arc<str>),
    /// The decoded content of `!!binary`.
    Binary(Arc<[u8]>),
    /// The members of a `!!set`.
    Set(Arc<[Value]>),
    /// The key and value of one item of an `!!omap` or `!!pairs`.
    Pair(Arc<[Value]>),
}

impl Value {
    /// The maximum nesting depth of lists and dicts. A deeper value is an error as an argument.
    pub const MAX_DEPTH: usize = limits::MAX_NESTING_DEPTH;

    /// Parses a YAML document with the same typing rules as an inventory's files. References stay strings.
    pub fn from_yaml(text: &str) -> Result<Self, Error> {
        let workspace = Workspace::default();
        let file = workspace.get_source_map().add_file("<string>".to_owned(), text.to_owned());
        match yaml::load_document(workspace.get_arena(), &file) {
            Ok(document) => Ok(ValueConverter::default().convert_value(document.value.reveal_secrets())),
            Err(errors) => Err(create_error(&workspace, errors)),
        }
    }

    /// Formats the value as the command's YAML output, which [`Value::from_yaml`] reads back.
    ///
    /// Fails if the value exceeds [`Value::MAX_DEPTH`], or has a malformed date, timestamp or big integer.
    pub fn to_yaml(&self) -> Result<String, Error> {
        self.encode_document(Encoder::Yaml)
    }

    /// Formats the value as the command's JSON output. Fails in the same cases as [`Value::to_yaml`].
    pub fn to_json(&self) -> Result<String, Error> {
        self.encode_document(Encoder::Json)
    }

    fn encode_document(&self, encoder: Encoder) -> Result<String, Error> {
        let workspace = Workspace::default();
        match convert::to_arena_value(workspace.get_arena(), self) {
            Ok(value) => Ok(String::from_utf8_lossy_owned(encoder.to_bytes(value.reveal_secrets()))),
            Err(errors) => Err(create_error(&workspace, errors)),
        }
    }

    /// Returns the value of the string `key` by linear search. `None` if it is absent or this is not a dict.
    pub fn get_member(&self, key: &str) -> Option<&Value> {
        let (_, value) = self.as_map()?.iter().find(|(entry_key, _)| entry_key.as_str() == Some(key))?;
        Some(value)
    }

    /// Returns the content of a [`Value::String`].
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(string) => Some(string),
            _ => None,
        }
    }

    /// Returns the items of a [`Value::List`].
    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// Returns the entries of a [`Value::Map`].
    pub fn as_map(&self) -> Option<&[(Value, Value)]> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }
}

fn create_error(workspace: &Workspace, errors: Diagnostics) -> Error {
    Error::from_failure(RequestFailure::from_load_errors(workspace, &Default::default(), errors))
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(boolean) => serializer.serialize_bool(*boolean),
            Self::Int(integer) => serializer.serialize_i64(*integer),
            Self::Float(float) => serializer.serialize_f64(*float),
            Self::BigInt(digits) if let Ok(integer) = digits.parse() => serializer.serialize_u128(integer),
            Self::BigInt(digits) if let Ok(integer) = digits.parse() => serializer.serialize_i128(integer),
            Self::String(string) | Self::BigInt(string) | Self::Date(string) | Self::Timestamp(string) => {
                serializer.serialize_str(string)
            }
            Self::Binary(bytes) => serializer.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Self::List(items) | Self::Set(items) | Self::Pair(items) => serializer.collect_seq(items.iter()),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Self {
        Self::Bool(boolean)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Int(integer)
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl From<&str> for Value {
    fn from(string: &str) -> Self {
        Self::String(string.into())
    }
}

impl From<String> for Value {
    fn from(string: String) -> Self {
        Self::String(string.into())
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// Collects pairs of a key and a value into a [`Value::Map`].
impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}
