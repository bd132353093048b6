//! The loaded inventory, which runs the engine, network, k3s and template stages in order.
//!
//! Everything is computed on demand and at most once. Rendering one node reads only the files that it
//! needs, and a node's result does not depend on which other nodes were rendered.

mod addresses;
pub mod automatic;
pub mod cache;
mod class_trees;
mod clusters;
pub mod declared_files;
pub mod document;
mod exports;
mod file_generators;
mod generated;
mod lineage_groups;
pub mod node;
pub mod output;
mod redaction;
mod resolved_classes;
pub mod select;
mod stream;
pub mod tree_format;

pub use class_trees::{ClassTrees, NodeGroup};
pub use node::{RenderRequest, RenderedNode};
pub use stream::RenderProgress;

use std::sync::{Arc, Mutex};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::classes::{self, Lineage};
use crate::engine::loader::{Entity, InventoryLoader};
use crate::engine::resolve::TrackingMode;
use crate::engine::settings::Settings;
use crate::k3s::ClusterManager;
use crate::network::manager::{self, AddressState};
use crate::secrets::SecretTracker;
use crate::value::workspace::Workspace;
use crate::value::{Value, python};

const PRELOADED_NODE_COUNT: usize = 64;

/// A node's index in the list of all nodes, sorted by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    pub fn to_index(self) -> usize {
        self.0
    }
}

/// An inventory's file lists and caches. `'a` is the lifetime of its workspace and settings.
pub struct LoadedInventory<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub loader: InventoryLoader<'a>,
    addresses: AddressState<'a>,
    pub progress: RenderProgress,
    resolved_classes: resolved_classes::ResolvedClassCache<'a>,
    export_tables: exports::ExportTableCache<'a>,
    pub clusters: ClusterManager<'a>,
    file_templates: declared_files::FileTemplates<'a>,
    secret_tracker: Mutex<Arc<SecretTracker>>,
}

impl<'a> LoadedInventory<'a> {
    /// Lists the inventory's files, without loading its nodes or classes.
    pub fn open(
        workspace: &'a Workspace,
        settings: &'a Settings,
        allocation_mode: manager::AllocationMode,
    ) -> Result<Self> {
        let create_tracker = |mode| Mutex::new(Arc::new(SecretTracker::new(&settings.review, mode)));
        let inventory = generated::add_generated_nodes(Self {
            workspace,
            settings,
            loader: InventoryLoader::open(workspace, settings)?,
            addresses: AddressState::open(workspace, settings, allocation_mode)?,
            progress: RenderProgress::default(),
            resolved_classes: Default::default(),
            export_tables: Default::default(),
            clusters: Default::default(),
            file_templates: Default::default(),
            // `list_generator_secrets` finds the secrets that generated nodes copy.
            secret_tracker: create_tracker(TrackingMode::Deferred),
        })?;
        inventory.export_tables.clear();
        Ok(Self { secret_tracker: create_tracker(TrackingMode::Disabled), ..inventory })
    }

    /// Returns all nodes, sorted by name.
    pub fn list_nodes(&self) -> Vec<NodeId> {
        (0..self.loader.nodes.get_entries().len()).map(NodeId).collect()
    }

    pub fn get_node_name(&self, node: NodeId) -> &'a str {
        self.loader.nodes.get_entries()[node.0].name.as_str()
    }

    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.loader.nodes.find_by_name(name).map(NodeId)
    }

    /// Returns the node that `--generate-from` names.
    pub fn find_generator_node(&self) -> Option<NodeId> {
        self.find_node(self.settings.model.generate_from.as_ref()?)
    }

    /// Like [`Self::find_node`], but a missing node is an error that suggests a similar name.
    pub fn require_node(&self, name: &str) -> Result<NodeId> {
        if let Some(node) = self.find_node(name) {
            return Ok(node);
        }
        let error = Diagnostic::new_error(Code::NodeNotFound, format!("cannot find node `{name}`"));
        // `name` may be a host name without its domain.
        let error = match self.loader.nodes.find_by_prefix(&format!("{name}.")).next() {
            Some(index) => error.with_help(format!("did you mean `{}`?", self.get_node_name(NodeId(index)))),
            None => error.with_suggestion(name, self.loader.nodes.iter_names()),
        };
        Err(error.into())
    }

    /// Returns the node's parsed file.
    pub fn load_node_entity(&self, node: NodeId) -> Result<&'a Entity<'a>> {
        self.loader.nodes.load_entity(node.0).map_err(|errors| errors.with_node(self.get_node_name(node)))
    }

    /// Returns the environment in the node's file, or else the default environment.
    pub fn get_node_environment(&self, node: NodeId) -> Result<Value<'a>> {
        let entity = self.load_node_entity(node)?;
        Ok(entity.environment.unwrap_or(Value::String(&self.settings.default_environment)))
    }

    /// Loads the first few of `nodes` and their classes in parallel, ignoring errors.
    ///
    /// Without this, threads that each start on a node would mostly block on the same class files.
    pub fn preload_nodes(&self, nodes: &[NodeId]) {
        let load_includes = |&node: &NodeId| {
            let environment = self.get_node_environment(node).ok()?;
            let catalog = self.loader.get_class_catalog(&python::format_value(environment)).ok()?;
            Some((catalog, self.load_node_entity(node).ok()?.includes))
        };
        let first_nodes = &nodes[..nodes.len().min(PRELOADED_NODE_COUNT)];
        let loaded_nodes: Vec<_> =
            self.settings.jobs.map_items(first_nodes, load_includes).into_iter().flatten().collect();
        for group in loaded_nodes.chunk_by(|(left, _), (right, _)| left.id == right.id) {
            let (catalog, _) = &group[0];
            let includes: Vec<_> = group.iter().flat_map(|(_, includes)| *includes).copied().collect();
            self.loader.preload_classes(catalog, &includes);
        }
    }

    /// Returns the node's classes. Resolves only the parameters that class names refer to.
    pub fn build_lineage(&self, request: impl Into<RenderRequest<'a>>) -> Result<Lineage<'a>> {
        let request = request.into();
        let name = self.get_node_name(request.node);
        let entity = self.load_node_entity(request.node)?;
        let environment = self.get_request_environment(&request)?;
        let catalog = self.loader.get_class_catalog(&python::format_value(environment))?;
        self.loader.preload_classes(&catalog, entity.includes);
        let name_expander = automatic::NameExpander { inventory: self, request, entity, environment };
        let catalog_entry = &self.loader.nodes.get_entries()[request.node.0];
        let mut lineage = classes::build_lineage(
            self.workspace,
            self.settings,
            &catalog,
            &name_expander,
            catalog_entry,
            entity,
        )
        .map_err(|errors| errors.with_node(name))?;
        lineage.warnings = lineage.warnings.with_node(name);
        Ok(lineage)
    }

    fn get_request_environment(&self, request: &RenderRequest<'a>) -> Result<Value<'a>> {
        match request.environment {
            Some(name) => Ok(Value::String(name)),
            None => self.get_node_environment(request.node),
        }
    }
}
