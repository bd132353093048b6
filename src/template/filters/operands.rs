//! Converts the operands of Ansible's filters. An undefined operand is an error in any template.

use minijinja::{Error, State};

use crate::template::runtime::errors::{build_type_error, require_defined};
use crate::template::runtime::strings::{charge_bytes, convert_to_string, expect_string};
use crate::template::runtime::traversal::{check_printable, collect_items};
use crate::template::runtime::types::{JinjaValue, is_list};

/// Python's `str(value)`. As in Ansible, an undefined `value` is an error in any template.
pub fn format_value(state: &State, value: &JinjaValue) -> Result<String, Error> {
    convert_to_string(state, require_defined(value)?)
}

/// `value` as a string. No other type is converted.
pub fn require_string<'v>(state: &State, value: &'v JinjaValue) -> Result<&'v str, Error> {
    let string = expect_string(value)?;
    charge_bytes(state, string.len())?;
    Ok(string)
}

/// The items of a list, the keys of a dict or the characters of a string.
pub fn collect_iterable(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    // Bounds the depth and the cost of comparing the items.
    check_printable(state, require_defined(value)?)?;
    collect_items(state, value)
}

/// The items of a list. A dict or a string is an error.
pub fn collect_list(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    if !is_list(require_defined(value)?) {
        return Err(build_type_error("a list", value));
    }
    collect_iterable(state, value)
}
