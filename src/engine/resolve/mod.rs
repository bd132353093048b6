//! Resolves a merge tree on demand, each slot once.
//!
//! A slot is resolved in two phases. Folding its layers gives its shape, which is sufficient for a path
//! through it or a reference to it. Its value then requires the values of its members. Reentering a
//! slot during the same phase is a cycle.

mod ciphertext;
mod containers;
mod error;
mod event;
mod layers;
mod query;
mod reference;
mod secrecy;
#[cfg(test)]
mod tests;

use bumpalo::Bump;

pub use event::{EvaluatedLayer, LayerEvent, ResolveObserver};
pub use query::ExportTable;
pub use reference::PathLookup;
pub use secrecy::{SecretDetector, TrackingMode};

use crate::diagnostic::{Diagnostics, Origin, Result, create_limit_error};
use crate::engine::merge::{Layer, MergeTree, ResolutionState, ResolvedClasses, Shape, SlotId, Term};
use crate::engine::settings::Settings;
use crate::engine::syntax::{Expr, Query};
use crate::util::limits;
use crate::util::stack::grow_stack_if_needed;
use crate::value::{Entry, Key, List, LocatedValue, Map, Value};
use error::{MissingReference, ResolveError};
use event::ReadRecorder;

/// Provides the data of other nodes.
pub trait OtherNodes<'a> {
    /// Returns the exports that `query` names, for every node in its scope.
    fn get_export_table(&self, query: &Query) -> Result<std::sync::Arc<ExportTable<'a>>>;

    /// Returns a value that references can read but that is in no pillar, such as another node's
    /// address. `None` if `path` names no such value.
    fn get_virtual_value(&self, path: &[Key]) -> Option<Result<LocatedValue<'a>>>;
}

/// What is being resolved, which determines the available data.
#[derive(Clone, Copy)]
pub enum ResolveContext<'r, 'a> {
    /// Classes without a node. Values that need a node fail without an error.
    Classes,
    /// A class name. References in parameter values are not followed.
    ClassName {
        use_defaults: bool,
    },
    Node(&'r dyn OtherNodes<'a>),
}

/// A failure whose error the resolver has recorded; see [`Resolver::collect_diagnostics`].
#[derive(Clone, Copy, Debug)]
pub struct Failed;

/// Why a layer has no value.
#[derive(Default)]
struct Unresolved<'a> {
    /// The layer's references to missing keys. They may become warnings if a later layer overrides it.
    missing: Vec<MissingReference<'a>>,
    /// Whether the slot fails even if a later layer overrides this one.
    is_fatal: bool,
}

impl From<Failed> for Unresolved<'_> {
    fn from(_: Failed) -> Self {
        Self { missing: Vec::new(), is_fatal: true }
    }
}

/// Resolves the slots of one [`MergeTree`], and accumulates errors.
pub struct Resolver<'r, 'a> {
    arena: &'a Bump,
    settings: &'r Settings,
    context: ResolveContext<'r, 'a>,
    tree: MergeTree<'a>,
    /// The values of [`Term::AutomaticValue`].
    automatic_values: &'r [Layer<'a>],
    /// The slots being resolved, outermost first.
    active_slots: Vec<SlotId>,
    observer: Option<&'r mut dyn ResolveObserver<'a>>,
    errors: Vec<(SlotId, ResolveError<'a>)>,
    interpolated_byte_count: usize,
    /// Set when a limit is exceeded. Nothing is resolved after that.
    is_aborted: bool,
    secret_detector: Option<&'r dyn SecretDetector>,
    is_tracking_secrets: bool,
    /// Whether results of references get the untracked flag; see [`TrackingMode::Disabled`].
    marks_untracked: bool,
    /// Whether the layer that is being evaluated has copied a secret so far.
    has_copied_secret: bool,
}

impl<'r, 'a> Resolver<'r, 'a> {
    pub fn new(
        arena: &'a Bump,
        settings: &'r Settings,
        context: ResolveContext<'r, 'a>,
        tree: MergeTree<'a>,
        automatic_values: &'r [Layer<'a>],
    ) -> Self {
        Self {
            arena,
            settings,
            context,
            tree,
            automatic_values,
            active_slots: Vec::new(),
            observer: None,
            errors: Vec::new(),
            interpolated_byte_count: 0,
            is_aborted: false,
            secret_detector: None,
            is_tracking_secrets: false,
            marks_untracked: false,
            has_copied_secret: false,
        }
    }

    /// Sends all later events to `observer`.
    pub fn with_observer(self, observer: &'r mut dyn ResolveObserver<'a>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Resolves `classes` once for all nodes that have them. Returns `None` if they exceed a limit.
    pub fn resolve_shared_classes(
        arena: &'a Bump,
        settings: &Settings,
        classes: MergeTree<'a>,
        secret_detector: &dyn SecretDetector,
    ) -> Option<ResolvedClasses<'a>> {
        let mut recorder = ReadRecorder::default();
        let mut resolver = Resolver::new(arena, settings, ResolveContext::Classes, classes, &[])
            .with_observer(&mut recorder)
            .with_secret_detector(secret_detector);
        for root in [SlotId::PARAMETERS, SlotId::EXPORTS] {
            // Each node resolves the failed slots again.
            let _ = resolver.resolve_value(root);
        }
        if resolver.is_aborted {
            return None;
        }
        let tree = resolver.tree;
        Some(ResolvedClasses::new(tree, recorder.reads))
    }

    pub fn get_tree(&self) -> &MergeTree<'a> {
        &self.tree
    }

    /// Returns every error and warning recorded so far.
    pub fn collect_diagnostics(&self) -> Diagnostics {
        error::describe_errors(&self.errors, &self.tree, self.settings, self.secret_detector)
    }

    /// Returns the complete value of slot `id`. Continues after a failed member, to record every error.
    #[inline]
    pub fn resolve_value(&mut self, id: SlotId) -> Result<Value<'a>, Failed> {
        match self.tree[id].state {
            ResolutionState::Resolved(value) => Ok(value),
            _ => self.compute_value(id),
        }
    }

    fn compute_value(&mut self, id: SlotId) -> Result<Value<'a>, Failed> {
        let shape = self.resolve_shape(id)?;
        match self.tree[id].state {
            ResolutionState::Resolved(value) => return Ok(value),
            ResolutionState::Failed => return Err(Failed),
            ResolutionState::Resolving => return Err(self.record_cycle(id)),
            ResolutionState::Pending => self.tree[id].state = ResolutionState::Resolving,
        }
        let value = self.with_active_slot(id, |resolver| resolver.resolve_members(id, shape));
        self.tree[id].state = value.map_or(ResolutionState::Failed, ResolutionState::Resolved);
        value
    }

    fn resolve_members(&mut self, id: SlotId, shape: Shape<'a>) -> Result<Value<'a>, Failed> {
        if let Shape::Alias(target) = shape {
            return self.resolve_value(target);
        }
        let members = self.tree.get_members(id);
        let mut has_failed_member = false;
        for &member in members {
            has_failed_member |= self.resolve_value(member).is_err();
        }
        if has_failed_member {
            return Err(Failed);
        }
        let value = self.build_container(
            shape,
            members.iter().map(|&member| match self.tree[member].state {
                ResolutionState::Resolved(value) => (member, value),
                _ => (member, Value::Null),
            }),
        );
        match value.check_limits() {
            Some(error) => Err(self.abort_resolution(id, ResolveError::Limit(error))),
            None => Ok(value),
        }
    }

    #[inline]
    fn build_container(
        &self,
        shape: Shape<'a>,
        members: impl ExactSizeIterator<Item = (SlotId, Value<'a>)>,
    ) -> Value<'a> {
        let (arena, tree) = (self.arena, &self.tree);
        if let Shape::List(_) = shape {
            let items = members.map(|(member, value)| LocatedValue { value, origin: tree[member].origin });
            return Value::List(List::new(arena, arena.alloc_slice_fill_iter(items)));
        }
        let create_entry = |(member, value): (SlotId, _)| Entry {
            key: tree[member].key.expect("a dict's member has a key"),
            value,
            origin: tree[member].origin,
        };
        let entries = arena.alloc_slice_fill_iter(members.map(create_entry));
        Value::Map(match self.context {
            ResolveContext::Classes => Map::new_shared(arena, entries),
            _ => Map::new(arena, entries),
        })
    }

    /// Folds the layers of slot `id`, without resolving its members.
    #[inline]
    pub fn resolve_shape(&mut self, id: SlotId) -> Result<Shape<'a>, Failed> {
        match self.tree[id].shape {
            Shape::Unknown => self.compute_shape(id),
            Shape::Folding => Err(self.record_cycle(id)),
            Shape::Failed => Err(Failed),
            shape => Ok(shape),
        }
    }

    fn compute_shape(&mut self, id: SlotId) -> Result<Shape<'a>, Failed> {
        if let Some(&Layer { term: Term::Expr(Expr::Const(value)), .. }) = self.tree.get_single_layer(id) {
            self.set_resolved_value(id, value);
        } else {
            self.tree[id].shape = Shape::Folding;
            if let Err(failed) = self.with_active_slot(id, |resolver| resolver.fold_slot(id)) {
                self.tree[id].shape = Shape::Failed;
                return Err(failed);
            }
        }
        Ok(self.tree[id].shape)
    }

    #[inline]
    fn set_resolved_value(&mut self, id: SlotId, value: Value<'a>) {
        let slot = &mut self.tree[id];
        slot.shape = Shape::Leaf;
        slot.state = ResolutionState::Resolved(value);
    }

    /// Runs `operation` with `id` on the stack that cycle reports and the depth limit use.
    #[inline]
    fn with_active_slot<T>(
        &mut self,
        id: SlotId,
        operation: impl FnOnce(&mut Self) -> Result<T, Failed>,
    ) -> Result<T, Failed> {
        if self.is_aborted {
            return Err(Failed);
        }
        if self.active_slots.len() == limits::MAX_REFERENCE_DEPTH {
            let error = create_limit_error(limits::MAX_REFERENCE_DEPTH, "references in one chain");
            return Err(self.abort_resolution(id, ResolveError::Limit(error)));
        }
        self.active_slots.push(id);
        let result = grow_stack_if_needed(|| operation(self));
        self.active_slots.pop();
        result
    }

    #[inline]
    fn emit_read(&mut self, reader: SlotId, target: SlotId) {
        if let Some(observer) = &mut self.observer {
            observer.observe_read(reader, target);
        }
    }

    fn record_errors(&mut self, id: SlotId, errors: impl IntoIterator<Item = ResolveError<'a>>) -> Failed {
        self.errors.extend(errors.into_iter().map(|error| (id, error)));
        Failed
    }

    /// Stops all further resolution. Only the first `error` is recorded.
    fn abort_resolution(&mut self, id: SlotId, error: ResolveError<'a>) -> Failed {
        if self.is_aborted {
            return Failed;
        }
        self.is_aborted = true;
        self.record_errors(id, [error])
    }

    fn record_cycle(&mut self, id: SlotId) -> Failed {
        let start = self.active_slots.iter().rposition(|&slot| slot == id).unwrap_or(0);
        self.record_errors(id, [ResolveError::Cycle(self.active_slots[start..].to_vec())])
    }

    fn get_origin(&self, id: SlotId) -> Origin {
        self.tree[id].origin
    }
}
