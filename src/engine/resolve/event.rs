//! Events that describe a resolution, so that other modules need not reimplement the merge rules.

use crate::engine::merge::{Layer, MergeConflict, MergeKind, MergeOutcome, SlotId};

/// A layer whose references have been replaced by their targets.
#[derive(Clone, Copy, Debug)]
pub struct EvaluatedLayer<'a> {
    pub layer: Layer<'a>,
    pub kind: MergeKind,
}

/// The result of evaluating one layer and folding it onto the layers below it.
#[derive(Clone, Copy, Debug)]
pub struct LayerEvent<'a> {
    /// The layer as written.
    pub layer: &'a Layer<'a>,
    /// `None` if a reference or query in `layer` failed. The layer is then folded as null.
    pub evaluated: Option<EvaluatedLayer<'a>>,
    pub outcome: Result<MergeOutcome, MergeConflict>,
}

/// Receives the events of a [`Resolver`](super::Resolver).
///
/// Slots that the resolver's tree has already folded, such as those of shared classes, emit no events.
pub trait ResolveObserver<'a> {
    /// Called for each layer of `slot`, lowest first, up to and including the first that fails.
    fn observe_layer(&mut self, _slot: SlotId, _event: &LayerEvent<'a>) {}

    /// Called when a layer of `reader` reads `target` through a reference.
    fn observe_read(&mut self, _reader: SlotId, _target: SlotId) {}
}

/// Records the dependency graph that class sharing needs.
#[derive(Default)]
pub(super) struct ReadRecorder {
    /// `(target, reader)` pairs.
    pub reads: Vec<(SlotId, SlotId)>,
}

impl ResolveObserver<'_> for ReadRecorder {
    fn observe_read(&mut self, reader: SlotId, target: SlotId) {
        self.reads.push((target, reader));
    }
}
