//! The untracked files of a work tree that `diff` adds to every revision: git-ignored files and
//! settings files. No commit contains them, yet the inventory does not render without them.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gix::ThreadSafeRepository;
use gix::index::entry::Mode;
use gix::worktree::stack::state::ignore::Source;

use crate::engine::settings;
use crate::util::sync::lock_mutex;

/// The index and the ignore rules of one work tree.
pub(super) struct UntrackedFiles {
    work_tree: PathBuf,
    index: gix::worktree::Index,
    excludes: Mutex<(gix::worktree::Stack, gix::Repository)>,
}

impl UntrackedFiles {
    /// `work_tree` is the real path of the work tree of `repository`.
    pub fn open(repository: &ThreadSafeRepository, work_tree: &Path) -> io::Result<Self> {
        let repository = repository.to_thread_local();
        let index = repository.index_or_empty().map_err(io::Error::other)?;
        let excludes = repository.excludes(&index, None, Source::WorktreeThenIdMappingIfNotSkipped);
        let excludes = excludes.map_err(io::Error::other)?.detach();
        Ok(Self { work_tree: work_tree.to_owned(), index, excludes: Mutex::new((excludes, repository)) })
    }

    /// Returns whether the real path `path` is such a file, or a directory that contains one.
    pub fn contains(&self, path: &Path) -> io::Result<bool> {
        let (Ok(relative_path), Ok(metadata)) = (path.strip_prefix(&self.work_tree), path.symlink_metadata())
        else {
            return Ok(false);
        };
        let is_tracked = self.index.entry_by_path(relative_path.as_os_str().as_bytes().into()).is_some();
        if is_tracked || path.ends_with(".git") {
            return Ok(false);
        }
        if path.ends_with(settings::FILE_NAME) || self.is_excluded(relative_path, metadata.is_dir())? {
            return Ok(true);
        }
        // The ignore rules do not apply inside a nested repository.
        if !metadata.is_dir() || path.join(".git").exists() {
            return Ok(false);
        }
        // As in `git status`, an unreadable untracked directory is skipped.
        for entry in path.read_dir().into_iter().flatten() {
            if self.contains(&entry?.path())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether git ignores the real path `directory` and tracks no file below it.
    pub fn is_ignored_directory(&self, directory: &Path) -> io::Result<bool> {
        let relative_path = directory.strip_prefix(&self.work_tree).unwrap_or(Path::new(""));
        let prefix = [relative_path.as_os_str().as_bytes(), b"/"].concat();
        if relative_path.as_os_str().is_empty() || self.index.prefixed_entries(prefix[..].into()).is_some() {
            return Ok(false);
        }
        self.is_excluded(relative_path, true)
    }

    fn is_excluded(&self, relative_path: &Path, is_directory: bool) -> io::Result<bool> {
        let (excludes, repository) = &mut *lock_mutex(&self.excludes);
        let mode = if is_directory { Mode::DIR } else { Mode::FILE };
        let platform = excludes.at_path(relative_path, Some(mode), &repository.objects);
        Ok(platform.map_err(|error| io::Error::other(error.to_string()))?.is_excluded())
    }
}
