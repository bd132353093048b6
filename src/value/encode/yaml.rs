//! Writes block YAML that YAML 1.1 and 1.2 parsers read with the same types.
//!
//! A string is unquoted only if every parser resolves it to a string.

use core::fmt::NumBuffer;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cache::{self, OptionalCache};
use super::quote::{has_matching_byte, write_quoted};
use super::write_indentation;
use crate::value::{Entry, ExtendedValue, LocatedValue, Value, python};

/// Parsers look at most 1,024 characters ahead for a key's colon.
const MAX_SIMPLE_KEY_BYTES: usize = 1000;

pub fn write_document(output: &mut Vec<u8>, cache: OptionalCache, value: Value) {
    match value {
        // Parsers disagree on the indentation of a block scalar that has no parent.
        Value::String(text) => {
            write_inline_string(output, text);
            output.push(b'\n');
        }
        _ => write_on_current_line(output, cache, value, 0),
    }
}

/// Writes `value` starting at column `2 * depth` of the current line, as after a dash.
fn write_on_current_line(output: &mut Vec<u8>, cache: OptionalCache, value: Value, depth: usize) {
    match (value, get_items(value)) {
        (Value::Map(map), _) if !map.entries.is_empty() => {
            cache::write_cached(output, cache, map, depth, |output| {
                write_dict(output, cache, map.entries, depth)
            })
        }
        (_, []) => write_leaf(output, value, depth),
        (_, items) => write_list(output, cache, items, depth),
    }
}

/// Writes the value of a key at `depth`.
#[inline]
pub fn write_mapping_value(output: &mut Vec<u8>, cache: OptionalCache, value: Value, depth: usize) {
    if value.as_entries().is_empty() && get_items(value).is_empty() {
        output.push(b' ');
        write_leaf(output, value, depth + 1);
    } else {
        output.push(b'\n');
        write_indentation(output, depth + 1);
        write_on_current_line(output, cache, value, depth + 1);
    }
}

#[inline]
fn get_items(value: Value<'_>) -> &[LocatedValue<'_>] {
    match value {
        Value::Extended(ExtendedValue::Pair(pair)) => pair.items,
        _ => value.as_items(),
    }
}

fn write_dict(output: &mut Vec<u8>, cache: OptionalCache, entries: &[Entry], depth: usize) {
    for (index, entry) in entries.iter().enumerate() {
        if index > 0 {
            write_indentation(output, depth);
        }
        match entry.key.as_str() {
            word if entry.key.is_word() && is_plain_word(word) && word.len() <= MAX_SIMPLE_KEY_BYTES => {
                output.extend_from_slice(word.as_bytes());
                output.push(b':');
            }
            _ => write_key(output, entry.key.to_value(), depth),
        }
        write_mapping_value(output, cache, entry.value, depth);
    }
}

fn write_list(output: &mut Vec<u8>, cache: OptionalCache, items: &[LocatedValue], depth: usize) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            write_indentation(output, depth);
        }
        output.extend_from_slice(b"- ");
        write_on_current_line(output, cache, item.value, depth + 1);
    }
}

#[inline]
pub fn write_key(output: &mut Vec<u8>, key: Value, depth: usize) {
    let start = output.len();
    write_inline(output, key);
    if output.len() - start > MAX_SIMPLE_KEY_BYTES {
        output.splice(start..start, *b"? ");
        output.push(b'\n');
        write_indentation(output, depth);
    }
    output.push(b':');
}

/// Writes a scalar, a set or an empty collection, and the final newline.
#[inline]
fn write_leaf(output: &mut Vec<u8>, value: Value, depth: usize) {
    match value {
        Value::String(text) if is_plain(text) => output.extend_from_slice(text.as_bytes()),
        Value::String(text) if is_block_scalar_safe(text) => {
            write_block_scalar(output, text, depth);
            return;
        }
        Value::String(text) => write_quoted(output, text),
        Value::Extended(ExtendedValue::Set(members)) if !members.entries.is_empty() => {
            output.extend_from_slice(b"!!set\n");
            write_indentation(output, depth);
            write_dict(output, None, members.entries, depth);
            return;
        }
        _ => write_inline(output, value),
    }
    output.push(b'\n');
}

#[inline]
fn write_inline(output: &mut Vec<u8>, value: Value) {
    let mut write_raw = |text: &str| output.extend_from_slice(text.as_bytes());
    match value {
        Value::String(text) => write_inline_string(output, text),
        Value::Null => write_raw("null"),
        Value::Bool(boolean) => write_raw(if boolean { "true" } else { "false" }),
        Value::Int(number) => write_raw(number.format_into(&mut NumBuffer::new())),
        Value::Float(number) => write_raw(&format_float(number)),
        Value::List(_) | Value::Extended(ExtendedValue::Pair(_)) => write_raw("[]"),
        Value::Map(_) => write_raw("{}"),
        Value::Extended(ExtendedValue::Set(_)) => write_raw("!!set {}"),
        Value::Extended(ExtendedValue::Binary(bytes)) => {
            write_raw(&format!("!!binary \"{}\"", BASE64_STANDARD.encode(bytes)))
        }
        Value::Extended(ExtendedValue::BigInt(_) | ExtendedValue::Date(_) | ExtendedValue::Timestamp(..)) => {
            write_raw(&python::format_value(value))
        }
    }
}

#[inline]
fn write_inline_string(output: &mut Vec<u8>, text: &str) {
    if is_plain(text) { output.extend_from_slice(text.as_bytes()) } else { write_quoted(output, text) }
}

/// Formats `number` with a dot, which YAML 1.1 requires in every float.
fn format_float(number: f64) -> String {
    let text = python::format_float(number);
    if !number.is_finite() {
        text.replace("inf", ".inf").replace("nan", ".nan")
    } else if text.contains('.') {
        text
    } else {
        text.replace('e', ".0e")
    }
}

#[inline]
fn is_plain(text: &str) -> bool {
    let is_unsafe = |byte: u8| !(b'%'..=b'z').contains(&byte);
    is_plain_word(text) && !has_matching_byte(text.as_bytes(), is_unsafe) && !text.ends_with(':')
}

/// Returns whether `text`, which has no special characters, cannot be a number, date or keyword.
#[inline]
fn is_plain_word(text: &str) -> bool {
    let has_safe_prefix = match text.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z' | b'/', ..] => true,
        // Some parsers drop underscores before they look for a number.
        [b'_', b'a'..=b'z' | b'A'..=b'Z', ..] => true,
        _ => false,
    };
    has_safe_prefix && !is_keyword(text)
}

#[inline]
fn is_keyword(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "no", "on", "yes", "off", "true", "null", "false"];
    text.len() <= 5 && KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text))
}

/// Returns whether `text` is multiline printable ASCII that needs neither an indentation indicator nor `+`.
#[inline]
fn is_block_scalar_safe(text: &str) -> bool {
    has_matching_byte(text.as_bytes(), |byte| byte == b'\n')
        && !text.starts_with([' ', '\n'])
        && !text.strip_suffix('\n').unwrap_or(text).ends_with([' ', '\n'])
        && !has_matching_byte(text.as_bytes(), |byte| !(0x20..0x7f).contains(&byte) & (byte != b'\n'))
}

fn write_block_scalar(output: &mut Vec<u8>, text: &str, depth: usize) {
    output.extend_from_slice(if text.ends_with('\n') { b"|\n" } else { b"|-\n" });
    for line in text.split_terminator('\n') {
        if !line.is_empty() {
            write_indentation(output, depth);
            output.extend_from_slice(line.as_bytes());
        }
        output.push(b'\n');
    }
}
