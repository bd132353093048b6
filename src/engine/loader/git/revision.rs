//! One commit as a file system, with its symbolic links and submodules.
//!
//! A revision of a work tree also contains that tree's [`UntrackedFiles`].

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use gix::object::tree::EntryKind;
use gix::{ObjectId, ThreadSafeRepository};
use thread_local::ThreadLocal;

use super::untracked::UntrackedFiles;
use super::{create_git_error, discover_repository, refs};
use crate::diagnostic::Result;
use crate::util::file_system::{DirectoryEntry, DiskFileSystem, FileSystem};
use crate::util::sync::lock_mutex;

/// The limit of Linux for one path resolution.
const MAX_SYMLINK_COUNT: usize = 40;
const FETCH_HELP: &str =
    "fetch it with `git fetch --refetch --no-filter` in a partial clone, or with `git fetch` in a submodule";

/// Serves the paths below `mount` from a commit.
pub struct CommitFileSystem {
    mount: PathBuf,
    /// Whether paths outside `mount`, and links that lead there, are read from disk.
    has_disk_fallback: bool,
    directories: Mutex<HashMap<PathBuf, Arc<Directory>>>,
    /// The first file whose content the repository lacks.
    missing_file: OnceLock<PathBuf>,
}

/// The object database of one repository or submodule.
struct ObjectStore {
    repository: ThreadSafeRepository,
    handles: ThreadLocal<gix::Repository>,
    untracked_files: Option<UntrackedFiles>,
}

/// A decoded git tree.
struct Directory {
    objects: Arc<ObjectStore>,
    entries: HashMap<OsString, (EntryKind, ObjectId)>,
}

impl ObjectStore {
    fn new(repository: ThreadSafeRepository, work_tree: Option<&Path>) -> io::Result<Arc<Self>> {
        let untracked_files = work_tree.map(|path| UntrackedFiles::open(&repository, path)).transpose()?;
        Ok(Arc::new(Self { repository, handles: ThreadLocal::new(), untracked_files }))
    }

    fn has_untracked_file(&self, path: &Path) -> io::Result<bool> {
        self.untracked_files.as_ref().map_or(Ok(false), |files| files.contains(path))
    }

    fn load_object(&self, id: ObjectId) -> io::Result<gix::Object<'_>> {
        let repository = self.handles.get_or(|| self.repository.to_thread_local());
        let object = repository.try_find_object(id).map_err(io::Error::other)?;
        object.ok_or_else(|| io::Error::other(format!("the repository lacks the object {id}; {FETCH_HELP}")))
    }

    /// Loads the tree `id`, or the tree of the commit `id`.
    fn load_directory(self: &Arc<Self>, id: ObjectId) -> io::Result<Arc<Directory>> {
        let tree = self.load_object(id)?.peel_to_tree().map_err(io::Error::other)?;
        let decoded = tree.decode().map_err(io::Error::other)?;
        let entries = decoded.entries.iter().map(|entry| {
            (OsStr::from_bytes(entry.filename).to_owned(), (entry.mode.kind(), entry.oid.to_owned()))
        });
        Ok(Arc::new(Directory { objects: self.clone(), entries: entries.collect() }))
    }
}

/// The source of one directory entry.
enum Location {
    Commit(Arc<ObjectStore>, EntryKind, ObjectId),
    /// An untracked file or directory in the work tree of these objects.
    WorkTree(Arc<ObjectStore>),
}

impl CommitFileSystem {
    /// Opens the work tree that contains `directory` at `revision`. Paths outside it come from disk.
    pub fn open(directory: &Path, revision: &str) -> Result<Self> {
        let (repository, mount) = discover_repository(directory)?;
        let create_revision_error = |cause: &dyn std::fmt::Display| {
            create_git_error(format_args!("read the revision `{revision}`"), cause)
        };
        let commit = refs::resolve_revision(&repository.to_thread_local(), revision)?;
        Ok(Self::from_commit(repository, commit, mount, true)
            .map_err(|error| create_revision_error(&error))?)
    }

    /// Returns whether git ignores all of `directory`, which then has no earlier state.
    pub fn is_ignored_directory(&self, directory: &Path) -> io::Result<bool> {
        let root_directory = self.load_directory(&self.mount)?;
        let (Some(files), Ok(real_directory)) =
            (&root_directory.objects.untracked_files, directory.canonicalize())
        else {
            return Ok(false);
        };
        let is_committed = matches!(self.find_entry(&real_directory), Ok(Location::Commit(..)));
        Ok(!is_committed && files.is_ignored_directory(&real_directory)?)
    }

    /// Fails if a file could not be read because the repository lacks its content.
    pub fn check_missing_files(&self) -> Result<()> {
        let Some(path) = self.missing_file.get() else { return Ok(()) };
        let error = create_git_error(
            format_args!("read {} from git", path.display()),
            "the repository lacks its content",
        );
        Err(error.with_help(FETCH_HELP).into())
    }

    pub(super) fn from_commit(
        repository: ThreadSafeRepository,
        commit: ObjectId,
        mount: PathBuf,
        has_disk_fallback: bool,
    ) -> io::Result<Self> {
        let root_directory =
            ObjectStore::new(repository, has_disk_fallback.then_some(&mount))?.load_directory(commit)?;
        Ok(Self {
            directories: Mutex::new(HashMap::from_iter([(mount.clone(), root_directory)])),
            mount,
            has_disk_fallback,
            missing_file: OnceLock::new(),
        })
    }

    /// Returns the directory at a real path at or below the mount.
    fn load_directory(&self, path: &Path) -> io::Result<Arc<Directory>> {
        if let Some(directory) = lock_mutex(&self.directories).get(path) {
            return Ok(directory.clone());
        }
        let directory = match self.find_entry(path)? {
            Location::Commit(objects, EntryKind::Tree, id) => objects.load_directory(id)?,
            Location::Commit(_, EntryKind::Commit, id) if self.has_disk_fallback => {
                let create_not_found_error =
                    |_| io::Error::other("it is a submodule that is not checked out");
                ObjectStore::new(
                    ThreadSafeRepository::open(path).map_err(create_not_found_error)?,
                    Some(path),
                )?
                .load_directory(id)?
            }
            // As in reclass's git storage, which has no work tree to find a submodule in.
            Location::Commit(objects, EntryKind::Commit, _) => {
                Arc::new(Directory { objects, entries: HashMap::default() })
            }
            Location::WorkTree(objects) if path.is_dir() => {
                Arc::new(Directory { objects, entries: HashMap::default() })
            }
            _ => return Err(io::ErrorKind::NotADirectory.into()),
        };
        lock_mutex(&self.directories).insert(path.to_owned(), directory.clone());
        Ok(directory)
    }

    /// Returns the entry at a real path below the mount.
    fn find_entry(&self, path: &Path) -> io::Result<Location> {
        let create_not_found_error =
            || io::Error::new(io::ErrorKind::NotFound, "it is not in that git revision");
        if path == self.mount {
            return Err(create_not_found_error());
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or_else(create_not_found_error)?;
        let directory = self.load_directory(parent)?;
        let objects = directory.objects.clone();
        match directory.entries.get(name) {
            Some(&(kind, id)) => Ok(Location::Commit(objects, kind, id)),
            None if objects.has_untracked_file(path)? => Ok(Location::WorkTree(objects)),
            None => Err(create_not_found_error()),
        }
    }

    fn read_blob(&self, objects: &ObjectStore, id: ObjectId, path: &Path) -> io::Result<Vec<u8>> {
        match objects.load_object(id) {
            Ok(blob) => Ok(blob.detach().data),
            Err(error) => {
                self.missing_file.get_or_init(|| path.to_owned());
                Err(error)
            }
        }
    }

    fn read_link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        if !path.starts_with(&self.mount) || path == self.mount {
            return Ok(self.has_disk_fallback.then(|| path.read_link().ok()).flatten());
        }
        match self.find_entry(path)? {
            Location::Commit(objects, EntryKind::Link, id) => {
                Ok(Some(OsStr::from_bytes(&self.read_blob(&objects, id, path)?).into()))
            }
            Location::WorkTree(_) => Ok(path.read_link().ok()),
            _ => Ok(None),
        }
    }

    /// Appends `path` to `real_path` and resolves its symbolic links, which `link_count` counts.
    fn resolve_symlinks(
        &self,
        mut real_path: PathBuf,
        path: &Path,
        link_count: &mut usize,
    ) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                std::path::Component::CurDir => {}
                std::path::Component::ParentDir => {
                    real_path.pop();
                }
                _ => real_path.push(component),
            }
            if let Some(target) = self.read_link_target(&real_path)? {
                *link_count += 1;
                if *link_count > MAX_SYMLINK_COUNT {
                    return Err(io::Error::other("its symbolic links lead into a loop"));
                }
                real_path.pop();
                real_path = self.resolve_symlinks(real_path, &target, link_count)?;
            }
        }
        Ok(real_path)
    }

    fn is_directory(&self, path: &Path) -> bool {
        self.canonicalize_path(path).is_ok_and(|real_path| {
            if real_path.starts_with(&self.mount) {
                self.load_directory(&real_path).is_ok()
            } else {
                real_path.is_dir()
            }
        })
    }
}

impl FileSystem for CommitFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        let real_path = self.canonicalize_path(path)?;
        if !real_path.starts_with(&self.mount) {
            return DiskFileSystem.read_file(&real_path);
        }
        match self.find_entry(&real_path)? {
            Location::Commit(objects, EntryKind::Blob | EntryKind::BlobExecutable, id) => {
                self.read_blob(&objects, id, &real_path)
            }
            Location::WorkTree(_) => DiskFileSystem.read_file(&real_path),
            _ => Err(io::ErrorKind::IsADirectory.into()),
        }
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let real_path = self.canonicalize_path(directory)?;
        if !real_path.starts_with(&self.mount) {
            return DiskFileSystem.list_directory(&real_path);
        }
        let create_entry = |(name, (kind, _)): (&OsString, &(EntryKind, _))| {
            let is_symlink = *kind == EntryKind::Link;
            let is_directory = matches!(kind, EntryKind::Tree | EntryKind::Commit)
                || (is_symlink && self.is_directory(&real_path.join(name)));
            DirectoryEntry { name: name.clone(), is_directory, is_symlink }
        };
        let committed = self.load_directory(&real_path)?;
        let mut entries: Vec<_> = committed.entries.iter().map(create_entry).collect();
        if self.has_disk_fallback && real_path.is_dir() {
            for mut entry in DiskFileSystem.list_directory(&real_path)? {
                let path = real_path.join(&entry.name);
                if !committed.entries.contains_key(&entry.name)
                    && committed.objects.has_untracked_file(&path)?
                {
                    // The target of an untracked link may be a directory in only one of the states.
                    entry.is_directory =
                        if entry.is_symlink { self.is_directory(&path) } else { entry.is_directory };
                    entries.push(entry);
                }
            }
        }
        Ok(entries)
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        let real_path = self.resolve_symlinks(PathBuf::new(), &std::path::absolute(path)?, &mut 0)?;
        if !self.has_disk_fallback && !real_path.starts_with(&self.mount) {
            return Err(io::Error::other("it is a symbolic link that leads out of the repository"));
        }
        Ok(real_path)
    }
}
