//! The `attribute` argument of filters: a dotted path into each item.

use minijinja::{Error, ErrorKind, State};

use crate::template::runtime::errors::require_valid;
use crate::template::runtime::types::{JinjaValue, is_strict};

pub struct AttributePath(Vec<JinjaValue>);

impl AttributePath {
    /// Without an `attribute`, the path selects the item itself.
    pub fn parse(attribute: Option<&JinjaValue>) -> Self {
        let parse_segment = |segment: &str| match segment.parse::<i64>() {
            Ok(index) if segment.starts_with(|first: char| first.is_ascii_digit()) => JinjaValue::from(index),
            _ => JinjaValue::from(segment),
        };
        match attribute.and_then(JinjaValue::as_str) {
            Some(path) => Self(path.split('.').map(parse_segment).collect()),
            None => Self(attribute.into_iter().cloned().collect()),
        }
    }

    /// The value at the path in `item`. A missing one is `default`, or undefined without one.
    pub fn get_value(
        &self,
        state: &State,
        item: &JinjaValue,
        default: Option<&JinjaValue>,
    ) -> Result<JinjaValue, Error> {
        let mut value = item.clone();
        for segment in &self.0 {
            if value.is_undefined() {
                // A strict template may test a whole path, as with `a.b.c is defined`.
                return if is_strict(state) { Ok(value) } else { Err(self.build_undefined_error()) };
            }
            value = value.get_item(segment)?;
            require_valid(&value)?;
            if let Some(default) = default.filter(|_| value.is_undefined()) {
                value = default.clone();
            }
        }
        Ok(value)
    }

    /// Like [`Self::get_value`], but an undefined result is an error in a strict template.
    pub fn require_value(
        &self,
        state: &State,
        item: &JinjaValue,
        default: Option<&JinjaValue>,
    ) -> Result<JinjaValue, Error> {
        let value = self.get_value(state, item, default)?;
        if value.is_undefined() && is_strict(state) && !self.0.is_empty() {
            return Err(self.build_undefined_error());
        }
        Ok(value)
    }

    fn build_undefined_error(&self) -> Error {
        let path = self.0.iter().map(JinjaValue::to_string).collect::<Vec<_>>().join(".");
        Error::new(ErrorKind::UndefinedError, format!("an item's `{path}` is undefined"))
    }
}
