//! Formats file paths relative to the inventory's root, so that the report does not depend on the
//! working directory.

use std::path::{Path, PathBuf};

/// Converts `path`, which is absolute or relative to the working directory.
pub fn format_source_path(root: &Path, path: &Path) -> String {
    let absolute_path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut prefix = PathBuf::new();
    for ancestor in root.ancestors() {
        if let Ok(suffix) = absolute_path.strip_prefix(ancestor) {
            return prefix.join(suffix).display().to_string();
        }
        prefix.push("..");
    }
    absolute_path.display().to_string()
}
