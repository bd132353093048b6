//! Mutual exclusion between processes that modify the same directory.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// An exclusive `flock` on a directory, released on drop.
#[derive(Debug)]
pub struct DirectoryLock(File);

impl DirectoryLock {
    /// Locks the directory at `path`, and blocks while another process holds the lock.
    pub fn acquire_lock(path: &Path) -> io::Result<Self> {
        let directory = open_directory(path)?;
        directory.lock()?;
        Ok(Self(directory))
    }

    /// Locks the directory at `path`. Returns `None` if another process holds the lock.
    pub fn try_acquire_lock(path: &Path) -> io::Result<Option<Self>> {
        let directory = open_directory(path)?;
        match directory.try_lock() {
            Ok(()) => Ok(Some(Self(directory))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Returns whether `path` still names the locked directory, which the previous holder of the
    /// lock may have removed.
    pub fn is_locking_path(&self, path: &Path) -> bool {
        match (self.0.metadata(), fs::metadata(path)) {
            (Ok(locked), Ok(current)) => locked.ino() == current.ino(),
            _ => false,
        }
    }
}

fn open_directory(path: &Path) -> io::Result<File> {
    // Opening a FIFO would block. With the trailing `.`, anything but a directory fails.
    File::open(path.join("."))
}
