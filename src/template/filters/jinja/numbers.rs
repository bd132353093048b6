//! Filters that parse, round and format numbers.

use std::num::IntErrorKind;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State, filters};

use crate::template::methods::characters::{is_decimal, is_whitespace};
use crate::template::runtime::address::Address;
use crate::template::runtime::arguments::{bind_arguments, register_filter};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::numbers::{build_integer, require_number, truncate_float};
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "int", convert_to_integer);
    register_filter(environment, "round", round_number);
    register_filter(environment, "filesizeformat", format_file_size);
    register_filter(environment, "abs", |_, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        filters::abs(require_number(value)?)
    });
    register_filter(environment, "float", |_, value, arguments| {
        let [default] = bind_arguments(arguments, ["default"])?;
        let get_default = || default.get_value().cloned().unwrap_or(0.0.into());
        Ok(convert_to_float(value)?.map_or_else(get_default, JinjaValue::from))
    });
}

/// Trims `literal`, and replaces the decimal digits of other scripts with ASCII ones.
fn normalize_literal(literal: &str) -> String {
    let convert_digit = |character: char| {
        // Unicode encodes each script's digits consecutively, from zero.
        let run_length = ('\0'..=character).rev().take_while(|previous| is_decimal(*previous)).count();
        run_length.checked_sub(1).map_or(character, |offset| char::from(b'0' + (offset % 10) as u8))
    };
    literal.trim_matches(is_whitespace).chars().map(convert_digit).collect()
}

/// Removes the underscores of `literal`. `None` unless each is between two digits of `radix`.
fn remove_underscores(literal: &str, radix: u32) -> Option<String> {
    let is_digit = |character: char| character.is_digit(radix);
    let is_valid = literal
        .match_indices('_')
        .all(|(index, _)| literal[..index].ends_with(is_digit) && literal[index + 1..].starts_with(is_digit));
    is_valid.then(|| literal.replace('_', ""))
}

/// `float(value)`, or `None` where Python raises `TypeError` or `ValueError`.
fn convert_to_float(value: &JinjaValue) -> Result<Option<f64>, Error> {
    if let Some(literal) = require_defined(value)?.as_str() {
        return Ok(remove_underscores(&normalize_literal(literal), 10).and_then(|digits| digits.parse().ok()));
    }
    Ok(require_number(value).and_then(f64::try_from).ok())
}

/// `int(literal, base)`, or `None` where Python raises `ValueError`.
fn parse_integer(literal: &str, base: i64) -> Result<Option<i128>, Error> {
    let literal = normalize_literal(literal).to_ascii_lowercase();
    let (sign, unsigned) = literal.split_at(usize::from(literal.starts_with(['+', '-'])));
    let prefixed = [("0b", 2), ("0o", 8), ("0x", 16)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == i64::from(radix))?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = match (prefixed, base) {
        (Some(prefixed), _) => prefixed,
        (None, 0) => (unsigned, 10),
        (None, 2..=36) => (unsigned, base as u32),
        _ => return Ok(None),
    };
    let digits = remove_underscores(digits, radix);
    let Some(digits) = digits.filter(|digits| digits.chars().all(|digit| digit.is_digit(radix))) else {
        return Ok(None);
    };
    match i128::from_str_radix(&format!("{sign}{digits}"), radix) {
        Err(error) if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(create_error("the integer has more than 128 bits"))
        }
        parsed => Ok(parsed.ok()),
    }
}

fn convert_to_integer(
    _: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [default, base] = bind_arguments(arguments, ["default", "base"])?;
    if let Some(address) = value.downcast_object_ref::<Address>() {
        return Ok(address.to_bits().into());
    }
    if value.is_integer() {
        return Ok(value.clone());
    }
    if let Some(literal) = value.as_str()
        && let Some(integer) = parse_integer(literal, base.get_integer()?.unwrap_or(10))?
    {
        return Ok(build_integer(integer));
    }
    match convert_to_float(value)? {
        Some(number) if number.is_finite() || (number.is_infinite() && value.is_number()) => {
            truncate_float(number)
        }
        _ => Ok(default.get_value().cloned().unwrap_or(0.into())),
    }
}

fn round_number(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [precision, method] = bind_arguments(arguments, ["precision", "method"])?;
    let number = require_number(value)?;
    // Beyond this range, the result does not depend on the precision.
    let digit_count = precision.get_integer()?.unwrap_or(0).clamp(-400, 400) as i32;
    let round = match method.get_string()?.unwrap_or("common") {
        "common" => {
            let rounded =
                JinjaValue::from_function(filters::round).call(state, &[number, digit_count.into()])?;
            let is_null_precision =
                precision.get_value().is_some_and(|value| value.kind() == ValueKind::None);
            return if is_null_precision { convert_to_integer(state, &rounded, &[]) } else { Ok(rounded) };
        }
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => return Err(create_error("the argument `method` must be 'common', 'ceil' or 'floor'")),
    };
    let scale = 10f64.powf(digit_count.into());
    // Python rounds to an integer, which has no negative zero.
    let rounded = (round(f64::try_from(number)? * scale) + 0.0) / scale;
    if !rounded.is_finite() {
        return Err(create_error(format!("the result is not finite with precision {digit_count}")));
    }
    Ok(rounded.into())
}

fn format_file_size(
    _: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [binary] = bind_arguments(arguments, ["binary"])?;
    let byte_count = convert_to_float(value)?.filter(|number| number.is_finite());
    let byte_count =
        byte_count.ok_or_else(|| create_error(format!("expected a finite number, got {value:?}")))?;
    let (base, prefixes, unit) =
        if binary.get_bool(false) { (1024.0, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    if byte_count == 1.0 {
        return Ok("1 Byte".into());
    }
    if byte_count < base {
        return Ok(format!("{} Bytes", truncate_float(byte_count)?).into());
    }
    let index = (0..7).find(|index| byte_count < f64::powi(base, *index as i32 + 2)).unwrap_or(7);
    let size = base * byte_count / f64::powi(base, index as i32 + 2);
    Ok(format!("{size:.1} {}{unit}", &prefixes[index..=index]).into())
}
