//! Errors that one node gets from another node, its peer, through a query, a template or a cluster.

use crate::diagnostic::{Diagnostic, Diagnostics, Severity};

impl Diagnostics {
    /// Marks each diagnostic as a peer's, so that no minion receives its message.
    ///
    /// `add_context` states why the current node needs the peer.
    pub fn wrap_peer_errors(self, add_context: impl Fn(Diagnostic) -> Diagnostic) -> Self {
        self.into_iter().map(|error| Diagnostic { is_from_other_node: true, ..add_context(error) }).collect()
    }

    /// Discards all but the first error. Every dependent node would repeat the others, and rendering
    /// the peer itself reports them.
    pub fn into_first_error(self) -> Self {
        self.into_iter().filter(|diagnostic| diagnostic.severity == Severity::Error).take(1).collect()
    }
}
