//! The internal filters that rewritten templates call, and the method callback.
//!
//! They add the filter's name to an error, and keep a node file from converting null to the text `None`.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, ErrorKind, State};

use super::methods;
use super::operators::{add_values, check_operand, compute_remainder, subtract_values};
use super::runtime::containers::{check_attribute, make_mutable};
use super::runtime::containers::{is_dict, is_mutable_list};
use super::runtime::errors::{EMPTY_CYCLE, FailedFilter, check_not_null, create_error};
use super::runtime::ordering::compare_operands;
use super::runtime::strings::prepare_for_output;
use super::runtime::traversal::{
    check_defined, check_fully_defined, read_entries, read_items, require_iterable,
};
use super::runtime::types::is_lazy;
use super::runtime::types::{JinjaValue, is_strict};

/// Filters that convert their input to text.
const TEXT_FILTERS: &[&str] = &[
    "b64decode",
    "b64encode",
    "capitalize",
    "center",
    "checksum",
    "comment",
    "e",
    "escape",
    "forceescape",
    "format",
    "hash",
    "indent",
    "lower",
    "md5",
    "regex_escape",
    "regex_findall",
    "regex_replace",
    "regex_search",
    "replace",
    "safe",
    "sha1",
    "string",
    "striptags",
    "title",
    "trim",
    "truncate",
    "upper",
    "urlencode",
    "urlize",
    "wordwrap",
];

pub fn register_filters(environment: &mut Environment) {
    environment.add_filter("__mutable", make_mutable);
    environment.add_filter("__check_attribute", check_attribute);
    environment
        .add_filter("__or_none", |value: JinjaValue| if value.is_undefined() { ().into() } else { value });
    environment.add_filter("__defined", check_defined);
    environment.add_filter("__fully_defined", check_fully_defined);
    environment.add_filter("__begin_loop", begin_loop);
    environment.add_filter("__end_loop", end_loop);
    environment.add_filter("__add", add_values);
    environment.add_filter("__sub", subtract_values);
    environment.add_filter("__operand", check_operand);
    environment.add_filter("__cmp", compare_operands);
    environment.add_filter("__filter", apply_filter);
    environment.add_filter("__text", |state: &State, value: JinjaValue| {
        check_not_null(state, &value)?;
        prepare_for_output(state, check_defined(state, value)?)
    });
    environment
        .add_filter("__null_to_empty", |value: JinjaValue| if value.is_none() { "".into() } else { value });
    environment.add_function("__list_arguments", |arguments: Rest<JinjaValue>| arguments.0);
    environment.add_filter("__cycle_items", |state: &State, value: JinjaValue| {
        if read_items(state, &value)?.is_empty() {
            return Err(create_error(EMPTY_CYCLE));
        }
        Ok(value)
    });
    environment.add_filter("__rem", |state: &mut State, left: &JinjaValue, right: &JinjaValue| {
        if let Some(format) = left.as_str() {
            check_format_values(state, format, right)?;
        }
        compute_remainder(state, left, right)
    });
    environment.set_unknown_method_callback(|state, value, name, arguments| {
        if let ("__check_key", [key]) = (name, arguments) {
            return check_key(value, key);
        }
        if name == "format" {
            arguments.iter().try_for_each(|argument| check_argument(state, argument))?;
        } else if let ("join", [items]) = (name, arguments) {
            check_items(state, items, None)?;
        }
        methods::call_python_method(state, value, name, arguments)
    });
}

/// Checks a positional argument, or each keyword argument.
fn check_argument(state: &State, argument: &JinjaValue) -> Result<(), Error> {
    if argument.is_kwargs() {
        for value in read_entries(state, argument)?.values() {
            check_not_null(state, value)?;
        }
    }
    check_not_null(state, argument)
}

/// Checks the right operand of `format % values`.
fn check_format_values(state: &State, format: &str, values: &JinjaValue) -> Result<(), Error> {
    if values.is_tuple() {
        return check_items(state, values, None);
    }
    if values.kind() == ValueKind::Map {
        for (key, _) in format.split("%(").skip(1).filter_map(|field| field.split_once(')')) {
            check_not_null(state, &values.get_attr(key)?)?;
        }
    }
    check_not_null(state, values)
}

/// Checks each of `items`, or its dotted `attribute`.
fn check_items(state: &State, items: &JinjaValue, attribute: Option<&JinjaValue>) -> Result<(), Error> {
    check_not_null(state, items)?;
    if !is_strict(state) || items.as_object().is_none() {
        return Ok(());
    }
    let path = attribute.filter(|attribute| !attribute.is_none()).map(JinjaValue::to_string);
    for mut item in read_items(state, items)? {
        for key in path.iter().flat_map(|path| path.split('.')) {
            item =
                item.get_item(&key.parse::<i64>().map_or(key.into(), JinjaValue::from)).unwrap_or_default();
        }
        check_not_null(state, &item)?;
    }
    Ok(())
}

/// Checks the values that the filter `name` converts to text. `arguments[0]` is its input.
fn check_text_arguments(state: &State, name: &str, arguments: &[JinjaValue]) -> Result<(), Error> {
    let name = name.trim_start_matches("ansible.builtin.");
    match (name, arguments) {
        ("format", _) => arguments.iter().try_for_each(|argument| check_argument(state, argument)),
        ("replace" | "regex_replace", _) => {
            arguments.iter().take(3).try_for_each(|argument| check_not_null(state, argument))
        }
        ("join", [items, rest @ ..]) => {
            let (positional, keywords): (&[JinjaValue], Kwargs) = from_args(rest)?;
            let attribute: Option<JinjaValue> = keywords.peek("attribute")?;
            positional.iter().take(1).try_for_each(|separator| check_not_null(state, separator))?;
            check_items(state, items, positional.get(1).or(attribute.as_ref()))
        }
        ("map", [items, inner, ..]) if inner.as_str().is_some_and(|name| TEXT_FILTERS.contains(&name)) => {
            check_items(state, items, None)
        }
        ("map", [rows, inner, ..]) if inner.as_str() == Some("join") => {
            read_items(state, rows)?.iter().try_for_each(|items| check_items(state, items, None))
        }
        (_, [input, ..]) if input.is_none() && TEXT_FILTERS.contains(&name) => check_not_null(state, input),
        _ => Ok(()),
    }
}

/// `input|__filter("name", ...)` is `input|name(...)`.
fn apply_filter(state: &mut State, arguments: Rest<ValueOrKwargs>) -> Result<JinjaValue, Error> {
    let mut arguments = arguments.into_values();
    if arguments.len() < 2 {
        return Err(ErrorKind::MissingArgument.into());
    }
    let name = arguments.remove(1);
    let name = name.as_str().unwrap_or_default();
    let checked = if is_strict(state) { check_text_arguments(state, name, &arguments) } else { Ok(()) };
    checked.and_then(|()| state.apply_filter(name, &arguments)).map_err(|error| {
        // The engine gives no detail for a filter or test that is looked up by a string.
        let inner_index = if name.ends_with("attr") { 2 } else { 1 };
        let inner_name = arguments.get(inner_index).cloned().unwrap_or_default();
        let error = match (error.kind(), error.detail()) {
            (ErrorKind::UnknownFilter, None) if name != "map" => {
                return Error::new(ErrorKind::UnknownFilter, format!("filter {name} is unknown"));
            }
            (ErrorKind::UnknownFilter, None) => create_error(format!("filter {inner_name} is unknown")),
            (ErrorKind::UnknownTest, None) => create_error(format!("test {inner_name} is unknown")),
            _ => error,
        };
        error.with_source(FailedFilter(name.to_owned()))
    })
}

/// Returns `value`, or fails if it is a dict that has `key`, which is the name of a dict method.
fn check_key(value: &JinjaValue, key: &JinjaValue) -> Result<JinjaValue, Error> {
    if (is_dict(value) || is_lazy(value)) && !value.get_item(key)?.is_undefined() {
        return Err(create_error(format!(
            "`.{key}` is both a dict method and a key of this dict; write `['{key}']` for the key"
        )));
    }
    Ok(value.clone())
}

fn format_loop_key(state: &State, loop_id: usize) -> String {
    format!("loop:{}:{loop_id}", state.name())
}

/// Returns `iterable`. If it is a mutable list, records it and its length for [`end_loop`].
fn begin_loop(state: &mut State, iterable: JinjaValue, loop_id: usize) -> Result<JinjaValue, Error> {
    if is_mutable_list(&iterable) {
        let record = vec![iterable.clone(), iterable.len().into()];
        state.set_temp(&format_loop_key(state, loop_id), record.into());
    }
    require_iterable(iterable)
}

/// Fails if the loop `is_complete` and its list was resized. MiniJinja reads the length only once,
/// whereas Jinja2 reads it for each item.
fn end_loop(state: &mut State, loop_id: usize, is_complete: bool) -> Result<bool, Error> {
    let record = state.set_temp(&format_loop_key(state, loop_id), ().into());
    if is_complete
        && let Some(record) = record
        && !record.is_none()
        && record.get_item_by_index(0)?.len() != record.get_item_by_index(1)?.as_usize()
    {
        return Err(create_error(
            "the list changed its length during the loop; loop over a copy, as in `| list`",
        ));
    }
    Ok(true)
}
