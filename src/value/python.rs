//! Python 3's `str` and `repr`, which reclass uses to interpolate a value into a string.

use core::fmt::NumBuffer;
use std::borrow::Cow;
use std::fmt::Write;

use jiff::civil;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::{ExtendedValue, Value};

/// Returns `str(value)`.
pub fn format_value(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Extended(ExtendedValue::Date(date)) => date.to_string().into(),
        Value::Extended(ExtendedValue::Timestamp(time, offset)) => {
            format_iso_timestamp(*time, *offset, ' ').into()
        }
        other => {
            let mut output = String::new();
            write_repr(&mut output, other);
            output.into()
        }
    }
}

/// Returns `repr(number)`: the shortest digits that round-trip, with an exponent outside 1e-4..1e16.
pub fn format_float(number: f64) -> String {
    if number.is_nan() {
        return "nan".to_owned();
    }
    // Rust switches to an exponent at the same magnitudes, but writes it without sign or padding.
    let text = format!("{number:?}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

/// Returns `repr(string)`.
pub fn quote_string(string: &str) -> String {
    let mut quoted = String::new();
    write_quoted(&mut quoted, string.chars(), is_printable);
    quoted
}

/// Returns `datetime.isoformat(separator)`.
pub fn format_iso_timestamp(time: civil::DateTime, offset: Option<i16>, separator: char) -> String {
    let mut output = format!("{}{separator}{}", time.date(), time.strftime("%H:%M:%S"));
    if time.subsec_nanosecond() != 0 {
        let _ = write!(output, ".{:06}", time.subsec_nanosecond() / 1000);
    }
    if let Some(minutes) = offset {
        let sign = if minutes < 0 { '-' } else { '+' };
        let _ = write!(output, "{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60);
    }
    output
}

fn write_repr(output: &mut String, value: Value) {
    match value {
        Value::Null => output.push_str("None"),
        Value::Bool(boolean) => output.push_str(if boolean { "True" } else { "False" }),
        Value::Int(number) => output.push_str(number.format_into(&mut NumBuffer::new())),
        Value::Float(number) => output.push_str(&format_float(number)),
        Value::String(text) => write_quoted(output, text.chars(), is_printable),
        Value::List(list) => {
            write_collection(output, "[]", list.items, |output, item| write_repr(output, item.value))
        }
        Value::Map(map) => write_collection(output, "{}", map.entries, |output, entry| {
            write_repr(output, entry.key.to_value());
            output.push_str(": ");
            write_repr(output, entry.value);
        }),
        Value::Extended(extended) => write_extended_repr(output, extended),
    }
}

fn write_extended_repr(output: &mut String, extended: &ExtendedValue) {
    match *extended {
        ExtendedValue::BigInt(digits) => output.push_str(digits),
        ExtendedValue::Date(date) => {
            let _ = write!(output, "datetime.date({}, {}, {})", date.year(), date.month(), date.day());
        }
        ExtendedValue::Timestamp(time, offset) => write_timestamp_repr(output, time, offset),
        ExtendedValue::Binary(bytes) => {
            output.push('b');
            write_quoted(output, bytes.iter().map(|&byte| char::from(byte)), |character| {
                matches!(character, ' '..='~')
            });
        }
        ExtendedValue::Set(members) if members.entries.is_empty() => output.push_str("set()"),
        ExtendedValue::Set(members) => {
            write_collection(output, "{}", members.entries, |output, entry| {
                write_repr(output, entry.key.to_value())
            });
        }
        ExtendedValue::Pair(pair) => {
            write_collection(output, "()", pair.items, |output, item| write_repr(output, item.value))
        }
    }
}

fn write_timestamp_repr(output: &mut String, time: civil::DateTime, offset: Option<i16>) {
    let _ = write!(output, "datetime.datetime({}", time.strftime("%-Y, %-m, %-d, %-H, %-M"));
    let _ = match (time.second(), time.subsec_nanosecond() / 1000) {
        (0, 0) => Ok(()),
        (second, 0) => write!(output, ", {second}"),
        (second, microsecond) => write!(output, ", {second}, {microsecond}"),
    };
    let zone = ", tzinfo=datetime.timezone";
    let _ = match offset.map(|minutes| i32::from(minutes) * 60) {
        None => Ok(()),
        Some(0) => write!(output, "{zone}.utc"),
        Some(seconds @ 1..) => write!(output, "{zone}(datetime.timedelta(seconds={seconds}))"),
        Some(seconds) => write!(output, "{zone}(datetime.timedelta(days=-1, seconds={}))", 86_400 + seconds),
    };
    output.push(')');
}

fn write_collection<T>(
    output: &mut String,
    brackets: &str,
    members: &[T],
    write_member: impl Fn(&mut String, &T),
) {
    let (opening_bracket, closing_bracket) = brackets.split_at(1);
    output.push_str(opening_bracket);
    for (index, member) in members.iter().enumerate() {
        if index > 0 {
            output.push_str(", ");
        }
        write_member(output, member);
    }
    output.push_str(closing_bracket);
}

fn write_quoted(
    output: &mut String,
    chars: impl Iterator<Item = char> + Clone,
    is_unescaped: fn(char) -> bool,
) {
    let contains_quote = |quote| chars.clone().any(|character| character == quote);
    let quote = if contains_quote('\'') && !contains_quote('"') { '"' } else { '\'' };
    output.push(quote);
    for character in chars {
        let _ = match character {
            '\n' => write!(output, "\\n"),
            '\r' => write!(output, "\\r"),
            '\t' => write!(output, "\\t"),
            _ if character == quote || character == '\\' => write!(output, "\\{character}"),
            _ if is_unescaped(character) => output.write_char(character),
            ..='\u{ff}' => write!(output, "\\x{:02x}", u32::from(character)),
            '\u{100}'..='\u{ffff}' => write!(output, "\\u{:04x}", u32::from(character)),
            _ => write!(output, "\\U{:08x}", u32::from(character)),
        };
    }
    output.push(quote);
}

/// Returns `character.isprintable()`.
pub fn is_printable(character: char) -> bool {
    use GeneralCategory::*;
    character == ' '
        || !matches!(
            get_general_category(character),
            Control
                | Format
                | Surrogate
                | PrivateUse
                | Unassigned
                | LineSeparator
                | ParagraphSeparator
                | SpaceSeparator
        )
}
