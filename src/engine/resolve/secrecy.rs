//! Propagates the secret flag of [`Origin`] from the values that a layer reads to that layer.

use super::{Resolver, Unresolved};
use crate::diagnostic::Origin;
use crate::engine::merge::{Layer, SlotId, Term};
use crate::value::{LocatedValue, Value};

/// Which flag the resolver sets in the origin of a value that it builds from references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackingMode {
    /// The secret flag, if the value is built from a secret. Only commands that mask values need it.
    Enabled,
    /// The untracked flag, so that masking treats the value as secret.
    Disabled,
    /// No flag. The value is never masked, or its secrecy is determined later.
    Deferred,
}

/// Identifies the secrets that the resolver starts from.
pub trait SecretDetector {
    fn get_tracking_mode(&self) -> TrackingMode;

    /// Returns whether `item` is a secret scalar or contains one.
    fn contains_secret(&self, item: LocatedValue) -> bool;

    /// Returns whether a key named `key` holds secrets. This does not depend on [`Self::get_tracking_mode`].
    fn is_secret_key(&self, key: &str) -> bool;
}

impl<'r, 'a> Resolver<'r, 'a> {
    /// Uses `detector` to flag derived secrets, and to omit secrets from error messages.
    pub fn with_secret_detector(self, detector: &'r dyn SecretDetector) -> Self {
        let mode = detector.get_tracking_mode();
        Self {
            secret_detector: Some(detector),
            is_tracking_secrets: mode == TrackingMode::Enabled,
            marks_untracked: mode == TrackingMode::Disabled,
            ..self
        }
    }

    /// Returns `origin` with the flag for the value that the current layer has built so far.
    #[inline]
    pub(super) fn flag_origin(&self, origin: Origin) -> Origin {
        if self.marks_untracked {
            origin.mark_untracked()
        } else if self.has_copied_secret {
            origin.mark_secret()
        } else {
            origin
        }
    }

    /// Returns the origin of `layer`, flagged if its value in `slot` is built from a secret.
    pub fn resolve_layer_origin(&mut self, slot: SlotId, layer: &Layer<'a>) -> Origin {
        self.evaluate_layer(slot, layer).map_or(layer.origin, |evaluated| evaluated.layer.origin)
    }

    /// Returns `layer` with the term that `evaluate_term` returns. Its origin is flagged if
    /// `evaluate_term` copies a secret.
    #[inline]
    pub(super) fn track_secrets(
        &mut self,
        layer: Layer<'a>,
        evaluate_term: impl FnOnce(&mut Self) -> Result<Term<'a>, Unresolved<'a>>,
    ) -> Result<Layer<'a>, Unresolved<'a>> {
        let outer_flag = std::mem::take(&mut self.has_copied_secret);
        let term = evaluate_term(self);
        let mut evaluated = layer;
        evaluated.origin = self.flag_origin(layer.origin);
        self.has_copied_secret = outer_flag;
        evaluated.term = term?;
        Ok(evaluated)
    }

    /// Records that the current layer copies `value`, which was defined at `origin`.
    #[inline]
    pub(super) fn record_copy(&mut self, value: Value<'a>, origin: Origin) {
        if self.is_tracking_secrets
            && let Some(detector) = self.secret_detector
        {
            self.has_copied_secret |= detector.contains_secret(LocatedValue { value, origin });
        }
    }
}
