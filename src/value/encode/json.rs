//! JSON as Python writes it, `Infinity` and `NaN` included.
//!
//! Dates are written as ISO 8601 strings, binary data as base64 strings, and sets as lists.

use core::fmt::NumBuffer;
use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cache::{self, OptionalCache};
use super::quote::{write_quoted, write_quoted_unescaped};
use super::write_indentation;
use crate::value::{Entry, ExtendedValue, Key, Value, python};

/// Appends JSON to `output`.
pub struct JsonWriter<'o> {
    pub output: &'o mut Vec<u8>,
    pub cache: OptionalCache<'o>,
    pub is_pretty: bool,
}

impl JsonWriter<'_> {
    pub fn write_value(&mut self, value: Value, depth: usize) {
        match value {
            Value::String(text) => write_quoted(self.output, text),
            Value::Map(map) => {
                let Self { cache, is_pretty, .. } = *self;
                cache::write_cached(self.output, cache, map, depth, |output| {
                    JsonWriter { output, cache, is_pretty }.write_dict(map.entries, depth)
                })
            }
            Value::List(list) | Value::Extended(&ExtendedValue::Pair(list)) => {
                self.write_list(list.items.iter().map(|item| item.value), depth)
            }
            Value::Extended(ExtendedValue::Set(members)) => {
                self.write_list(members.entries.iter().map(|entry| entry.key.to_value()), depth)
            }
            Value::Null => self.write_raw("null"),
            Value::Bool(boolean) => self.write_raw(if boolean { "true" } else { "false" }),
            Value::Int(number) => self.write_raw(number.format_into(&mut NumBuffer::new())),
            Value::Float(number) => {
                self.write_raw(&python::format_float(number).replace("inf", "Infinity").replace("nan", "NaN"))
            }
            Value::Extended(ExtendedValue::BigInt(digits)) => self.write_raw(digits),
            Value::Extended(ExtendedValue::Date(date)) => write_quoted(self.output, &date.to_string()),
            Value::Extended(ExtendedValue::Timestamp(time, offset)) => {
                write_quoted(self.output, &python::format_iso_timestamp(*time, *offset, 'T'))
            }
            Value::Extended(ExtendedValue::Binary(bytes)) => {
                write_quoted(self.output, &BASE64_STANDARD.encode(bytes))
            }
        }
    }

    #[inline]
    fn write_raw(&mut self, text: &str) {
        self.output.extend_from_slice(text.as_bytes());
    }

    fn write_dict(&mut self, entries: &[Entry], depth: usize) {
        for (index, entry) in entries.iter().enumerate() {
            if entry.key.is_word() {
                self.start_entry(depth, index == 0, |output| {
                    write_quoted_unescaped(output, entry.key.as_str())
                });
            } else {
                self.write_key(&format_key(entry.key), depth, index == 0);
            }
            match entry.value {
                // Most values are strings; this avoids a recursive call for them.
                Value::String(text) => write_quoted(self.output, text),
                value => self.write_value(value, depth + 1),
            }
        }
        self.write_end(b"{}", depth, entries.is_empty());
    }

    fn write_list<'a>(&mut self, values: impl ExactSizeIterator<Item = Value<'a>>, depth: usize) {
        let is_empty = values.len() == 0;
        for (index, value) in values.enumerate() {
            self.output.push(if index == 0 { b'[' } else { b',' });
            self.write_newline(depth + 1);
            self.write_value(value, depth + 1);
        }
        self.write_end(b"[]", depth, is_empty);
    }

    #[inline]
    pub fn write_key(&mut self, key: &str, depth: usize, is_first: bool) {
        self.start_entry(depth, is_first, |output| write_quoted(output, key));
    }

    #[inline(always)]
    fn start_entry(&mut self, depth: usize, is_first: bool, write_key: impl FnOnce(&mut Vec<u8>)) {
        self.output.push(if is_first { b'{' } else { b',' });
        self.write_newline(depth + 1);
        write_key(self.output);
        if self.is_pretty { self.write_raw(": ") } else { self.write_raw(":") }
    }

    #[inline]
    pub fn write_end(&mut self, [opening_bracket, closing_bracket]: &[u8; 2], depth: usize, is_empty: bool) {
        if is_empty {
            self.output.push(*opening_bracket)
        } else {
            self.write_newline(depth)
        }
        self.output.push(*closing_bracket);
    }

    #[inline]
    fn write_newline(&mut self, depth: usize) {
        if self.is_pretty {
            self.output.push(b'\n');
            write_indentation(self.output, depth);
        }
    }
}

/// JSON keys are strings, so `443` becomes `"443"` and `true` becomes `"true"`.
fn format_key(key: Key<'_>) -> Cow<'_, str> {
    if key.is_string() {
        return key.as_str().into();
    }
    let mut output = Vec::new();
    JsonWriter { output: &mut output, cache: None, is_pretty: false }.write_value(key.to_value(), 0);
    String::from_utf8_lossy(&output).trim_matches('"').to_owned().into()
}
