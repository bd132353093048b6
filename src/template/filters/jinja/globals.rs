//! Jinja2's global functions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Object, ObjectRepr, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State};

use crate::template::runtime::arguments::{
    add_callee_name, bind_arguments, bind_positional, split_arguments,
};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::traversal::collect_pairs;
use crate::template::runtime::types::{Entries, JinjaValue};

/// Items in the result of `range`.
const MAX_RANGE_LENGTH: i128 = 100_000;

type Function = fn(&State, &[JinjaValue]) -> Result<JinjaValue, Error>;

pub fn register_functions(environment: &mut Environment) {
    let functions: [(&str, Function); 4] =
        [("range", build_range), ("dict", build_dict), ("cycler", build_cycler), ("joiner", build_joiner)];
    for (name, function) in functions {
        environment.add_function(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            function(state, &arguments.into_values())
                .map_err(|error| add_callee_name(error, "function", name))
        });
    }
}

fn build_range(_: &State, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [start, stop, step] = bind_positional(arguments, ["start", "stop", "step"])?;
    let (start, stop) = match stop.get_value() {
        Some(_) => (start.require_integer()?, stop.require_integer()?),
        None => (0, start.require_integer()?),
    };
    let step = if step.get_value().is_some() { i128::from(step.require_integer()?) } else { 1 };
    if step == 0 {
        return Err(create_error("the argument `step` must not be zero"));
    }
    let start = i128::from(start);
    let length = ((i128::from(stop) - start + step - step.signum()) / step).max(0);
    if length > MAX_RANGE_LENGTH {
        return Err(create_error(format!(
            "the range has too many items: {length}, with a limit of {MAX_RANGE_LENGTH}"
        )));
    }
    Ok(JinjaValue::make_iterable(move || {
        (0..length as usize).map(move |index| (start + index as i128 * step) as i64)
    }))
}

fn build_dict(state: &State, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let (positional, keywords) = split_arguments(arguments);
    let [initial] = bind_arguments(positional, ["mapping"])?;
    let mut entries = match initial.get_value() {
        Some(initial) => collect_pairs(state, initial)?,
        None => Entries::default(),
    };
    entries.extend(keywords.into_iter().map(|(key, value)| (JinjaValue::from(key), value)));
    Ok(JinjaValue::from_pairs(entries))
}

fn build_joiner(_: &State, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [separator] = bind_arguments(arguments, ["sep"])?;
    let separator = separator.get_value().cloned().unwrap_or_else(|| ", ".into());
    Ok(minijinja_contrib::globals::joiner(Some(separator)))
}

fn build_cycler(_: &State, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let (items, keywords) = split_arguments(arguments);
    if items.is_empty() || !keywords.is_empty() {
        return Err(create_error("expected one or more positional arguments"));
    }
    Ok(JinjaValue::from_object(Cycler { items: items.to_vec(), index: AtomicUsize::new(0) }))
}

#[derive(Debug)]
struct Cycler {
    items: Vec<JinjaValue>,
    index: AtomicUsize,
}

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        let index = self.index.load(Ordering::Relaxed) % self.items.len();
        (key.as_str()? == "current").then(|| self.items[index].clone())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State,
        name: &str,
        arguments: &[JinjaValue],
    ) -> Result<JinjaValue, Error> {
        let [] = bind_arguments(arguments, [])?;
        match name {
            "next" => Ok(self.items[self.index.fetch_add(1, Ordering::Relaxed) % self.items.len()].clone()),
            "reset" => {
                self.index.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
