//! Iteration over lists and dicts within the limits, and the checks for undefined values.

use minijinja::value::ValueKind;
use minijinja::{Error, State, filters};

use super::errors::{build_type_error, create_error, create_limit_error, require_defined, require_valid};
use super::types::{Entries, JinjaValue, is_lazy, is_strict};
use crate::util::limits;

/// Returns the items of the iterable `value`, and charges fuel for them.
pub fn read_items(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    let items = require_defined(value)?.try_iter()?.checked().take(limits::MAX_NODE_VALUES + 1);
    let items: Vec<_> = items.collect::<Result<_, _>>()?;
    if items.len() > limits::MAX_NODE_VALUES {
        return Err(create_limit_error(limits::MAX_NODE_VALUES, "items in a list"));
    }
    state.consume_fuel(items.len() as u64 / 8)?;
    Ok(items)
}

/// Returns the entries of the dict `value`, and charges fuel for them.
pub fn read_entries(state: &State, value: &JinjaValue) -> Result<Entries, Error> {
    let pairs = match require_defined(value)?.as_object() {
        Some(object) if value.kind() == ValueKind::Map => object.try_iter_pairs(),
        _ => None,
    };
    let entries: Entries = pairs.ok_or_else(|| build_type_error("a dict", value))?.collect();
    state.consume_fuel(entries.len() as u64 / 2)?;
    Ok(entries)
}

/// Calls `visit` on `value` and its nested members. Each costs fuel, even if it is shared.
pub fn visit_members(
    state: &State,
    value: &JinjaValue,
    depth: usize,
    visit: &impl Fn(&JinjaValue) -> Result<(), Error>,
) -> Result<(), Error> {
    state.consume_fuel(1 + value.as_str().map_or(0, str::len) as u64 / 64)?;
    visit(value)?;
    let members = value.as_object().filter(|_| !is_lazy(value));
    if members.is_some() && depth == limits::MAX_NESTING_DEPTH {
        return Err(create_limit_error(limits::MAX_NESTING_DEPTH, "levels of nesting"));
    }
    let members = members.and_then(|object| object.try_iter_pairs()).into_iter().flatten();
    members.into_iter().try_for_each(|(_, member)| visit_members(state, &member, depth + 1, visit))
}

/// Refuses a container that is too large to write or, in a strict template, has an undefined member.
pub fn check_printable(state: &State, value: &JinjaValue) -> Result<(), Error> {
    if value.as_object().is_none() {
        return Ok(());
    }
    visit_members(state, value, 0, &|member| {
        if is_strict(state) {
            require_defined(member)?;
        }
        require_valid(member)?;
        Ok(())
    })
}

/// `list(value)`. An undefined value has no items, or is an error in a strict template.
pub fn collect_items(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    match value.kind() {
        ValueKind::Undefined => check_defined(state, value.clone()).map(|_| Vec::new()),
        ValueKind::None => {
            Err(create_error("null is not iterable; `| default([], true)` makes it an empty list"))
        }
        _ => read_items(state, value),
    }
}

/// The entries of a dict, or of a list of pairs.
pub fn collect_pairs(state: &State, value: &JinjaValue) -> Result<Entries, Error> {
    if value.kind() == ValueKind::Map {
        return read_entries(state, value);
    }
    let convert_pair = |pair: JinjaValue| match <[JinjaValue; 2]>::try_from(read_items(state, &pair)?) {
        Ok([key, value]) => require_hashable(&key).map(|()| (key, value)),
        Err(_) => Err(create_error("each item must be a key and a value")),
    };
    collect_items(state, require_defined(value)?)?.into_iter().map(convert_pair).collect()
}

/// Refuses an undefined value in a strict template, but not the empty result of `a if b`.
pub fn check_defined(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    if value.is_undefined() {
        filters::string(state, &value)?;
    }
    Ok(value)
}

/// Like [`check_defined`], for the members too.
pub fn check_fully_defined(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    check_printable(state, &value)?;
    check_defined(state, value)
}

pub fn require_iterable(value: JinjaValue) -> Result<JinjaValue, Error> {
    if value.is_none() {
        return Err(create_error("cannot loop over null; `| default([], true)` makes it an empty list"));
    }
    Ok(value)
}

/// Refuses a list or dict, which Python cannot hash.
pub fn require_hashable(value: &JinjaValue) -> Result<(), Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Map if !value.is_tuple() => {
            Err(create_error(format!("a {} is not hashable", value.kind())))
        }
        _ => Ok(()),
    }
}
