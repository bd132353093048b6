//! Jinja2's template context and modules, as the objects that rewritten templates call.

use std::fmt;
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use minijinja::value::{Kwargs, Object, ObjectRepr};
use minijinja::{Environment, Error, ErrorKind, State};

use super::runtime::types::JinjaValue;
use crate::util::sync::lock_mutex;

type VariableMap = HashMap<Arc<str>, JinjaValue>;

/// The functions that every template sees, also one that is imported without context.
pub type Globals = Arc<VariableMap>;

pub fn collect_globals(environment: &Environment) -> Globals {
    Arc::new(environment.globals().map(|(name, value)| (name.into(), value)).collect())
}

/// The engine's root variables for one expansion: only `__context`, which holds `parameters`.
pub fn create_root(parameters: JinjaValue, globals: &Globals) -> JinjaValue {
    let context = Context { parameters: Some(parameters), globals: globals.clone(), ..Context::default() };
    JinjaValue::from_pairs([("__context", JinjaValue::from_object(context))])
}

#[derive(Debug, Default)]
struct Context {
    /// The expansion's variables. `None` in a template that is loaded without context.
    parameters: Option<JinjaValue>,
    /// The includer's variables, and this template's top-level assignments.
    variables: Mutex<VariableMap>,
    exported_names: Mutex<HashSet<Arc<str>>>,
    globals: Globals,
    /// Modules imported without context, by template name. Each runs once per expansion.
    modules: Arc<Mutex<VariableMap>>,
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<JinjaValue> {
        match name {
            "__initial" => return Some(JinjaValue::from_dyn_object(self.clone())),
            "__unassigned" => return Some(().into()),
            _ => {}
        }
        let get_parameter = || self.parameters.as_ref()?.as_object()?.get_value_by_str(name);
        let variable = lock_mutex(&self.variables).get(name).cloned();
        variable.or_else(get_parameter).or_else(|| self.globals.get(name).cloned())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        name: &str,
        args: &[JinjaValue],
    ) -> Result<JinjaValue, Error> {
        match self.get_value_by_str(name) {
            Some(function) => function.call(state, args),
            None => Err(Error::new(ErrorKind::UnknownFunction, format!("{name} is unknown"))),
        }
    }
}

fn get_bindings(dict: &JinjaValue) -> impl Iterator<Item = (Arc<str>, JinjaValue)> {
    let pairs = dict.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten();
    pairs.filter_map(|(name, value)| Some((name.to_str()?, value)))
}

impl Context {
    fn create_isolated(&self) -> Self {
        Self { globals: self.globals.clone(), modules: self.modules.clone(), ..Self::default() }
    }

    /// A copy with `locals` added, and those of `later_locals` that have been assigned.
    fn derive_context(
        &self,
        state: &State,
        locals: &JinjaValue,
        later_locals: &JinjaValue,
    ) -> Result<JinjaValue, Error> {
        let mut variables = lock_mutex(&self.variables).clone();
        state.consume_fuel(variables.len() as u64 / 8)?;
        variables.extend(get_bindings(later_locals).filter(|(_, value)| !value.is_undefined()));
        variables.extend(get_bindings(locals));
        let parameters = self.parameters.clone();
        Ok(JinjaValue::from_object(Self {
            parameters,
            variables: Mutex::new(variables),
            ..self.create_isolated()
        }))
    }

    fn publish_variables(&self, bindings: &JinjaValue, is_exported: bool) {
        for (name, value) in get_bindings(bindings) {
            if is_exported && !name.starts_with('_') {
                lock_mutex(&self.exported_names).insert(name.clone());
            } else {
                lock_mutex(&self.exported_names).remove(&name);
            }
            lock_mutex(&self.variables).insert(name, value);
        }
    }

    fn create_module(&self, body: JinjaValue, cache_key: Option<&str>) -> JinjaValue {
        let mut exports = lock_mutex(&self.variables).clone();
        exports.retain(|name, _| lock_mutex(&self.exported_names).contains(name));
        let module = JinjaValue::from_object(Module { exports, body });
        if let Some(name) = cache_key {
            lock_mutex(&self.modules).insert(name.into(), module.clone());
        }
        module
    }
}

/// An imported template. It prints as its output.
#[derive(Debug)]
struct Module {
    exports: VariableMap,
    body: JinjaValue,
}

impl Object for Module {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.exports.get(key.as_str()?).cloned()
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.body)
    }
}

/// A macro with defaults. The engine passes an omitted argument as undefined, so an undefined
/// argument is wrapped in [`UndefinedArgument`] to keep the default from replacing it.
#[derive(Debug)]
struct MacroWithDefaults(JinjaValue);

#[derive(Debug)]
struct UndefinedArgument(JinjaValue);

impl Object for UndefinedArgument {}

fn wrap_argument(argument: &JinjaValue) -> Result<JinjaValue, Error> {
    if argument.is_kwargs() {
        let keywords = Kwargs::try_from(argument.clone())?;
        let wrap_keyword = |name| Ok((name, wrap_argument(&argument.get_attr(name)?)?));
        return Ok(keywords.args().map(wrap_keyword).collect::<Result<Kwargs, Error>>()?.into());
    }
    if argument.is_undefined() {
        return Ok(JinjaValue::from_object(UndefinedArgument(argument.clone())));
    }
    Ok(argument.clone())
}

impl Object for MacroWithDefaults {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.0.as_object()?.get_value(key)
    }

    fn call(self: &Arc<Self>, state: &mut State, args: &[JinjaValue]) -> Result<JinjaValue, Error> {
        self.0.call(state, &args.iter().map(wrap_argument).collect::<Result<Vec<_>, _>>()?)
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

pub fn register_filters(environment: &mut Environment) {
    environment.add_filter(
        "__derive",
        |state: &State, context: &Context, locals: &JinjaValue, later: &JinjaValue| {
            context.derive_context(state, locals, later)
        },
    );
    environment
        .add_filter("__isolate", |context: &Context| JinjaValue::from_object(context.create_isolated()));
    environment.add_filter("__publish", |context: &Context, bindings: &JinjaValue, is_exported: bool| {
        context.publish_variables(bindings, is_exported);
    });
    environment.add_filter(
        "__create_module",
        |context: &Context, body: JinjaValue, cache_key: &JinjaValue| {
            context.create_module(body, cache_key.as_str())
        },
    );
    environment.add_filter("__find_module", |context: &Context, cache_key: &JinjaValue| {
        cache_key.as_str().and_then(|name| lock_mutex(&context.modules).get(name).cloned())
    });
    environment.add_filter("__wrap_macro", |function: JinjaValue| {
        JinjaValue::from_object(MacroWithDefaults(function))
    });
    environment.add_filter("__unwrap_argument", |argument: &JinjaValue| {
        argument.downcast_object_ref::<UndefinedArgument>().map_or(argument, |wrapper| &wrapper.0).clone()
    });
}
