//! Python's methods on strings, lists and dicts. Those that change a container are in `runtime::containers`.

pub mod characters;
mod format;
pub mod printf;
mod specifier;
pub mod strings;

use minijinja::value::{Tuple, ValueKind};
use minijinja::{Error, ErrorKind, State};
use minijinja_contrib::pycompat;

use super::methods::strings::call_string_method;
use super::runtime::arguments::{add_callee_name, bind_arguments, bind_positional};
use super::runtime::containers::{create_dict, create_list};
use super::runtime::errors::{create_error, require_defined, require_valid};
use super::runtime::traversal::{
    check_fully_defined, collect_items, read_entries, read_items, require_hashable,
};
use super::runtime::types::JinjaValue;

pub fn call_python_method(
    state: &mut State,
    value: &JinjaValue,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    require_defined(value)?;
    for argument in arguments {
        check_fully_defined(state, argument.clone())?;
    }
    let result = match (value.kind(), value.as_str()) {
        (_, Some(string)) => call_string_method(state, string, name, arguments),
        (ValueKind::Map, _) => call_dict_method(state, value, name, arguments),
        (ValueKind::Seq | ValueKind::Iterable, _) => call_list_method(state, value, name, arguments),
        _ => Err(ErrorKind::UnknownMethod.into()),
    };
    result.map_err(|error| add_callee_name(error, "method", name))
}

fn call_list_method(
    state: &State,
    list: &JinjaValue,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    match name {
        "copy" => {
            let [] = bind_arguments(arguments, [])?;
            read_items(state, list).map(create_list)
        }
        "count" => {
            let [value] = bind_positional(arguments, ["value"])?;
            let value = value.require_value()?;
            Ok(read_items(state, list)?.iter().filter(|item| *item == value).count().into())
        }
        "index" => {
            let [value, start, stop] = bind_positional(arguments, ["value", "start", "stop"])?;
            let (value, items) = (value.require_value()?, read_items(state, list)?);
            let start = strings::resolve_index(&start, 0, items.len())?;
            let stop = strings::resolve_index(&stop, items.len(), items.len())?.min(items.len());
            let index = (start..stop).find(|index| items[*index] == *value);
            index.map(JinjaValue::from).ok_or_else(|| create_error(format!("{value:?} is not in the list")))
        }
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}

fn call_dict_method(
    state: &mut State,
    dict: &JinjaValue,
    name: &str,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    match name {
        "keys" | "values" | "items" => {
            let [] = bind_arguments(arguments, [])?;
            pycompat::unknown_method_callback(state, dict, name, &[])
        }
        "copy" => {
            let [] = bind_arguments(arguments, [])?;
            read_entries(state, dict).map(create_dict)
        }
        "get" => {
            let [key, default] = bind_positional(arguments, ["key", "default"])?;
            let key = key.require_value()?;
            require_hashable(key)?;
            let value = dict.as_object().and_then(|object| object.get_value(key));
            value.as_ref().map(require_valid).transpose()?;
            Ok(value.or_else(|| default.get_value().cloned()).unwrap_or(().into()))
        }
        "fromkeys" => {
            let [keys, value] = bind_positional(arguments, ["iterable", "value"])?;
            let value = value.get_value().cloned().unwrap_or(().into());
            let add_value = |key: JinjaValue| require_hashable(&key).map(|()| (key, value.clone()));
            let entries = collect_items(state, keys.require_value()?)?.into_iter().map(add_value);
            entries.collect::<Result<Vec<_>, _>>().map(JinjaValue::from_pairs)
        }
        "popitem" => {
            let [] = bind_arguments(arguments, [])?;
            let (key, _) =
                read_entries(state, dict)?.pop().ok_or_else(|| create_error("the dict is empty"))?;
            let value = dict.call_method(state, "pop", std::slice::from_ref(&key))?;
            Ok(Tuple::from([key, value]).into())
        }
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}
