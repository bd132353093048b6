//! Constructors for the errors of filters, methods and operators.

use std::borrow::Cow;
use std::fmt;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State};

use super::types::{JinjaValue, is_strict};

pub fn create_error(detail: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}

/// Fails for an undefined value, with the error that names it.
pub fn require_defined(value: &JinjaValue) -> Result<&JinjaValue, Error> {
    if value.is_undefined() {
        value.get_attr("")?;
    }
    require_valid(value)
}

/// Fails for a value that holds an error, such as one that is still encrypted.
pub fn require_valid(value: &JinjaValue) -> Result<&JinjaValue, Error> {
    if value.kind() == ValueKind::Invalid { Err(create_error(value.to_string())) } else { Ok(value) }
}

/// The detail of the error for `loop.cycle()`.
pub const EMPTY_CYCLE: &str = "`cycle` needs at least one item";

/// The detail of the error for a null that would be written as text.
pub const NULL_AS_TEXT: &str = "a null value is written as text";

/// Fails if `value` is null and the template is a node file.
pub fn check_not_null(state: &State, value: &JinjaValue) -> Result<(), Error> {
    if value.is_none() && is_strict(state) { Err(create_error(NULL_AS_TEXT)) } else { Ok(()) }
}

/// The source of an error that a filter returned.
#[derive(Debug)]
pub struct FailedFilter(pub String);

impl fmt::Display for FailedFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "filter `{}`", self.0)
    }
}

impl std::error::Error for FailedFilter {}

/// The source of an error from `raise`, whose text may be any value.
#[derive(Debug)]
pub struct RaisedError;

impl fmt::Display for RaisedError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("function `raise`")
    }
}

impl std::error::Error for RaisedError {}

pub fn build_type_error(expected: &str, value: &JinjaValue) -> Error {
    create_error(format!("expected {expected}, got {}", value.kind()))
}

/// The error for more than `limit` of `unit`.
pub fn create_limit_error(limit: usize, unit: &str) -> Error {
    create_error(crate::diagnostic::create_limit_error(limit, unit).message)
}
