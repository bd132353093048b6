//! The options and limits of template expansion.

use std::path::{Path, PathBuf};

use crate::encryption::DecryptionMode;

/// Instructions in one expansion. Creating 64 bytes of text counts as one.
pub const MAX_STEPS: usize = 5_000_000;

/// Output bytes of one expansion.
pub const MAX_OUTPUT_BYTES: usize = 32 << 20;

/// How an undefined value is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndefinedMode {
    /// Jinja2's default: it is empty and false.
    Lenient,
    /// It is an error, unless it is tested with `is defined` or given a default.
    Strict,
}

/// The paths that templates and the variable `conf` are read from.
#[derive(Clone, Debug, Default)]
pub struct TemplateOptions {
    /// The template path, in search order.
    pub directories: Vec<PathBuf>,
    /// The pod descriptor, which is the initial value of `conf`.
    pub pdf: Option<PathBuf>,
    /// The installer descriptor. By default it is optional, and at [`get_default_idf_path`].
    pub idf: Option<PathBuf>,
    /// Files that set top-level keys of `conf`. Later files take precedence.
    pub variable_files: Vec<PathBuf>,
    /// What happens to an eyaml value of `conf` if its key is not available.
    pub decryption_mode: DecryptionMode,
}

/// Returns the path of `idf-<name>` in the directory of `pdf`.
pub fn get_default_idf_path(pdf: &Path) -> PathBuf {
    pdf.with_file_name(format!("idf-{}", pdf.file_name().unwrap_or_default().display()))
}
