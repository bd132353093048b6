//! The manifest: the list of files that `render` wrote to an output directory.
//!
//! `render` replaces or removes only files that the manifest lists.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result};
use crate::util::file_system::read_regular_file;

pub const FILE_NAME: &str = ".reclassify.json";
const FORMAT_VERSION: u64 = 1;

/// Maps each file's relative path to its node's name, or to `None` for a file of the whole inventory.
pub type ManifestFiles = BTreeMap<String, Option<String>>;

#[derive(Serialize, Deserialize)]
struct Manifest<F> {
    format: u64,
    files: F,
}

/// Reads the manifest of `directory`. Returns `None` if it has none.
pub fn read_manifest(directory: &Path) -> Result<Option<ManifestFiles>> {
    let path = directory.join(FILE_NAME);
    let create_read_error = |cause: &dyn std::fmt::Display| Diagnostic::from_io_error("read", &path, cause);
    let bytes = match read_regular_file(&path, usize::MAX) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|error| create_read_error(&error))?,
    };
    let create_parse_error = |error: serde_json::Error| {
        create_read_error(&error).with_help("remove the output directory, or render into another one")
    };
    // The version is read first, because `files` may have another type in a newer format.
    let Manifest::<serde::de::IgnoredAny> { format, .. } =
        serde_json::from_slice(&bytes).map_err(create_parse_error)?;
    if format > FORMAT_VERSION {
        let cause = format!("unsupported manifest format {format}, written by a newer reclassify");
        return Err(create_read_error(&cause).into());
    }
    let Manifest::<ManifestFiles> { files, .. } =
        serde_json::from_slice(&bytes).map_err(create_parse_error)?;
    if let Some(invalid_path) = files.keys().find(|path| !is_contained_path(path)) {
        let cause = format!("the listed path `{invalid_path}` is not inside the output directory");
        return Err(create_read_error(&cause).into());
    }
    Ok(Some(files))
}

pub fn encode_manifest(files: &ManifestFiles) -> Vec<u8> {
    let mut bytes =
        serde_json::to_vec_pretty(&Manifest { format: FORMAT_VERSION, files }).expect("all keys are strings");
    bytes.push(b'\n');
    bytes
}

/// Returns whether `path` is relative and has no empty, `.` or `..` component.
pub fn is_contained_path(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|component| !matches!(component, "" | "." | ".."))
}
