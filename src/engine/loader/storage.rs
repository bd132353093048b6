//! Opens the storage location of nodes or classes: a directory, or a branch of a git repository.

use std::collections::hash_map::Entry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::{Catalog, EntityKind};
use crate::diagnostic::Result;
use crate::engine::loader::git::{CommitFileSystem, FetchedRepository};
use crate::engine::settings::storage::{RepositorySettings, StorageLocation};
use crate::engine::settings::{self, Settings};
use crate::util::file_system::{DirectoryEntry, FileSystem};
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;

/// A fetched repository and the branches that were read from it.
struct RepositoryState {
    remote: FetchedRepository,
    /// The commit of each requested branch; `None` if the branch does not exist.
    tips: HashMap<String, Option<gix::ObjectId>>,
}

/// A cache of fetched repositories. Each is fetched once for all of its branches.
#[derive(Default)]
pub struct Repositories(Mutex<HashMap<RepositorySettings, RepositoryState>>);

impl Repositories {
    pub fn open_catalog<'a>(
        &self,
        workspace: &'a Workspace,
        settings: &'a Settings,
        location: &StorageLocation,
        kind: EntityKind,
    ) -> Result<Catalog<'a>> {
        let (file_system, directory): (Arc<dyn FileSystem>, _) = match location {
            StorageLocation::Directory(directory) => {
                (workspace.get_file_system().clone(), settings::resolve_path(&settings.base, directory))
            }
            StorageLocation::Git { repository, branch, root } => {
                let (file_system, mount) = self.open_branch(settings, repository, branch)?;
                match kind {
                    EntityKind::Class => (Arc::new(file_system), mount.join(root)),
                    // reclass names nodes, and matches their paths, from the top of the repository.
                    EntityKind::Node => {
                        (Arc::new(SubtreeFileSystem { file_system, root: mount.join(root) }), mount)
                    }
                }
            }
        };
        Catalog::open(workspace, settings, file_system, directory, kind)
    }

    fn open_branch(
        &self,
        settings: &Settings,
        repository: &RepositorySettings,
        name: &str,
    ) -> Result<(CommitFileSystem, PathBuf)> {
        let mut repositories = lock_mutex(&self.0);
        let fetched = match repositories.entry(repository.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(RepositoryState {
                remote: FetchedRepository::fetch(repository, &settings.base)?,
                tips: HashMap::default(),
            }),
        };
        let branch = fetched.remote.find_branch(name);
        fetched.tips.insert(name.to_owned(), branch.as_ref().ok().map(|branch| branch.commit));
        let branch = branch?;
        Ok((fetched.remote.open_branch_files(&branch)?, branch.mount))
    }

    /// Fetches again, and returns whether every branch that was read has the same commit.
    pub fn is_every_branch_current(&self, settings: &Settings) -> bool {
        lock_mutex(&self.0).iter().all(|(repository, RepositoryState { tips, .. })| {
            let is_current = |refetched: FetchedRepository| {
                tips.iter()
                    .all(|(name, tip)| refetched.find_branch(name).ok().map(|branch| branch.commit) == *tip)
            };
            FetchedRepository::fetch(repository, &settings.base).is_ok_and(is_current)
        })
    }
}

/// Lists only `root`, what is below it and the directories that lead to it.
struct SubtreeFileSystem {
    file_system: CommitFileSystem,
    root: PathBuf,
}

impl FileSystem for SubtreeFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.file_system.read_file(path)
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let mut entries = self.file_system.list_directory(directory)?;
        if !directory.starts_with(&self.root) {
            self.file_system
                .list_directory(&self.root)
                .map_err(|error| io::Error::other(format!("its `root`: {error}")))?;
            entries.retain(|entry| self.root.starts_with(directory.join(&entry.name)));
        }
        Ok(entries)
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.file_system.canonicalize_path(path)
    }
}
