//! Python's ordering, in which values of different types are not comparable.

use std::cmp::Ordering;

use minijinja::{Error, State};

use super::address::Address;
use super::dates::DateValue;
use super::errors::create_error;
use super::numbers::{NumericOperands, coerce_operands};
use super::traversal::read_items;
use super::types::{JinjaValue, is_list};

pub fn create_operand_error(operator: &str, left: &JinjaValue, right: &JinjaValue) -> Error {
    create_error(format!("cannot use {operator} on {} and {}", left.kind(), right.kind()))
}

/// -1, 0 or 1. The engine would order any two values, such as `'10'` and `9`.
pub fn compare_operands(left: &JinjaValue, right: &JinjaValue) -> Result<i64, Error> {
    let are_both = |test: fn(&JinjaValue) -> bool| test(left) && test(right);
    let is_comparable = are_both(is_list)
        || are_both(|value| value.as_str().is_some())
        || are_both(|value| value.downcast_object_ref::<Address>().is_some());
    let order = match coerce_operands(left, right)? {
        Some(NumericOperands::Integer(left, right)) => Some(left.cmp(&right)),
        Some(NumericOperands::Float(left, right)) => left.partial_cmp(&right),
        None if let Some(left) = left.downcast_object_ref::<DateValue>() => {
            right.downcast_object_ref().and_then(|right| left.compare_dates(*right))
        }
        None => is_comparable.then(|| left.cmp(right)),
    };
    order.map(|order| order as i64).ok_or_else(|| create_operand_error("< or >", left, right))
}

/// Orders two values as Python's `<` does, so mixed types are an error.
pub fn compare_values(state: &State, left: &JinjaValue, right: &JinjaValue) -> Result<Ordering, Error> {
    if is_list(left) && is_list(right) {
        if left.is_tuple() != right.is_tuple() {
            return Err(create_error("cannot compare a list with a tuple"));
        }
        let (left, right) = (read_items(state, left)?, read_items(state, right)?);
        return match left.iter().zip(&right).find(|(left, right)| left != right) {
            Some((left, right)) => compare_values(state, left, right),
            None => Ok(left.len().cmp(&right.len())),
        };
    }

    compare_operands(left, right).map(|order| order.cmp(&0))
}

/// Sorts pairs of a key and an item by key, as Python's stable `sorted` does.
pub fn sort_by_key<T>(
    state: &State,
    mut pairs: Vec<(JinjaValue, T)>,
    is_reversed: bool,
) -> Result<Vec<(JinjaValue, T)>, Error> {
    // A merge sort, because the standard library's sorts cannot stop at an error.
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    state.consume_fuel(pairs.len() as u64 / 8)?;
    let mut merged = Vec::with_capacity(pairs.len());
    let second_half = pairs.split_off(pairs.len() / 2);
    let mut second_half = sort_by_key(state, second_half, is_reversed)?.into_iter().peekable();
    let precedes = if is_reversed { Ordering::Greater } else { Ordering::Less };
    for pair in sort_by_key(state, pairs, is_reversed)? {
        while let Some((key, _)) = second_half.peek()
            && compare_values(state, key, &pair.0)? == precedes
        {
            merged.extend(second_half.next());
        }
        merged.push(pair);
    }
    merged.extend(second_half);
    Ok(merged)
}
