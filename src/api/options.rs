//! The options of an [`Inventory`](super::Inventory).

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Value, convert};
use crate::diagnostic::{Diagnostics, Origin, Result};
use crate::engine::settings::Settings;
use crate::inventory::cache::CacheConfig;
use crate::inventory::cache::options::{self, SettingsFileScope};
use crate::network::manager::AllocationMode;
use crate::util::parallel::Parallelism;
use crate::value::Field;
use crate::value::workspace::Workspace;

/// Configures how an [`Inventory`](super::Inventory) is loaded.
///
/// ```
/// use reclassify::{Inventory, Options};
///
/// let options = Options::new()
///     .with_setting("default_environment", "staging")
///     .with_file("classes/common.yml", "")
///     .with_file("nodes/web1.yml", "classes: [common]");
/// let node = Inventory::open("example", options)?.render_node("web1")?;
///
/// assert_eq!(node.get_environment().as_str(), Some("staging"));
/// # Ok::<(), reclassify::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    settings: Vec<(Value, Value)>,
    files: Vec<(PathBuf, Vec<u8>)>,
    thread_count: Option<NonZeroUsize>,
    uses_salt_settings: bool,
    previews_addresses: bool,
}

impl Options {
    /// Creates the default options: all settings come from `reclass-config.yml`, and all files from disk.
    pub fn new() -> Self {
        Self::default()
    }

    /// Overrides the setting `name` of `reclass-config.yml`. `docs/settings.md` lists the settings.
    pub fn with_setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Adds an in-memory file, which takes precedence over a file on disk at the same `path`.
    ///
    /// A relative `path` starts at the inventory's root directory, which need not exist on disk.
    /// Paths are compared by their components, without resolving `..` or symbolic links.
    pub fn with_file(mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.into(), content.into()));
        self
    }

    /// Limits the number of threads. The default is the number of CPU cores.
    pub fn with_thread_count(mut self, thread_count: NonZeroUsize) -> Self {
        self.thread_count = Some(thread_count);
        self
    }

    /// If `is_enabled`, ignores reclass's settings in `reclass-config.yml`, as reclass does under Salt.
    pub fn with_salt_settings(mut self, is_enabled: bool) -> Self {
        self.uses_salt_settings = is_enabled;
        self
    }

    /// If `is_enabled`, an address that is not in a lock file is computed instead of being an error.
    ///
    /// No lock file is written, so such an address can change. Do not deploy it.
    pub fn with_address_preview(mut self, is_enabled: bool) -> Self {
        self.previews_addresses = is_enabled;
        self
    }

    pub(super) fn into_cache_config(mut self, root: PathBuf) -> CacheConfig {
        let overlay_files = self.files.drain(..).map(|(path, content)| (root.join(path), content)).collect();
        let allocation_mode =
            if self.previews_addresses { AllocationMode::Preview } else { AllocationMode::RequireLocked };
        CacheConfig {
            overlay_files: Arc::new(overlay_files),
            allocation_mode,
            load_settings: Box::new(move |workspace| self.load_settings(workspace, &root)),
        }
    }

    fn load_settings(&self, workspace: &Workspace, root: &Path) -> Result<(Settings, Diagnostics)> {
        let overrides = Value::Map(self.settings.as_slice().into());
        let overrides = convert::to_arena_value(workspace.get_arena(), &overrides)?;
        let overrides = Field::new("", overrides, Origin::BUILT_IN).read_dict()?;
        let scope = if self.uses_salt_settings {
            SettingsFileScope::OwnSettings
        } else {
            SettingsFileScope::AllSettings
        };
        let (mut settings, warnings) = options::load_host_settings(workspace, root, &overrides, scope)?;
        if self.thread_count.is_some() {
            settings.jobs = Parallelism::new(self.thread_count);
        }
        Ok((settings, warnings))
    }
}

/// Omits the settings and files, which may contain secrets.
impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Options").finish_non_exhaustive()
    }
}
