//! Records every read from disk, and checks later whether the result would still be the same.
//!
//! An unchanged `stat` result is a fast check, but two edits within one tick of the file system's
//! clock can leave it equal. A status is therefore trusted only after the content was verified at
//! least one tick after that status was first seen. Timestamps are never compared with a clock.

use std::hash::{BuildHasher, Hash};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use crate::util::file_system::{DirectoryEntry, DiskFileSystem, FileSystem};
use crate::util::sync::lock_mutex;

/// Longer than a clock tick on file systems with subsecond timestamps.
const FINE_TICK: Duration = Duration::from_millis(25);
/// Longer than a clock tick on all others. FAT has a resolution of two seconds.
const COARSE_TICK: Duration = Duration::from_millis(2100);

/// The fields of `stat` that change when a file is edited or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FileStatus {
    device: u64,
    inode: u64,
    size: u64,
    /// Seconds and nanoseconds.
    modification_time: (i64, i64),
    change_time: (i64, i64),
}

impl FileStatus {
    /// Follows symbolic links, so retargeting a link changes the status.
    fn from_path(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modification_time: (metadata.mtime(), metadata.mtime_nsec()),
            change_time: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    fn estimate_tick(self) -> Duration {
        let (_, nanoseconds) = self.change_time;
        if nanoseconds == 0 { COARSE_TICK } else { FINE_TICK }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    ReadFile,
    ListDirectory,
    CanonicalizePath,
}

/// The recorded result of one operation on one path.
struct Observation {
    /// Read before the content.
    status: Option<FileStatus>,
    status_first_seen: Instant,
    is_status_trusted: bool,
    digest: Digest,
}

/// A hash of an operation's result, or the kind of its error.
type Digest = Result<u64, io::ErrorKind>;

#[derive(Default)]
struct Observations {
    /// The dependencies of every response.
    global: HashMap<(Operation, PathBuf), Observation>,
    /// Node and class files, on which only some responses depend.
    scoped: HashMap<PathBuf, Observation>,
    /// Files that were first read since the last [`ChangeTracker::classify_new_files`].
    new_files: HashSet<PathBuf>,
    /// Whether a repeated operation had a different result.
    is_inconsistent: bool,
}

/// A [`FileSystem`] that reads from disk and records an [`Observation`] for each operation.
#[derive(Default)]
pub struct ChangeTracker {
    observations: Mutex<Observations>,
    hasher: RandomState,
}

impl ChangeTracker {
    pub fn has_new_files(&self) -> bool {
        !lock_mutex(&self.observations).new_files.is_empty()
    }

    /// Makes each new file scoped if `is_scoped` accepts it. The others stay global.
    ///
    /// A file that is read twice is also global, because it then serves a second purpose.
    pub fn classify_new_files(&self, is_scoped: impl Fn(&Path) -> bool) {
        let Observations { global, scoped, new_files, .. } = &mut *lock_mutex(&self.observations);
        for path in new_files.drain().filter(|path| is_scoped(path)) {
            if let Some(((_, path), observation)) = global.remove_entry(&(Operation::ReadFile, path)) {
                scoped.insert(path, observation);
            }
        }
    }

    /// Whether all global observations, and the scoped files in `scoped_paths`, are unchanged.
    /// `None` checks every scoped file.
    pub fn is_current(&self, scoped_paths: Option<&[PathBuf]>) -> bool {
        let Observations { global, scoped, is_inconsistent, .. } = &mut *lock_mutex(&self.observations);
        if *is_inconsistent {
            return false;
        }
        for ((operation, path), observation) in global {
            if !self.is_unchanged(*operation, path, observation) {
                return false;
            }
        }
        let is_file_unchanged = |path: &Path, observation: &mut Observation| {
            self.is_unchanged(Operation::ReadFile, path, observation)
        };
        match scoped_paths {
            None => scoped.iter_mut().all(|(path, observation)| is_file_unchanged(path, observation)),
            Some(paths) => paths.iter().all(|path| {
                scoped.get_mut(path).is_none_or(|observation| is_file_unchanged(path, observation))
            }),
        }
    }

    /// Repeats `operation` unless the status of `path` is trusted, and updates `observation`.
    fn is_unchanged(&self, operation: Operation, path: &Path, observation: &mut Observation) -> bool {
        let status = FileStatus::from_path(path);
        if status != observation.status {
            observation.status = status;
            observation.status_first_seen = Instant::now();
        } else if observation.is_status_trusted {
            return true;
        }
        let has_tick_elapsed =
            status.is_some_and(|status| observation.status_first_seen.elapsed() > status.estimate_tick());
        let digest = match operation {
            Operation::ReadFile => self.hash_result(&DiskFileSystem.read_file(path)),
            Operation::ListDirectory => self.hash_listing(&DiskFileSystem.list_directory(path)),
            Operation::CanonicalizePath => self.hash_result(&DiskFileSystem.canonicalize_path(path)),
        };
        // An error can be transient, and a link can be retargeted, without a change of the target's status.
        let is_covered_by_status = digest.is_ok() && operation != Operation::CanonicalizePath;
        let is_unchanged = digest == observation.digest;
        observation.is_status_trusted = is_unchanged && has_tick_elapsed && is_covered_by_status;
        is_unchanged
    }

    fn hash_result(&self, result: &io::Result<impl Hash>) -> Digest {
        result.as_ref().map(|content| self.hasher.hash_one(content)).map_err(io::Error::kind)
    }

    /// The digest does not depend on the order of the entries.
    fn hash_listing(&self, result: &io::Result<Vec<DirectoryEntry>>) -> Digest {
        let entries = result.as_ref().map_err(io::Error::kind)?;
        let hash_entry = |entry: &DirectoryEntry| {
            self.hasher.hash_one((&entry.name, entry.is_directory, entry.is_symlink))
        };
        Ok(entries.iter().map(hash_entry).fold(0, u64::wrapping_add))
    }

    fn record_operation<T>(
        &self,
        operation: Operation,
        path: &Path,
        run_operation: impl FnOnce(&DiskFileSystem, &Path) -> io::Result<T>,
        compute_digest: impl FnOnce(&Self, &io::Result<T>) -> Digest,
    ) -> io::Result<T> {
        let status = FileStatus::from_path(path);
        let status_first_seen = Instant::now();
        let result = run_operation(&DiskFileSystem, path);
        let digest = compute_digest(self, &result);
        let observation = Observation { status, status_first_seen, is_status_trusted: false, digest };

        let Observations { global, scoped, new_files, is_inconsistent } =
            &mut *lock_mutex(&self.observations);
        let is_file_read = operation == Operation::ReadFile;
        let mut previous = global.insert((operation, path.to_owned()), observation);
        if previous.is_none() && is_file_read {
            previous = scoped.remove(path);
        }
        if let Some(previous) = previous {
            *is_inconsistent |= previous.digest != digest;
            new_files.remove(path);
        } else if is_file_read {
            new_files.insert(path.to_owned());
        }
        result
    }
}

impl FileSystem for ChangeTracker {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.record_operation(Operation::ReadFile, path, DiskFileSystem::read_file, Self::hash_result)
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let entries = self.record_operation(
            Operation::ListDirectory,
            directory,
            DiskFileSystem::list_directory,
            Self::hash_listing,
        )?;
        // A dangling link can become a link to a directory without a change to `directory`.
        for entry in entries.iter().filter(|entry| entry.is_symlink) {
            let link_path = directory.join(&entry.name);
            if !link_path.exists() {
                // Called only to record the failure.
                let _ = self.canonicalize_path(&link_path);
            }
        }
        Ok(entries)
    }

    fn track_file(&self, path: &Path) {
        // Called only to record the result.
        let _ = self.read_file(path);
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        let operation = Operation::CanonicalizePath;
        self.record_operation(operation, path, DiskFileSystem::canonicalize_path, Self::hash_result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edit_with_unchanged_status_is_detected() {
        let directory = tempfile::tempdir().unwrap();
        let tracker = ChangeTracker::default();
        let path = directory.path().join("a.yml");
        fs::write(&path, "1").unwrap();
        tracker.read_file(&path).unwrap();
        fs::write(&path, "2").unwrap();
        for observation in lock_mutex(&tracker.observations).global.values_mut() {
            observation.status = FileStatus::from_path(&path);
        }
        assert!(!tracker.is_current(None));
    }

    #[test]
    fn scoped_file_is_checked_only_if_requested_or_read_twice() {
        let directory = tempfile::tempdir().unwrap();
        let tracker = ChangeTracker::default();
        let [read_once, read_twice] = ["once", "twice"].map(|name| directory.path().join(name));
        for path in [&read_once, &read_twice, &read_twice] {
            fs::write(path, "1").unwrap();
            tracker.read_file(path).unwrap();
        }
        tracker.classify_new_files(|_| true);
        fs::write(&read_once, "2").unwrap();
        assert!(tracker.is_current(Some(&[])));
        assert!(!tracker.is_current(Some(&[read_once])));
        assert!(!tracker.is_current(None));
        fs::write(&read_twice, "2").unwrap();
        assert!(!tracker.is_current(Some(&[])));
    }
}
