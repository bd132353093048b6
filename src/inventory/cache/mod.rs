//! An inventory that stays loaded between requests and never returns a stale result.
//!
//! A request first runs against the loaded state, which yields the files that the response depends on.
//! If one of them has changed, the whole state is dropped and the request runs again.

mod change_tracker;
pub mod options;
mod overlay;
mod response;
mod snapshot;

use std::mem;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bumpalo::Bump;
use foldhash::HashSet;
use self_cell::self_cell;

pub use overlay::{OverlayFileSystem, OverlayFiles};
pub use response::{FileDependencies, Response};
pub use snapshot::InventorySnapshot;

use crate::diagnostic::{Code, Diagnostic, DiagnosticReport, Diagnostics, Origin, Result};
use crate::engine::settings::Settings;
use crate::inventory::LoadedInventory;
use crate::network::manager::AllocationMode;
use crate::secrets::SecretRedactor;
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;
use change_tracker::ChangeTracker;

/// A request can allocate in the workspace, which frees nothing until it is dropped. The inventory is
/// reloaded once requests that read no new file have allocated this many bytes.
const MAX_GARBAGE_BYTES: usize = 64 << 20;

/// Loads the settings, and returns them with their warnings.
type SettingsLoader = dyn Fn(&Workspace) -> Result<(Settings, Diagnostics)> + Send + Sync;

/// A response's value, with the masked text of the warnings that were not reported before.
type RequestResult<T> = Result<(T, Option<String>), RequestFailure>;

/// What the cache needs for each load of the inventory.
pub struct CacheConfig {
    pub overlay_files: Arc<OverlayFiles>,
    pub allocation_mode: AllocationMode,
    pub load_settings: Box<SettingsLoader>,
}

/// The errors of a failed request.
pub struct RequestFailure {
    /// Not masked.
    pub diagnostics: Diagnostics,
    /// `diagnostics` as text with source lines, masked.
    pub report: String,
}

impl RequestFailure {
    /// For `errors` that occur before an inventory is loaded, when no derived secret is known.
    pub fn from_load_errors(workspace: &Workspace, redactor: &SecretRedactor, errors: Diagnostics) -> Self {
        let report = render_report(workspace, &create_report(&errors), redactor);
        Self { diagnostics: errors, report }
    }
}

fn create_report(diagnostics: &Diagnostics) -> DiagnosticReport {
    let mut report = DiagnosticReport::default();
    report.extend(diagnostics.iter().cloned());
    report
}

fn render_report(workspace: &Workspace, report: &DiagnosticReport, redactor: &SecretRedactor) -> String {
    report.render_text(workspace.get_source_map(), redactor, false).trim_end().to_owned()
}

/// Formats `diagnostics` with the secrets of `inventory` masked.
fn format_diagnostics(inventory: &LoadedInventory, diagnostics: &Diagnostics) -> String {
    let report = create_report(diagnostics);
    render_report(inventory.workspace, &report, &inventory.create_redactor(&report))
}

/// What a [`LoadedInventory`] borrows.
struct InventoryOwner {
    workspace: Workspace,
    settings: Settings,
}

self_cell!(
    struct OwnedInventory {
        owner: InventoryOwner,
        #[not_covariant]
        dependent: LoadedInventory,
    }
);

struct LoadedState {
    inventory: OwnedInventory,
    change_tracker: Arc<ChangeTracker>,
    /// Whether a response can contain addresses that are not locked, which depend on all nodes.
    previews_addresses: bool,
    /// Warnings about the settings that no successful response has included yet.
    pending_warnings: Diagnostics,
    /// The message and first origin of each warning that a response has included.
    reported_warnings: HashSet<(String, Option<Origin>)>,
    garbage_bytes: usize,
}

#[derive(Default)]
struct CacheState {
    loaded: Option<LoadedState>,
    request_arena: Bump,
}

/// Threads may share the cache; their requests run one at a time.
pub struct CachedInventory {
    config: CacheConfig,
    state: Mutex<CacheState>,
}

impl CachedInventory {
    /// Reads nothing until the first request.
    pub fn new(config: CacheConfig) -> Self {
        Self { config, state: Mutex::default() }
    }

    /// Calls `build_response` with the inventory and a temporary arena, and again if the result was stale.
    pub fn handle_request<T>(
        &self,
        build_response: impl Fn(&LoadedInventory, &Bump) -> Result<Response<T>>,
    ) -> RequestResult<T> {
        let CacheState { loaded, request_arena } = &mut *lock_mutex(&self.state);
        // The state is stored again only after a response, so a panic discards it.
        let mut previous = loaded.take().filter(|state| state.garbage_bytes < MAX_GARBAGE_BYTES);
        loop {
            let is_newly_loaded = previous.is_none();
            let mut state = match previous.take() {
                Some(state) => state,
                None => self.load_state()?,
            };
            request_arena.reset();
            if let Some(result) = state.run_request(request_arena, is_newly_loaded, &build_response) {
                *loaded = Some(state);
                return result;
            }
        }
    }

    fn load_state(&self) -> Result<LoadedState, RequestFailure> {
        let change_tracker = Arc::new(ChangeTracker::default());
        let file_system =
            OverlayFileSystem { files: self.config.overlay_files.clone(), base: change_tracker.clone() };
        let workspace = Workspace::new(Arc::new(file_system));
        let (settings, pending_warnings) = (self.config.load_settings)(&workspace).map_err(|errors| {
            RequestFailure::from_load_errors(&workspace, &SecretRedactor::default(), errors)
        })?;
        let owner = InventoryOwner { workspace, settings };
        let inventory = OwnedInventory::try_new(owner, |InventoryOwner { workspace, settings }| {
            LoadedInventory::open(workspace, settings, self.config.allocation_mode).map_err(|errors| {
                // An ignored setting is a likely cause of `errors`.
                let errors = pending_warnings.iter().cloned().chain(errors).collect();
                RequestFailure::from_load_errors(
                    workspace,
                    &SecretRedactor::from_settings(&settings.review),
                    errors,
                )
            })
        })?;
        // Files that `LoadedInventory::open` reads are dependencies of every request.
        change_tracker.classify_new_files(|_| false);
        Ok(LoadedState {
            inventory,
            change_tracker,
            previews_addresses: matches!(self.config.allocation_mode, AllocationMode::Preview),
            pending_warnings,
            reported_warnings: HashSet::default(),
            garbage_bytes: 0,
        })
    }
}

impl LoadedState {
    /// Returns `None` if a file that the result depends on has changed since it was read.
    fn run_request<T>(
        &mut self,
        arena: &Bump,
        is_newly_loaded: bool,
        build_response: impl Fn(&LoadedInventory, &Bump) -> Result<Response<T>>,
    ) -> Option<RequestResult<T>> {
        self.inventory.with_dependent(|InventoryOwner { workspace, settings }, inventory| {
            let initial_bytes = count_used_bytes(workspace.get_arena());
            let response = build_response(inventory, arena);
            if !self.change_tracker.has_new_files() {
                self.garbage_bytes += count_used_bytes(workspace.get_arena()).saturating_sub(initial_bytes);
            }

            let all_files = FileDependencies::all();
            let files = response.as_ref().map_or(&all_files, |response| &response.files);
            let nodes_directory = settings.get_nodes_directory();
            self.change_tracker.classify_new_files(|path| {
                files.paths.iter().any(|dependency| dependency.as_os_str() == path)
                    || is_node_file(path, &nodes_directory)
            });
            let checked_paths = (files.is_complete && !self.previews_addresses).then_some(&files.paths[..]);
            let lacks_key = response.as_ref().is_err_and(|errors| errors.iter().any(is_key_error));
            let is_current = is_newly_loaded
                || (!lacks_key
                    && self.change_tracker.is_current(checked_paths)
                    && inventory.loader.is_git_current());
            if !is_current {
                return None;
            }

            let response = match response {
                Ok(response) => response,
                Err(errors) => {
                    let diagnostics = self.pending_warnings.iter().cloned().chain(errors).collect();
                    let report = format_diagnostics(inventory, &diagnostics);
                    return Some(Err(RequestFailure { diagnostics, report }));
                }
            };
            let warnings = mem::take(&mut self.pending_warnings).into_iter().chain(response.warnings);
            let new_warnings: Diagnostics =
                warnings.filter(|warning| self.reported_warnings.insert(get_warning_key(warning))).collect();
            let text = (!new_warnings.is_empty()).then(|| format_diagnostics(inventory, &new_warnings));
            Some(Ok((response.value, text)))
        })
    }
}

/// A key can become available without a change to a tracked file, for example in `gpg-agent`.
fn is_key_error(error: &Diagnostic) -> bool {
    matches!(error.code, Code::DecryptionKeyMissing | Code::DecryptionKeyWrong)
}

fn count_used_bytes(arena: &Bump) -> usize {
    arena.allocated_bytes() - arena.chunk_capacity()
}

fn is_node_file(path: &Path, nodes_directory: &Path) -> bool {
    path.starts_with(nodes_directory) && path.extension().is_some_and(|extension| extension == "yml")
}

fn get_warning_key(warning: &Diagnostic) -> (String, Option<Origin>) {
    (warning.message.clone(), warning.labels.first().map(|label| label.origin))
}
