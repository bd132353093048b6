//! A file system that shows the result of a rename without writing it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::RenamePlan;
use crate::diagnostic::{Diagnostic, Result};
use crate::inventory::cache::{OverlayFileSystem, OverlayFiles};
use crate::util::file_system::{DirectoryEntry, FileSystem};

/// The files as they would be after a rename.
pub struct RenamedFileSystem {
    /// Has the destinations of the moves.
    base: OverlayFileSystem,
    /// By real path, so that an edit is visible through every symbolic link.
    edited_files: HashMap<PathBuf, Vec<u8>>,
    removed_paths: Vec<PathBuf>,
}

impl RenamedFileSystem {
    pub fn new(base: &Arc<dyn FileSystem>, plan: &RenamePlan) -> Result<Self> {
        let mut renamed = Self {
            base: OverlayFileSystem { files: Arc::default(), base: base.clone() },
            edited_files: HashMap::default(),
            removed_paths: Vec::new(),
        };
        for edit in &plan.edits {
            let real_path = base.canonicalize_path(&edit.path);
            let real_path =
                real_path.map_err(|error| Diagnostic::from_io_error("read", &edit.path, error))?;
            renamed.edited_files.insert(real_path, edit.build_new_text().into_bytes());
        }
        let mut moved_files = OverlayFiles::new();
        for file_move in &plan.moves {
            let content = renamed.read_file(&file_move.from);
            let content =
                content.map_err(|error| Diagnostic::from_io_error("read", &file_move.from, error))?;
            moved_files.insert(file_move.to.clone(), content);
            renamed.removed_paths.push(file_move.from.clone());
        }
        renamed.base.files = Arc::new(moved_files);
        Ok(renamed)
    }
}

impl FileSystem for RenamedFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.canonicalize_path(path).ok().and_then(|real_path| self.edited_files.get(&real_path)) {
            Some(content) => Ok(content.clone()),
            None => self.base.read_file(path),
        }
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let mut entries = self.base.list_directory(directory)?;
        entries.retain(|entry| !self.removed_paths.contains(&directory.join(&entry.name)));
        Ok(entries)
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.base.canonicalize_path(path)
    }
}
