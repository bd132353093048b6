//! Atomic file replacement: the content is written to a staging file, which is then renamed over
//! the target. A reader sees either the old content or the new content.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Read and write permission for the owner only.
pub const PRIVATE_FILE_MODE: u32 = 0o600;

/// The new content of a target file. Dropping it without a commit removes the staging file.
#[derive(Debug)]
pub struct StagedFile {
    staging_path: TempPath,
    target_path: PathBuf,
    /// Whether the content and the rename are flushed to the disk.
    is_durable: bool,
}

impl StagedFile {
    /// Stages `content` with mode 0600 in `staging_path`, which must not exist and must be on the
    /// file system of `target_path`.
    pub fn write_private_file(staging_path: &Path, target_path: &Path, content: &[u8]) -> io::Result<Self> {
        let mut file =
            File::options().write(true).create_new(true).mode(PRIVATE_FILE_MODE).open(staging_path)?;
        let staged_file = Self::new(staging_path, target_path, false)?;
        file.write_all(content)?;
        Ok(staged_file)
    }

    /// Stages `content` so that it survives a power failure. The target keeps its permissions, and
    /// a symbolic link at `path` is followed.
    ///
    /// The staging file has the fixed name `.NAME.new`, so that the next run replaces one that a
    /// crash left. The caller must therefore hold a lock on the directory.
    pub fn write_durable_file(path: &Path, content: &[u8]) -> io::Result<Self> {
        let target_path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let file_name = target_path.file_name().unwrap_or_default().display();
        let staging_path = target_path.with_file_name(format!(".{file_name}.new"));
        // If the removal fails for an existing file, `create_new` reports it.
        let _ = fs::remove_file(&staging_path);
        let mut file = File::create_new(&staging_path)?;
        let staged_file = Self::new(&staging_path, &target_path, true)?;
        if let Some(permissions) = read_permissions(&target_path) {
            file.set_permissions(permissions)?;
        }
        file.write_all(content)?;
        file.sync_all()?;
        Ok(staged_file)
    }

    fn new(staging_path: &Path, target_path: &Path, is_durable: bool) -> io::Result<Self> {
        let staging_path = TempPath::try_from_path(staging_path)?;
        Ok(Self { staging_path, target_path: target_path.to_owned(), is_durable })
    }

    /// Returns the path that [`Self::commit_file`] replaces.
    pub fn get_target_path(&self) -> &Path {
        &self.target_path
    }

    /// Renames the staging file over the target.
    pub fn commit_file(self) -> io::Result<()> {
        self.staging_path.persist(&self.target_path)?;
        if self.is_durable
            && let Some(directory) = self.target_path.parent()
        {
            File::open(directory)?.sync_all()?;
        }
        Ok(())
    }
}

/// Atomically replaces the file at the absolute `path` with `content`, with mode 0600. The staging
/// file has a random name, so no lock is needed.
pub fn replace_private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let (mut file, staging_path) =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_parts();
    file.write_all(content)?;
    StagedFile { staging_path, target_path: path.to_owned(), is_durable: false }.commit_file()
}

fn read_permissions(path: &Path) -> Option<Permissions> {
    fs::metadata(path).ok().map(|metadata| metadata.permissions())
}
