//! The merge rules: folds the layers of one key, lowest first.
//!
//! Lists append and dicts merge. A scalar replaces a scalar, and anything replaces null. Every
//! other pair is a conflict unless a setting allows it. `~key` discards the earlier layers, and no
//! layer may follow `=key`.

use smallvec::SmallVec;

use super::Layer;
use crate::encryption::ciphertext::is_vault_value;
use crate::engine::settings::MergeRules;
use crate::engine::syntax::{Expr, MergeMode};
use crate::value::Value;

/// The type of a value, as far as the merge rules distinguish types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeKind {
    Null,
    Scalar,
    List,
    Dict,
}

impl MergeKind {
    pub fn from_value(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::List(_) => Self::List,
            Value::Map(_) if !is_vault_value(value) => Self::Dict,
            _ => Self::Scalar,
        }
    }

    /// Returns `None` for a single reference or query, whose kind is unknown until it is resolved.
    pub fn from_expr(expr: Expr) -> Option<Self> {
        match expr {
            Expr::Const(value) => Some(Self::from_value(value)),
            Expr::List(_) => Some(Self::List),
            Expr::Dict(_) => Some(Self::Dict),
            Expr::Undecryptable(_) => Some(Self::Scalar),
            Expr::Interpolation(text) => (text.parts.len() > 1).then_some(Self::Scalar),
        }
    }

    pub fn is_container(self) -> bool {
        matches!(self, Self::List | Self::Dict)
    }
}

/// The effect of a layer on the layers below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeOutcome {
    /// It is the first layer.
    Set,
    /// It was appended to a list or merged into a dict.
    Merged,
    /// It discarded the earlier layers.
    Replaced,
    /// It follows a constant, and `strict_constant_parameters` is off.
    Ignored,
}

/// Why a layer cannot be folded onto the layers below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeConflict {
    Types { earlier: MergeKind, later: MergeKind },
    ConstantChanged,
}

/// The accumulated result of the layers pushed so far.
pub struct Fold<'a> {
    pub kind: MergeKind,
    /// The layers that contribute to the value, lowest first.
    pub sources: SmallVec<Layer<'a>, 4>,
    pub is_constant: bool,
}

impl Default for Fold<'_> {
    fn default() -> Self {
        Self { kind: MergeKind::Null, sources: SmallVec::new(), is_constant: false }
    }
}

impl<'a> Fold<'a> {
    /// Adds the next `layer`, whose references are resolved. A conflict leaves the fold unchanged.
    #[inline]
    pub fn push_layer(
        &mut self,
        rules: &MergeRules,
        layer: Layer<'a>,
        kind: MergeKind,
    ) -> Result<MergeOutcome, MergeConflict> {
        if self.is_constant {
            if rules.strict_constant_parameters {
                return Err(MergeConflict::ConstantChanged);
            }
            return Ok(MergeOutcome::Ignored);
        }
        let outcome = if self.sources.is_empty() {
            MergeOutcome::Set
        } else if layer.mode == MergeMode::Override {
            MergeOutcome::Replaced
        } else {
            merge_kinds(rules, self.kind, kind)?
        };
        if outcome == MergeOutcome::Replaced {
            self.sources.clear();
        }
        self.sources.push(layer);
        self.kind = kind;
        self.is_constant = layer.mode == MergeMode::Constant;
        Ok(outcome)
    }
}

/// Returns the effect of a `later` value on an `earlier` one, for a key without a prefix.
#[inline]
pub fn merge_kinds(
    rules: &MergeRules,
    earlier: MergeKind,
    later: MergeKind,
) -> Result<MergeOutcome, MergeConflict> {
    use MergeKind::{Dict, List, Null, Scalar};
    match (earlier, later) {
        (List, List) | (Dict, Dict) => Ok(MergeOutcome::Merged),
        (Null, _) | (Scalar, Null | Scalar) => Ok(MergeOutcome::Replaced),
        (Scalar, List) if rules.allow_list_over_scalar => Ok(MergeOutcome::Merged),
        (Scalar, Dict) if rules.allow_dict_over_scalar => Ok(MergeOutcome::Replaced),
        (List, Null | Scalar) if rules.allow_scalar_over_list => Ok(MergeOutcome::Replaced),
        (Dict, Null | Scalar) if rules.allow_scalar_over_dict => Ok(MergeOutcome::Replaced),
        (List | Dict, Null) if rules.allow_none_override => Ok(MergeOutcome::Replaced),
        _ => Err(MergeConflict::Types { earlier, later }),
    }
}
