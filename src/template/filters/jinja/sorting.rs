//! Filters that compare items: `sort`, `dictsort`, `groupby`, `unique`, `min` and `max`.

use std::cmp::Ordering;

use minijinja::value::Tuple;
use minijinja::{Environment, Error, State};

use super::attributes::AttributePath;
use crate::template::runtime::arguments::{bind_arguments, register_filter};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::ordering::{compare_values, sort_by_key};
use crate::template::runtime::traversal::{check_printable, collect_items, read_entries, require_hashable};
use crate::template::runtime::types::{Entries, GroupTuple, JinjaValue};

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "sort", sort_items);
    register_filter(environment, "dictsort", sort_entries);
    register_filter(environment, "groupby", group_items);
    register_filter(environment, "unique", remove_duplicates);
    for (name, order) in [("min", Ordering::Less), ("max", Ordering::Greater)] {
        register_filter(environment, name, move |state, value, arguments| {
            find_extreme(state, value, arguments, order)
        });
    }
}

/// The comparison key of `value`. Its size is charged here, since comparisons are not.
fn build_key(state: &State, value: JinjaValue, is_case_sensitive: bool) -> Result<JinjaValue, Error> {
    check_printable(state, &value)?;
    state.consume_fuel(value.as_str().map_or(0, str::len) as u64 / 64)?;
    Ok(match value.as_str() {
        Some(string) if !is_case_sensitive => string.to_lowercase().into(),
        _ => value,
    })
}

/// Each item of `value` with its key, for the parameters `case_sensitive` and `attribute`.
fn collect_keyed_items(
    state: &State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<Vec<(JinjaValue, JinjaValue)>, Error> {
    let [case_sensitive, attribute] = bind_arguments(arguments, ["case_sensitive", "attribute"])?;
    let path = AttributePath::parse(attribute.get_non_null());
    let add_key = |item: JinjaValue| {
        let key = path.require_value(state, &item, None)?;
        Ok((build_key(state, key, case_sensitive.get_bool(false))?, item))
    };
    collect_items(state, value)?.into_iter().map(add_key).collect()
}

fn sort_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [reverse, case_sensitive, attribute] =
        bind_arguments(arguments, ["reverse", "case_sensitive", "attribute"])?;
    let paths = match attribute.get_value().and_then(JinjaValue::as_str) {
        Some(paths) => paths.split(',').map(|path| AttributePath::parse(Some(&path.into()))).collect(),
        None => vec![AttributePath::parse(attribute.get_non_null())],
    };
    let mut pairs = Vec::new();
    for item in collect_items(state, value)? {
        let mut keys = Vec::new();
        for path in &paths {
            let key = path.require_value(state, &item, None)?;
            keys.push(build_key(state, key, case_sensitive.get_bool(false))?);
        }
        pairs.push((JinjaValue::from(keys), item));
    }
    Ok(sort_by_key(state, pairs, reverse.get_bool(false))?.into_iter().map(|(_, item)| item).collect())
}

fn sort_entries(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [case_sensitive, by, reverse] = bind_arguments(arguments, ["case_sensitive", "by", "reverse"])?;
    let key_index = match by.get_value().map(JinjaValue::as_str) {
        None | Some(Some("key")) => 0,
        Some(Some("value")) => 1,
        _ => return Err(create_error("the argument `by` must be 'key' or 'value'")),
    };
    let mut pairs = Vec::new();
    for (key, member) in read_entries(state, value)? {
        let entry = [key, member];
        let key = build_key(state, entry[key_index].clone(), case_sensitive.get_bool(false))?;
        pairs.push((key, JinjaValue::from(Tuple::from(entry))));
    }
    Ok(sort_by_key(state, pairs, reverse.get_bool(false))?.into_iter().map(|(_, entry)| entry).collect())
}

fn group_items(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [attribute, default, case_sensitive] =
        bind_arguments(arguments, ["attribute", "default", "case_sensitive"])?;
    attribute.require_value()?;
    // The result is nested deeper than `value`.
    check_printable(state, value)?;
    let path = AttributePath::parse(attribute.get_non_null());
    let mut pairs = Vec::new();
    for item in collect_items(state, value)? {
        let grouper = path.require_value(state, &item, default.get_non_null())?;
        pairs.push((build_key(state, grouper.clone(), case_sensitive.get_bool(false))?, (grouper, item)));
    }
    let pairs = sort_by_key(state, pairs, false)?;
    let build_group = |members: &[(JinjaValue, (JinjaValue, JinjaValue))]| {
        let (_, (grouper, _)) = &members[0];
        let list = members.iter().map(|(_, (_, item))| item.clone()).collect();
        JinjaValue::from_object(GroupTuple { grouper: grouper.clone(), list })
    };
    Ok(pairs.chunk_by(|left, right| left.0 == right.0).map(build_group).collect())
}

fn remove_duplicates(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let mut items_by_key = Entries::default();
    let mut unhashable_keys = Vec::new();
    for (key, item) in collect_keyed_items(state, value, arguments)? {
        // Jinja2 refuses lists and dicts, and Ansible compares them. Equal dicts may hash differently.
        let key = if require_hashable(&key).is_ok() {
            key
        } else {
            state.consume_fuel(unhashable_keys.len() as u64 / 8)?;
            let index = unhashable_keys.iter().position(|other_key| *other_key == key).unwrap_or_else(|| {
                unhashable_keys.push(key);
                unhashable_keys.len() - 1
            });
            unhashable_keys[index].clone()
        };
        items_by_key.entry(key).or_insert(item);
    }
    Ok(items_by_key.into_values().collect())
}

/// The first item whose key has `order` against all others, or undefined if there are no items.
fn find_extreme(
    state: &State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
    order: Ordering,
) -> Result<JinjaValue, Error> {
    let mut pairs = collect_keyed_items(state, value, arguments)?.into_iter();
    let Some(mut extreme) = pairs.next() else { return Ok(JinjaValue::UNDEFINED) };
    for pair in pairs {
        if compare_values(state, &pair.0, &extreme.0)? == order {
            extreme = pair;
        }
    }
    Ok(extreme.1)
}
