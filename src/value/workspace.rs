//! Owns the arenas and the source files of one loaded inventory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bumpalo::Bump;
use thread_local::ThreadLocal;

use crate::diagnostic::{Code, Diagnostic, Origin, Result, SourceFile, SourceMap, create_limit_error};
use crate::util::file_system::{self, DiskFileSystem, FileSystem};
use crate::util::limits;

/// Values borrow from the workspace, so threads share them without reference counting.
pub struct Workspace {
    arenas: ThreadLocal<Bump>,
    source_map: SourceMap,
    file_system: Arc<dyn FileSystem>,
    working_directory: PathBuf,
}

impl Default for Workspace {
    fn default() -> Self {
        Self::new(Arc::new(DiskFileSystem))
    }
}

impl Workspace {
    pub fn new(file_system: Arc<dyn FileSystem>) -> Self {
        Self {
            arenas: ThreadLocal::new(),
            source_map: SourceMap::default(),
            file_system,
            working_directory: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// Returns the current thread's arena, which lives as long as the workspace.
    pub fn get_arena(&self) -> &Bump {
        self.arenas.get_or_default()
    }

    pub fn get_source_map(&self) -> &SourceMap {
        &self.source_map
    }

    /// Returns the file system for all input, which may track changes or read from git.
    pub fn get_file_system(&self) -> &Arc<dyn FileSystem> {
        &self.file_system
    }

    /// Returns `path` for use in messages: relative if it is below the working directory.
    pub fn shorten_path<'p>(&self, path: &'p Path) -> &'p Path {
        match path.strip_prefix(&self.working_directory) {
            Ok(relative_path) if relative_path.as_os_str().is_empty() => Path::new("."),
            Ok(relative_path) => relative_path,
            Err(_) => path,
        }
    }

    /// Reads a UTF-8 file, removes its byte order mark, and adds it to the source map.
    pub fn read_file(&self, path: &Path) -> Result<Arc<SourceFile>> {
        self.read_file_from(&*self.file_system, path)
    }

    /// Like [`Self::read_file`], but returns `None` if the file does not exist.
    pub fn read_optional_file(&self, path: &Path) -> Result<Option<Arc<SourceFile>>> {
        match self.file_system.read_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => self.decode_file(path, bytes, limits::MAX_FILE_BYTES).map(Some),
        }
    }

    /// Like [`Self::read_file`], from another file system.
    pub fn read_file_from(&self, file_system: &dyn FileSystem, path: &Path) -> Result<Arc<SourceFile>> {
        self.decode_file(path, file_system.read_file(path), limits::MAX_FILE_BYTES)
    }

    /// Reads a file from disk that is needed only once, and may therefore be a pipe.
    pub fn read_file_or_pipe(&self, path: &Path) -> Result<Arc<SourceFile>> {
        self.decode_file(
            path,
            file_system::read_file_or_pipe(path, limits::MAX_FILE_BYTES),
            limits::MAX_FILE_BYTES,
        )
    }

    /// Reads a saved inventory from disk or from a pipe.
    pub fn read_dump(&self, path: &Path) -> Result<Arc<SourceFile>> {
        self.decode_file(
            path,
            file_system::read_file_or_pipe(path, limits::MAX_DUMP_BYTES),
            limits::MAX_DUMP_BYTES,
        )
    }

    fn decode_file(&self, path: &Path, bytes: io::Result<Vec<u8>>, limit: usize) -> Result<Arc<SourceFile>> {
        let path = self.shorten_path(path);
        let bytes = bytes.map_err(|error| {
            let is_special = error.get_ref().is_some_and(|cause| cause.is::<file_system::SpecialFileError>());
            let diagnostic = Diagnostic::from_io_error("read", path, error);
            if is_special { Diagnostic { code: Code::SpecialFile, ..diagnostic } } else { diagnostic }
        })?;
        let display_path = path.to_string_lossy().into_owned();
        if bytes.len() > limit {
            return Err(create_limit_error(limit, &format!("bytes in {display_path}")).into());
        }
        match String::from_utf8(bytes) {
            Ok(mut text) => {
                if text.starts_with('\u{feff}') {
                    text.remove(0);
                }
                Ok(self.source_map.add_file(display_path, text))
            }
            Err(error) => {
                let message = format!("{display_path} is not UTF-8 text");
                let file =
                    self.source_map.add_file(display_path, String::from_utf8_lossy(error.as_bytes()).into());
                let origin = Origin::new(file.id, error.utf8_error().valid_up_to());
                Err(Diagnostic::new_error(Code::Encoding, message)
                    .with_origin(origin)
                    .with_help("save it as UTF-8")
                    .into())
            }
        }
    }
}
