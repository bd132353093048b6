//! Filters that merge dicts, or convert between dicts and lists.

use minijinja::value::{Tuple, ValueKind};
use minijinja::{Environment, Error, State};

use super::lists::{ValueSet, flatten_items};
use crate::template::filters::operands::{collect_list, format_value};
use crate::template::runtime::arguments::{bind_arguments, register_filter, split_arguments};
use crate::template::runtime::containers::{create_dict, create_list};
use crate::template::runtime::errors::{build_type_error, check_not_null, create_error, require_defined};
use crate::template::runtime::traversal::{read_entries, read_items, require_hashable};
use crate::template::runtime::types::{Entries, JinjaValue, is_list};

const LIST_MERGE_MODES: [&str; 6] = ["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"];

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "combine", combine_dicts);
    register_filter(environment, "dict2items", convert_dict_to_items);
    register_filter(environment, "items2dict", convert_items_to_dict);
    register_filter(environment, "rekey_on_member", rekey_on_member);
    register_filter(environment, "subelements", pair_subelements);
    register_filter(environment, "extract", extract_value);
    register_filter(environment, "key_value_list", format_key_value_list);
    register_filter(environment, "oo_dict_to_keqv_list", format_key_value_list);
}

fn combine_dicts(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (positional, _) = split_arguments(arguments);
    let [recursive, list_merge] =
        bind_arguments(&arguments[positional.len()..], ["recursive", "list_merge"])?;
    let list_merge = list_merge.get_string()?.unwrap_or("replace");
    if !LIST_MERGE_MODES.contains(&list_merge) {
        return Err(create_error(format!(
            "`list_merge` is `{list_merge}`; expected {}",
            LIST_MERGE_MODES.join(", ")
        )));
    }
    let operands = create_list(std::iter::once(value).chain(positional).cloned());
    let mut merged = Entries::default();
    // Ansible folds from the right, which matters when a key has different types in three dicts.
    for operand in flatten_items(state, collect_list(state, &operands)?, 1, true)?.iter().rev() {
        merged = merge_entries(
            state,
            read_entries(state, operand)?,
            merged,
            recursive.get_bool(false),
            list_merge,
        )?;
    }
    Ok(create_dict(merged))
}

fn merge_entries(
    state: &State,
    mut base: Entries,
    overrides: Entries,
    is_recursive: bool,
    list_merge: &str,
) -> Result<Entries, Error> {
    // Ansible does not merge equal dicts, so their lists are not repeated.
    if base == overrides {
        return Ok(overrides);
    }
    state.consume_fuel(overrides.len() as u64 / 2)?;
    for (key, new) in overrides {
        let merged = match base.get(&key) {
            Some(old) if is_recursive && [old, &new].iter().all(|value| value.kind() == ValueKind::Map) => {
                let (old, new) = (read_entries(state, old)?, read_entries(state, &new)?);
                create_dict(merge_entries(state, old, new, is_recursive, list_merge)?)
            }
            Some(old) if list_merge != "replace" && [old, &new].into_iter().all(is_list) => create_list(
                merge_lists(state, read_items(state, old)?, read_items(state, &new)?, list_merge)?,
            ),
            _ => new,
        };
        base.insert(key, merged);
    }
    Ok(base)
}

fn merge_lists(
    state: &State,
    mut old: Vec<JinjaValue>,
    new: Vec<JinjaValue>,
    list_merge: &str,
) -> Result<Vec<JinjaValue>, Error> {
    if list_merge.ends_with("_rp") {
        old = ValueSet::from_items(state, &new)?.select_items(state, &old, false)?;
    }
    Ok(match list_merge {
        "keep" => old,
        "append" | "append_rp" => [old, new].concat(),
        _ => [new, old].concat(),
    })
}

fn require_dict_key(key: JinjaValue) -> Result<JinjaValue, Error> {
    require_hashable(require_defined(&key)?)?;
    Ok(key)
}

fn bind_item_keys(arguments: &[JinjaValue]) -> Result<[JinjaValue; 2], Error> {
    let [key_name, value_name] = bind_arguments(arguments, ["key_name", "value_name"])?;
    Ok([
        require_dict_key(key_name.get_value().cloned().unwrap_or("key".into()))?,
        require_dict_key(value_name.get_value().cloned().unwrap_or("value".into()))?,
    ])
}

fn find_member(item: &JinjaValue, key: &JinjaValue) -> Result<Option<JinjaValue>, Error> {
    let dict = require_defined(item)?.as_object().filter(|_| item.kind() == ValueKind::Map);
    Ok(dict.ok_or_else(|| build_type_error("a dict as item", item))?.get_value(key))
}

fn require_member(item: &JinjaValue, key: &JinjaValue) -> Result<JinjaValue, Error> {
    find_member(item, key)?.ok_or_else(|| create_error(format!("an item lacks the key `{key}`")))
}

/// The values of a dict, or the items of a list.
fn collect_members(state: &State, value: &JinjaValue) -> Result<Vec<JinjaValue>, Error> {
    match value.kind() {
        ValueKind::Map => Ok(read_entries(state, value)?.into_values().collect()),
        _ => collect_list(state, value),
    }
}

fn convert_dict_to_items(
    state: &mut State,
    dict: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let names = bind_item_keys(arguments)?;
    let build_item = |(key, value)| create_dict(names.clone().into_iter().zip([key, value]));
    let entries = read_entries(state, dict)?;
    state.consume_fuel(2 * entries.len() as u64)?;
    Ok(create_list(entries.into_iter().map(build_item)))
}

fn convert_items_to_dict(
    state: &mut State,
    list: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [key_name, value_name] = bind_item_keys(arguments)?;
    let mut dict = Entries::default();
    for item in collect_list(state, list)? {
        dict.insert(
            require_dict_key(require_member(&item, &key_name)?)?,
            require_member(&item, &value_name)?,
        );
    }
    Ok(create_dict(dict))
}

fn rekey_on_member(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [key, duplicates] = bind_arguments(arguments, ["key", "duplicates"])?;
    let key = require_dict_key(key.require_value()?.clone())?;
    let allows_duplicates = match duplicates.get_string()?.unwrap_or("error") {
        "error" => false,
        "overwrite" => true,
        other => return Err(create_error(format!("`duplicates` is `{other}`; expected error or overwrite"))),
    };
    let mut dict = Entries::default();
    for item in collect_members(state, value)? {
        let new_key = require_dict_key(require_member(&item, &key)?)?;
        if dict.insert(new_key.clone(), item).is_some() && !allows_duplicates {
            return Err(create_error(format!("several items have the `{key}` value `{new_key}`")));
        }
    }
    Ok(create_dict(dict))
}

fn pair_subelements(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [path, skip_missing] = bind_arguments(arguments, ["subelements", "skip_missing"])?;
    let keys = match path.require_value()?.as_str() {
        Some(path) => path.split('.').map(JinjaValue::from).collect(),
        None => collect_list(state, path.require_value()?)?,
    };
    let mut pairs = Vec::new();
    'elements: for element in collect_members(state, value)? {
        let mut member = element.clone();
        for key in &keys {
            if skip_missing.get_bool(false) && find_member(&member, key)?.is_none() {
                continue 'elements;
            }
            member = require_member(&member, key)?;
        }
        for subelement in collect_list(state, &member)? {
            pairs.push(Tuple::from(vec![element.clone(), subelement]).into());
        }
    }
    Ok(create_list(pairs))
}

/// `container[key]`, then each of `morekeys`. A missing key gives an undefined value.
fn extract_value(state: &mut State, key: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [container, morekeys] = bind_arguments(arguments, ["container", "morekeys"])?;
    let more_keys = match morekeys.get_non_null() {
        Some(keys) if is_list(keys) => collect_list(state, keys)?,
        single_key => single_key.into_iter().cloned().collect(),
    };
    let mut value = require_defined(container.require_value()?)?.clone();
    for key in std::iter::once(key).chain(&more_keys) {
        if !value.is_undefined() {
            value = value.get_item(require_defined(key)?)?;
        }
    }
    Ok(value)
}

/// `key=value` for each entry, sorted, with booleans as Kubernetes spells them.
fn format_key_value_list(
    state: &mut State,
    dict: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    let mut entries = read_entries(state, dict)?;
    entries.sort_keys();
    let mut pairs = Vec::new();
    for (key, value) in entries {
        check_not_null(state, &value)?;
        let formatted = format_value(state, &value)?;
        let formatted = if value.kind() == ValueKind::Bool { formatted.to_lowercase() } else { formatted };
        pairs.push(format!("{key}={formatted}").into());
    }
    Ok(create_list(pairs))
}
