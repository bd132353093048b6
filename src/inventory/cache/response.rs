//! The result of a request, and the files that it depends on.

use std::path::PathBuf;

use crate::diagnostic::{Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::inventory::{LoadedInventory, NodeId, RenderedNode};
use crate::value::{Value, python, reserved_keys};

/// A node with one of these parameters has files that can depend on any other node.
const CROSS_NODE_PARAMETERS: [&str; 2] = [reserved_keys::K3S, reserved_keys::FILES];

pub struct Response<T> {
    pub value: T,
    pub warnings: Diagnostics,
    pub files: FileDependencies,
}

/// The node and class files that a response depends on. All other files always count.
pub struct FileDependencies {
    /// The files of the requested node and of its classes.
    pub(super) paths: Vec<PathBuf>,
    /// Whether no node or class file outside `paths` affects the response.
    pub(super) is_complete: bool,
}

impl FileDependencies {
    /// Depends on every node and class file.
    pub fn all() -> Self {
        Self { paths: Vec::new(), is_complete: false }
    }

    /// Depends on no node or class file.
    pub fn none() -> Self {
        Self { paths: Vec::new(), is_complete: true }
    }

    /// Depends on the files of `node` and its classes, and on all others if it may read other nodes.
    pub fn from_node<'a>(inventory: &LoadedInventory<'a>, node: &RenderedNode<'a, '_>) -> Result<Self> {
        let has_cross_node_files =
            CROSS_NODE_PARAMETERS.iter().any(|name| node.parameters.get_member(name).is_some());
        let mut dependencies = Self::from_lineage(inventory, node.id, node.environment, &node.lineage)?;
        dependencies.is_complete = !node.has_read_other_nodes && !has_cross_node_files;
        Ok(dependencies)
    }

    /// Depends only on the file of `node` and the class files in `lineage`.
    pub fn from_lineage<'a>(
        inventory: &LoadedInventory<'a>,
        node: NodeId,
        environment: Value,
        lineage: &Lineage<'a>,
    ) -> Result<Self> {
        let catalog = inventory.loader.get_class_catalog(&python::format_value(environment))?;
        let class_indexes = lineage.classes.iter().filter_map(|class| catalog.find_by_key(class.name));
        let mut paths: Vec<_> = class_indexes.map(|index| catalog.get_full_path(index)).collect();
        paths.push(inventory.loader.nodes.get_full_path(node.to_index()));
        Ok(Self { paths, is_complete: true })
    }
}
