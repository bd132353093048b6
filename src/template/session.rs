//! The per-expansion state: variables, template loader and node lookup.
//!
//! The engine's loader and objects cannot borrow, so they reach the inventory through the session
//! of their thread. That way nothing is converted, read or resolved until a template uses it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use minijinja::Error;
use minijinja::value::Object;

use super::loader::TemplateLoader;
use super::node_lookup::{NodeLookup, NodeLookupCache};
use super::runtime::convert::{Access, to_jinja_value};
use super::runtime::errors::create_error;
use super::runtime::types::JinjaValue;
use crate::diagnostic::{Diagnostics, Result};
use crate::util::sync::lock_mutex;
use crate::value::Value;

pub struct Session<'s> {
    pub loader: &'s TemplateLoader<'s>,
    pub node_lookup: Option<&'s dyn NodeLookup>,
    pub node_cache: &'s NodeLookupCache,
    /// The regular expressions used so far.
    pub charged_patterns: RefCell<HashSet<String>>,
    variables: Value<'s>,
    /// The names looked up in `variables`, whether or not they are defined.
    read_names: RefCell<BTreeSet<String>>,
    /// The first lookup error. It is reported even if a filter discards the engine's error.
    error: RefCell<Option<Diagnostics>>,
}

scoped_tls_hkt::scoped_thread_local!(static CURRENT_SESSION: for<'s> &'s Session<'s>);

impl<'s> Session<'s> {
    pub fn new(
        loader: &'s TemplateLoader<'s>,
        variables: Value<'s>,
        node_lookup: Option<&'s dyn NodeLookup>,
        node_cache: &'s NodeLookupCache,
    ) -> Self {
        Self {
            loader,
            node_lookup,
            node_cache,
            charged_patterns: RefCell::default(),
            variables,
            read_names: RefCell::default(),
            error: RefCell::default(),
        }
    }

    /// Calls `render` with the variables. Returns its result and the first lookup error.
    pub fn run_expansion<T>(&self, render: impl FnOnce(JinjaValue) -> T) -> (T, Option<Diagnostics>) {
        let rendered = CURRENT_SESSION.set(self, || render(JinjaValue::from_object(Variables::default())));
        (rendered, self.error.take())
    }

    pub fn take_read_names(&self) -> Vec<String> {
        self.read_names.take().into_iter().collect()
    }
}

/// Runs `operation` on the current thread's session, and records its error there.
pub fn with_session<T>(operation: impl FnOnce(&Session) -> Result<T>) -> Result<T, Error> {
    CURRENT_SESSION.with(|session| {
        operation(session).map_err(|errors| {
            session.error.borrow_mut().get_or_insert(errors);
            create_error("a lookup failed")
        })
    })
}

/// The variables used so far. Each expansion has private copies, which it may mutate.
#[derive(Debug, Default)]
struct Variables(Mutex<HashMap<String, JinjaValue>>);

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<JinjaValue> {
        let mut cache = lock_mutex(&self.0);
        if let Some(value) = cache.get(name) {
            return Some(value.clone());
        }
        let value = CURRENT_SESSION.with(|session| {
            session.read_names.borrow_mut().insert(name.to_owned());
            session.variables.get_member(name).map(|value| to_jinja_value(value, Access::Mutable))
        })?;
        cache.insert(name.to_owned(), value.clone());
        Some(value)
    }
}
