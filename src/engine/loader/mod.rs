//! Finds node and class files, and reads each once, when it is first needed.

mod catalog;
mod entity;
pub mod git;
mod id;
mod preload;
mod scan;
mod storage;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

pub use catalog::{Catalog, CatalogEntry, EntityKind};
pub use entity::{Entity, Include, resolve_class_name};
pub use id::{CatalogId, EntityId};

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::settings::Settings;
use crate::engine::settings::storage::{ENVIRONMENT_BRANCH, StorageLocation};
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;

/// The catalogs of one inventory: its nodes, and the classes of each environment.
pub struct InventoryLoader<'a> {
    pub nodes: Catalog<'a>,
    workspace: &'a Workspace,
    settings: &'a Settings,
    repositories: storage::Repositories,
    preloader: preload::Preloader,
    /// The class catalog of all environments; `None` if `classes_uri` is a dict.
    common_classes: Option<Arc<Catalog<'a>>>,
    classes_by_location: Mutex<HashMap<StorageLocation, Result<Arc<Catalog<'a>>>>>,
}

impl<'a> InventoryLoader<'a> {
    pub fn open(workspace: &'a Workspace, settings: &'a Settings) -> Result<Self> {
        check_storage_locations(workspace, settings)?;
        let repositories = storage::Repositories::default();
        let mut errors = Diagnostics::default();
        let mut open_catalog = |location: StorageLocation, kind| {
            errors.collect_errors(repositories.open_catalog(workspace, settings, &location, kind))
        };
        let nodes_directory = StorageLocation::Directory(settings.nodes_uri.clone());
        let nodes = open_catalog(settings.storage.nodes.clone().unwrap_or(nodes_directory), EntityKind::Node);
        let common_classes = match settings.storage.classes {
            Some(_) => None,
            None => open_catalog(StorageLocation::Directory(settings.classes_uri.clone()), EntityKind::Class),
        };
        match nodes {
            Some(nodes) if !errors.has_errors() => Ok(Self {
                common_classes: common_classes.map(|classes| share_classes(classes, &nodes)),
                nodes,
                workspace,
                settings,
                repositories,
                preloader: Default::default(),
                classes_by_location: Mutex::default(),
            }),
            _ => Err(errors),
        }
    }

    /// Returns the classes that nodes of `environment` can include.
    pub fn get_class_catalog(&self, environment: &str) -> Result<Arc<Catalog<'a>>> {
        if let Some(classes) = &self.common_classes {
            return Ok(classes.clone());
        }
        let storage = &self.settings.storage;
        let environment_override =
            storage.environments.iter().find(|(name, _)| name == environment).map(|(_, location)| location);
        let mut location = environment_override
            .or(storage.classes.as_ref())
            .cloned()
            .unwrap_or(StorageLocation::Directory(self.settings.classes_uri.clone()));
        if let StorageLocation::Git { branch, .. } = &mut location
            && branch == ENVIRONMENT_BRANCH
        {
            environment.clone_into(branch);
        }
        let open_catalog = |location: &StorageLocation| {
            self.repositories
                .open_catalog(self.workspace, self.settings, location, EntityKind::Class)
                .map(|classes| share_classes(classes, &self.nodes))
        };
        lock_mutex(&self.classes_by_location).entry(location).or_insert_with_key(open_catalog).clone()
    }

    /// Loads the classes that are reachable from `includes`, in parallel.
    pub fn preload_classes(&self, catalog: &Catalog<'a>, includes: &[Include<'a>]) {
        self.preloader.load_classes(self.settings.jobs, catalog, includes);
    }

    /// Fetches, and returns whether every git branch that was read is unchanged and none failed to open.
    /// Directories are not checked: they are read through the workspace, which can track changes.
    pub fn is_git_current(&self) -> bool {
        lock_mutex(&self.classes_by_location).values().all(Result::is_ok)
            && self.repositories.is_every_branch_current(self.settings)
    }
}

/// A node reports the warnings of its class catalog, so this adds those of `nodes` to `classes`.
fn share_classes<'a>(mut classes: Catalog<'a>, nodes: &Catalog) -> Arc<Catalog<'a>> {
    classes.warnings.extend(nodes.warnings.clone());
    Arc::new(classes)
}

fn check_storage_locations(workspace: &Workspace, settings: &Settings) -> Result<()> {
    let storage = &settings.storage;
    let nodes = settings.get_nodes_directory();
    let classes = settings.get_classes_directory();
    let message = match (&storage.nodes, &storage.classes) {
        (None, _) | (_, None) if storage.requires_dict_uris => {
            "this `storage_type` needs `nodes_uri` and `classes_uri` as dicts".to_owned()
        }
        (None, None) if nodes.starts_with(&classes) || classes.starts_with(&nodes) => {
            let [nodes, classes] =
                [&nodes, &classes].map(|directory| workspace.shorten_path(directory).display());
            format!("the nodes directory {nodes} and the classes directory {classes} overlap")
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new_error(Code::BadSetting, message).into())
}
