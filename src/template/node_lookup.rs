//! The interface through which templates read other nodes, and the cache of its results.

use std::sync::{Arc, Mutex, OnceLock};

use bumpalo::Bump;
use foldhash::HashMap;

use super::runtime::types::JinjaValue;
use crate::diagnostic::Result;
use crate::value::Value;

/// What a template can read of another node, besides its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeSection {
    Classes,
    Applications,
    Environment,
    Parameters,
    Exports,
}

/// Read access to the nodes of an inventory.
pub trait NodeLookup {
    /// Every node's name, or those that inherit `class`, in order.
    fn list_node_names(&self, class: Option<&str>) -> Result<Vec<&str>>;
    /// Fails if `node` does not exist.
    fn require_node_exists(&self, node: &str) -> Result<()>;
    /// Returns `section` of `node`. With `key`, returns only that entry, or `None` if it is absent.
    fn read_node_section<'n>(
        &'n self,
        arena: &'n Bump,
        node: &str,
        section: NodeSection,
        key: Option<&str>,
    ) -> Result<Option<Value<'n>>>;
    /// Returns the networks of all maps, with the owners of their addresses.
    fn read_networks<'n>(&self, arena: &'n Bump) -> Result<Value<'n>>;
}

/// The first thread that needs a list computes it, and the others block.
pub type NodeListCell = OnceLock<Result<JinjaValue>>;

/// The lookup results that all expansions share.
#[derive(Default)]
pub struct NodeLookupCache {
    /// Node objects by node name.
    pub nodes: Mutex<HashMap<String, JinjaValue>>,
    /// Lists of nodes by class name. The key `None` is the list of all nodes.
    pub node_lists: Mutex<HashMap<Option<String>, Arc<NodeListCell>>>,
    pub networks: OnceLock<Result<JinjaValue>>,
}
