//! Reads the maps and lock files in `net_maps/`, and replaces lock files atomically.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::lab::validation;
use super::map::get_lab_paths;
use super::{LockFile, NetworkMap, lock_file};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, Severity, create_limit_error};
use crate::util::atomic_write::StagedFile;
use crate::util::directory_lock::DirectoryLock;
use crate::util::limits;
use crate::value::workspace::Workspace;

pub const MAPS_DIRECTORY_NAME: &str = "net_maps";

/// The `net_maps/` directory of an inventory. It need not exist.
#[derive(Clone)]
pub struct MapsDirectory<'a> {
    workspace: &'a Workspace,
    path: PathBuf,
}

impl<'a> MapsDirectory<'a> {
    pub fn new(workspace: &'a Workspace, base: &Path) -> Self {
        Self { workspace, path: base.join(MAPS_DIRECTORY_NAME) }
    }

    /// Blocks until the directory is locked; `None` if it does not exist. Acquire the lock before
    /// reading lock files that will be rewritten.
    pub fn acquire_directory_lock(&self) -> Result<Option<DirectoryLock>> {
        match DirectoryLock::acquire_lock(&self.path) {
            Ok(lock) => Ok(Some(lock)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.create_io_error("lock", &self.path, error).into()),
        }
    }

    /// Returns all maps, sorted by name, with their lock files. An invalid lock file fails only its map.
    pub fn read_maps(&self) -> Result<Vec<(NetworkMap<'a>, Result<LockFile<'a>>)>> {
        let paths = self.list_files()?;
        let map_paths = filter_by_extension(&paths, &["yml", "yaml"]);
        let lock_paths = filter_by_extension(&paths, &["lock"]);
        let mut errors = Diagnostics::default();
        let maps = self.parse_maps(&map_paths, &mut errors);
        for path in lock_paths.iter().filter(|path| !maps.contains_key(get_file_stem(path).as_str())) {
            let file = self.workspace.read_file(path)?;
            let error = Diagnostic::new_error(
                Code::LockWithoutMap,
                format!("the map of {} is missing", file.path),
            )
            .with_origin(Origin::new(file.id, 0))
            .with_help(
                "if the map was renamed, rename its lock file too; if it was removed, remove the lock file",
            );
            errors.push(error);
        }
        errors.check_errors()?;
        let maps_with_locks = maps.into_values().flatten().map(|map| {
            let lock = self.read_lock_file(map.name, &lock_paths);
            (map, lock)
        });
        Ok(maps_with_locks.collect())
    }

    /// Returns the maps by name, with `None` for an invalid one. Skips the PDFs and IDFs in `paths`.
    fn parse_maps(
        &self,
        paths: &[&Path],
        errors: &mut Diagnostics,
    ) -> BTreeMap<&'a str, Option<NetworkMap<'a>>> {
        let read_document = |path: &&Path| {
            validation::read_validated_yaml(self.workspace, path, Severity::Error).map(|(fields, _)| fields)
        };
        let documents: Vec<_> = paths.iter().map(read_document).collect();
        let labs = documents.iter().flatten().filter_map(|fields| get_lab_paths(&self.path, fields).ok()?);
        let lab_paths: Vec<PathBuf> = labs.flatten().collect();
        let mut maps = BTreeMap::new();
        for (path, document) in paths.iter().zip(documents) {
            if lab_paths.iter().any(|lab_path| lab_path == path) {
                continue;
            }
            let name = &*self.workspace.get_arena().alloc_str(&get_file_stem(path));
            let map = document
                .and_then(|fields| NetworkMap::from_fields(self.workspace, &self.path, name, &fields));
            if maps.insert(name, errors.collect_errors(map)).is_some() {
                let message = format!(
                    "`{name}.yml` and `{name}.yaml` in {MAPS_DIRECTORY_NAME}/ would share one lock file"
                );
                errors.push(
                    Diagnostic::new_error(Code::BadMap, message).with_help("rename or remove one of them"),
                );
            }
        }
        maps
    }

    /// `lock_paths` is the sorted listing. It includes dangling symbolic links, which must be read
    /// errors and not missing lock files.
    fn read_lock_file(&self, map_name: &str, lock_paths: &[&Path]) -> Result<LockFile<'a>> {
        let path = self.get_lock_path(map_name);
        if lock_paths.binary_search(&path.as_path()).is_err() {
            return Ok(LockFile::default());
        }
        LockFile::parse_file(self.workspace.get_arena(), &*self.workspace.read_file(&path)?)
    }

    /// Returns the sorted paths of all entries except subdirectories and hidden files.
    fn list_files(&self) -> Result<Vec<PathBuf>> {
        let entries = match self.workspace.get_file_system().list_directory(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            result => result.map_err(|error| self.create_io_error("list", &self.path, error))?,
        };
        let files = entries
            .iter()
            .filter(|entry| !entry.is_directory && !entry.name.as_encoded_bytes().starts_with(b"."));
        let mut paths: Vec<PathBuf> = files.map(|entry| self.path.join(&entry.name)).collect();
        paths.sort();
        Ok(paths)
    }

    /// Replaces the lock file of each named map. All files are staged before the first is renamed.
    pub fn write_lock_files(
        &self,
        _directory_lock: &DirectoryLock,
        lock_files: Vec<(&str, LockFile)>,
    ) -> Result<()> {
        let mut staged_files = Vec::new();
        for (map_name, lock) in lock_files {
            let text = lock_file::format_lock_file(lock);
            if text.len() > limits::MAX_FILE_BYTES {
                let unit = format!("bytes in {map_name}.lock");
                return Err(create_limit_error(limits::MAX_FILE_BYTES, &unit).into());
            }
            let path = self.get_lock_path(map_name);
            let result = StagedFile::write_durable_file(&path, text.as_bytes());
            staged_files.push(result.map_err(|error| self.create_io_error("write", &path, error))?);
        }
        for file in staged_files {
            let path = file.get_target_path().to_owned();
            file.commit_file().map_err(|error| self.create_io_error("write", &path, error))?;
        }
        Ok(())
    }

    fn get_lock_path(&self, map_name: &str) -> PathBuf {
        self.path.join(format!("{map_name}.lock"))
    }

    fn create_io_error(&self, action: &str, path: &Path, cause: io::Error) -> Diagnostic {
        Diagnostic::from_io_error(action, self.workspace.shorten_path(path), cause)
    }
}

fn filter_by_extension<'p>(paths: &'p [PathBuf], extensions: &[&str]) -> Vec<&'p Path> {
    let has_extension =
        |path: &&Path| extensions.iter().any(|extension| path.extension() == Some(extension.as_ref()));
    paths.iter().map(PathBuf::as_path).filter(has_extension).collect()
}

fn get_file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
