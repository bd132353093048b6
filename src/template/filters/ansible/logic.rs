//! Filters and tests for truth values, types and containment.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State};

use crate::template::filters::operands::{collect_iterable, format_value, require_string};
use crate::template::runtime::arguments::{bind_arguments, register_filter, register_test};
use crate::template::runtime::errors::{build_type_error, create_error, require_defined};
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "bool", parse_bool);
    register_filter(environment, "ternary", select_branch);
    register_filter(environment, "mandatory", apply_mandatory);
    register_filter(environment, "type_debug", get_type_name);
    register_test(environment, "truthy", |_, value, arguments| is_truthy(value, arguments));
    register_test(environment, "falsy", |_, value, arguments| Ok(!is_truthy(value, arguments)?));
    register_test(environment, "contains", contains_value);
    register_test(environment, "any", |state, list, arguments| {
        bind_arguments(arguments, [])?;
        Ok(collect_iterable(state, list)?.iter().any(JinjaValue::is_true))
    });
    register_test(environment, "all", |state, list, arguments| {
        bind_arguments(arguments, [])?;
        Ok(collect_iterable(state, list)?.iter().all(JinjaValue::is_true))
    });
}

/// Ansible converts an unrecognized value, such as a misspelt `ture`, to false. Here it is an error.
fn parse_bool(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    match format_value(state, value)?.to_lowercase().as_str() {
        "yes" | "on" | "1" | "true" => Ok(true.into()),
        "1.0" if value.is_number() => Ok(true.into()),
        "no" | "off" | "0" | "0.0" | "false" | "none" | "" => Ok(false.into()),
        _ => Err(create_error(format!("`{value}` is neither true nor false"))),
    }
}

fn select_branch(_: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [true_val, false_val, none_val] = bind_arguments(arguments, ["true_val", "false_val", "none_val"])?;
    let (if_true, if_false) = (true_val.require_value()?, false_val.require_value()?);
    let branch = if require_defined(value)?.is_true() { if_true } else { if_false };
    Ok(none_val.get_non_null().filter(|_| value.is_none()).unwrap_or(branch).clone())
}

fn apply_mandatory(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [message] = bind_arguments(arguments, ["msg"])?;
    match message.get_non_null() {
        Some(message) if value.is_undefined() => Err(create_error(format_value(state, message)?)),
        _ => require_defined(value).cloned(),
    }
}

fn get_type_name(_: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    let name = match require_defined(value)?.kind() {
        ValueKind::None => "NoneType",
        ValueKind::Bool => "bool",
        ValueKind::Number if value.is_integer() => "int",
        ValueKind::Number => "float",
        ValueKind::String => "str",
        ValueKind::Bytes => "bytes",
        ValueKind::Seq if value.is_tuple() => "tuple",
        ValueKind::Seq | ValueKind::Iterable => "list",
        ValueKind::Map => "dict",
        _ => return Err(build_type_error("a scalar, list or dict", value)),
    };
    Ok(name.into())
}

fn is_truthy(value: &JinjaValue, arguments: &[JinjaValue]) -> Result<bool, Error> {
    let [convert_bool] = bind_arguments(arguments, ["convert_bool"])?;
    let word = value.as_str().filter(|_| convert_bool.get_bool(false)).map(|word| word.trim().to_lowercase());
    Ok(require_defined(value)?.is_true()
        && !matches!(word.as_deref(), Some("n" | "no" | "off" | "0" | "false" | "f")))
}

fn contains_value(
    state: &mut State,
    container: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<bool, Error> {
    let [value] = bind_arguments(arguments, ["value"])?;
    let value = require_defined(value.require_value()?)?;
    if container.as_str().is_some() {
        return Ok(require_string(state, container)?.contains(require_string(state, value)?));
    }
    Ok(collect_iterable(state, container)?.contains(value))
}
