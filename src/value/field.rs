//! Typed access to settings and other structured input. Errors name the key path and the origin.

use core::fmt::NumBuffer;
use std::fmt::Display;

use super::{Entry, Value};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};

/// A value with its key path and origin.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub value: Value<'a>,
    pub origin: Origin,
    /// The key path; empty for the root of a file.
    pub path: String,
}

/// A field known to be a dict.
#[derive(Clone, Debug)]
pub struct DictField<'a>(Field<'a>);

impl<'a> Field<'a> {
    pub fn new(path: impl Into<String>, value: Value<'a>, origin: Origin) -> Self {
        Self { value, origin, path: path.into() }
    }

    /// Returns an error at this field. `problem` follows the key path, as in "must be positive".
    pub fn create_error(&self, code: Code, problem: impl Display) -> Diagnostic {
        let message = match self.path.as_str() {
            "" => format!("the file {problem}"),
            path => format!("`{path}` {problem}"),
        };
        Diagnostic::new_error(code, message).with_origin(self.origin)
    }

    /// Returns the error for a value whose type is not `expected_type`.
    pub fn create_type_error(&self, expected_type: &str) -> Diagnostic {
        self.create_error(
            Code::BadStructure,
            format_args!("must be {expected_type}, not {}", self.value.get_type_name()),
        )
    }

    pub fn read_string(&self) -> Result<&'a str> {
        match self.value {
            Value::String(text) => Ok(text),
            Value::Null | Value::List(_) | Value::Map(_) => Err(self.create_type_error("text").into()),
            _ => Err(self.create_type_error("text").with_help("put it in quotes").into()),
        }
    }

    /// Accepts a boolean, `0` or `1`.
    pub fn read_bool(&self) -> Result<bool> {
        match self.value {
            Value::Bool(boolean) => Ok(boolean),
            Value::Int(number @ (0 | 1)) => Ok(number == 1),
            _ => Err(self.create_type_error("true or false").into()),
        }
    }

    pub fn read_integer(&self) -> Result<i64> {
        match self.value {
            Value::Int(number) => Ok(number),
            _ => Err(self.create_type_error("a whole number").into()),
        }
    }

    /// Returns the items of a list. Null is an empty list.
    pub fn read_list(&self) -> Result<Vec<Field<'a>>> {
        if !matches!(self.value, Value::List(_) | Value::Null) {
            return Err(self.create_type_error("a list").into());
        }
        let items = self.value.as_items().iter().enumerate();
        Ok(items
            .map(|(index, item)| {
                self.create_child(index.format_into(&mut NumBuffer::new()), item.value, item.origin)
            })
            .collect())
    }

    /// Returns the items of a list, or this field alone if it is not a list.
    pub fn read_one_or_more(&self) -> Vec<Field<'a>> {
        self.read_list().unwrap_or_else(|_| vec![self.clone()])
    }

    /// Returns the fields of a dict. Null is an empty dict.
    pub fn read_dict(&self) -> Result<DictField<'a>> {
        match self.value {
            Value::Map(_) | Value::Null => Ok(DictField(self.clone())),
            _ => Err(self.create_type_error("a dict").into()),
        }
    }

    fn create_child(&self, segment: &str, value: Value<'a>, origin: Origin) -> Field<'a> {
        let path =
            if self.path.is_empty() { segment.to_owned() } else { [&self.path, ":", segment].concat() };
        let origin = if origin == Origin::BUILT_IN { self.origin } else { origin };
        Field { value, origin, path }
    }
}

impl<'a> DictField<'a> {
    /// Returns the field that contains the dict.
    pub fn as_field(&self) -> &Field<'a> {
        &self.0
    }

    /// Returns the field `name`, or `None` if it is absent or null.
    pub fn get_field(&self, name: &str) -> Option<Field<'a>> {
        let entry = self.0.value.as_entries().iter().find(|entry| entry.key.as_str() == name)?;
        (!matches!(entry.value, Value::Null)).then(|| self.create_field(entry))
    }

    /// Applies `read_value` to the field `name`. Returns `None` if the field is absent or null.
    pub fn read_optional<T>(
        &self,
        name: &str,
        read_value: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get_field(name).as_ref().map(read_value).transpose()
    }

    /// Returns the field `name`, or an error if it is absent or null.
    pub fn require_field(&self, name: &str) -> Result<Field<'a>> {
        self.get_field(name).ok_or_else(|| {
            self.0.create_error(Code::MissingKey, format_args!("lacks the key `{name}`")).into()
        })
    }

    /// Iterates over the names and fields, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.0.value.as_entries().iter().map(|entry| (entry.key.as_str(), self.create_field(entry)))
    }

    /// Returns an error, with a spelling suggestion, for each key that is not in `valid_keys`.
    pub fn reject_unknown_keys(&self, valid_keys: &[&str]) -> Result<()> {
        let unknown_entries =
            self.0.value.as_entries().iter().filter(|entry| !valid_keys.contains(&entry.key.as_str()));
        let errors = unknown_entries.map(|entry| {
            let error = self.create_field(entry).create_error(Code::UnknownKey, "is not a known key");
            error
                .with_help(format!("the keys are {}", valid_keys.join(", ")))
                .with_suggestion(entry.key.as_str(), valid_keys.iter().copied())
        });
        errors.collect::<Diagnostics>().check_errors()
    }

    fn create_field(&self, entry: &Entry<'a>) -> Field<'a> {
        self.0.create_child(entry.key.as_str(), entry.value, entry.origin)
    }
}
