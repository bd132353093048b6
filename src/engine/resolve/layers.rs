//! Evaluates the layers of one slot and folds them into the slot's shape.
//!
//! A missing reference is only a warning if a later layer overrides it, the value is not a list or
//! dict, and `ignore_overwritten_missing_references` is set.

use smallvec::SmallVec;

use super::error::{MissingReference, ResolveError};
use super::{EvaluatedLayer, Failed, LayerEvent, ResolveContext, Resolver, Unresolved};
use crate::diagnostic::create_limit_error;
use crate::engine::merge::{Fold, Layer, MergeKind, ResolutionState, Shape, SlotId, Term};
use crate::engine::syntax::{Expr, Interpolation};
use crate::util::limits;
use crate::value::Value;

impl<'a> Resolver<'_, 'a> {
    /// Returns an event for every layer of `slot`, lowest first. Unlike an observer, this covers
    /// slots that are already folded, and continues after a layer that fails.
    pub fn collect_layer_events(&mut self, slot: SlotId) -> Vec<LayerEvent<'a>> {
        let mut fold = Fold::default();
        let mut events = Vec::new();
        for layer in self.tree.get_layers(slot) {
            let evaluated = self.evaluate_layer(slot, layer).ok();
            events.push(self.fold_layer(&mut fold, layer, evaluated));
        }
        events
    }

    /// Returns the value of `layer` as if it belonged to `slot`, or `None` if it does not resolve.
    pub fn resolve_layer(&mut self, slot: SlotId, layer: &Layer<'a>) -> Option<Value<'a>> {
        let evaluated = self.evaluate_layer(slot, layer).ok()?;
        self.resolve_term(evaluated.layer.term).ok()
    }

    /// Folds the layers of `slot` and sets its shape.
    pub(super) fn fold_slot(&mut self, slot: SlotId) -> Result<(), Failed> {
        let allows_missing = self.settings.merge.ignore_overwritten_missing_references;
        let layers = self.tree.get_layers(slot);
        let mut fold = Fold::default();
        let mut overridden_missing = SmallVec::<MissingReference, 0>::new();
        for (index, &layer) in layers.iter().enumerate() {
            let is_overridden = index + 1 < layers.len() && !fold.kind.is_container();
            let evaluation = self.evaluate_layer(slot, layer);
            let event = self.fold_layer(&mut fold, layer, evaluation.as_ref().ok().copied());
            if let Some(observer) = &mut self.observer {
                observer.observe_layer(slot, &event);
            }
            if let Err(Unresolved { missing, is_fatal }) = evaluation {
                if is_fatal || !is_overridden || !allows_missing {
                    return Err(self.record_errors(slot, missing.into_iter().map(ResolveError::Missing)));
                }
                overridden_missing.extend(missing);
            }
            if let Err(conflict) = event.outcome {
                return Err(self.record_errors(slot, [ResolveError::Conflict(conflict, layer.origin)]));
            }
        }
        if fold.kind.is_container() && !overridden_missing.is_empty() {
            return Err(self.record_errors(slot, overridden_missing.into_iter().map(ResolveError::Missing)));
        }
        for missing in overridden_missing {
            self.errors.push((slot, ResolveError::OverriddenMissingReference(missing)));
        }
        self.apply_merge_result(slot, &fold)
    }

    /// Pushes the `evaluated` form of `layer` onto `fold`, or null if evaluation failed.
    #[inline]
    fn fold_layer(
        &self,
        fold: &mut Fold<'a>,
        layer: &'a Layer<'a>,
        evaluated: Option<EvaluatedLayer<'a>>,
    ) -> LayerEvent<'a> {
        let folded = evaluated.unwrap_or_else(|| EvaluatedLayer {
            layer: layer.with_resolved_term(Term::Data(Value::Null)),
            kind: MergeKind::Null,
        });
        let outcome = fold.push_layer(&self.settings.merge, folded.layer, folded.kind);
        LayerEvent { layer, evaluated, outcome }
    }

    /// Sets the shape of `slot` from its folded layers.
    fn apply_merge_result(&mut self, slot: SlotId, fold: &Fold<'a>) -> Result<(), Failed> {
        let Some(last) = fold.sources.last() else { return Err(Failed) };
        self.tree[slot].origin = last.origin;
        let keeps_keys = last.is_raw || fold.kind != MergeKind::Dict;
        match (fold.sources.len(), last.term) {
            (1, Term::Expr(Expr::Const(value))) => self.set_resolved_value(slot, value),
            (_, Term::Expr(Expr::Undecryptable(failure))) => {
                return Err(self.record_decryption_failure(slot, failure));
            }
            (1, Term::Data(value)) if keeps_keys => self.set_resolved_value(slot, value),
            (1, Term::Slot(target)) if keeps_keys => self.tree[slot].shape = Shape::Alias(target),
            (source_count, _) => {
                self.tree[slot].is_extendable = !fold.is_constant && (source_count > 1 || !last.is_raw);
                self.create_members(slot, fold.kind, &fold.sources)?;
            }
        }
        Ok(())
    }

    /// Creates the member slots of `slot` from `sources`, within the size and nesting limits.
    pub(super) fn create_members(
        &mut self,
        slot: SlotId,
        kind: MergeKind,
        sources: &[Layer<'a>],
    ) -> Result<(), Failed> {
        if self.tree.get_slot_count() > limits::MAX_NODE_VALUES {
            let error = create_limit_error(limits::MAX_NODE_VALUES, "values in one node");
            return Err(self.abort_resolution(slot, ResolveError::Limit(error)));
        }
        // Only references can make a tree deeper than its source files.
        let has_reference = sources.iter().any(|source| matches!(source.term, Term::Slot(_)));
        if has_reference && self.tree.iter_ancestors(slot).nth(limits::MAX_NESTING_DEPTH).is_some() {
            return Err(self.abort_resolution(slot, ResolveError::InfiniteNesting));
        }
        self.tree.create_members(self.arena, &self.settings.syntax, slot, kind, sources);
        Ok(())
    }

    /// Replaces the references in `layer`, which belongs to `slot`, by their targets.
    #[inline]
    pub(super) fn evaluate_layer(
        &mut self,
        slot: SlotId,
        layer: &Layer<'a>,
    ) -> Result<EvaluatedLayer<'a>, Unresolved<'a>> {
        let is_class_name = matches!(self.context, ResolveContext::ClassName { .. });
        let layer = match layer.term {
            Term::Expr(Expr::Interpolation(text)) if is_class_name => {
                layer.with_resolved_term(Term::Data(Value::String(text.source)))
            }
            Term::Expr(Expr::Interpolation(Interpolation { error: Some(error), .. })) => {
                let error = error.to_diagnostic(None, layer.origin, &self.settings.syntax);
                return Err(self.record_errors(slot, [ResolveError::Other(error)]).into());
            }
            Term::Expr(Expr::Interpolation(text)) => {
                let raw_layer = layer.with_resolved_term(layer.term);
                self.track_secrets(raw_layer, |resolver| {
                    resolver.interpolate_parts(slot, text.parts, layer.origin)
                })?
            }
            Term::Slot(target) => {
                self.track_secrets(*layer, |resolver| Ok(resolver.read_slot(slot, target)?))?
            }
            Term::AutomaticValue(index) => {
                return self.evaluate_layer(slot, self.automatic_values.get(index).ok_or(Failed)?);
            }
            _ => *layer,
        };
        let kind = match layer.term {
            Term::Expr(Expr::Const(value)) | Term::Data(value) => MergeKind::from_value(value),
            Term::Expr(Expr::List(_)) => MergeKind::List,
            Term::Expr(Expr::Undecryptable(_)) => MergeKind::Scalar,
            Term::Slot(target) if matches!(self.tree[target].shape, Shape::List(_)) => MergeKind::List,
            _ => MergeKind::Dict,
        };
        Ok(EvaluatedLayer { layer, kind })
    }

    /// Returns the value of `target` if it is a leaf, or else the slot that holds its members.
    #[inline]
    pub(super) fn read_slot(&mut self, reader: SlotId, target: SlotId) -> Result<Term<'a>, Failed> {
        self.emit_read(reader, target);
        Ok(match (self.resolve_shape(target)?, self.tree[target].state) {
            (Shape::Leaf, ResolutionState::Resolved(value)) => {
                // The members of a list or dict keep their own origins.
                if self.is_tracking_secrets && !MergeKind::from_value(value).is_container() {
                    self.record_copy(value, self.get_origin(target));
                }
                Term::Data(value)
            }
            (Shape::Alias(aliased), _) => Term::Slot(aliased),
            _ => Term::Slot(target),
        })
    }
}
