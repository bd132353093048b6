//! Jinja2's tests.

use std::cmp::Ordering;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State, tests};

use crate::template::methods::strings::call_string_method;
use crate::template::operators::compute_remainder;
use crate::template::runtime::arguments::{bind_arguments, register_test};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::numbers::require_number;
use crate::template::runtime::ordering::compare_values;
use crate::template::runtime::strings::{charge_bytes, convert_to_string};
use crate::template::runtime::traversal::{
    check_fully_defined, check_printable, collect_items, require_hashable,
};
use crate::template::runtime::types::JinjaValue;

type TypeTest = fn(&JinjaValue) -> bool;
type OrderTest = fn(Ordering) -> bool;

const TYPE_TESTS: [(&str, TypeTest); 3] = [
    ("number", |value| require_number(value).is_ok()),
    ("sequence", |value| value.is_undefined() || value.len().is_some()),
    ("iterable", |value| !value.is_none() && value.try_iter().is_ok()),
];
const ORDER_TESTS: [(&[&str], OrderTest); 4] = [
    (&["<", "lt", "lessthan"], Ordering::is_lt),
    (&["<=", "le"], Ordering::is_le),
    (&[">", "gt", "greaterthan"], Ordering::is_gt),
    (&[">=", "ge"], Ordering::is_ge),
];

pub fn register_tests(environment: &mut Environment) {
    for (name, test) in TYPE_TESTS {
        register_test(environment, name, move |_, value, arguments| {
            let [] = bind_arguments(arguments, [])?;
            Ok(test(value))
        });
    }
    for (names, test) in ORDER_TESTS {
        for name in names {
            register_test(environment, name, move |state, value, arguments| {
                let [other] = bind_arguments(arguments, ["other"])?;
                check_printable(state, value)?;
                compare_values(state, value, other.require_value()?).map(test)
            });
        }
    }
    for (name, method) in [("lower", "islower"), ("upper", "isupper")] {
        register_test(environment, name, move |state, value, arguments| {
            let string = convert_to_string(state, value)?;
            Ok(call_string_method(state, &string, method, arguments)?.is_true())
        });
    }
    for (name, expected) in [("even", 0), ("odd", 1)] {
        register_test(environment, name, move |state, value, arguments| {
            let [] = bind_arguments(arguments, [])?;
            Ok(compute_remainder(state, &require_number(value)?, &2.into())? == expected.into())
        });
    }
    register_test(environment, "divisibleby", |state, value, arguments| {
        let [divisor] = bind_arguments(arguments, ["num"])?;
        Ok(!compute_remainder(state, &require_number(value)?, divisor.require_value()?)?.is_true())
    });
    register_test(environment, "sameas", |_, value, arguments| {
        let [other] = bind_arguments(arguments, ["other"])?;
        Ok(!value.is_undefined() && tests::is_sameas(value, other.require_value()?))
    });
    register_test(environment, "in", is_member);
}

fn is_member(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<bool, Error> {
    let [container] = bind_arguments(arguments, ["seq"])?;
    let container = container.require_value()?;
    check_fully_defined(state, value.clone())?;
    if let Some(string) = container.as_str() {
        charge_bytes(state, string.len())?;
        let create_type_error =
            || create_error(format!("a string cannot contain a value of type {}", value.kind()));
        return Ok(string.contains(value.as_str().ok_or_else(create_type_error)?));
    }
    if container.kind() == ValueKind::Map {
        require_hashable(value)?;
        return Ok(!container.get_item(value)?.is_undefined());
    }
    Ok(collect_items(state, container)?.contains(value))
}
