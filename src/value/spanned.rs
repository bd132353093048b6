//! Parsed input with its source location.

use super::Field;
use crate::diagnostic::Origin;

/// A parsed value and the origin of the field that it was parsed from.
#[derive(Clone, Copy, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Spanned<T> {
    pub fn from_field(field: &Field, value: T) -> Self {
        Self { value, origin: field.origin }
    }
}
