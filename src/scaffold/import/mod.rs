//! Generates the inventories of `import`. Each is rendered in a temporary directory and compared with its
//! source before it is written.

mod addresses;
mod ansible;
mod comparison;
mod csv;
mod entity;

use std::path::Path;

pub use self::addresses::NamedNetwork;
pub use self::ansible::import_ansible;
pub use self::csv::{ColumnOptions, import_csv};
use crate::diagnostic::{Code, Diagnostic, Result};

/// Fails unless `directory` is new or empty.
pub fn check_output_directory(directory: &Path) -> Result<()> {
    // Appending `.` turns an empty path into the working directory.
    if !super::is_occupied(&directory.join(".")) && !directory.is_file() {
        return Ok(());
    }
    let message = format!("{} exists and is not an empty directory", directory.display());
    let error = Diagnostic::new_error(Code::OutputFolder, message);
    Err(error.with_help("`import` never adds to a directory; choose a new or empty one").into())
}

fn create_temporary_directory() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| {
        Diagnostic::from_io_error("create a directory in", &std::env::temp_dir(), error).into()
    })
}
