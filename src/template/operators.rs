//! `+`, `-`, `%` and `<` as Python has them, addresses included.

use minijinja::value::Tuple;
use minijinja::{Error, State};

use super::methods::printf::format_printf;
use super::runtime::address::Address;
use super::runtime::containers::create_list;
use super::runtime::errors::{create_error, require_defined};
use super::runtime::numbers::{NumericOperands, build_integer, coerce_operands, get_integer_operand};
use super::runtime::ordering::{compare_operands, create_operand_error};
use super::runtime::traversal::read_items;
use super::runtime::types::{JinjaValue, is_list};

/// Converts the result of a checked operation, which is `None` after an overflow.
fn check_overflow(number: Option<i128>) -> Result<JinjaValue, Error> {
    number.map(build_integer).ok_or_else(|| create_error("the number is too large"))
}

/// Returns `address + sign * number`. `None` unless the operands are an address and an integer.
fn offset_address_operand(
    address: &JinjaValue,
    number: &JinjaValue,
    sign: i128,
) -> Option<Result<JinjaValue, Error>> {
    Some(
        address
            .downcast_object_ref::<Address>()?
            .add_offset(get_integer_operand(number)?.saturating_mul(sign)),
    )
}

pub fn add_values(state: &State, left: &JinjaValue, right: &JinjaValue) -> Result<JinjaValue, Error> {
    match (coerce_operands(left, right)?, left.as_str().zip(right.as_str())) {
        (Some(NumericOperands::Integer(left, right)), _) => check_overflow(left.checked_add(right)),
        (Some(NumericOperands::Float(left, right)), _) => Ok((left + right).into()),
        (_, Some((left, right))) => Ok([left, right].concat().into()),
        _ if is_list(left) && is_list(right) && left.is_tuple() == right.is_tuple() => {
            let items = [read_items(state, left)?, read_items(state, right)?].concat();
            Ok(if left.is_tuple() { Tuple::from(items).into() } else { create_list(items) })
        }
        _ => offset_address_operand(left, right, 1)
            .unwrap_or_else(|| Err(create_operand_error("+", left, right))),
    }
}

pub fn subtract_values(left: &JinjaValue, right: &JinjaValue) -> Result<JinjaValue, Error> {
    match coerce_operands(left, right)? {
        Some(NumericOperands::Integer(left, right)) => check_overflow(left.checked_sub(right)),
        Some(NumericOperands::Float(left, right)) => Ok((left - right).into()),
        None => offset_address_operand(left, right, -1)
            .unwrap_or_else(|| Err(create_operand_error("-", left, right))),
    }
}

/// The result has the divisor's sign. On text, this formats.
pub fn compute_remainder(
    state: &mut State,
    left: &JinjaValue,
    right: &JinjaValue,
) -> Result<JinjaValue, Error> {
    if left.as_str().is_some() {
        return format_printf(state, left, right);
    }
    match coerce_operands(left, right)? {
        Some(NumericOperands::Integer(_, 0) | NumericOperands::Float(_, 0.0)) => {
            Err(create_error("division by zero"))
        }
        Some(NumericOperands::Integer(left, right)) => {
            let remainder = left.checked_rem_euclid(right);
            check_overflow(
                remainder
                    .map(|remainder| if remainder != 0 && right < 0 { remainder + right } else { remainder }),
            )
        }
        Some(NumericOperands::Float(left, right)) => {
            let remainder = left % right;
            Ok((if remainder != 0.0 && (remainder < 0.0) != (right < 0.0) {
                remainder + right
            } else {
                remainder
            })
            .into())
        }
        None => Err(create_operand_error("%", left, right)),
    }
}

/// Returns `operand` of the comparison at source `offset`, after checking its type against the previous
/// operand. `operator` is `<` for any ordering, `in` for membership, and empty for no check.
pub fn check_operand(
    state: &mut State,
    operand: JinjaValue,
    offset: usize,
    operator: &str,
) -> Result<JinjaValue, Error> {
    let key = format!("{}:{offset}", state.name());
    let previous = state.set_temp(&key, operand.clone()).unwrap_or_default();
    match operator {
        "<" => compare_operands(&previous, &operand).map(|_| operand),
        "in" if operand.is_none()
            || (operand.as_str().is_some() && require_defined(&previous)?.as_str().is_none()) =>
        {
            Err(create_operand_error("`in`", &previous, &operand))
        }
        _ => Ok(operand),
    }
}
