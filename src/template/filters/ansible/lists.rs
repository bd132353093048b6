//! Set operations, flattening, zipping and combinatorics on lists.

use foldhash::HashSet;
use minijinja::value::Tuple;
use minijinja::{Environment, Error, State};

use crate::template::filters::operands::collect_iterable;
use crate::template::runtime::arguments::{
    Argument, bind_arguments, register_filter, register_test, split_arguments,
};
use crate::template::runtime::containers::create_list;
use crate::template::runtime::errors::create_error;
use crate::template::runtime::traversal::read_items;
use crate::template::runtime::types::{JinjaValue, is_list};

/// Whether an item belongs to the result, given whether the left and right operands contain it.
type SetOperation = fn(bool, bool) -> bool;

pub fn register_filters(environment: &mut Environment) {
    let operations: [(_, SetOperation); 4] = [
        ("union", |_, _| true),
        ("intersect", |left, right| left && right),
        ("difference", |_, right| !right),
        ("symmetric_difference", |left, right| left != right),
    ];
    for (name, operation) in operations {
        register_filter(environment, name, move |state, left, arguments| {
            apply_set_operation(state, left, arguments, operation).map(create_list)
        });
    }
    let (extra_left, extra_right): (SetOperation, SetOperation) = (|_, right| !right, |left, _| !left);
    for (name, operation) in [
        ("subset", extra_left),
        ("issubset", extra_left),
        ("superset", extra_right),
        ("issuperset", extra_right),
    ] {
        register_test(environment, name, move |state, left, arguments| {
            Ok(apply_set_operation(state, left, arguments, operation)?.is_empty())
        });
    }
    register_filter(environment, "flatten", |state, list, arguments| {
        let [levels, skip_nulls] = bind_arguments(arguments, ["levels", "skip_nulls"])?;
        let levels = levels.get_integer()?.unwrap_or(i64::MAX);
        flatten_items(state, collect_iterable(state, list)?, levels, skip_nulls.get_bool(true))
            .map(create_list)
    });
    register_filter(environment, "zip", zip_shortest);
    register_filter(environment, "zip_longest", zip_longest);
    register_filter(environment, "product", build_product);
    register_filter(environment, "permutations", build_permutations);
    register_filter(environment, "combinations", build_combinations);
}

/// A set of values by Python's equality. Equal dicts may hash differently, so containers are not hashed.
#[derive(Default)]
pub struct ValueSet {
    scalars: HashSet<JinjaValue>,
    containers: Vec<JinjaValue>,
}

impl ValueSet {
    pub fn from_items(state: &State, items: &[JinjaValue]) -> Result<Self, Error> {
        let mut set = Self::default();
        for item in items {
            set.insert_item(state, item)?;
        }
        Ok(set)
    }

    /// Returns whether `item` was new.
    fn insert_item(&mut self, state: &State, item: &JinjaValue) -> Result<bool, Error> {
        if self.contains_item(state, item)? {
            return Ok(false);
        }
        if item.as_object().is_some() {
            self.containers.push(item.clone());
        } else {
            self.scalars.insert(item.clone());
        }
        Ok(true)
    }

    fn contains_item(&self, state: &State, item: &JinjaValue) -> Result<bool, Error> {
        if item.as_object().is_none() {
            return Ok(self.scalars.contains(item));
        }
        state.consume_fuel(self.containers.len() as u64 / 8)?;
        Ok(self.containers.contains(item))
    }

    /// The `items` whose membership in the set equals `is_member`.
    pub fn select_items(
        &self,
        state: &State,
        items: &[JinjaValue],
        is_member: bool,
    ) -> Result<Vec<JinjaValue>, Error> {
        let mut selected = Vec::new();
        for item in items {
            if self.contains_item(state, item)? == is_member {
                selected.push(item.clone());
            }
        }
        Ok(selected)
    }
}

/// Ansible's order depends on Python's hash seed. Here items keep the order of their first occurrence.
fn apply_set_operation(
    state: &State,
    left: &JinjaValue,
    arguments: &[JinjaValue],
    operation: SetOperation,
) -> Result<Vec<JinjaValue>, Error> {
    let [right] = bind_arguments(arguments, ["b"])?;
    let left_items = collect_iterable(state, left)?;
    let right_items = collect_iterable(state, right.require_value()?)?;
    let right_set = ValueSet::from_items(state, &right_items)?;
    let mut visited = ValueSet::default();
    let mut result = Vec::new();
    for (index, item) in left_items.iter().chain(&right_items).enumerate() {
        let is_in_left = index < left_items.len();
        if visited.insert_item(state, item)? && operation(is_in_left, right_set.contains_item(state, item)?) {
            result.push(item.clone());
        }
    }
    Ok(result)
}

/// The caller has bounded the depth of `items`.
pub fn flatten_items(
    state: &State,
    items: Vec<JinjaValue>,
    levels: i64,
    skip_nulls: bool,
) -> Result<Vec<JinjaValue>, Error> {
    let mut flattened = Vec::new();
    for item in items {
        if is_list(&item) && levels > 0 {
            flattened.extend(flatten_items(state, read_items(state, &item)?, levels - 1, skip_nulls)?);
        } else if !(skip_nulls && (item.is_none() || matches!(item.as_str(), Some("None" | "null")))) {
            flattened.push(item);
        }
    }
    Ok(flattened)
}

/// The items of `first` and of each positional argument, and the keyword argument `keyword`.
fn collect_operands(
    state: &State,
    first: &JinjaValue,
    arguments: &[JinjaValue],
    keyword: &'static str,
) -> Result<(Vec<Vec<JinjaValue>>, Argument), Error> {
    let (positional, _) = split_arguments(arguments);
    let [option] = bind_arguments(&arguments[positional.len()..], [keyword])?;
    let operands = std::iter::once(first).chain(positional).map(|list| collect_iterable(state, list));
    Ok((operands.collect::<Result<_, _>>()?, option))
}

fn zip_shortest(
    state: &mut State,
    first: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (columns, strict) = collect_operands(state, first, arguments, "strict")?;
    let row_count = columns.iter().map(Vec::len).min().unwrap_or(0);
    if strict.get_bool(false) && columns.iter().any(|column| column.len() != row_count) {
        return Err(create_error("`strict` is true, but the lists differ in length"));
    }
    zip_columns(state, &columns, row_count, &().into())
}

fn zip_longest(state: &mut State, first: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let (columns, fill_value) = collect_operands(state, first, arguments, "fillvalue")?;
    let row_count = columns.iter().map(Vec::len).max().unwrap_or(0);
    zip_columns(state, &columns, row_count, fill_value.get_value().unwrap_or(&().into()))
}

fn zip_columns(
    state: &State,
    columns: &[Vec<JinjaValue>],
    row_count: usize,
    fill_value: &JinjaValue,
) -> Result<JinjaValue, Error> {
    state.consume_fuel((row_count * columns.len()) as u64)?;
    let build_row = |index: usize| {
        let row = columns.iter().map(|column| column.get(index).unwrap_or(fill_value).clone());
        Tuple::from(row.collect::<Vec<_>>()).into()
    };
    Ok(create_list((0..row_count).map(build_row)))
}

fn require_count(argument: &Argument) -> Result<usize, Error> {
    let count = argument.require_integer()?;
    usize::try_from(count).map_err(|_| create_error(format!("expected a non-negative count, got {count}")))
}

/// All tuples of `length` items in lexicographic order. Position `n` draws from `pools[n % pools.len()]`,
/// at the indexes that `is_allowed` accepts after the indexes of the earlier positions.
fn enumerate_tuples(
    state: &State,
    pools: &[Vec<JinjaValue>],
    length: usize,
    is_allowed: impl Fn(&[usize], usize) -> bool,
) -> Result<JinjaValue, Error> {
    let mut prefixes = vec![Vec::new()];
    for pool in pools.iter().cycle().take(length) {
        let mut extended = Vec::new();
        for prefix in &prefixes {
            state.consume_fuel(pool.len() as u64 / 8)?;
            for index in (0..pool.len()).filter(|index| is_allowed(prefix, *index)) {
                state.consume_fuel(2 + prefix.len() as u64)?;
                extended.push([prefix.as_slice(), &[index]].concat());
            }
        }
        prefixes = extended;
        if prefixes.is_empty() {
            break;
        }
    }
    let build_tuple = |indexes: Vec<usize>| {
        let items = indexes.into_iter().zip(pools.iter().cycle()).map(|(index, pool)| pool[index].clone());
        Tuple::from(items.collect::<Vec<_>>()).into()
    };
    Ok(create_list(prefixes.into_iter().map(build_tuple)))
}

fn build_product(
    state: &mut State,
    first: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (pools, repeat) = collect_operands(state, first, arguments, "repeat")?;
    let repeat = if repeat.get_value().is_some() { require_count(&repeat)? } else { 1 };
    enumerate_tuples(state, &pools, pools.len().saturating_mul(repeat), |_, _| true)
}

fn build_permutations(
    state: &mut State,
    list: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [length] = bind_arguments(arguments, ["r"])?;
    let pool = collect_iterable(state, list)?;
    let item_count = pool.len();
    let length = if length.get_non_null().is_some() { require_count(&length)? } else { item_count };
    enumerate_tuples(state, &[pool], length, |prefix, index| length <= item_count && !prefix.contains(&index))
}

fn build_combinations(
    state: &mut State,
    list: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [length] = bind_arguments(arguments, ["r"])?;
    let length = require_count(&length)?;
    let pool = collect_iterable(state, list)?;
    let item_count = pool.len();
    enumerate_tuples(state, &[pool], length, |prefix, index| {
        prefix.last().is_none_or(|last| *last < index) && length - prefix.len() <= item_count - index
    })
}
