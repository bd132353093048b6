//! Binds the positional and keyword arguments of a call to parameter names, as Python does.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State};

use super::errors::{create_error, require_defined};
use super::types::JinjaValue;

/// The keyword arguments of a call, in call order.
pub type KeywordArguments = Vec<(String, JinjaValue)>;

/// One parameter of a call, with its value if the caller passed one.
#[derive(Clone, Debug)]
pub struct Argument {
    name: &'static str,
    value: Option<JinjaValue>,
}

/// Binds `arguments` to the parameters `names`. An extra, unknown or repeated argument is an error.
pub fn bind_arguments<const N: usize>(
    arguments: &[JinjaValue],
    names: [&'static str; N],
) -> Result<[Argument; N], Error> {
    let (positional, keywords) = split_arguments(arguments);
    if positional.len() > N {
        return Err(create_error(format!("expected at most {N} arguments, got {}", positional.len())));
    }
    let mut bound: [Argument; N] =
        std::array::from_fn(|index| Argument { name: names[index], value: positional.get(index).cloned() });
    for (keyword, value) in keywords {
        let Some(argument) = bound.iter_mut().find(|argument| argument.name == keyword) else {
            let expected = if N == 0 { "no arguments".to_owned() } else { names.join(", ") };
            return Err(create_error(format!("unknown keyword argument `{keyword}`; expected {expected}")));
        };
        if argument.value.replace(value).is_some() {
            return Err(create_error(format!("got multiple values for the argument `{keyword}`")));
        }
    }
    Ok(bound)
}

/// Like [`bind_arguments`], for positional-only parameters.
pub fn bind_positional<const N: usize>(
    arguments: &[JinjaValue],
    names: [&'static str; N],
) -> Result<[Argument; N], Error> {
    if arguments.last().is_some_and(JinjaValue::is_kwargs) {
        return Err(create_error(format!(
            "takes no keyword arguments; pass {} by position",
            names.join(", ")
        )));
    }
    bind_arguments(arguments, names)
}

/// Separates the positional arguments from the keyword arguments, which the engine passes last.
pub fn split_arguments(arguments: &[JinjaValue]) -> (&[JinjaValue], KeywordArguments) {
    match arguments.split_last() {
        Some((last, positional)) if last.is_kwargs() => {
            let pairs = last.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten();
            (positional, pairs.map(|(keyword, value)| (keyword.to_string(), value)).collect())
        }
        _ => (arguments, Vec::new()),
    }
}

impl Argument {
    /// The value as passed, which may be null or undefined. `None` if it was omitted.
    pub fn get_value(&self) -> Option<&JinjaValue> {
        self.value.as_ref()
    }

    /// The value of a parameter whose default is null. `None` if it was omitted or is null.
    pub fn get_non_null(&self) -> Option<&JinjaValue> {
        self.get_value().filter(|value| !value.is_none())
    }

    /// The value of a parameter that has no default.
    pub fn require_value(&self) -> Result<&JinjaValue, Error> {
        self.get_value()
            .ok_or_else(|| create_error(format!("the required argument `{}` is missing", self.name)))
    }

    /// The truth value of the argument, or `default` if it was omitted.
    pub fn get_bool(&self, default: bool) -> bool {
        self.get_value().map_or(default, JinjaValue::is_true)
    }

    /// The argument as an integer, or `None` if it was omitted or is null.
    pub fn get_integer(&self) -> Result<Option<i64>, Error> {
        self.get_non_null().map(|_| self.require_integer()).transpose()
    }

    /// The argument as an integer. As in Python, a boolean is one and a float is not.
    pub fn require_integer(&self) -> Result<i64, Error> {
        let value = require_defined(self.require_value()?)?;
        if value.kind() == ValueKind::Bool {
            return Ok(value.is_true().into());
        }
        let integer = value.as_i64().filter(|_| value.is_integer());
        integer.ok_or_else(|| self.build_type_error("a 64-bit integer", value))
    }

    /// The argument as a string, or `None` if it was omitted or is null.
    pub fn get_string(&self) -> Result<Option<&str>, Error> {
        self.get_non_null().map(|_| self.require_string()).transpose()
    }

    /// The argument as a string. No other type is converted.
    pub fn require_string(&self) -> Result<&str, Error> {
        let value = require_defined(self.require_value()?)?;
        value.as_str().ok_or_else(|| self.build_type_error("a string", value))
    }

    fn build_type_error(&self, expected: &str, value: &JinjaValue) -> Error {
        create_error(format!("the argument `{}` must be {expected}, got {}", self.name, value.kind()))
    }
}

/// Registers `filter`, which receives the input value and the arguments for [`bind_arguments`].
pub fn register_filter(
    environment: &mut Environment,
    name: &'static str,
    filter: impl Fn(&mut State, &JinjaValue, &[JinjaValue]) -> Result<JinjaValue, Error> + Send + Sync + 'static,
) {
    environment.add_filter(name, move |state: &mut State, value: &JinjaValue, rest: Rest<ValueOrKwargs>| {
        filter(state, value, &rest.into_values()).map_err(|error| add_callee_name(error, "filter", name))
    });
}

/// Registers `test`, which receives the tested value and the arguments for [`bind_arguments`].
pub fn register_test(
    environment: &mut Environment,
    name: &'static str,
    test: impl Fn(&mut State, &JinjaValue, &[JinjaValue]) -> Result<bool, Error> + Send + Sync + 'static,
) {
    environment.add_test(name, move |state: &mut State, value: &JinjaValue, rest: Rest<ValueOrKwargs>| {
        test(state, value, &rest.into_values()).map_err(|error| add_callee_name(error, "test", name))
    });
}

/// Prefixes the detail of `error` with the `kind` and `name` of the callee that returned it.
pub fn add_callee_name(error: Error, kind: &str, name: &str) -> Error {
    let is_call_error = matches!(
        error.kind(),
        ErrorKind::InvalidOperation | ErrorKind::MissingArgument | ErrorKind::TooManyArguments
    );
    let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    // `error_report::convert_error` recognizes a limit by the start of the detail.
    if !is_call_error || error.line().is_some() || detail.starts_with("limit exceeded") {
        return error;
    }
    Error::new(error.kind(), format!("{kind} `{name}`: {detail}"))
}
