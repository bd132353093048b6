//! Identifies the files in a work tree that its repository does not maintain.

use std::path::{Path, PathBuf};

use super::untracked::UntrackedFiles;
use super::{discover_repository, find_work_tree};

/// The git-ignored files, submodules and nested repositories of one work tree.
pub struct ForeignFiles {
    directory: PathBuf,
    real_directory: PathBuf,
    work_tree: PathBuf,
    untracked_files: UntrackedFiles,
}

impl ForeignFiles {
    /// Opens the work tree that contains `directory`. Returns `None` if there is none, or if git
    /// ignores all of `directory`.
    pub fn open(directory: &Path) -> Option<Self> {
        let (repository, work_tree) = discover_repository(directory).ok()?;
        let untracked_files = UntrackedFiles::open(&repository, &work_tree).ok()?;
        let real_directory = directory.canonicalize().ok()?;
        let is_ignored = untracked_files.is_ignored_directory(&real_directory).ok()?;
        (!is_ignored).then(|| Self {
            directory: directory.to_owned(),
            real_directory,
            work_tree,
            untracked_files,
        })
    }

    /// Returns whether the file at the absolute `path` is git-ignored or belongs to a nested repository.
    pub fn contains(&self, path: &Path) -> bool {
        // A link is judged by its target if that is in the work tree, and otherwise by its own path.
        let real_path = path.canonicalize().ok().filter(|real_path| real_path.starts_with(&self.work_tree));
        if let Some(real_path) = real_path {
            return find_work_tree(&real_path).is_some_and(|work_tree| work_tree != self.work_tree)
                || self.is_ignored(&real_path);
        }
        path.strip_prefix(&self.directory)
            .is_ok_and(|suffix| self.is_ignored(&self.real_directory.join(suffix)))
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.untracked_files.contains(path).unwrap_or(false)
    }
}
