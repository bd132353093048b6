//! Renders many nodes in parallel, with only a few batches of them in memory at a time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, mem};

use bumpalo::Bump;

use super::{LoadedInventory, NodeId, RenderedNode};
use crate::diagnostic::{DiagnosticReport, Diagnostics, Result};

/// Node counters that another thread can poll to display progress.
#[derive(Default)]
pub struct RenderProgress {
    requested_count: AtomicUsize,
    started_count: AtomicUsize,
}

impl RenderProgress {
    /// Returns the numbers of started and of requested nodes. `None` if no node is pending.
    pub fn get_node_counts(&self) -> Option<(usize, usize)> {
        let started_count = self.started_count.load(Relaxed);
        let requested_count = self.requested_count.load(Relaxed);
        (started_count < requested_count).then_some((started_count, requested_count))
    }
}

/// The output and diagnostics of one batch of nodes.
#[derive(Default)]
struct Batch<T> {
    output: T,
    diagnostics: Diagnostics,
}

impl<'a> LoadedInventory<'a> {
    /// Like [`Self::render_batches`], but adds diagnostics to `report`.
    ///
    /// The second argument of `flush_batch` is whether `report` has errors. The remaining nodes are
    /// still rendered after an error, to report all errors.
    pub fn render_nodes_streaming<T: Default + Send>(
        &self,
        nodes: &[NodeId],
        report: &mut DiagnosticReport,
        add_node: impl for<'n> Fn(&'n Bump, &RenderedNode<'a, 'n>, &mut T) -> Result<()> + Sync,
        mut flush_batch: impl FnMut(&mut T, bool) -> io::Result<()> + Send,
    ) -> io::Result<()> {
        let mut has_failed = report.has_errors();
        self.render_batches(nodes, add_node, |output, diagnostics| {
            has_failed |= diagnostics.has_errors();
            report.extend(diagnostics);
            flush_batch(output, has_failed)
        })
    }

    /// Renders `nodes`. `add_node` adds each to a batch, on any thread.
    ///
    /// `flush_batch` receives the batches in node order with their diagnostics, and must leave them
    /// empty. Rendering stops if it fails.
    pub(super) fn render_batches<T: Default + Send, E: Send>(
        &self,
        nodes: &[NodeId],
        add_node: impl for<'n> Fn(&'n Bump, &RenderedNode<'a, 'n>, &mut T) -> Result<()> + Sync,
        mut flush_batch: impl FnMut(&mut T, Diagnostics) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.progress.requested_count.fetch_add(nodes.len(), Relaxed);
        let render_into_batch = |arena: &mut Bump, batch: &mut Batch<T>, node: &NodeId| {
            self.progress.started_count.fetch_add(1, Relaxed);
            arena.reset();
            if let Some(mut node) = batch.diagnostics.collect_errors(self.render_node(arena, *node)) {
                let result = add_node(arena, &node, &mut batch.output);
                batch.diagnostics.extend(mem::take(&mut node.warnings));
                batch.diagnostics.collect_errors(result.map_err(|errors| errors.with_node(node.name)));
            }
        };
        self.preload_nodes(nodes);
        let mut result = Ok(());
        self.settings.jobs.stream_batches(nodes, render_into_batch, |batch| {
            result = flush_batch(&mut batch.output, mem::take(&mut batch.diagnostics));
            result.is_ok()
        });
        result
    }
}
