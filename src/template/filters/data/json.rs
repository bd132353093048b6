//! JSON filters with the results of Python's `json` module.

use std::sync::LazyLock;

use fancy_regex::Regex;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State};

use crate::template::filters::operands::{format_value, require_string};
use crate::template::runtime::arguments::{Argument, bind_arguments, register_filter, split_arguments};
use crate::template::runtime::containers::{create_dict, create_list};
use crate::template::runtime::dates::DateValue;
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::numbers::build_integer;
use crate::template::runtime::strings::repeat_string;
use crate::template::runtime::traversal::{check_printable, read_entries, read_items};
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "to_json", |state, value, arguments| {
        if !split_arguments(arguments).0.is_empty() {
            return Err(create_error("expected only keyword arguments, such as `indent=2`"));
        }
        bind_writer(state, arguments, false)?.format_document(value).map(JinjaValue::from)
    });
    register_filter(environment, "to_nice_json", |state, value, arguments| {
        bind_writer(state, arguments, true)?.format_document(value).map(JinjaValue::from)
    });
    register_filter(environment, "tojson", format_html_safe_json);
    register_filter(environment, "from_json", parse_json);
}

struct JsonWriter<'w, 's, 'e> {
    state: &'w State<'s, 'e>,
    indent: Option<String>,
    item_separator: String,
    key_separator: String,
    sort_keys: bool,
    ensure_ascii: bool,
    allow_nan: bool,
    output: String,
}

/// The indentation of one level, which `indent` gives as a string or a number of spaces.
fn build_indent(state: &State, indent: &Argument) -> Result<Option<String>, Error> {
    if let Some(indent) = indent.get_value().and_then(JinjaValue::as_str) {
        return Ok(Some(indent.to_owned()));
    }
    indent.get_integer()?.map(|width| repeat_string(state, " ", width.max(0) as usize)).transpose()
}

/// The writer of `to_nice_json` if `is_nice`, otherwise that of `to_json`.
fn bind_writer<'w, 's, 'e>(
    state: &'w State<'s, 'e>,
    arguments: &[JinjaValue],
    is_nice: bool,
) -> Result<JsonWriter<'w, 's, 'e>, Error> {
    // The last four concern values that a template cannot have here, so they have no effect.
    let names = [
        "indent",
        "sort_keys",
        "ensure_ascii",
        "allow_nan",
        "separators",
        "skipkeys",
        "check_circular",
        "vault_to_text",
        "preprocess_unsafe",
    ];
    let [indent, sort_keys, ensure_ascii, allow_nan, separators, ..] = bind_arguments(arguments, names)?;
    let indent = match indent.get_value() {
        None if is_nice => Some("    ".to_owned()),
        _ => build_indent(state, &indent)?,
    };
    let mut writer = JsonWriter::new(state, indent);
    writer.sort_keys = sort_keys.get_bool(is_nice);
    writer.ensure_ascii = ensure_ascii.get_bool(true);
    writer.allow_nan = allow_nan.get_bool(true);
    if is_nice {
        writer.item_separator = ",".to_owned();
    } else if let Some(separators) = separators.get_non_null() {
        let [item_separator, key_separator] = &read_items(state, separators)?[..] else {
            return Err(create_error("`separators` must be a pair of strings, such as (',', ':')"));
        };
        writer.item_separator = require_string(state, item_separator)?.to_owned();
        writer.key_separator = require_string(state, key_separator)?.to_owned();
    }
    Ok(writer)
}

/// Jinja2's `tojson`, whose result may be embedded in HTML.
fn format_html_safe_json(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [indent] = bind_arguments(arguments, ["indent"])?;
    let mut json = JsonWriter::new(state, build_indent(state, &indent)?).format_document(value)?;
    for character in ['<', '>', '&', '\''] {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    Ok(JinjaValue::from_safe_string(json))
}

impl<'w, 's, 'e> JsonWriter<'w, 's, 'e> {
    fn new(state: &'w State<'s, 'e>, indent: Option<String>) -> Self {
        Self {
            state,
            item_separator: if indent.is_some() { "," } else { ", " }.to_owned(),
            key_separator: ": ".to_owned(),
            indent,
            sort_keys: true,
            ensure_ascii: true,
            allow_nan: true,
            output: String::new(),
        }
    }

    fn format_document(mut self, value: &JinjaValue) -> Result<String, Error> {
        check_printable(self.state, value)?;
        self.write_value(value, 0)?;
        Ok(self.output)
    }

    fn write_value(&mut self, value: &JinjaValue, depth: usize) -> Result<(), Error> {
        let separator_length = self.item_separator.len() + self.key_separator.len();
        let indent_length = 2 * depth * self.indent.as_ref().map_or(0, String::len);
        self.state.consume_fuel(3 + (separator_length + indent_length) as u64 / 64)?;
        match require_defined(value)?.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                let items = read_items(self.state, value)?;
                self.write_members(['[', ']'], items.iter().map(|item| (None, item)), depth)?;
            }
            ValueKind::Map => {
                let mut entries = read_entries(self.state, value)?;
                if self.sort_keys {
                    let string_count = entries.keys().filter(|key| key.as_str().is_some()).count();
                    if string_count != 0 && string_count != entries.len() {
                        return Err(create_error(
                            "cannot sort the keys of a dict that has string and non-string keys",
                        ));
                    }
                    entries.sort_keys();
                }
                self.write_members(['{', '}'], entries.iter().map(|(key, value)| (Some(key), value)), depth)?;
            }
            ValueKind::String | ValueKind::Plain => self.write_string(&self.format_scalar(value)?),
            _ => self.output += &self.format_scalar(value)?,
        }
        Ok(())
    }

    fn write_members<'v>(
        &mut self,
        [opening, closing]: [char; 2],
        members: impl Iterator<Item = (Option<&'v JinjaValue>, &'v JinjaValue)>,
        depth: usize,
    ) -> Result<(), Error> {
        self.output.push(opening);
        let mut is_empty = true;
        for (key, value) in members {
            if !is_empty {
                self.output.push_str(&self.item_separator);
            }
            is_empty = false;
            self.write_line_break(depth + 1);
            if let Some(key) = key {
                self.write_string(&self.format_scalar(key)?);
                self.output.push_str(&self.key_separator);
            }
            self.write_value(value, depth + 1)?;
        }
        if !is_empty {
            self.write_line_break(depth);
        }
        self.output.push(closing);
        Ok(())
    }

    fn write_line_break(&mut self, depth: usize) {
        if let Some(indent) = &self.indent {
            self.output.push('\n');
            self.output.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    /// The text of a scalar, without quotes or escapes.
    fn format_scalar(&self, value: &JinjaValue) -> Result<String, Error> {
        let formatted = format_value(self.state, value)?;
        match value.kind() {
            ValueKind::None => Ok("null".to_owned()),
            ValueKind::Bool => Ok(formatted.to_lowercase()),
            ValueKind::Number if formatted.contains('n') && !self.allow_nan => {
                Err(create_error(format!("`allow_nan` is false, but the value contains {formatted}")))
            }
            ValueKind::Number => Ok(formatted.replace("nan", "NaN").replace("inf", "Infinity")),
            ValueKind::Plain if let Some(date) = value.downcast_object_ref::<DateValue>() => {
                Ok(date.format_iso('T'))
            }
            ValueKind::String | ValueKind::Plain => Ok(formatted),
            kind => Err(create_error(format!("JSON has no scalar or key of type {kind}"))),
        }
    }

    fn write_string(&mut self, string: &str) {
        for character in serde_json::Value::from(string).to_string().chars() {
            if character <= '~' || !self.ensure_ascii {
                self.output.push(character);
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                self.output += &format!("\\u{unit:04x}");
            }
        }
    }
}

/// `serde_json` rounds large integers and rejects `NaN`, so each number is parsed here and replaced
/// by its index in a table.
fn parse_json(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"#)
            .expect("the pattern is valid")
    });
    bind_arguments(arguments, [])?;
    let source = require_string(state, value)?;
    state.consume_fuel(source.len() as u64)?;
    let mut numbers = Vec::new();
    let indexed_source = STRING_OR_NUMBER.replace_all(source, |captures: &fancy_regex::Captures<str>| {
        if captures[0].starts_with('"') {
            return captures[0].to_owned();
        }
        numbers.push(captures[0].to_owned());
        format!(" {} ", numbers.len() - 1)
    });
    let document = serde_json::from_str(&indexed_source).map_err(|cause| {
        // The column refers to `indexed_source`.
        let reason = cause.to_string().replace(&format!(" column {}", cause.column()), "");
        create_error(format!("the input is not JSON: {reason}"))
    })?;
    convert_json(document, &numbers)
}

fn convert_json(json: serde_json::Value, numbers: &[String]) -> Result<JinjaValue, Error> {
    use serde_json::Value as Json;
    match json {
        Json::Null => Ok(().into()),
        Json::Bool(flag) => Ok(flag.into()),
        Json::String(string) => Ok(string.into()),
        Json::Number(index) => {
            let literal = index.as_u64().and_then(|index| numbers.get(index as usize));
            parse_number(literal.ok_or_else(|| create_error("the input is not JSON: invalid number"))?)
        }
        Json::Array(items) => {
            let items = items.into_iter().map(|item| convert_json(item, numbers));
            items.collect::<Result<Vec<_>, _>>().map(create_list)
        }
        Json::Object(entries) => {
            let entries =
                entries.into_iter().map(|(key, value)| Ok((key.into(), convert_json(value, numbers)?)));
            entries.collect::<Result<Vec<_>, Error>>().map(create_dict)
        }
    }
}

fn parse_number(literal: &str) -> Result<JinjaValue, Error> {
    let number = if literal.contains(['.', 'e', 'E', 'N', 'I']) {
        literal.parse::<f64>().ok().map(JinjaValue::from)
    } else {
        literal.parse().ok().map(build_integer)
    };
    number.ok_or_else(|| create_error(format!("the number {literal} exceeds a 128-bit integer")))
}
