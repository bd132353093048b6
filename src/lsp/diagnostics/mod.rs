//! The thread that runs `check` after each edit or change on disk, and publishes the findings.

mod conversion;
pub mod quick_fixes;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use gen_lsp_types::{Diagnostic, PublishDiagnosticsParams};
use lsp_server::Request;
use url::Url;

use super::ServerState;
use super::client::{send_message, send_notification};
use super::documents::Documents;
use super::project::{CheckedState, Project, collect_sample_nodes};
use crate::util::stack::run_on_large_stack;

/// A check starts when no edit has arrived for this long.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(40);
/// How often the files on disk are compared with the last check's.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

type DiagnosticsByUri = BTreeMap<Url, Vec<Diagnostic>>;

/// What the client has received.
#[derive(Default)]
struct Publisher {
    diagnostics_by_root: BTreeMap<PathBuf, DiagnosticsByUri>,
    refresh_count: i32,
}

/// Keeps the diagnostics of every project current. `changes` receives one item for each edit.
pub(super) fn watch_projects(state: &ServerState, changes: Receiver<()>) {
    let mut publisher = Publisher::default();
    // The first item is the `initialized` notification.
    let _ = changes.recv();
    loop {
        // A check uses every core, so it would delay a pending request.
        while changes.recv_timeout(DEBOUNCE_DELAY).is_ok() || state.client.has_pending_requests() {}
        for project in state.list_projects() {
            let documents = state.get_documents();
            if !project.get_checked_state().is_some_and(|checked| checked.snapshot.is_current(&documents)) {
                run_on_large_stack(|| check_project(state, &project, &documents, &mut publisher));
            }
        }
        if changes.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}

fn check_project(state: &ServerState, project: &Project, documents: &Documents, publisher: &mut Publisher) {
    // The panic hook has written the cause to stderr, which editors keep as the server's log.
    let open_snapshot = AssertUnwindSafe(|| project.open_snapshot(&state.config, documents));
    let Ok(snapshot) = panic::catch_unwind(open_snapshot) else { return };
    let result = panic::catch_unwind(AssertUnwindSafe(|| {
        let diagnostics =
            conversion::check_snapshot(&snapshot.inventory, project, documents, state.client.encoding);
        (diagnostics, snapshot.inventory.with_inventory(collect_sample_nodes).ok().flatten())
    }));
    let (diagnostics, sample_nodes) = result.unwrap_or_default();
    let previous_samples = || project.get_checked_state().map(|checked| checked.sample_nodes);
    let sample_nodes = sample_nodes.map(Arc::new).or_else(previous_samples).unwrap_or_default();
    project.set_checked_state(CheckedState { snapshot, sample_nodes });
    // After another edit, the ranges would not match the editor's text.
    if state.get_documents().generation == documents.generation {
        publisher.publish_diagnostics(state, project, documents, diagnostics);
        publisher.refresh_inlay_hints(state);
    }
}

impl Publisher {
    /// Publishes the diagnostics of the project's open documents, and of other files if they changed.
    fn publish_diagnostics(
        &mut self,
        state: &ServerState,
        project: &Project,
        documents: &Documents,
        diagnostics: DiagnosticsByUri,
    ) {
        let previous = self.diagnostics_by_root.remove(&project.root).unwrap_or_default();
        let changed_uris = previous.keys().chain(diagnostics.keys());
        let mut uris: BTreeSet<Url> =
            changed_uris.filter(|uri| previous.get(uri) != diagnostics.get(uri)).cloned().collect();
        for path in documents.iter_paths() {
            if state.open_project(path).is_some_and(|owner| owner.root == project.root) {
                uris.extend(documents.get_uri(path));
            }
        }
        self.diagnostics_by_root.insert(project.root.clone(), diagnostics);
        for uri in uris {
            // Inventories can share a file.
            let lists = self.diagnostics_by_root.values().filter_map(|diagnostics| diagnostics.get(&uri));
            let diagnostics = lists.flatten().cloned().collect();
            let params = PublishDiagnosticsParams { version: documents.get_version(&uri), uri, diagnostics };
            send_notification("textDocument/publishDiagnostics", params);
        }
    }

    /// A change in one file can change the hints in all others.
    fn refresh_inlay_hints(&mut self, state: &ServerState) {
        if state.client.can_refresh_inlay_hints {
            self.refresh_count += 1;
            send_message(Request::new(
                self.refresh_count.into(),
                "workspace/inlayHint/refresh".to_owned(),
                (),
            ));
        }
    }
}
