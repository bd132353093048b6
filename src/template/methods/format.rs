//! Python's `str.format`.

use minijinja::{Error, State};

use super::specifier::{Specifier, convert_to_character, format_ascii_repr, take_character, take_number};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::numbers::require_number;
use crate::template::runtime::strings::{charge_bytes, convert_to_string, format_repr};
use crate::template::runtime::types::JinjaValue;

/// Replaces each `{field}` of `template` with one of `positional`, or a value of the dict `keywords`.
pub fn format_fields(
    state: &State,
    template: &str,
    positional: &[JinjaValue],
    keywords: &JinjaValue,
) -> Result<String, Error> {
    let mut formatter = FieldFormatter { positional, keywords, next_index: 0, is_automatic: None };
    formatter.expand_template(state, template, false)
}

struct FieldFormatter<'a> {
    positional: &'a [JinjaValue],
    keywords: &'a JinjaValue,
    next_index: usize,
    /// Whether positional fields are `{}` rather than `{0}`. `None` before the first.
    is_automatic: Option<bool>,
}

impl FieldFormatter<'_> {
    /// `is_specifier` is true for the fields inside a specifier, as in `{:{width}}`.
    fn expand_template(
        &mut self,
        state: &State,
        template: &str,
        is_specifier: bool,
    ) -> Result<String, Error> {
        let mut output = String::new();
        let mut rest = template;
        while let Some(offset) = rest.find(['{', '}']) {
            output += &rest[..offset];
            let brace = &rest[offset..=offset];
            rest = &rest[offset + 1..];
            if take_character(&mut rest, brace).is_some() {
                output += brace;
                continue;
            }
            let end = find_closing_brace(rest).filter(|_| brace == "{");
            let end =
                end.ok_or_else(|| create_error(format!("the format string has an unmatched `{brace}`")))?;
            if is_specifier && rest[..end].contains('{') {
                return Err(create_error("the fields of the format string are nested more than once"));
            }
            let field = self.format_field(state, &rest[..end])?;
            charge_bytes(state, 64 + field.len())?;
            output += &field;
            rest = &rest[end + 1..];
        }
        Ok(output + rest)
    }

    /// Formats `field`, which is `name!conversion:specifier` with each part optional.
    fn format_field(&mut self, state: &State, field: &str) -> Result<String, Error> {
        let mut rest = field;
        let mut value = self.take_field_value(&mut rest)?;
        if take_character(&mut rest, "!").is_some() {
            value = JinjaValue::from(match take_character(&mut rest, "sra") {
                Some('s') => convert_to_string(state, &value)?,
                Some('r') => format_repr(state, &value, false)?,
                Some(_) => format_ascii_repr(state, &value)?,
                None => {
                    return Err(create_error(format!("the conversion in `{{{field}}}` must be s, r or a")));
                }
            });
        }
        if !rest.is_empty() && take_character(&mut rest, ":").is_none() {
            return Err(create_error(format!("the field `{{{field}}}` is malformed")));
        }
        apply_specifier(state, &value, &self.expand_template(state, rest, true)?)
    }

    /// Removes a field name such as `0.key[1]` from the start of `rest`, and returns its value.
    fn take_field_value(&mut self, rest: &mut &str) -> Result<JinjaValue, Error> {
        let name = take_name(rest);
        let is_index = name.bytes().all(|byte| byte.is_ascii_digit());
        let mut value =
            if is_index { self.get_positional(name)? } else { get_member(self.keywords, name.into())? };
        while let Some(delimiter) = take_character(rest, ".[") {
            let key = if delimiter == '.' {
                take_name(rest).into()
            } else {
                let (key, after) =
                    rest.split_once(']').ok_or_else(|| create_error("a field name lacks its `]`"))?;
                *rest = after;
                key.parse::<usize>().map_or_else(|_| key.into(), JinjaValue::from)
            };
            value = get_member(&value, key)?;
        }
        Ok(value)
    }

    fn get_positional(&mut self, digits: &str) -> Result<JinjaValue, Error> {
        if *self.is_automatic.get_or_insert(digits.is_empty()) != digits.is_empty() {
            return Err(create_error("the format string mixes automatic and manual field numbering"));
        }
        let index = take_number(&mut { digits }).unwrap_or(self.next_index);
        self.next_index += 1;
        self.positional
            .get(index)
            .cloned()
            .ok_or_else(|| create_error(format!("there is no positional argument {index}")))
    }
}

fn take_name<'s>(rest: &mut &'s str) -> &'s str {
    let (name, after) = rest.split_at(rest.find(['.', '[', '!', ':']).unwrap_or(rest.len()));
    *rest = after;
    name
}

fn get_member(container: &JinjaValue, key: JinjaValue) -> Result<JinjaValue, Error> {
    let member = Some(require_defined(container)?.get_item(&key)?).filter(|member| !member.is_undefined());
    member.ok_or_else(|| create_error(format!("the field {key:?} has no value")))
}

/// The offset in `rest` of the brace that closes the field that precedes it.
fn find_closing_brace(rest: &str) -> Option<usize> {
    let mut depth = 1;
    rest.bytes().position(|byte| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        depth == 0
    })
}

/// Parses `[[fill]align][sign][#][0][width][grouping][.precision][type]`.
fn parse_specifier(source: &str, is_number: bool) -> Option<Specifier> {
    let mut rest = source;
    let mut fill = None;
    if rest.chars().nth(1).is_some_and(|second| "<>^=".contains(second)) {
        fill = take_character(&mut rest, source);
    }
    let alignment = take_character(&mut rest, "<>^=");
    let sign = take_character(&mut rest, "+- ");
    let is_alternate = take_character(&mut rest, "#").is_some();
    let zero_fill = if fill.is_none() { take_character(&mut rest, "0") } else { None };
    let specifier = Specifier {
        fill: fill.or(zero_fill),
        alignment: alignment.or((is_number && zero_fill.is_some()).then_some('=')),
        sign,
        is_alternate,
        width: take_number(&mut rest).unwrap_or(0),
        group_separator: take_character(&mut rest, ",_"),
        precision: if take_character(&mut rest, ".").is_some() {
            Some(take_number(&mut rest)?)
        } else {
            None
        },
        presentation: take_character(&mut rest, "sbcdoxXneEfFgG%"),
    };
    rest.is_empty().then_some(specifier)
}

/// `format(value, source)`.
fn apply_specifier(state: &State, value: &JinjaValue, source: &str) -> Result<String, Error> {
    if source.is_empty() {
        return convert_to_string(state, value);
    }
    let create_type_error = || {
        create_error(format!(
            "the format specifier `{source}` is invalid for a value of type {}",
            value.kind()
        ))
    };
    let specifier = parse_specifier(source, value.as_str().is_none()).ok_or_else(create_type_error)?;
    let Specifier { presentation, group_separator, precision, .. } = specifier;
    let has_number_flags = specifier.sign.is_some() || specifier.is_alternate || group_separator.is_some();
    if let Some(string) = value.as_str() {
        if has_number_flags
            || specifier.alignment == Some('=')
            || presentation.is_some_and(|kind| kind != 's')
        {
            return Err(create_type_error());
        }
        return specifier.format_string(state, string);
    }
    let number = require_number(require_defined(value)?).map_err(|_| create_type_error())?;
    let is_plain_integer = number.is_integer() && precision.is_none();
    match presentation {
        Some('n') if group_separator.is_some() => Err(create_type_error()),
        Some('b' | 'o' | 'x' | 'X') if group_separator == Some(',') => Err(create_type_error()),
        Some('c') if is_plain_integer && !has_number_flags => {
            specifier.add_padding(state, "", &convert_to_character(&number)?, '>')
        }
        None | Some('b' | 'd' | 'n' | 'o' | 'x' | 'X') if is_plain_integer => {
            specifier.format_integer(state, &number)
        }
        None | Some('n') if !number.is_integer() => specifier.format_float(state, number.try_into()?),
        Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%') => specifier.format_float(state, number.try_into()?),
        _ => Err(create_type_error()),
    }
}
