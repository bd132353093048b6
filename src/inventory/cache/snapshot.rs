//! An inventory with in-memory files that threads can share, and that knows when it is stale.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::change_tracker::ChangeTracker;
use super::overlay::{OverlayFileSystem, OverlayFiles};
use super::{InventoryOwner, OwnedInventory};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::settings::Settings;
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::secrets::SecretRedactor;
use crate::util::file_system::{DirectoryEntry, FileSystem, is_same_file};
use crate::value::workspace::Workspace;

/// Why an inventory could not be opened. The origins of `errors` are in `workspace`.
pub struct OpenFailure {
    pub workspace: Workspace,
    pub redactor: SecretRedactor,
    pub errors: Diagnostics,
}

/// One load of an inventory. Addresses that are not locked are previewed.
pub struct InventorySnapshot {
    inventory: Result<OwnedInventory, Box<OpenFailure>>,
    change_tracker: Arc<ChangeTracker>,
}

impl InventorySnapshot {
    pub fn open(files: OverlayFiles, load_settings: impl FnOnce(&Workspace) -> Result<Settings>) -> Self {
        let change_tracker = Arc::new(ChangeTracker::default());
        let overlay = OverlayFileSystem { files: Arc::new(files), base: change_tracker.clone() };
        let workspace = Workspace::new(Arc::new(LinkedOverlay(overlay)));
        Self { inventory: open_inventory(workspace, load_settings), change_tracker }
    }

    /// Whether every file that was read from disk so far is unchanged.
    pub fn is_current(&self) -> bool {
        self.change_tracker.is_current(None)
    }

    pub fn with_inventory<R>(
        &self,
        use_inventory: impl FnOnce(&LoadedInventory) -> R,
    ) -> Result<R, &OpenFailure> {
        let inventory = self.inventory.as_ref().map_err(|failure| &**failure)?;
        Ok(inventory.with_dependent(|_, inventory| use_inventory(inventory)))
    }
}

fn open_inventory(
    workspace: Workspace,
    load_settings: impl FnOnce(&Workspace) -> Result<Settings>,
) -> Result<OwnedInventory, Box<OpenFailure>> {
    let settings = match load_settings(&workspace) {
        Ok(settings) => settings,
        Err(errors) => {
            return Err(Box::new(OpenFailure { workspace, redactor: SecretRedactor::default(), errors }));
        }
    };
    let result = OwnedInventory::try_new_or_recover(InventoryOwner { workspace, settings }, |owner| {
        LoadedInventory::open(&owner.workspace, &owner.settings, AllocationMode::Preview)
    });
    result.map_err(|(InventoryOwner { workspace, settings }, errors)| {
        Box::new(OpenFailure { workspace, redactor: SecretRedactor::from_settings(&settings.review), errors })
    })
}

/// An overlay whose in-memory files are also found through symbolic links to directories.
struct LinkedOverlay(OverlayFileSystem);

impl FileSystem for LinkedOverlay {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        let overlay_path = self.0.files.keys().find(|overlay_path| is_same_file(overlay_path, path));
        self.0.read_file(overlay_path.map_or(path, PathBuf::as_path))
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        self.0.list_directory(directory)
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.canonicalize_path(path)
    }

    fn track_file(&self, path: &Path) {
        self.0.track_file(path);
    }
}
