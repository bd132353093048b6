//! The request handlers, and the context that they share.

pub mod completion;
pub mod hover;
pub mod inlay_hints;
pub mod navigation;

pub mod rename;
pub mod symbols;
mod targets;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_server::RequestId;
use url::Url;

use super::ServerState;
use super::documents::{Documents, to_file_path};
use super::locations::{IndexedFile, LocationResolver};
use super::project::Project;
use crate::engine::loader::{Catalog, Entity};
use crate::inventory::cache::InventorySnapshot;
use crate::inventory::{LoadedInventory, NodeId};
use crate::network::MAPS_DIRECTORY_NAME;
use crate::util::file_system::is_same_file;

/// In an inventory of up to this many nodes, a request always resolves all nodes of a class.
const MAX_UNSAMPLED_NODES: usize = 50;

pub(super) struct RequestContext<'r> {
    pub state: &'r ServerState,
    pub documents: &'r Documents,
    pub id: &'r RequestId,
}

/// The role of a file in its inventory.
enum FileRole<'a> {
    Node(NodeId),
    /// With its index in the catalog.
    Class(Arc<Catalog<'a>>, usize),
    Map,
    Other,
}

/// A request about one document.
struct DocumentContext<'r, 'a> {
    request: &'r RequestContext<'r>,
    project: &'r Project,
    inventory: &'r LoadedInventory<'a>,
    /// Whether `inventory` has every file loaded.
    is_checked: bool,
    path: PathBuf,
    role: FileRole<'a>,
    file: IndexedFile,
}

/// The nodes in which the values of a file are resolved.
struct NodeSelection {
    nodes: Vec<NodeId>,
    /// Whether more nodes may include the file.
    is_sample: bool,
}

impl RequestContext<'_> {
    /// Calls `handler` for the open document `uri`. Returns `None` if its inventory cannot be opened.
    fn with_document<R>(&self, uri: &Url, handler: impl FnOnce(&DocumentContext) -> Option<R>) -> Option<R> {
        let path = to_file_path(uri)?;
        let project = self.state.open_project(&path)?;
        let (snapshot, is_checked) = project.acquire_snapshot(&self.state.config, self.documents);
        self.with_snapshot(&project, &snapshot.inventory, is_checked, path, handler)
    }

    fn with_snapshot<R>(
        &self,
        project: &Project,
        snapshot: &InventorySnapshot,
        is_checked: bool,
        path: PathBuf,
        handler: impl FnOnce(&DocumentContext) -> Option<R>,
    ) -> Option<R> {
        let text = &self.documents.find_document(&path)?.text;
        let result = snapshot.with_inventory(|inventory| {
            let file = IndexedFile::new(&path, text, &inventory.settings.syntax, self.state.client.encoding);
            let role = find_file_role(inventory, &path);
            handler(&DocumentContext { request: self, project, inventory, is_checked, path, role, file })
        });
        result.ok()?
    }

    fn create_location_resolver<'r>(&'r self, inventory: &'r LoadedInventory) -> LocationResolver<'r> {
        let source_map = inventory.workspace.get_source_map();
        LocationResolver::new(
            source_map,
            &inventory.settings.syntax,
            self.documents,
            self.state.client.encoding,
        )
    }

    fn is_cancelled(&self) -> bool {
        !self.state.client.is_pending(self.id)
    }
}

impl<'a> DocumentContext<'_, 'a> {
    fn load_entity(&self) -> Option<&'a Entity<'a>> {
        match &self.role {
            FileRole::Node(node) => self.inventory.load_node_entity(*node).ok(),
            FileRole::Class(catalog, index) => catalog.load_entity(*index).ok(),
            FileRole::Map | FileRole::Other => None,
        }
    }

    /// Returns the classes that the document can include.
    fn get_class_catalog(&self) -> Option<Arc<Catalog<'a>>> {
        if let FileRole::Class(catalog, _) = &self.role {
            return Some(Arc::clone(catalog));
        }
        let environment = self.load_entity().and_then(|entity| entity.environment?.as_str());
        let environment = environment.unwrap_or(&self.inventory.settings.default_environment);
        self.inventory.loader.get_class_catalog(environment).ok()
    }

    /// Returns the nodes that merge the document. A large inventory is sampled until its check has
    /// loaded every node, so that the response to a keystroke does not wait for that.
    fn select_nodes(&self) -> NodeSelection {
        self.select_nodes_or_sample(!self.is_checked)
    }

    fn select_nodes_or_sample(&self, allows_sample: bool) -> NodeSelection {
        let class = match &self.role {
            FileRole::Node(node) => return NodeSelection { nodes: vec![*node], is_sample: false },
            FileRole::Class(catalog, index) => catalog.get_entries()[*index].name.as_str(),
            FileRole::Map | FileRole::Other => return NodeSelection { nodes: Vec::new(), is_sample: false },
        };
        let all_nodes = self.inventory.list_nodes();
        if allows_sample
            && all_nodes.len() > MAX_UNSAMPLED_NODES
            && let Some(checked) = self.project.get_checked_state()
            && let Some(names) = checked.sample_nodes.get(class)
        {
            let candidates = names.iter().filter_map(|name| self.inventory.find_node(name)).collect();
            return NodeSelection { nodes: self.filter_by_class(candidates, class), is_sample: true };
        }
        NodeSelection { nodes: self.filter_by_class(all_nodes, class), is_sample: false }
    }

    fn filter_by_class(&self, nodes: Vec<NodeId>, class: &str) -> Vec<NodeId> {
        self.inventory.preload_nodes(&nodes);
        let filter_node =
            |&node: &NodeId| self.inventory.build_lineage(node).ok()?.inherits_class(class).then_some(node);
        self.inventory.settings.jobs.map_items(&nodes, filter_node).into_iter().flatten().collect()
    }
}

fn find_file_role<'a>(inventory: &LoadedInventory<'a>, path: &Path) -> FileRole<'a> {
    let settings = inventory.settings;
    if let Some(index) = find_catalog_entry(&inventory.loader.nodes, path) {
        return FileRole::Node(inventory.list_nodes()[index]);
    }
    let other_environments = settings.storage.environments.iter().map(|(name, _)| name);
    for environment in std::iter::once(&settings.default_environment).chain(other_environments) {
        if let Ok(catalog) = inventory.loader.get_class_catalog(environment)
            && let Some(index) = find_catalog_entry(&catalog, path)
        {
            return FileRole::Class(catalog, index);
        }
    }
    let is_map = path
        .parent()
        .is_some_and(|directory| is_same_file(directory, &settings.base.join(MAPS_DIRECTORY_NAME)))
        && path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml");
    if is_map { FileRole::Map } else { FileRole::Other }
}

fn find_catalog_entry(catalog: &Catalog, path: &Path) -> Option<usize> {
    let file_name = path.file_name()?.to_str()?;
    let entries = catalog.get_entries();
    let candidates = (0..entries.len()).filter(|&index| entries[index].path.ends_with(file_name));
    // An exact match needs no system call.
    let exact_match = candidates.clone().find(|&index| catalog.get_full_path(index) == path);
    exact_match
        .or_else(|| candidates.clone().find(|&index| is_same_file(&catalog.get_full_path(index), path)))
}
