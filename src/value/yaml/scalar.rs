//! Resolves the type of a scalar by PyYAML's rules for YAML 1.1.
//!
//! Unlike in PyYAML, a single `=` and a MAC address of decimal digits are strings.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use bumpalo::Bump;
use fancy_regex::Regex;
use jiff::civil;
use num_bigint::BigInt;

use crate::diagnostic::create_limit_error;
use crate::util::limits;
use crate::value::{ExtendedValue, Value};

/// A value or an error message.
type ScalarResult<'a> = Result<Value<'a>, String>;

/// Returns the value of an unquoted, untagged scalar.
pub fn parse_plain_scalar<'a>(arena: &'a Bump, text: &str) -> ScalarResult<'a> {
    let value = match text.as_bytes().first() {
        Some(b'0'..=b'9' | b'-' | b'+' | b'.') if is_float(text) => parse_float(text).map(Value::Float),
        Some(b'0'..=b'9' | b'-' | b'+') if is_integer(text) => return parse_integer(arena, text),
        Some(b'0'..=b'9') if text.as_bytes().get(4) == Some(&b'-') => parse_timestamp(arena, text, false)?,
        _ => parse_keyword(text),
    };
    Ok(value.unwrap_or_else(|| Value::new_string(arena, text)))
}

/// Returns the value of a scalar with a tag such as `!!int`.
pub fn parse_tagged_scalar<'a>(arena: &'a Bump, tag: &str, text: &str) -> ScalarResult<'a> {
    let value = match tag {
        "!!str" => Some(Value::new_string(arena, text)),
        "!!null" => Some(Value::Null),
        "!!bool" => parse_keyword(&text.to_lowercase()).filter(|value| matches!(value, Value::Bool(_))),
        "!!int" => return parse_integer(arena, text.trim()),
        "!!float" => parse_float(text.trim()).map(Value::Float),
        "!!timestamp" => parse_timestamp(arena, text, true)?,
        "!!binary" => BASE64_STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .ok()
            .map(|bytes| Value::Extended(arena.alloc(ExtendedValue::Binary(arena.alloc_slice_copy(&bytes))))),
        _ => return Err(UNKNOWN_TAG.to_owned()),
    };
    value.ok_or_else(|| format!("invalid value for the tag {tag}"))
}

/// This message omits the tag, which may be a password that starts with `!`.
pub const UNKNOWN_TAG: &str =
    "the tag is unknown, or does not fit this value; put text that starts with `!` in quotes";

fn parse_keyword(text: &str) -> Option<Value<'static>> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::Bool(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Value::Bool(false)),
        _ => None,
    }
}

pub fn strip_sign(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_grouped_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|character| character == '_' || character.is_digit(radix))
}

fn has_leading_digit(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_digit())
}

/// Returns whether `text` is decimal digits followed by any number of base-60 digits such as `:07`.
fn is_integer_part(text: &str) -> bool {
    let mut digit_groups = text.split(':');
    has_leading_digit(text)
        && digit_groups.next().is_some_and(|first| is_grouped_digits(first, 10))
        && digit_groups.all(|group| matches!(group.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

/// Returns whether `text` is a MAC address that PyYAML parses as a base-60 integer.
pub fn is_numeric_mac(text: &str) -> bool {
    text.len() == 17
        && !text.starts_with('0')
        && text.split(':').all(|group| group.len() == 2)
        && is_integer_part(text)
}

/// Returns the radix that the prefix of `magnitude` selects, and the digits after it.
fn split_radix_prefix(magnitude: &str) -> (u32, &str) {
    match magnitude.as_bytes() {
        [b'0', b'b', ..] => (2, &magnitude[2..]),
        [b'0', b'x', ..] => (16, &magnitude[2..]),
        [b'0', ..] => (8, magnitude),
        _ => (10, magnitude),
    }
}

fn is_integer(text: &str) -> bool {
    match split_radix_prefix(strip_sign(text)) {
        (10, digits) => is_integer_part(digits) && !is_numeric_mac(text),
        (radix, digits) => !digits.is_empty() && is_grouped_digits(digits, radix),
    }
}

fn parse_integer<'a>(arena: &'a Bump, text: &str) -> ScalarResult<'a> {
    if !strip_sign(text).starts_with('0')
        && let Ok(number) = text.parse()
    {
        return Ok(Value::Int(number));
    }
    if text.len() > limits::MAX_INTEGER_DIGITS {
        return Err(create_limit_error(limits::MAX_INTEGER_DIGITS, "digits in an integer").message);
    }
    let magnitude = strip_sign(text).replace('_', "");
    let (radix, digits) = split_radix_prefix(&magnitude);
    let magnitude = digits
        .split(':')
        .try_fold(BigInt::ZERO, |sum, group| Some(sum * 60 + BigInt::parse_bytes(group.as_bytes(), radix)?))
        .ok_or("invalid integer")?;
    Ok(Value::new_integer(arena, &if text.starts_with('-') { -magnitude } else { magnitude }))
}

fn is_float(text: &str) -> bool {
    let Some((integer_part, after_dot)) = strip_sign(text).split_once('.') else { return false };
    let has_sign = text.starts_with(['-', '+']);
    match (integer_part, after_dot) {
        ("", "inf" | "Inf" | "INF") => return true,
        ("", "nan" | "NaN" | "NAN") => return !has_sign,
        _ => {}
    }
    let (fraction, exponent) = match after_dot.split_once(['e', 'E']) {
        Some((fraction, exponent)) => (fraction, Some(exponent)),
        None => (after_dot, None),
    };
    let is_exponent = |exponent: &str| {
        !integer_part.contains(':') && exponent.strip_prefix(['-', '+']).is_some_and(is_digits)
    };
    is_grouped_digits(fraction, 10)
        && exponent.is_none_or(is_exponent)
        && if integer_part.is_empty() {
            !has_sign && has_leading_digit(fraction)
        } else {
            is_integer_part(integer_part)
        }
}

fn parse_float(text: &str) -> Option<f64> {
    let magnitude = match strip_sign(text).replace('_', "").to_lowercase().as_str() {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        // Summed from the least significant digit, to round as PyYAML does.
        digit_groups => {
            let add_group = |(sum, weight): (f64, f64), group: &str| {
                Some((sum + group.parse::<f64>().ok()? * weight, weight * 60.0))
            };
            digit_groups.rsplit(':').try_fold((0.0, 1.0), add_group)?.0
        }
    };
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
    let time = r"(?:[Tt]|[ \t]+)([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:\.([0-9]*))?";
    let zone = r"[ \t]*(Z|[-+]([0-9]{1,2})(?::([0-9]{2}))?)";
    Regex::new(&format!("^{date}(?:{time}(?:{zone})?)?$")).expect("a valid pattern")
});

/// Returns `None` if `text` does not have the syntax of a date, and an error if a field is out of range.
fn parse_timestamp<'a>(arena: &'a Bump, text: &str, is_tagged: bool) -> Result<Option<Value<'a>>, String> {
    let Ok(Some(captures)) = TIMESTAMP.captures(text) else { return Ok(None) };
    let get_capture = |group| captures.get(group).map(|capture| capture.as_str());
    let parse_i16 = |group| get_capture(group).and_then(|digits| digits.parse::<i16>().ok()).unwrap_or(0);
    let parse_i8 = |group| parse_i16(group) as i8;
    if get_capture(4).is_none() && text.len() != "2000-01-01".len() && !is_tagged {
        return Ok(None);
    }
    let create_range_error =
        || "invalid date or time: a field is out of range; if this is text, put it in quotes".to_owned();
    let date = civil::Date::new(parse_i16(1), parse_i8(2), parse_i8(3))
        .ok()
        .filter(|date| date.year() > 0)
        .ok_or_else(create_range_error)?;
    if get_capture(4).is_none() {
        return Ok(Some(Value::Extended(arena.alloc(ExtendedValue::Date(date)))));
    }
    let microseconds: i32 = format!("{:0<6.6}", get_capture(7).unwrap_or_default()).parse().unwrap_or(0);
    let time = civil::Time::new(parse_i8(4), parse_i8(5), parse_i8(6), microseconds * 1000)
        .map_err(|_| create_range_error())?;
    let offset = get_capture(8)
        .map(|zone| (parse_i16(9) * 60 + parse_i16(10)) * if zone.starts_with('-') { -1 } else { 1 });
    if offset.is_some_and(|minutes| minutes.abs() >= 24 * 60) {
        return Err(create_range_error());
    }
    Ok(Some(Value::Extended(arena.alloc(ExtendedValue::Timestamp(date.to_datetime(time), offset)))))
}
