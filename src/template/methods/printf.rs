//! Python's `%` operator on strings.

use minijinja::value::ValueKind;
use minijinja::{Error, State};

use super::specifier::{Specifier, convert_to_character, format_ascii_repr, take_character, take_number};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::numbers::{require_number, truncate_float};
use crate::template::runtime::strings::{charge_bytes, convert_to_string, escape_html, format_repr};
use crate::template::runtime::traversal::read_items;
use crate::template::runtime::types::JinjaValue;

/// `template % values`, where `values` is a tuple, a dict or a single value.
pub fn format_printf(state: &State, template: &JinjaValue, values: &JinjaValue) -> Result<JinjaValue, Error> {
    let positional = if values.is_tuple() { read_items(state, values)? } else { vec![values.clone()] };
    let mut positional = positional.into_iter();
    let mut rest = template.as_str().unwrap_or_default();
    let mut output = String::new();
    while let Some((literal, after)) = rest.split_once('%') {
        output += literal;
        rest = after;
        if take_character(&mut rest, "%").is_some() {
            output.push('%');
            continue;
        }
        if take_character(&mut rest, "(").is_some() {
            let (key, after) =
                rest.split_once(')').ok_or_else(|| create_error("a format key lacks its `)`"))?;
            rest = after;
            positional = vec![get_mapping_value(values, key)?].into_iter();
        }
        let mut take_value =
            || positional.next().ok_or_else(|| create_error("too few arguments for the format string"));
        let mut specifier = parse_specifier(&mut rest, &mut take_value)?;
        let field = apply_specifier(state, &mut specifier, &take_value()?, template.is_safe())?;
        charge_bytes(state, 64 + field.len())?;
        output += &field;
    }
    // Python does not check a value that supports indexing, since it may be a mapping.
    let may_be_mapping = !values.is_tuple() && matches!(values.kind(), ValueKind::Map | ValueKind::Seq);
    if positional.len() > 0 && !may_be_mapping {
        return Err(create_error("too many arguments for the format string"));
    }
    output += rest;
    Ok(if template.is_safe() { JinjaValue::from_safe_string(output) } else { output.into() })
}

fn get_mapping_value(mapping: &JinjaValue, key: &str) -> Result<JinjaValue, Error> {
    if require_defined(mapping)?.kind() != ValueKind::Map {
        return Err(create_error(format!("the format key `{key}` needs a dict, got {}", mapping.kind())));
    }
    let value = Some(mapping.get_attr(key)?).filter(|value| !value.is_undefined());
    value.ok_or_else(|| create_error(format!("the format key `{key}` is missing")))
}

/// Removes a specifier from the start of `rest`. `take_value` supplies the number for each `*`.
fn parse_specifier(
    rest: &mut &str,
    take_value: &mut impl FnMut() -> Result<JinjaValue, Error>,
) -> Result<Specifier, Error> {
    let flags: String = std::iter::from_fn(|| take_character(rest, "-+ #0")).collect();
    let mut take_count = |rest: &mut &str| match take_character(rest, "*") {
        Some(_) => {
            let count = require_number(&take_value()?)?;
            count.as_i64().filter(|_| count.is_integer()).ok_or_else(|| create_error("`*` needs an integer"))
        }
        None => Ok(take_number(rest).unwrap_or(0).try_into().unwrap_or(i64::MAX)),
    };
    let width = take_count(rest)?;
    let precision = take_character(rest, ".").map(|_| take_count(rest)).transpose()?;
    take_character(rest, "hlL");
    let Some(presentation) = take_character(rest, "sracdiuoxXeEfFgG") else {
        return Err(create_error(match rest.chars().next() {
            Some(character) => format!("unsupported format character {character:?}"),
            None => "the format string ends inside a specifier".to_owned(),
        }));
    };
    let is_left_aligned = flags.contains('-') || width < 0;
    let is_zero_padded = flags.contains('0') && !is_left_aligned && !"srac".contains(presentation);
    Ok(Specifier {
        fill: is_zero_padded.then_some('0'),
        alignment: [(is_left_aligned, '<'), (is_zero_padded, '='), (true, '>')]
            .into_iter()
            .find_map(|(applies, alignment)| applies.then_some(alignment)),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        is_alternate: flags.contains('#'),
        width: width.unsigned_abs() as usize,
        group_separator: None,
        precision: precision.map(|precision| precision.max(0) as usize),
        presentation: Some(presentation),
    })
}

fn apply_specifier(
    state: &State,
    specifier: &mut Specifier,
    value: &JinjaValue,
    is_markup: bool,
) -> Result<String, Error> {
    let string = match specifier.presentation.unwrap_or('s') {
        's' if is_markup => escape_html(state, value)?,
        's' => convert_to_string(state, value)?,
        'r' => format_repr(state, value, false)?,
        'a' => format_ascii_repr(state, value)?,
        'c' => {
            specifier.precision = None;
            match value.as_str() {
                Some(string) if string.chars().count() == 1 => string.to_owned(),
                _ => convert_to_character(&require_number(value)?)?,
            }
        }
        presentation @ ('d' | 'i' | 'u' | 'o' | 'x' | 'X') => {
            let mut number = require_number(value)?;
            if !number.is_integer() {
                if "oxX".contains(presentation) {
                    return Err(create_error(format!("`%{presentation}` needs an integer, got a float")));
                }
                number = truncate_float(number.try_into()?)?;
            }
            return specifier.format_integer(state, &number);
        }
        _ => return specifier.format_float(state, require_number(value)?.try_into()?),
    };
    specifier.format_string(state, &string)
}
