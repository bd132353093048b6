//! Mutable lists and dicts, with Python's methods.
//!
//! No lock is held while the engine runs, since it may access the same container again.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State};

use super::arguments::{bind_arguments, bind_positional, split_arguments};
use super::errors::{create_error, require_defined, require_valid};
use super::ordering::sort_by_key;
use super::traversal::{
    check_printable, collect_items, collect_pairs, read_entries, read_items, visit_members,
};
use super::types::{Entries, JinjaValue, is_group, is_lazy};
use crate::util::sync::lock_mutex;

#[derive(Debug)]
struct List(Mutex<Vec<JinjaValue>>);

#[derive(Debug)]
struct Dict(Mutex<Entries>);

pub fn create_list(items: impl IntoIterator<Item = JinjaValue>) -> JinjaValue {
    JinjaValue::from_object(List(Mutex::new(items.into_iter().collect())))
}

pub fn create_dict(entries: impl IntoIterator<Item = (JinjaValue, JinjaValue)>) -> JinjaValue {
    JinjaValue::from_object(Dict(Mutex::new(entries.into_iter().collect())))
}

/// Returns a mutable copy of `value` if it is one of MiniJinja's immutable lists or dicts.
pub fn make_mutable(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    if !is_immutable_container(&value) {
        return Ok(value);
    }
    check_storable(state, &value, None)?;
    copy_to_mutable(state, value)
}

pub fn is_mutable_list(value: &JinjaValue) -> bool {
    value.downcast_object_ref::<List>().is_some()
}

/// Whether `value` is a dict, mutable or not, and not another object with attributes.
pub fn is_dict(value: &JinjaValue) -> bool {
    value.downcast_object_ref::<Dict>().is_some()
        || (value.kind() == ValueKind::Map && is_immutable_container(value))
}

fn is_immutable_container(value: &JinjaValue) -> bool {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.downcast_object_ref::<List>().is_none()
                && !value.is_tuple()
                && !is_group(value)
                && !is_lazy(value)
        }
        _ => value.downcast_object_ref::<IndexMap<JinjaValue, JinjaValue>>().is_some(),
    }
}

fn copy_to_mutable(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    if !is_immutable_container(&value) {
        return Ok(value);
    }
    state.consume_fuel(8)?;
    if value.kind() == ValueKind::Map {
        let entries = read_entries(state, &value)?
            .into_iter()
            .map(|(key, value)| Ok((key, copy_to_mutable(state, value)?)));
        return entries.collect::<Result<Vec<_>, _>>().map(create_dict);
    }
    read_items(state, &value)?
        .into_iter()
        .map(|item| copy_to_mutable(state, item))
        .collect::<Result<Vec<_>, _>>()
        .map(create_list)
}

/// Fails if `value` exceeds the nesting limit or contains `container`.
fn check_storable(state: &State, value: &JinjaValue, container: Option<*const ()>) -> Result<(), Error> {
    visit_members(state, value, 0, &|member| {
        let as_list = member.downcast_object_ref::<List>().map(|list| std::ptr::from_ref(list).cast());
        let as_dict = member.downcast_object_ref::<Dict>().map(|dict| std::ptr::from_ref(dict).cast());
        if container.is_some() && as_list.or(as_dict) == container {
            return Err(create_error("a list or dict cannot contain itself"));
        }
        Ok(())
    })
}

/// Checks a value that was assigned to an attribute of a namespace. A loop can nest tuples,
/// namespaces and lazy sequences through it; lists and dicts check what they store themselves.
pub fn check_attribute(state: &State, value: JinjaValue) -> Result<JinjaValue, Error> {
    if value.downcast_object_ref::<List>().is_some() || value.downcast_object_ref::<Dict>().is_some() {
        return Ok(value);
    }
    if value.as_object().is_some() {
        check_storable(state, &value, None)?;
    }
    copy_to_mutable(state, value)
}

/// The unwind payload of [`check_stack`].
pub struct StackExhausted;

/// Unwinds to the start of the expansion if the stack is nearly full. The engine compares and hashes
/// nested values recursively, and has no way to return an error from there.
fn check_stack() {
    if stacker::remaining_stack().is_some_and(|bytes| bytes < 64 << 10) {
        std::panic::resume_unwind(Box::new(StackExhausted));
    }
}

// Appending to the innermost list in a loop nests lists to any depth, and dropping them recurses.
impl Drop for List {
    fn drop(&mut self) {
        crate::util::stack::grow_stack_if_needed(|| lock_mutex(&self.0).clear());
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        crate::util::stack::grow_stack_if_needed(|| lock_mutex(&self.0).clear());
    }
}

fn prepare_member<T>(state: &State, container: &Arc<T>, value: JinjaValue) -> Result<JinjaValue, Error> {
    check_storable(state, &value, Some(Arc::as_ptr(container).cast()))?;
    copy_to_mutable(state, value)
}

/// Converts a negative `index`, which counts from the end, to an offset from the start.
fn resolve_negative_index(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        lock_mutex(&self.0).get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        check_stack();
        Enumerator::Seq(lock_mutex(&self.0).len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        name: &str,
        arguments: &[JinjaValue],
    ) -> Result<JinjaValue, Error> {
        let receiver = JinjaValue::from_dyn_object(self.clone());
        let length = lock_mutex(&self.0).len();
        match name {
            "append" => {
                let (item,) = from_args(arguments)?;
                let item = prepare_member(state, self, item)?;
                lock_mutex(&self.0).push(item);
            }
            "extend" => {
                let (additions,): (&JinjaValue,) = from_args(arguments)?;
                let additions = collect_items(state, require_defined(additions)?)?
                    .into_iter()
                    .map(|item| prepare_member(state, self, item));
                let additions: Vec<_> = additions.collect::<Result<_, _>>()?;
                lock_mutex(&self.0).extend(additions);
            }
            "insert" => {
                let (index, item): (i64, JinjaValue) = from_args(arguments)?;
                let item = prepare_member(state, self, item)?;
                state.consume_fuel(length as u64 / 64)?;
                lock_mutex(&self.0)
                    .insert(resolve_negative_index(index, length).clamp(0, length as i64) as usize, item);
            }
            "pop" => {
                let (index,): (Option<i64>,) = from_args(arguments)?;
                let index = usize::try_from(resolve_negative_index(index.unwrap_or(-1), length)).ok();
                let index = index
                    .filter(|index| *index < length)
                    .ok_or_else(|| create_error("the index of `pop` is out of range"))?;
                state.consume_fuel((length - index) as u64 / 64)?;
                let item = lock_mutex(&self.0).remove(index);
                return require_valid(&item).cloned();
            }
            "remove" => {
                let index = usize::try_from(receiver.call_method(state, "index", arguments)?)?;
                lock_mutex(&self.0).remove(index);
            }
            "sort" => {
                let [key, reverse] = bind_arguments(arguments, ["key", "reverse"])?;
                if key.get_non_null().is_some() || !split_arguments(arguments).0.is_empty() {
                    return Err(create_error("`sort` supports only the keyword argument `reverse`"));
                }
                check_printable(state, &receiver)?;
                let pairs = read_items(state, &receiver)?.into_iter().map(|item| (item, ())).collect();
                let sorted = sort_by_key(state, pairs, reverse.get_bool(false))?;
                *lock_mutex(&self.0) = sorted.into_iter().map(|(item, ())| item).collect();
            }
            "reverse" => {
                let [] = bind_arguments(arguments, [])?;
                state.consume_fuel(length as u64 / 8)?;
                lock_mutex(&self.0).reverse();
            }
            "clear" => {
                let [] = bind_arguments(arguments, [])?;
                lock_mutex(&self.0).clear();
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        }
        Ok(().into())
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        // Hashing a container would visit it, and it may be this one.
        if matches!(key.kind(), ValueKind::Map) { None } else { lock_mutex(&self.0).get(key).cloned() }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        check_stack();
        Enumerator::Values(lock_mutex(&self.0).keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(lock_mutex(&self.0).len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        name: &str,
        arguments: &[JinjaValue],
    ) -> Result<JinjaValue, Error> {
        let insert_entry = |state: &State, key: JinjaValue, value: JinjaValue| {
            if key.as_object().is_some() && key.kind() != ValueKind::Plain && !key.is_tuple() {
                return Err(create_error("a list or dict cannot be a key"));
            }
            let value = prepare_member(state, self, value)?;
            lock_mutex(&self.0).insert(key, value.clone());
            Ok(value)
        };
        match name {
            "update" => {
                for additions in arguments {
                    let additions = collect_pairs(state, additions)?;
                    for (key, value) in additions {
                        insert_entry(state, key, value)?;
                    }
                }
            }
            "setdefault" => {
                let (key, default): (JinjaValue, Option<JinjaValue>) = from_args(arguments)?;
                return self.get_value(&key).map_or_else(
                    || insert_entry(state, key, default.unwrap_or(().into())),
                    |value| require_valid(&value).cloned(),
                );
            }
            "pop" => {
                let [key, default] = bind_positional(arguments, ["key", "default"])?;
                let key = key.require_value()?;
                state.consume_fuel(self.enumerator_len().unwrap_or(0) as u64 / 8)?;
                let removed = self.get_value(key).and_then(|_| lock_mutex(&self.0).shift_remove(key));
                removed.as_ref().map(require_valid).transpose()?;
                return removed
                    .or(default.get_value().cloned())
                    .ok_or_else(|| create_error(format!("the dict has no key {key:?}")));
            }
            "clear" => {
                let [] = bind_arguments(arguments, [])?;
                lock_mutex(&self.0).clear();
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        }
        Ok(().into())
    }
}
