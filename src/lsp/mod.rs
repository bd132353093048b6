//! The language server. `docs/editors.md` describes its features.
//!
//! Three threads share a [`ServerState`]. The main thread reads messages and applies edits, so that
//! it can always accept a cancellation. One worker answers requests, and one computes diagnostics.
//! Each edit starts a new snapshot of the inventory and drops the old one, so memory does not grow.

mod client;
mod diagnostics;
mod documents;
mod features;
mod line_index;
mod locations;
mod project;
mod requests;
mod server;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use server::run_server;

use crate::diagnostic::Result;
use crate::engine::settings::{self, Settings};
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;
use client::Client;
use documents::Documents;
use project::Project;

/// Loads the settings of the inventory in a root directory.
type SettingsLoader = dyn Fn(&Workspace, &Path) -> Result<Settings> + Send + Sync;

pub struct ServerConfig {
    /// The root of every document. If `None`, each document belongs to the nearest root above it.
    pub root: Option<PathBuf>,
    pub load_settings: Box<SettingsLoader>,
}

/// What the threads share.
struct ServerState {
    config: ServerConfig,
    client: Client,
    /// The root of the client's workspace, for documents that have no root above them.
    default_root: Option<PathBuf>,
    documents: Mutex<Documents>,
    projects: Mutex<Vec<Arc<Project>>>,
}

impl ServerState {
    fn get_documents(&self) -> Documents {
        lock_mutex(&self.documents).clone()
    }

    fn list_projects(&self) -> Vec<Arc<Project>> {
        lock_mutex(&self.projects).clone()
    }

    /// Returns the project that contains `path`, and creates it on the first call.
    fn open_project(&self, path: &Path) -> Option<Arc<Project>> {
        let root = self.config.root.clone().or_else(|| settings::find_root(path).ok());
        let root = root.or_else(|| self.default_root.clone())?;
        let mut projects = lock_mutex(&self.projects);
        if let Some(project) = projects.iter().find(|project| project.root == root) {
            return Some(Arc::clone(project));
        }
        let project = Arc::new(Project::new(root));
        projects.push(Arc::clone(&project));
        Some(project)
    }
}
