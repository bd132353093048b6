//! Updates an output directory so that a failure changes nothing and a crash loses nothing.
//!
//! Changed files are written to a staging directory, validated, and then renamed to their paths.
//! Unchanged files are not rewritten, and only files that the manifest lists are replaced or removed.
//! Pillars contain passwords, so only the owner can read the files and directories.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{Access, AtFlags, CWD};

use super::manifest::{self, ManifestFiles};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::util::atomic_write::{PRIVATE_FILE_MODE, StagedFile};
use crate::util::directory_lock::DirectoryLock;
use crate::util::sync::lock_mutex;

const STAGING_DIRECTORY_NAME: &str = ".staging";
const DIRECTORY_MODE: u32 = 0o700;

/// A locked output directory with its staged changes. Dropping it discards uncommitted changes.
pub struct OutputDirectory {
    root: PathBuf,
    /// An exclusive lock on `root`, which serializes concurrent renders.
    _lock: DirectoryLock,
    /// The directories that [`Self::open`] created, innermost first.
    created_directories: Vec<PathBuf>,
    /// The manifest of the previous render.
    previous_files: ManifestFiles,
    staged: Mutex<StagedFiles>,
}

#[derive(Default)]
struct StagedFiles {
    /// Every staged file, changed or not.
    files: ManifestFiles,
    /// The paths to replace. The index of a path is the name of its file in the staging directory.
    changed_paths: Vec<String>,
    /// The new content of `changed_paths`, in unspecified order.
    changed_files: Vec<StagedFile>,
}

/// The number of files that a commit wrote, left unchanged and removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileChangeCounts {
    pub written: usize,
    pub unchanged: usize,
    pub removed: usize,
}

/// Returns a function for `map_err` that reports a failure to perform `action` on `path`.
fn map_io_error<'p>(action: &'p str, path: &'p Path) -> impl Fn(io::Error) -> Diagnostic + 'p {
    move |error| Diagnostic::from_io_error(action, path, error)
}

fn create_path_conflict_error(action: &str, path: &Path, cause: &str) -> Diagnostic {
    Diagnostic::new_error(Code::OutputFolder, format!("cannot {action} `{}`: {cause}", path.display()))
        .with_help("move it, or choose another output directory with `--out`")
}

impl OutputDirectory {
    /// Opens or creates `root` and locks it. Fails if it contains files but no manifest.
    pub fn open(root: &Path) -> Result<Self> {
        let (lock, created_directories) = lock_directory(root).map_err(map_io_error("open", root))?;
        let previous_files = manifest::read_manifest(root)?;
        let mut entries = fs::read_dir(root).map_err(map_io_error("list", root))?;
        if previous_files.is_none()
            && entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != STAGING_DIRECTORY_NAME))
        {
            let cause = "the directory is not empty, and reclassify did not write it";
            return Err(create_path_conflict_error("render into", root, cause).into());
        }
        let directory = Self {
            root: root.to_owned(),
            _lock: lock,
            created_directories,
            previous_files: previous_files.unwrap_or_default(),
            staged: Mutex::default(),
        };
        directory.remove_staging_directory();
        directory.stage_file(".gitignore", None, b"*\n")?;
        Ok(directory)
    }

    /// Stages `bytes` as the content of `path`, which is relative to the output directory.
    /// `owner` is the name of the file's node, or `None` for a file of the whole inventory.
    pub fn stage_file(&self, path: &str, owner: Option<&str>, bytes: &[u8]) -> Result<()> {
        if !manifest::is_contained_path(path) {
            let message =
                format!("invalid output path `{path}`: expected a path inside the output directory");
            return Err(Diagnostic::new_error(Code::OutputFolder, message).into());
        }
        let target = self.root.join(path);
        let metadata = fs::symlink_metadata(&target).ok().filter(|metadata| !metadata.is_dir());
        let has_same_content = metadata.as_ref().is_some_and(|metadata| {
            metadata.is_file()
                && metadata.len() == bytes.len() as u64
                && has_content(&target, bytes).unwrap_or(false)
        });
        if metadata.is_some() && !has_same_content && !self.previous_files.contains_key(path) {
            let cause = "the file exists, and reclassify did not write it";
            return Err(create_path_conflict_error("replace", &target, cause).into());
        }
        let is_private =
            metadata.is_some_and(|metadata| metadata.permissions().mode() & 0o777 == PRIVATE_FILE_MODE);
        // The mutex is released before the write, so that threads write in parallel.
        let index = {
            let mut staged = lock_mutex(&self.staged);
            if staged.files.insert(path.to_owned(), owner.map(str::to_owned)).is_some() {
                let message = format!("two output files have the path `{path}`");
                return Err(Diagnostic::new_error(Code::OutputFolder, message).into());
            }
            if has_same_content && is_private {
                return Ok(());
            }
            staged.changed_paths.push(path.to_owned());
            staged.changed_paths.len() - 1
        };
        let file = self
            .write_staging_file(&index.to_string(), &target, bytes)
            .map_err(map_io_error("write", &target))?;
        lock_mutex(&self.staged).changed_files.push(file);
        Ok(())
    }

    /// Renames the staged files to their paths. A file of the previous render that was not staged is
    /// removed if `is_stale` returns true for its owner. `before_first_change` runs after all validation.
    pub fn commit_files(
        self,
        is_stale: impl Fn(Option<&str>) -> bool,
        before_first_change: impl FnOnce() -> Result<()>,
    ) -> Result<FileChangeCounts> {
        let StagedFiles { files: staged_files, changed_paths, changed_files } =
            std::mem::take(&mut *lock_mutex(&self.staged));
        // After a crash during the commit, the manifest must list both the old and the new files.
        let mut interim_files = self.previous_files.clone();
        interim_files.extend(staged_files.clone());
        let (stale_files, final_files): (ManifestFiles, ManifestFiles) = interim_files
            .clone()
            .into_iter()
            .partition(|(path, owner)| !staged_files.contains_key(path) && is_stale(owner.as_deref()));
        let required_directories = self.check_directories(&staged_files, &stale_files)?;
        self.check_write_permissions(changed_paths.iter().chain(stale_files.keys()))?;
        let interim_manifest = self.stage_manifest("interim", &self.previous_files, &interim_files)?;
        let final_manifest = self.stage_manifest("final", &interim_files, &final_files)?;

        before_first_change()?;
        if self.previous_files.is_empty() {
            // This fails if another user owns the directory. The files are private regardless.
            let _ = fs::set_permissions(&self.root, fs::Permissions::from_mode(DIRECTORY_MODE));
        }
        if let Some(file) = interim_manifest {
            install_file(file)?;
        }
        for path in stale_files.keys() {
            self.remove_file(path)?;
        }
        for directory in required_directories {
            let path = self.root.join(directory);
            if !path.is_dir() {
                DirBuilder::new()
                    .mode(DIRECTORY_MODE)
                    .create(&path)
                    .map_err(map_io_error("create", &path))?;
            }
        }
        for file in changed_files.into_iter().chain(final_manifest) {
            install_file(file)?;
        }
        Ok(FileChangeCounts {
            written: changed_paths.len(),
            unchanged: staged_files.len() - changed_paths.len(),
            removed: stale_files.len(),
        })
    }

    /// Stages a manifest of `new_files` as `name`. Returns `None` if it equals `old_files`.
    fn stage_manifest(
        &self,
        name: &str,
        old_files: &ManifestFiles,
        new_files: &ManifestFiles,
    ) -> Result<Option<StagedFile>> {
        if old_files == new_files {
            return Ok(None);
        }
        let target = self.root.join(manifest::FILE_NAME);
        let file = self.write_staging_file(name, &target, &manifest::encode_manifest(new_files));
        Ok(Some(file.map_err(map_io_error("write", &target))?))
    }

    /// Returns the directories that `staged_files` require, outermost first. Fails if a file and a
    /// directory conflict, or if a directory is a symbolic link, which could point outside the root.
    fn check_directories<'f>(
        &self,
        staged_files: &'f ManifestFiles,
        stale_files: &ManifestFiles,
    ) -> Result<BTreeSet<&'f str>> {
        let required_directories = collect_parent_directories(staged_files);
        let stale_directories = collect_parent_directories(stale_files);
        for &directory in required_directories.iter().chain(&stale_directories) {
            if staged_files.contains_key(directory) && required_directories.contains(directory) {
                let message = format!("the output path `{directory}` is both a file and a directory");
                return Err(Diagnostic::new_error(Code::OutputFolder, message).into());
            }
            let path = self.root.join(directory);
            let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
            let is_replaced = stale_files.contains_key(directory) || staged_files.contains_key(directory);
            let cause = if metadata.is_symlink() {
                "the path exists and is a symbolic link"
            } else if !metadata.is_dir() && !is_replaced {
                "the path exists and is a file"
            } else {
                continue;
            };
            return Err(create_path_conflict_error("create directory", &path, cause).into());
        }
        for path in staged_files.keys().filter(|path| !stale_directories.contains(path.as_str())) {
            let target = self.root.join(path);
            if fs::symlink_metadata(&target).is_ok_and(|metadata| metadata.is_dir()) {
                let cause = "the path exists and is a directory";
                return Err(create_path_conflict_error("write file", &target, cause).into());
            }
        }
        Ok(required_directories)
    }

    /// Fails unless the directory of each of `paths` is writable. A permission error in the middle
    /// of a commit would leave a mix of old and new files.
    fn check_write_permissions<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Result<()> {
        let directories: BTreeSet<_> = paths.filter_map(|path| Path::new(path).parent()).collect();
        for directory in directories.into_iter().map(|directory| self.root.join(directory)) {
            let ancestor = directory.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&self.root);
            rustix::fs::accessat(CWD, ancestor, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS)
                .map_err(|error| Diagnostic::from_io_error("write", ancestor, error))?;
        }
        Ok(())
    }

    /// Removes the file at `path`, and each parent directory that becomes empty.
    fn remove_file(&self, path: &str) -> Result<()> {
        let target = self.root.join(path);
        if fs::symlink_metadata(&target).is_ok_and(|metadata| !metadata.is_dir()) {
            fs::remove_file(&target).map_err(map_io_error("remove", &target))?;
        }
        let parent_count = path.matches('/').count();
        remove_empty_directories(target.ancestors().skip(1).take(parent_count));
        Ok(())
    }

    /// Stages `bytes` for `target` in the file `name` of the staging directory.
    fn write_staging_file(&self, name: &str, target: &Path, bytes: &[u8]) -> io::Result<StagedFile> {
        let staging_directory = self.root.join(STAGING_DIRECTORY_NAME);
        let write_file = || StagedFile::write_private_file(&staging_directory.join(name), target, bytes);
        match write_file() {
            // The directory is created on demand, so that a render without changes writes nothing.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(DIRECTORY_MODE).create(&staging_directory)?;
                write_file()
            }
            result => result,
        }
    }

    fn remove_staging_directory(&self) {
        let _ = fs::remove_dir_all(self.root.join(STAGING_DIRECTORY_NAME));
    }
}

impl Drop for OutputDirectory {
    fn drop(&mut self) {
        // A staged file is removed on drop, which must happen while the directory is locked.
        lock_mutex(&self.staged).changed_files.clear();
        self.remove_staging_directory();
        // The created directories are empty only if nothing was committed.
        remove_empty_directories(self.created_directories.iter().map(PathBuf::as_path));
    }
}

fn install_file(file: StagedFile) -> Result<(), Diagnostic> {
    let target = file.get_target_path().to_owned();
    file.commit_file().map_err(map_io_error("write", &target))
}

/// Removes `directories`, which are ordered innermost first, up to the first that is not empty.
fn remove_empty_directories<'p>(directories: impl Iterator<Item = &'p Path>) {
    for directory in directories {
        if fs::remove_dir(directory).is_err() {
            break;
        }
    }
}

/// Creates `root` if it is missing, and blocks until it is locked. Returns the lock and the created
/// directories, innermost first.
fn lock_directory(root: &Path) -> io::Result<(DirectoryLock, Vec<PathBuf>)> {
    loop {
        let is_missing = |directory: &&Path| !directory.as_os_str().is_empty() && !directory.exists();
        let created_directories = root.ancestors().take_while(is_missing).map(Path::to_owned).collect();
        DirBuilder::new().recursive(true).mode(DIRECTORY_MODE).create(root)?;
        let lock = DirectoryLock::acquire_lock(root)?;
        // The previous holder of the lock removes the directory if it created it and then failed.
        if lock.is_locking_path(root) {
            return Ok((lock, created_directories));
        }
    }
}

fn collect_parent_directories(files: &ManifestFiles) -> BTreeSet<&str> {
    files.keys().flat_map(|path| path.match_indices('/').map(|(offset, _)| &path[..offset])).collect()
}

/// Returns whether the file at `path` starts with `bytes`. The caller compares the lengths.
fn has_content(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut buffer = [0; 32 << 10];
    for expected in bytes.chunks(buffer.len()) {
        let actual = &mut buffer[..expected.len()];
        file.read_exact(actual)?;
        if actual != expected {
            return Ok(false);
        }
    }
    Ok(true)
}
