//! A file system in which in-memory files take precedence over those of another file system.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::util::file_system::{DirectoryEntry, FileSystem};

/// File contents by absolute path. The ancestors of each path exist implicitly.
pub type OverlayFiles = BTreeMap<PathBuf, Vec<u8>>;

pub struct OverlayFileSystem {
    pub files: Arc<OverlayFiles>,
    pub base: Arc<dyn FileSystem>,
}

impl OverlayFileSystem {
    /// Returns the in-memory files at or below `path`, relative to it.
    fn iter_relative_paths(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let files = self.files.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        files.map_while(move |(file_path, _)| file_path.strip_prefix(path).ok())
    }
}

impl FileSystem for OverlayFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.files.get(path) {
            Some(content) => Ok(content.clone()),
            None => self.base.read_file(path),
        }
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let mut is_directory_by_name = BTreeMap::<&OsStr, bool>::new();
        for relative_path in self.iter_relative_paths(directory) {
            let mut components = relative_path.iter();
            if let Some(name) = components.next() {
                is_directory_by_name.insert(name, components.next().is_some());
            }
        }
        let mut entries = match self.base.list_directory(directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !is_directory_by_name.is_empty() => {
                Vec::new()
            }
            entries => entries?,
        };
        entries.retain(|entry| !is_directory_by_name.contains_key(entry.name.as_os_str()));
        for (name, is_directory) in is_directory_by_name {
            entries.push(DirectoryEntry { name: name.to_owned(), is_directory, is_symlink: false });
        }
        Ok(entries)
    }

    fn track_file(&self, path: &Path) {
        self.base.track_file(path);
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        match self.base.canonicalize_path(path) {
            Err(_) if self.iter_relative_paths(path).next().is_some() => Ok(path.to_owned()),
            result => result,
        }
    }
}
