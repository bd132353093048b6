//! Filters on strings.

use minijinja::value::Tuple;
use minijinja::{AutoEscape, Environment, Error, State, filters};

use super::wordwrap;
use crate::template::methods::characters::{is_whitespace, is_word_character};
use crate::template::methods::printf::format_printf;
use crate::template::methods::strings::{call_string_method, replace_substrings, split_lines};
use crate::template::runtime::arguments::{bind_arguments, register_filter, split_arguments};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::strings::{
    charge_bytes, convert_to_string, escape_html, expect_string, format_repr, join_strings, repeat_string,
};
use crate::template::runtime::traversal::check_defined;
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    for name in ["upper", "lower", "capitalize"] {
        register_filter(environment, name, move |state, value, arguments| {
            call_method(state, value, name, arguments)
        });
    }
    register_filter(environment, "string", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        Ok(copy_safety(value, convert_to_string(state, value)?))
    });
    register_filter(environment, "title", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        Ok(capitalize_words(&convert_to_string(state, value)?).into())
    });
    register_filter(environment, "trim", |state, value, arguments| {
        let [characters] = bind_arguments(arguments, ["chars"])?;
        call_method(state, value, "strip", &[characters.get_string()?.into()])
    });
    register_filter(environment, "center", |state, value, arguments| {
        let [width] = bind_arguments(arguments, ["width"])?;
        call_method(state, value, "center", &[width.get_value().cloned().unwrap_or(80.into())])
    });
    register_filter(environment, "wordcount", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        let string = convert_to_string(state, value)?;
        let words = string.split(|character| !is_word_character(character));
        Ok(words.filter(|word| !word.is_empty()).count().into())
    });
    register_filter(environment, "pprint", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        Ok(format_repr(state, value, true)?.into())
    });
    register_filter(environment, "format", format_values);
    register_filter(environment, "indent", indent_lines);
    register_filter(environment, "replace", apply_replace);
    register_filter(environment, "truncate", truncate_string);
    register_filter(environment, "wordwrap", wordwrap::wrap_words);
}

/// `result`, marked as escaped HTML if `input` is.
fn copy_safety(input: &JinjaValue, result: String) -> JinjaValue {
    if input.is_safe() { JinjaValue::from_safe_string(result) } else { result.into() }
}

/// Calls the string method `name` on `str(value)`.
fn call_method(
    state: &mut State,
    value: &JinjaValue,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let string = convert_to_string(state, value)?;
    Ok(copy_safety(value, call_string_method(state, &string, name, arguments)?.to_string()))
}

fn format_values(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let values = match split_arguments(arguments) {
        (positional, keywords) if keywords.is_empty() => Tuple::from(positional.to_vec()).into(),
        ([], keywords) => JinjaValue::from_pairs(keywords),
        _ => return Err(create_error("cannot take positional and keyword arguments together")),
    };
    format_printf(state, &copy_safety(value, convert_to_string(state, value)?), &values)
}

fn indent_lines(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [width, first, blank] = bind_arguments(arguments, ["width", "first", "blank"])?;
    let indentation = match width.get_value().map(JinjaValue::as_str) {
        Some(Some(indentation)) => indentation.to_owned(),
        Some(None) => repeat_string(state, " ", width.require_integer()?.max(0) as usize)?,
        None => "    ".to_owned(),
    };
    let terminated = format!("{}\n", expect_string(value)?);
    let mut lines = Vec::new();
    for (index, line) in split_lines(&terminated, false).enumerate() {
        let is_indented =
            if index == 0 { first.get_bool(false) } else { blank.get_bool(false) || !line.is_empty() };
        charge_bytes(state, 64 + indentation.len())?;
        lines.push([if is_indented { &indentation } else { "" }, line].concat());
    }
    Ok(copy_safety(value, join_strings(state, &lines, "\n")?))
}

fn apply_replace(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [old, new, count] = bind_arguments(arguments, ["old", "new", "count"])?;
    let (old, new) = (old.require_value()?, new.require_value()?);
    let is_markup =
        *state.auto_escape() != AutoEscape::None && [value, old, new].iter().any(|part| part.is_safe());
    let convert_operand = if is_markup { escape_html } else { convert_to_string };
    let (string, old, new) =
        (convert_operand(state, value)?, convert_to_string(state, old)?, convert_operand(state, new)?);
    let replaced = replace_substrings(state, &string, &old, &new, count.get_integer()?)?;
    Ok(if is_markup { JinjaValue::from_safe_string(replaced) } else { replaced.into() })
}

fn truncate_string(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [length, killwords, end, leeway] =
        bind_arguments(arguments, ["length", "killwords", "end", "leeway"])?;
    let (length, leeway) = (length.get_integer()?.unwrap_or(255), leeway.get_integer()?.unwrap_or(5));
    let end = end.get_string()?.unwrap_or("...");
    let Ok(prefix_length) = usize::try_from(length.saturating_sub(end.chars().count() as i64)) else {
        return Err(create_error(format!(
            "the argument `length` is {length}, less than the length of `end`"
        )));
    };
    if leeway < 0 {
        return Err(create_error(format!("the argument `leeway` must not be negative, got {leeway}")));
    }
    let value = check_defined(state, value.clone())?;
    if filters::length(&value)? as i64 <= length.saturating_add(leeway) {
        return Ok(value);
    }
    let prefix: String = expect_string(&value)?.chars().take(prefix_length).collect();
    let word_split = prefix.rsplit_once(' ').filter(|_| !killwords.get_bool(false));
    Ok(copy_safety(&value, [word_split.map_or(prefix.as_str(), |(words, _)| words), end].concat()))
}

/// Jinja2's `title`, which has fewer word separators than `str.title`.
fn capitalize_words(string: &str) -> String {
    let is_separator = |character| is_whitespace(character) || "-({[<".contains(character);
    let mut output = String::with_capacity(string.len());
    for word in string.split_inclusive(is_separator) {
        let mut characters = word.chars();
        output.extend(characters.next().into_iter().flat_map(char::to_uppercase));
        output += &characters.as_str().to_lowercase();
    }
    output
}
