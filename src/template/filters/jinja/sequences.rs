//! Filters that select, transform, split and combine the items of a sequence.

use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, filters};

use super::attributes::AttributePath;
use crate::template::operators::add_values;
use crate::template::runtime::arguments::{bind_arguments, register_filter, split_arguments};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::strings::{
    charge_bytes, convert_to_bool, convert_to_string, escape_html, join_strings,
};
use crate::template::runtime::traversal::{check_defined, check_printable, collect_items};
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "default", apply_default);
    register_filter(environment, "d", apply_default);
    register_filter(environment, "attr", get_attribute);
    register_filter(environment, "batch", batch_items);
    register_filter(environment, "slice", slice_items);
    register_filter(environment, "join", join_items);
    register_filter(environment, "sum", sum_items);
    register_filter(environment, "map", map_items);
    register_filter(environment, "list", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        Ok(collect_items(state, value)?.into())
    });
    for (name, index) in [("first", 0), ("last", -1)] {
        register_filter(environment, name, move |state, value, arguments| {
            let [] = bind_arguments(arguments, [])?;
            // A list is not copied: it may hold every node.
            let is_list = value.kind() == ValueKind::Seq;
            let items = if is_list { value.clone() } else { collect_items(state, value)?.into() };
            items.get_item(&index.into())
        });
    }
    for (name, expected) in [("select", true), ("reject", false)] {
        register_filter(environment, name, move |state, value, arguments| {
            select_items(state, value, &AttributePath::parse(None), arguments, expected)
        });
    }
    for (name, expected) in [("selectattr", true), ("rejectattr", false)] {
        register_filter(environment, name, move |state, value, arguments| {
            let Some(attribute) = split_arguments(arguments).0.first() else {
                return Err(create_error("the required argument `attribute` is missing"));
            };
            select_items(state, value, &AttributePath::parse(Some(attribute)), &arguments[1..], expected)
        });
    }
    let unchanged_filters = [
        ("length", JinjaValue::from_function(filters::length)),
        ("count", JinjaValue::from_function(filters::length)),
        ("items", JinjaValue::from_function(filters::items)),
    ];
    for (name, filter) in unchanged_filters {
        register_filter(environment, name, move |state, value, arguments| {
            let [] = bind_arguments(arguments, [])?;
            let value = check_defined(state, value.clone())?;
            filter.call(state, &[value])
        });
    }
    register_filter(environment, "reverse", |state, value, arguments| {
        let [] = bind_arguments(arguments, [])?;
        match value.as_str() {
            Some(string) => Ok(string.chars().rev().collect::<String>().into()),
            None => Ok(collect_items(state, value)?.into_iter().rev().collect()),
        }
    });
}

fn apply_default(_: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [default, boolean] = bind_arguments(arguments, ["default_value", "boolean"])?;
    boolean.get_value().map(require_defined).transpose()?;
    if value.is_undefined() || (boolean.get_bool(false) && !value.is_true()) {
        return Ok(default.get_value().cloned().unwrap_or_else(|| "".into()));
    }
    Ok(value.clone())
}

/// As in Jinja2, the keys of a dict are not attributes.
fn get_attribute(_: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [name] = bind_arguments(arguments, ["name"])?;
    let attribute = value.get_attr(name.require_string()?)?;
    let is_dict = value.as_object().is_some_and(|object| object.type_name().ends_with("::Dict"));
    Ok(if is_dict { JinjaValue::UNDEFINED } else { attribute })
}

/// Converts the argument `name` to a number of lists or items, and charges for that many.
fn require_count(state: &State, count: i64, name: &str) -> Result<usize, Error> {
    if count < 1 {
        return Err(create_error(format!("the argument `{name}` must be positive, got {count}")));
    }
    state.consume_fuel(count as u64)?;
    Ok(count as usize)
}

fn batch_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [linecount, fill_with] = bind_arguments(arguments, ["linecount", "fill_with"])?;
    let batch_size = require_count(state, linecount.require_integer()?, "linecount")?;
    // The result is nested deeper than `value`.
    check_printable(state, value)?;
    let mut items = collect_items(state, value)?;
    if let Some(filler) = fill_with.get_non_null() {
        items.resize(items.len().next_multiple_of(batch_size), filler.clone());
    }
    Ok(items.chunks(batch_size).map(|batch| JinjaValue::from(batch.to_vec())).collect())
}

fn slice_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [slices, fill_with] = bind_arguments(arguments, ["slices", "fill_with"])?;
    let slice_count = require_count(state, slices.require_integer()?, "slices")?;
    // The result is nested deeper than `value`.
    check_printable(state, value)?;
    let mut items = collect_items(state, value)?.into_iter();
    let (slice_length, longer_count) = (items.len() / slice_count, items.len() % slice_count);
    let take_slice = |index: usize| {
        let is_longer = index < longer_count;
        let filler = fill_with.get_non_null().filter(|_| !is_longer).cloned();
        items.by_ref().take(slice_length + usize::from(is_longer)).chain(filler).collect::<JinjaValue>()
    };
    Ok((0..slice_count).map(take_slice).collect())
}

fn join_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [separator, attribute] = bind_arguments(arguments, ["d", "attribute"])?;
    let separator = separator.get_value().cloned().unwrap_or_else(|| "".into());
    let path = AttributePath::parse(attribute.get_non_null());
    let mut items = collect_items(state, value)?;
    for item in &mut items {
        *item = path.require_value(state, item, None)?;
    }
    let is_markup = *state.auto_escape() != AutoEscape::None
        && (separator.is_safe() || items.iter().any(JinjaValue::is_safe));
    let convert_item = if is_markup { escape_html } else { convert_to_string };
    let parts = items.iter().map(|item| convert_item(state, item)).collect::<Result<Vec<_>, _>>()?;
    let joined = join_strings(state, &parts, &convert_item(state, &separator)?)?;
    Ok(if is_markup { JinjaValue::from_safe_string(joined) } else { joined.into() })
}

fn sum_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [attribute, start] = bind_arguments(arguments, ["attribute", "start"])?;
    let path = AttributePath::parse(attribute.get_non_null());
    let mut total = start.get_value().cloned().unwrap_or(0.into());
    if total.as_str().is_some() {
        return Err(create_error("cannot sum strings; use `join`"));
    }
    for item in collect_items(state, value)? {
        total = add_values(state, &total, &path.require_value(state, &item, None)?)?;
    }
    Ok(total)
}

/// The items that `map` and `select` visit. As in Jinja2, any false value has none.
fn collect_items_unless_false(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    if convert_to_bool(state, value)? { collect_items(state, value) } else { Ok(Vec::new()) }
}

/// The name of a filter or test, which is the first of `arguments`. `None` without positional ones.
fn get_callee_name(arguments: &[JinjaValue]) -> Result<Option<&str>, Error> {
    let Some(name) = split_arguments(arguments).0.first() else { return Ok(None) };
    let create_type_error =
        || create_error(format!("expected the name of a filter or test, got {}", name.kind()));
    require_defined(name)?.as_str().map(Some).ok_or_else(create_type_error)
}

/// Gives the engine's error for an unknown filter or test its `name`.
fn name_unknown_callee(error: Error, name: &str) -> Error {
    match error.kind() {
        _ if error.detail().is_some() => error,
        kind @ ErrorKind::UnknownFilter => Error::new(kind, format!("filter {name} is unknown")),
        kind @ ErrorKind::UnknownTest => Error::new(kind, format!("test {name} is unknown")),
        _ => error,
    }
}

fn map_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let items = collect_items_unless_false(state, value)?;
    let Some(name) = get_callee_name(arguments)? else {
        let [attribute, default] = bind_arguments(arguments, ["attribute", "default"])?;
        attribute.require_value()?;
        let path = AttributePath::parse(attribute.get_non_null());
        return items.iter().map(|item| path.get_value(state, item, default.get_non_null())).collect();
    };
    let mut filter_arguments = arguments.to_vec();
    let mut results = Vec::with_capacity(items.len());
    for item in items {
        charge_bytes(state, 64 + item.as_str().map_or(0, str::len))?;
        filter_arguments[0] = item;
        let apply_filter = || state.apply_filter(name, &filter_arguments);
        // `map('map', 'map', ...)` recurses once for each argument.
        let result = stacker::maybe_grow(256 << 10, 4 << 20, apply_filter);
        let result = result.map_err(|error| name_unknown_callee(error, name))?;
        charge_bytes(state, result.as_str().map_or(0, str::len))?;
        results.push(result);
    }
    Ok(results.into())
}

/// The items for which the test in `arguments` gives `expected` on the value at `path`.
fn select_items(
    state: &mut State,
    value: &JinjaValue,
    path: &AttributePath,
    arguments: &[JinjaValue],
    expected: bool,
) -> Result<JinjaValue, Error> {
    let items = collect_items_unless_false(state, value)?;
    // Jinja2 reads the arguments only if there are items.
    let name = if items.is_empty() { None } else { get_callee_name(arguments)? };
    let mut test_arguments = arguments.to_vec();
    let mut selected = Vec::new();
    for item in items {
        let tested = match name {
            Some("defined" | "undefined") => path.get_value(state, &item, None)?,
            _ => path.require_value(state, &item, None)?,
        };
        charge_bytes(state, 64 + tested.as_str().map_or(0, str::len))?;
        let result = match name {
            Some(name) => {
                test_arguments[0] = tested;
                state.perform_test(name, &test_arguments).map_err(|error| name_unknown_callee(error, name))?
            }
            None => convert_to_bool(state, &tested)?,
        };
        if result == expected {
            selected.push(item);
        }
    }
    Ok(selected.into())
}
