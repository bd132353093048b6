//! Python's string methods.

use minijinja::value::Tuple;
use minijinja::{Error, ErrorKind, State};

use super::characters::{call_character_method, is_whitespace};
use super::format;
use crate::template::runtime::arguments::{Argument, bind_arguments, bind_positional, split_arguments};
use crate::template::runtime::containers::create_list;
use crate::template::runtime::errors::create_error;
use crate::template::runtime::strings::{charge_bytes, join_strings, repeat_string};
use crate::template::runtime::traversal::{collect_items, read_items};
use crate::template::runtime::types::JinjaValue;

pub fn call_string_method(
    state: &mut State,
    string: &str,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    Ok(match name {
        "split" | "rsplit" => split_string(state, string, arguments, name == "rsplit")?,
        "splitlines" => {
            let [keepends] = bind_arguments(arguments, ["keepends"])?;
            build_list(state, split_lines(string, keepends.get_bool(false)))?
        }
        "partition" | "rpartition" => {
            let [separator] = bind_positional(arguments, ["sep"])?;
            let separator = require_separator(&separator)?;
            let parts = match name {
                "partition" => string.split_once(separator).ok_or([string, "", ""]),
                _ => string.rsplit_once(separator).ok_or(["", "", string]),
            };
            let parts = parts.map_or_else(|unsplit| unsplit, |(before, after)| [before, separator, after]);
            Tuple::from(parts.map(JinjaValue::from)).into()
        }
        "strip" | "lstrip" | "rstrip" => strip_string(state, string, name, arguments)?.into(),
        "count" | "find" | "rfind" | "index" | "rindex" => search_string(string, name, arguments)?,
        "startswith" | "endswith" => has_affix(state, string, arguments, name == "startswith")?.into(),
        "removeprefix" => {
            let [prefix] = bind_positional(arguments, ["prefix"])?;
            string.strip_prefix(prefix.require_string()?).unwrap_or(string).into()
        }
        "removesuffix" => {
            let [suffix] = bind_positional(arguments, ["suffix"])?;
            string.strip_suffix(suffix.require_string()?).unwrap_or(string).into()
        }
        "replace" => {
            let [old, new, count] = bind_arguments(arguments, ["old", "new", "count"])?;
            replace_substrings(
                state,
                string,
                old.require_string()?,
                new.require_string()?,
                count.get_integer()?,
            )?
            .into()
        }
        "join" => {
            let [iterable] = bind_positional(arguments, ["iterable"])?;
            let items = collect_items(state, iterable.require_value()?)?;
            let mut parts = Vec::new();
            for (index, item) in items.iter().enumerate() {
                let create_type_error =
                    || create_error(format!("item {index} must be a string, got {}", item.kind()));
                parts.push(item.as_str().ok_or_else(create_type_error)?);
            }
            join_strings(state, &parts, string)?.into()
        }
        "zfill" => {
            let [width] = bind_positional(arguments, ["width"])?;
            let (sign, digits) = string.split_at(usize::from(string.starts_with(['+', '-'])));
            [sign, &repeat_string(state, "0", get_padding_width(string, &width)?)?, digits].concat().into()
        }
        "ljust" | "rjust" | "center" => pad_string(state, string, name, arguments)?.into(),
        "expandtabs" => expand_tabs(state, string, arguments)?.into(),
        "format" => {
            let (positional, keywords) = split_arguments(arguments);
            format::format_fields(state, string, positional, &JinjaValue::from_pairs(keywords))?.into()
        }
        "format_map" => {
            let [mapping] = bind_positional(arguments, ["mapping"])?;
            format::format_fields(state, string, &[], mapping.require_value()?)?.into()
        }
        _ => {
            let result = call_character_method(state, string, name)?.ok_or(ErrorKind::UnknownMethod)?;
            let [] = bind_arguments(arguments, [])?;
            result
        }
    })
}

/// Charges for each of `parts` as it is produced.
fn build_list<'s>(state: &State, parts: impl Iterator<Item = &'s str>) -> Result<JinjaValue, Error> {
    let convert_part = |part: &str| charge_bytes(state, 64 + part.len()).map(|()| JinjaValue::from(part));
    parts.map(convert_part).collect::<Result<Vec<_>, _>>().map(create_list)
}

fn require_separator(separator: &Argument) -> Result<&str, Error> {
    match separator.require_string()? {
        "" => Err(create_error("the separator is empty")),
        separator => Ok(separator),
    }
}

/// Python's limit on a number of splits or replacements, where a negative one is no limit.
fn get_limit(count: Option<i64>) -> usize {
    count.and_then(|count| usize::try_from(count).ok()).unwrap_or(usize::MAX)
}

fn split_string(
    state: &State,
    string: &str,
    arguments: &[JinjaValue],
    from_end: bool,
) -> Result<JinjaValue, Error> {
    let [separator, maxsplit] = bind_arguments(arguments, ["sep", "maxsplit"])?;
    let separator = separator.get_non_null().map(|_| require_separator(&separator)).transpose()?;
    let split_limit = get_limit(maxsplit.get_integer()?);
    let mut parts = Vec::new();
    let mut rest = string;
    loop {
        if separator.is_none() {
            rest = if from_end {
                rest.trim_end_matches(is_whitespace)
            } else {
                rest.trim_start_matches(is_whitespace)
            };
        }
        let halves = match (separator, from_end) {
            _ if parts.len() == split_limit => None,
            (Some(separator), false) => rest.split_once(separator),
            (Some(separator), true) => rest.rsplit_once(separator),
            (None, false) => rest.split_once(is_whitespace),
            (None, true) => rest.rsplit_once(is_whitespace),
        };
        let Some((before, after)) = halves else { break };
        state.consume_fuel(1)?;
        parts.push(if from_end { after } else { before });
        rest = if from_end { before } else { after };
    }
    if separator.is_some() || !rest.is_empty() {
        parts.push(rest);
    }
    if from_end {
        parts.reverse();
    }
    build_list(state, parts.into_iter())
}

/// `str.splitlines`.
pub fn split_lines(string: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_line_break =
        |character| matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = string;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (length, line_break) = rest.match_indices(is_line_break).next().unwrap_or((rest.len(), ""));
        let end = length + if rest[length..].starts_with("\r\n") { 2 } else { line_break.len() };
        let line = &rest[..if keep_ends { end } else { length }];
        rest = &rest[end..];
        Some(line)
    })
}

fn strip_string<'s>(
    state: &State,
    string: &'s str,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<&'s str, Error> {
    let [characters] = bind_positional(arguments, ["chars"])?;
    let characters = characters.get_string()?;
    charge_bytes(state, string.len().saturating_mul(characters.map_or(0, str::len) / 64))?;
    let is_stripped =
        |character| characters.map_or_else(|| is_whitespace(character), |set| set.contains(character));
    Ok(match name {
        "lstrip" => string.trim_start_matches(is_stripped),
        "rstrip" => string.trim_end_matches(is_stripped),
        _ => string.trim_matches(is_stripped),
    })
}

/// Resolves a slice index, which may count from the end. The result may exceed `length`.
pub fn resolve_index(index: &Argument, default: usize, length: usize) -> Result<usize, Error> {
    Ok(match index.get_integer()? {
        Some(index @ ..0) => length.saturating_sub(index.unsigned_abs() as usize),
        Some(index) => index as usize,
        None => default,
    })
}

/// `string[start:end]` and the index of its first character, or `None` if `start` is past the end.
fn slice_string<'s>(
    string: &'s str,
    start: &Argument,
    end: &Argument,
) -> Result<Option<(&'s str, usize)>, Error> {
    if start.get_non_null().is_none() && end.get_non_null().is_none() {
        return Ok(Some((string, 0)));
    }
    let length = string.chars().count();
    let (start, end) = (resolve_index(start, 0, length)?, resolve_index(end, length, length)?.min(length));
    let get_offset = |index| string.char_indices().nth(index).map_or(string.len(), |(offset, _)| offset);
    Ok((start <= end).then(|| (&string[get_offset(start)..get_offset(end)], start)))
}

fn search_string(string: &str, name: &str, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [substring, start, end] = bind_positional(arguments, ["sub", "start", "end"])?;
    let substring = substring.require_string()?;
    let slice = slice_string(string, &start, &end)?;
    if name == "count" {
        return Ok(slice.map_or(0, |(slice, _)| slice.matches(substring).count()).into());
    }
    let index = slice.and_then(|(slice, start)| {
        let offset = if name.starts_with('r') { slice.rfind(substring) } else { slice.find(substring) }?;
        Some(start + slice[..offset].chars().count())
    });
    match index {
        Some(index) => Ok(index.into()),
        None if name.ends_with("find") => Ok((-1).into()),
        None => Err(create_error("the substring was not found")),
    }
}

fn has_affix(state: &State, string: &str, arguments: &[JinjaValue], is_prefix: bool) -> Result<bool, Error> {
    let [affix, start, end] =
        bind_positional(arguments, [if is_prefix { "prefix" } else { "suffix" }, "start", "end"])?;
    let affix = affix.require_value()?;
    let slice = slice_string(string, &start, &end)?;
    for affix in if affix.is_tuple() { read_items(state, affix)? } else { vec![affix.clone()] } {
        let create_type_error =
            || create_error(format!("expected a string or a tuple of strings, got {}", affix.kind()));
        let affix = affix.as_str().ok_or_else(create_type_error)?;
        if slice.is_some_and(
            |(slice, _)| if is_prefix { slice.starts_with(affix) } else { slice.ends_with(affix) },
        ) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `str.replace`.
pub fn replace_substrings(
    state: &State,
    string: &str,
    old: &str,
    new: &str,
    count: Option<i64>,
) -> Result<String, Error> {
    let match_count = string.matches(old).take(get_limit(count)).count();
    charge_bytes(state, match_count.saturating_mul(new.len()))?;
    Ok(string.replacen(old, new, match_count))
}

fn get_padding_width(string: &str, width: &Argument) -> Result<usize, Error> {
    Ok((width.require_integer()?.max(0) as usize).saturating_sub(string.chars().count()))
}

fn pad_string(state: &State, string: &str, name: &str, arguments: &[JinjaValue]) -> Result<String, Error> {
    let [width, fillchar] = bind_positional(arguments, ["width", "fillchar"])?;
    let fill = if fillchar.get_value().is_some() { fillchar.require_string()? } else { " " };
    if fill.chars().count() != 1 {
        return Err(create_error("the argument `fillchar` must be one character"));
    }
    let padding_width = get_padding_width(string, &width)?;
    let left_width = match name {
        "ljust" => 0,
        "rjust" => padding_width,
        // An odd column goes to the left if the total width is odd.
        _ => padding_width / 2 + (padding_width & width.require_integer()? as usize & 1),
    };
    Ok(repeat_string(state, fill, left_width)?
        + string
        + &repeat_string(state, fill, padding_width - left_width)?)
}

fn expand_tabs(state: &State, string: &str, arguments: &[JinjaValue]) -> Result<String, Error> {
    let [tabsize] = bind_arguments(arguments, ["tabsize"])?;
    let tab_size = tabsize.get_integer()?.unwrap_or(8).max(0) as usize;
    let mut expanded = String::new();
    let mut column = 0usize;
    for character in string.chars() {
        if character == '\t' {
            state.consume_fuel(1)?;
            expanded += &repeat_string(state, " ", tab_size - column.checked_rem(tab_size).unwrap_or(0))?;
        } else {
            expanded.push(character);
        }
        column = if matches!(character, '\t' | '\n' | '\r') { 0 } else { column + 1 };
    }
    Ok(expanded)
}
