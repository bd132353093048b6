//! Other nodes, as a node's templates see them.
//!
//! Each class's members are listed once for the fleet. Each top-level parameter of a node is
//! resolved when some template first reads it, and is shared from then on.

use std::fmt;
use std::sync::{Arc, OnceLock, RwLock};

use bumpalo::Bump;
use foldhash::HashMap;
use minijinja::value::{DynObject, Object, ObjectRepr};
use minijinja::{Environment, Error};

use super::node_lookup::{NodeLookup, NodeLookupCache, NodeSection};
use super::runtime::convert::{Access, to_jinja_value};
use super::runtime::errors::{create_error, require_defined};
use super::runtime::types::{JinjaValue, LazyDict, LazyEntries, NodeList};
use super::session::{Session, with_session};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::util::sync::lock_mutex;

pub fn register_functions(environment: &mut Environment) {
    environment.add_function("node_named", |name: &JinjaValue| {
        let name = require_name(name)?;
        with_session(|session| {
            require_node_lookup(session)?.require_node_exists(name)?;
            Ok(get_node_object(session.node_cache, name))
        })
    });
    environment.add_function("nodes_with", |class: &JinjaValue| list_nodes(Some(require_name(class)?)));
    environment.add_function("all_nodes", || list_nodes(None));
    environment.add_function("all_networks", list_networks);
}

fn list_networks() -> Result<JinjaValue, Error> {
    with_session(|session| {
        let node_lookup = require_node_lookup(session)?;
        let read_networks = || Ok(to_jinja_value(node_lookup.read_networks(&Bump::new())?, Access::Shared));
        session.node_cache.networks.get_or_init(read_networks).clone()
    })
}

fn require_name(name: &JinjaValue) -> Result<&str, Error> {
    require_defined(name)?
        .as_str()
        .ok_or_else(|| create_error("invalid node or class name: expected a string"))
}

fn require_node_lookup<'s>(session: &Session<'s>) -> Result<&'s dyn NodeLookup> {
    let message = "only the templates of `_files` can look up nodes";
    session.node_lookup.ok_or_else(|| Diagnostic::new_error(Code::Template, message).into())
}

fn list_nodes(class: Option<&str>) -> Result<JinjaValue, Error> {
    with_session(|session| {
        let cell =
            lock_mutex(&session.node_cache.node_lists).entry(class.map(str::to_owned)).or_default().clone();
        let create_node_list = || {
            let nodes = require_node_lookup(session)?
                .list_node_names(class)?
                .into_iter()
                .map(|name| get_node_object(session.node_cache, name));
            Ok(JinjaValue::from_object(NodeList(nodes.collect())))
        };
        cell.get_or_init(create_node_list).clone()
    })
}

const SECTIONS: [(&str, NodeSection); 5] = [
    ("parameters", NodeSection::Parameters),
    ("exports", NodeSection::Exports),
    ("classes", NodeSection::Classes),
    ("applications", NodeSection::Applications),
    ("environment", NodeSection::Environment),
];

/// A node. It prints as its name.
#[derive(Debug)]
struct NodeObject {
    name: Arc<str>,
    sections: [Arc<LazyDict>; 5],
}

impl Object for NodeObject {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<JinjaValue> {
        if key == "name" {
            return Some(self.name.clone().into());
        }
        let index = SECTIONS.iter().position(|(name, _)| *name == key)?;
        let section = &self.sections[index];
        match SECTIONS[index].1 {
            NodeSection::Parameters | NodeSection::Exports => {
                Some(JinjaValue::from_dyn_object(section.clone()))
            }
            _ => section.0.get_all(),
        }
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(self.name.cmp(&other.downcast_ref::<Self>()?.name))
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

type LookupResult = Result<Option<JinjaValue>>;

#[derive(Debug)]
struct SectionReader {
    node: Arc<str>,
    section: NodeSection,
    all_entries: OnceLock<LookupResult>,
    entries: RwLock<HashMap<String, LookupResult>>,
}

fn get_node_object(cache: &NodeLookupCache, name: &str) -> JinjaValue {
    let create_node = || {
        let name = Arc::<str>::from(name);
        let sections = SECTIONS.map(|(_, section)| {
            let reader = SectionReader {
                node: name.clone(),
                section,
                all_entries: OnceLock::new(),
                entries: RwLock::default(),
            };
            Arc::new(LazyDict(Box::new(reader)))
        });
        JinjaValue::from_object(NodeObject { name, sections })
    };
    lock_mutex(&cache.nodes).entry(name.to_owned()).or_insert_with(create_node).clone()
}

impl SectionReader {
    fn read_section(&self, session: &Session, key: Option<&str>) -> LookupResult {
        let arena = Bump::new();
        let value = require_node_lookup(session)?.read_node_section(&arena, &self.node, self.section, key)?;
        Ok(value.map(|value| to_jinja_value(value, Access::Shared)))
    }

    fn read_cached_entry(&self, session: &Session, key: &str) -> LookupResult {
        if let Some(cached) = self.entries.read().ok().and_then(|entries| entries.get(key).cloned()) {
            return cached;
        }
        let result = self.read_section(session, Some(key));
        if let Ok(mut entries) = self.entries.write() {
            entries.insert(key.to_owned(), result.clone());
        }
        result
    }
}

impl LazyEntries for SectionReader {
    fn get_entry(&self, key: &str) -> Option<JinjaValue> {
        let entry = with_session(|session| self.read_cached_entry(session, key));
        entry.unwrap_or_else(|error| Some(error.into()))
    }

    fn get_all(&self) -> Option<JinjaValue> {
        let entries =
            with_session(|session| self.all_entries.get_or_init(|| self.read_section(session, None)).clone());
        entries.unwrap_or_else(|error| Some(error.into()))
    }
}
