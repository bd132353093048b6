//! The value type of MiniJinja, and the object types that the other runtime modules must recognize.

use crate::util::collections::FastIndexMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{State, UndefinedBehavior};

/// MiniJinja's value, which owns its data.
pub type JinjaValue = minijinja::Value;

pub type Entries = FastIndexMap<JinjaValue, JinjaValue>;

pub fn is_strict(state: &State) -> bool {
    state.undefined_behavior() == UndefinedBehavior::Strict
}

pub fn is_list(value: &JinjaValue) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// An item of the result of `groupby`: a named tuple.
#[derive(Debug)]
pub struct GroupTuple {
    pub grouper: JinjaValue,
    pub list: JinjaValue,
}

pub fn is_group(value: &JinjaValue) -> bool {
    value.downcast_object_ref::<GroupTuple>().is_some()
}

impl Object for GroupTuple {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        match (key.as_usize(), key.as_str()) {
            (Some(0), _) | (_, Some("grouper")) => Some(self.grouper.clone()),
            (Some(1), _) | (_, Some("list")) => Some(self.list.clone()),
            _ => None,
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "({:?}, {:?})", self.grouper, self.list)
    }
}

/// A list of nodes, which all expansions share without copying.
#[derive(Debug)]
pub struct NodeList(pub Vec<JinjaValue>);

impl Object for NodeList {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.0.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

/// The entries of a [`LazyDict`], which are resolved on first access.
pub trait LazyEntries: fmt::Debug + Send + Sync {
    fn get_entry(&self, key: &str) -> Option<JinjaValue>;
    /// Resolves every entry.
    fn get_all(&self) -> Option<JinjaValue>;
}

/// A section of another node, such as its parameters.
#[derive(Debug)]
pub struct LazyDict(pub Box<dyn LazyEntries>);

impl Object for LazyDict {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        match key.as_str() {
            Some(key) => self.0.get_entry(key),
            None => self.0.get_all()?.get_item(key).ok().filter(|value| !value.is_undefined()),
        }
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<JinjaValue> {
        self.0.get_entry(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let pairs = self.0.get_all().and_then(|dict| dict.as_object()?.try_iter_pairs());
        pairs.map_or(Enumerator::Empty, Enumerator::KeyValueIter)
    }
}

/// Whether a traversal of `value` would resolve other nodes.
pub fn is_lazy(value: &JinjaValue) -> bool {
    value.downcast_object_ref::<NodeList>().is_some() || value.downcast_object_ref::<LazyDict>().is_some()
}
