//! An in-memory [`FileSystem`] without symbolic links.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::util::file_system::{DirectoryEntry, FileSystem};

#[derive(Default)]
pub struct MemoryFileSystem {
    files: BTreeMap<PathBuf, Vec<u8>>,
    directories: BTreeSet<PathBuf>,
}

impl MemoryFileSystem {
    /// Adds the directory at the absolute `path`, and its ancestors.
    pub fn add_directory(&mut self, path: &Path) {
        self.directories.extend(path.ancestors().map(Path::to_owned));
    }

    /// Adds the file at the absolute `path`, and its ancestor directories.
    pub fn add_file(&mut self, path: &Path, content: &[u8]) {
        self.add_directory(path.parent().expect("a file path has a parent"));
        self.files.insert(path.to_owned(), content.to_vec());
    }
}

impl FileSystem for MemoryFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        if self.directories.contains(path) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        self.files.get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        if self.files.contains_key(directory) {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        if !self.directories.contains(directory) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let paths = self.files.keys().chain(&self.directories);
        let entries = paths.filter(|path| path.parent() == Some(directory)).map(|path| DirectoryEntry {
            name: path.file_name().expect("a child path has a file name").to_owned(),
            is_directory: self.directories.contains(path),
            is_symlink: false,
        });
        Ok(entries.collect())
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        if self.files.contains_key(path) || self.directories.contains(path) {
            return Ok(path.to_owned());
        }
        Err(io::ErrorKind::NotFound.into())
    }
}
