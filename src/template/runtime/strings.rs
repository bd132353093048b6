//! Python's `str`, `repr` and `bool` of template values, and string operations that charge fuel.

use minijinja::value::ValueKind;
use minijinja::{Error, State};

use super::containers::is_dict;
use super::dates::DateValue;
use super::errors::{build_type_error, create_error, require_defined};
use super::traversal::{check_defined, check_printable, read_entries, read_items};
use super::types::{JinjaValue, is_group};
use crate::value::python;

/// Consumes the fuel for `byte_count` bytes, so that a string past the limit is never allocated.
pub fn charge_bytes(state: &State, byte_count: usize) -> Result<(), Error> {
    state.consume_fuel(byte_count as u64 / 64)
}

/// `string * count`.
pub fn repeat_string(state: &State, string: &str, count: usize) -> Result<String, Error> {
    charge_bytes(state, string.len().saturating_mul(count).saturating_mul(8))?;
    Ok(string.repeat(count))
}

/// `separator.join(parts)`.
pub fn join_strings(state: &State, parts: &[impl AsRef<str>], separator: &str) -> Result<String, Error> {
    charge_bytes(state, parts.len().saturating_mul(separator.len()))?;
    Ok(parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator))
}

/// `str(value)`. An undefined value is empty, or an error in a strict template.
pub fn convert_to_string(state: &State, value: &JinjaValue) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Undefined => check_defined(state, value.clone()).map(|_| String::new()),
        ValueKind::String | ValueKind::Plain => {
            let string = value.to_string();
            charge_bytes(state, string.len())?;
            Ok(string)
        }
        _ => format_repr(state, value, false),
    }
}

/// `str(value)` for a float, list or dict, which the engine formats differently. Other values are unchanged.
pub fn prepare_for_output(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    match value.kind() {
        ValueKind::Number if value.is_integer() => Ok(value),
        // An imported template or a macro is a map with its own text.
        ValueKind::Map if !is_dict(&value) => check_printable(state, &value).map(|()| value),
        ValueKind::Number | ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            format_repr(state, &value, false).map(JinjaValue::from)
        }
        _ => Ok(value),
    }
}

/// `repr(value)`, with the keys of dicts in order if `sort_keys`.
pub fn format_repr(state: &State, value: &JinjaValue, sort_keys: bool) -> Result<String, Error> {
    check_printable(state, value)?;
    format_checked_repr(state, value, sort_keys)
}

fn format_checked_repr(state: &State, value: &JinjaValue, sort_keys: bool) -> Result<String, Error> {
    let format_member = |member: &JinjaValue| format_checked_repr(state, member, sort_keys);
    Ok(match value.kind() {
        ValueKind::Invalid => return Err(create_error(value.to_string())),
        ValueKind::Undefined => "Undefined".to_owned(),
        ValueKind::Number if !value.is_integer() => python::format_float(value.clone().try_into()?),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = read_items(state, value)?;
            let members = items.iter().map(format_member).collect::<Result<Vec<_>, _>>()?.join(", ");
            match (value.is_tuple() || is_group(value), items.len()) {
                (true, 1) => format!("({members},)"),
                (true, _) => format!("({members})"),
                (false, _) => format!("[{members}]"),
            }
        }
        ValueKind::Map => {
            let mut entries = read_entries(state, value)?;
            if sort_keys {
                entries.sort_keys();
            }
            let mut members = Vec::new();
            for (key, member) in &entries {
                members.push(format!("{}: {}", format_member(key)?, format_member(member)?));
            }
            format!("{{{}}}", members.join(", "))
        }
        ValueKind::String => python::quote_string(value.as_str().unwrap_or_default()),
        ValueKind::Plain if let Some(date) = value.downcast_object_ref::<DateValue>() => date.format_repr(),
        ValueKind::Bytes => format!("{value:?}"),
        _ => value.to_string(),
    })
}

/// `bool(value)`.
pub fn convert_to_bool(state: &State, value: &JinjaValue) -> Result<bool, Error> {
    Ok(check_defined(state, value.clone())?.is_true())
}

/// `str(value)` with MarkupSafe's escapes, unless `value` is already escaped.
pub fn escape_html(state: &State, value: &JinjaValue) -> Result<String, Error> {
    let string = convert_to_string(state, value)?;
    if value.is_safe() {
        return Ok(string);
    }
    charge_bytes(state, string.len() * 5)?;
    let escapes = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    Ok(escapes.into_iter().fold(string, |string, (character, entity)| string.replace(character, entity)))
}

/// The input of a filter that does not convert other types.
pub fn expect_string(value: &JinjaValue) -> Result<&str, Error> {
    require_defined(value)?.as_str().ok_or_else(|| build_type_error("a string", value))
}
