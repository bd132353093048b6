//! Python's numeric conversions. A boolean is the integer 0 or 1.

use minijinja::Error;
use minijinja::value::ValueKind;

use super::errors::{create_error, require_defined};
use super::types::JinjaValue;
use crate::value::python;

/// A number, with a boolean as 0 or 1.
pub fn require_number(value: &JinjaValue) -> Result<JinjaValue, Error> {
    match require_defined(value)?.kind() {
        ValueKind::Number => Ok(value.clone()),
        ValueKind::Bool => Ok(i64::from(value.is_true()).into()),
        kind => Err(create_error(format!("expected a number, got {kind}"))),
    }
}

/// Narrows `integer`, since the engine's operators expect the smallest type that holds it.
pub fn build_integer(integer: i128) -> JinjaValue {
    i64::try_from(integer).map_or_else(|_| integer.into(), JinjaValue::from)
}

/// `int(number)`.
pub fn truncate_float(number: f64) -> Result<JinjaValue, Error> {
    if number.is_nan() || number.abs() >= i128::MAX as f64 {
        return Err(create_error(format!(
            "cannot convert {} to a 128-bit integer",
            python::format_float(number)
        )));
    }
    Ok(build_integer(number as i128))
}

pub enum NumericOperands {
    Integer(i128, i128),
    Float(f64, f64),
}

pub fn get_integer_operand(value: &JinjaValue) -> Option<i128> {
    match value.kind() {
        ValueKind::Bool => Some(value.is_true().into()),
        _ => value.is_integer().then(|| value.clone().try_into().ok()).flatten(),
    }
}

pub fn coerce_operands(left: &JinjaValue, right: &JinjaValue) -> Result<Option<NumericOperands>, Error> {
    let get_float_operand = |value: &JinjaValue| match get_integer_operand(value) {
        Some(number) => Some(number as f64),
        None => value.is_number().then(|| value.clone().try_into().ok()).flatten(),
    };
    Ok(match (get_integer_operand(require_defined(left)?), get_integer_operand(require_defined(right)?)) {
        (Some(left), Some(right)) => Some(NumericOperands::Integer(left, right)),
        _ => get_float_operand(left)
            .zip(get_float_operand(right))
            .map(|(left, right)| NumericOperands::Float(left, right)),
    })
}
