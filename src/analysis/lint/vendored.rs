//! Identifies vendored files, which are maintained elsewhere or generated.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;

use crate::engine::loader::git::ForeignFiles;
use crate::engine::settings::Settings;
use crate::util::sync::lock_mutex;

/// Where salt-formula-reclass writes its nodes.
const GENERATED_DIRECTORY: &str = "_generated";

/// The files that match the `vendored` setting, are generated, are git-ignored or are in a submodule.
pub struct VendoredFiles {
    root: PathBuf,
    patterns: Vec<glob::Pattern>,
    /// Opened on first use, so that an inventory without findings does not read the git index.
    foreign_files: OnceLock<Option<ForeignFiles>>,
    results_by_path: Mutex<HashMap<String, bool>>,
}

impl VendoredFiles {
    pub fn from_settings(settings: &Settings) -> Self {
        Self {
            root: settings.root.clone(),
            patterns: settings.check.vendored.clone(),
            foreign_files: OnceLock::new(),
            results_by_path: Mutex::default(),
        }
    }

    /// Returns whether the file at `path`, which is absolute or relative to the working directory, is vendored.
    pub(super) fn contains(&self, path: &str) -> bool {
        *lock_mutex(&self.results_by_path)
            .entry(path.to_owned())
            .or_insert_with(|| std::path::absolute(path).is_ok_and(|path| self.is_vendored(&path)))
    }

    fn is_vendored(&self, path: &Path) -> bool {
        let relative_path = path.strip_prefix(&self.root).unwrap_or(path);
        let matches_pattern = |path: &Path| self.patterns.iter().any(|pattern| pattern.matches_path(path));
        if relative_path.ancestors().any(|path| matches_pattern(path) || path.ends_with(GENERATED_DIRECTORY))
        {
            return true;
        }
        let foreign_files = self.foreign_files.get_or_init(|| ForeignFiles::open(&self.root));
        foreign_files.as_ref().is_some_and(|files| files.contains(path))
    }
}
