//! The source of input files: the disk, a git commit or memory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::util::limits;

/// One entry of a directory listing.
#[derive(Clone, Debug)]
pub struct DirectoryEntry {
    pub name: OsString,
    /// Also true for a symbolic link to a directory.
    pub is_directory: bool,
    pub is_symlink: bool,
}

/// Read-only access to files. Symbolic links are followed.
pub trait FileSystem: Send + Sync {
    /// Returns the content of `path`. It may be truncated after it exceeds [`limits::MAX_FILE_BYTES`].
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Returns the entries of `directory` in unspecified order.
    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>>;
    /// Returns `path` with every symbolic link resolved.
    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf>;
    /// Records that results depend on the file `path`, which the caller reads from disk.
    fn track_file(&self, _path: &Path) {}
}

/// The operating system's file system.
pub struct DiskFileSystem;

/// The cause of a failed read of a FIFO, socket or device, which could block or never end.
#[derive(Debug)]
pub struct SpecialFileError {
    file_type: &'static str,
}

impl std::fmt::Display for SpecialFileError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "it is a {}, not a regular file", self.file_type)
    }
}

impl std::error::Error for SpecialFileError {}

/// Whether the paths have the same file name and lead to one file, possibly through symbolic links.
pub fn is_same_file(left: &Path, right: &Path) -> bool {
    let has_same_target =
        || left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|right| left == right));
    left.file_name() == right.file_name() && (left == right || has_same_target())
}

/// Reads at most `limit + 1` bytes. A FIFO, socket or device is an error, and is never opened.
pub fn read_regular_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    let file_type = match metadata.file_type() {
        file_type if file_type.is_fifo() => "FIFO",
        file_type if file_type.is_socket() => "socket",
        file_type if file_type.is_char_device() || file_type.is_block_device() => "device",
        _ => return read_limited_bytes(File::open(path)?, metadata.len() as usize, limit),
    };
    Err(io::Error::other(SpecialFileError { file_type }))
}

/// Like [`read_regular_file`], but also reads a pipe that has a writer, such as the shell's `<(...)`.
pub fn read_file_or_pipe(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.file_type().is_fifo() {
        return read_regular_file(path, limit);
    }
    // Without `O_NONBLOCK`, `open` waits for a writer. The reads must block again.
    let pipe = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
    let bytes = read_limited_bytes(pipe, 0, limit)?;
    if bytes.is_empty() {
        return Err(io::Error::other(SpecialFileError { file_type: "FIFO that is empty" }));
    }
    Ok(bytes)
}

fn read_limited_bytes(file: File, expected_size: usize, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected_size.min(limit))?;
    file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl FileSystem for DiskFileSystem {
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_regular_file(path, limits::MAX_FILE_BYTES)
    }

    fn list_directory(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        fs::read_dir(directory)?
            .map(|entry| {
                let entry = entry?;
                let file_type = entry.file_type()?;
                let is_symlink = file_type.is_symlink();
                let is_directory = file_type.is_dir() || (is_symlink && entry.path().is_dir());
                Ok(DirectoryEntry { name: entry.file_name(), is_directory, is_symlink })
            })
            .collect()
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }
}
