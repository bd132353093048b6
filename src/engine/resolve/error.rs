//! Resolution errors. They are cheap to record, and are formatted as diagnostics only on demand.

use std::collections::BTreeMap;
use std::sync::Arc;

use bumpalo::Bump;

use super::SecretDetector;
use crate::diagnostic::{
    Code, Diagnostic, Diagnostics, NameIndex, Origin, Severity, Substring, suggest_delimiter,
};
use crate::engine::merge::{MergeConflict, MergeKind, MergeTree, Shape, SlotId, Term};
use crate::engine::settings::{Settings, SyntaxSettings};
use crate::engine::syntax::{Expr, InterpolationPart, MergeMode};
use crate::util::limits;
use crate::value::Key;

/// Longer cycles are truncated in the message.
const MAX_DISPLAYED_CYCLE_KEYS: usize = 100;

/// A reference or query whose key path does not exist.
#[derive(Clone, Copy, Debug)]
pub struct MissingReference<'a> {
    /// The reference or query as written.
    pub source: &'a str,
    pub path: &'a [Key<'a>],
    /// The last slot on `path` that exists. It has no member `path[segment_index]`.
    pub parent: SlotId,
    pub segment_index: usize,
    pub origin: Origin,
}

/// An error or warning of one slot.
#[derive(Debug)]
pub enum ResolveError<'a> {
    Missing(MissingReference<'a>),
    /// A warning: the reference is in a layer that a later layer overrides.
    OverriddenMissingReference(MissingReference<'a>),
    /// Holds the origin of the conflicting layer.
    Conflict(MergeConflict, Origin),
    Cycle(Vec<SlotId>),
    /// A dict is merged into one of its own members, so its depth is unbounded.
    InfiniteNesting,
    Limit(Diagnostic),
    /// The errors of another node, and the origin of the layer that depends on it.
    OtherNode(Diagnostics, Origin),
    /// A warning about the layer at this origin, which is dropped if a later layer overrides it.
    LayerWarning(Diagnostic, Origin),
    Other(Diagnostic),
}

/// Converts `errors` to diagnostics. Without `group_errors`, it stops after the first error.
pub fn describe_errors(
    errors: &[(SlotId, ResolveError)],
    tree: &MergeTree,
    settings: &Settings,
    secret_detector: Option<&dyn SecretDetector>,
) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    let mut keys_by_parent = BTreeMap::new();
    for (slot, error) in errors {
        if !settings.group_errors && diagnostics.has_errors() {
            break;
        }
        let formatter =
            ErrorFormatter { slot: *slot, tree, settings, path: tree.format_path(*slot, &settings.syntax) };
        let is_secret_key = |key: &str| secret_detector.is_some_and(|detector| detector.is_secret_key(key));
        match error {
            ResolveError::Missing(missing) if formatter.may_reveal_secret(missing, is_secret_key) => {
                diagnostics.push(formatter.describe_secret_reference(missing))
            }
            ResolveError::OverriddenMissingReference(missing)
                if formatter.may_reveal_secret(missing, is_secret_key) =>
            {
                diagnostics.push(Diagnostic {
                    severity: Severity::Warning,
                    ..formatter.describe_secret_reference(missing)
                })
            }
            ResolveError::Missing(missing) => {
                let sibling_keys = keys_by_parent.entry(missing.parent).or_insert_with(|| {
                    let keys = tree.iter_member_keys(missing.parent);
                    Arc::new(NameIndex::new(keys.map(Key::as_str)))
                });
                diagnostics.push(formatter.describe_missing_reference(missing, Arc::clone(sibling_keys)))
            }
            ResolveError::LayerWarning(_, origin) if tree[*slot].origin != *origin => {}
            ResolveError::OverriddenMissingReference(missing) => {
                diagnostics.push(formatter.describe_overridden_reference(missing))
            }
            ResolveError::Conflict(conflict, origin) => {
                diagnostics.push(formatter.describe_conflict(*conflict, *origin))
            }
            ResolveError::Cycle(chain) => diagnostics.push(formatter.describe_cycle(chain)),
            ResolveError::InfiniteNesting => diagnostics.push(formatter.describe_infinite_nesting()),
            ResolveError::Limit(limit) => {
                diagnostics.push(formatter.prefix_with_path(limit.clone().with_origin(tree[*slot].origin)))
            }
            ResolveError::LayerWarning(error, _) | ResolveError::Other(error) => {
                diagnostics.push(formatter.prefix_with_path(error.clone()))
            }
            ResolveError::OtherNode(errors, origin) => {
                let label = format!("`{}` needs this", formatter.path);
                diagnostics.extend(errors.iter().map(|error| error.clone().with_label(*origin, &label)));
            }
        }
    }
    diagnostics
}

/// Whether `path`, whose key at `missing_index` does not exist, reads as `${HOME}` or `${name:-default}`.
fn is_shell_expansion(path: &[Key], missing_index: usize) -> bool {
    let has_operator = path.get(1).is_some_and(|key| key.as_str().starts_with(['-', '=', '?', '+']));
    let is_uppercase = |name: &str| name.contains(char::is_uppercase) && !name.contains(char::is_lowercase);
    (has_operator && missing_index <= 1) || (missing_index == 0 && is_uppercase(path[0].as_str()))
}

/// What the help for a [`MissingReference`] needs after its node's arena is freed.
struct MissingKeyHelp {
    path: Vec<String>,
    segment_index: usize,
    delimiter: String,
    /// The escaped reference, if it could be meant as a shell variable.
    escaped_source: Option<String>,
    is_shell_syntax: bool,
}

impl MissingKeyHelp {
    /// `closest_key` is the existing key that is most similar to the missing one.
    fn format_help(&self, closest_key: Option<&str>) -> Option<String> {
        let missing_key = self.path[self.segment_index].as_str();
        match (closest_key, &self.escaped_source) {
            (Some(key), _) if key == missing_key => Some(format!("the key {key} is not a string; quote it")),
            (_, Some(escaped)) if self.is_shell_syntax || closest_key.is_none() => {
                let suggestion = closest_key.map_or_default(|key| format!("did you mean `{key}`? "));
                Some(format!("{suggestion}if this is a shell variable, escape it: `{escaped}`"))
            }
            (Some(key), _) => {
                let mut path = self.path.clone();
                path[self.segment_index] = key.to_owned();
                Some(format!("did you mean `{}`?", path.join(&self.delimiter)))
            }
            (None, _) if self.segment_index > 0 => {
                let parent_path = self.path[..self.segment_index].join(&self.delimiter);
                Some(format!("`{parent_path}` has no `{missing_key}`"))
            }
            (None, _) => None,
        }
    }
}

/// Builds the diagnostics of one slot.
struct ErrorFormatter<'t, 'a> {
    slot: SlotId,
    path: String,
    tree: &'t MergeTree<'a>,
    settings: &'t Settings,
}

impl ErrorFormatter<'_, '_> {
    fn prefix_with_path(&self, error: Diagnostic) -> Diagnostic {
        let subject = if self.path.is_empty() { "parameters" } else { &self.path };
        Diagnostic { message: format!("`{subject}`: {}", error.message), ..error }
    }

    fn with_other_layers(&self, error: Diagnostic, primary_origin: Origin) -> Diagnostic {
        let layers = self.tree.get_layers(self.slot);
        let other_layers = layers.iter().enumerate().filter(|(_, layer)| layer.origin != primary_origin);
        other_layers.fold(error, |error, (index, layer)| {
            let role = if layer.mode == MergeMode::Constant { ", which makes it constant" } else { "" };
            error.with_label(layer.origin, format!("layer {} of {}{role}", index + 1, layers.len()))
        })
    }

    fn format_path(&self, path: &[Key]) -> String {
        path.iter().map(|key| key.as_str()).collect::<Vec<_>>().join(&self.settings.syntax.delimiter)
    }

    /// Returns whether the path of `missing` may be characters of a password, as in `password: a${b}c`,
    /// or may be built from one, as in `${table:${password}}`.
    fn may_reveal_secret(&self, missing: &MissingReference, is_secret_key: impl Fn(&str) -> bool) -> bool {
        let syntax = &self.settings.syntax;
        let (opening, closing) = &syntax.reference;
        let mut nested_paths = missing
            .source
            .split(opening.as_str())
            .skip(2)
            .filter_map(|text| text.split(closing.as_str()).next());
        if nested_paths.any(|path| path.split(syntax.delimiter.as_str()).any(&is_secret_key)) {
            return true;
        }
        let has_text = |term: Term| matches!(term, Term::Expr(Expr::Interpolation(text)) if text.parts.iter().any(|part| matches!(part, InterpolationPart::Text(_))));
        missing.segment_index == 0
            && !missing.path[0].as_str().starts_with('_')
            && self
                .tree
                .get_layers(self.slot)
                .iter()
                .any(|layer| layer.origin == missing.origin && has_text(layer.term))
            && self
                .tree
                .iter_ancestors(self.slot)
                .filter_map(|id| self.tree[id].key)
                .any(|key| is_secret_key(key.as_str()))
    }

    fn describe_secret_reference(&self, missing: &MissingReference) -> Diagnostic {
        let SyntaxSettings { escape, reference: (opening, _), .. } = &self.settings.syntax;
        let message =
            format!("`{}` refers to a key that does not exist, and whose name may be secret", self.path);
        let help = format!(
            "if `{opening}` is a part of the secret, put `{escape}` before it; `--reveal` shows the name"
        );
        Diagnostic::new_error(Code::UnresolvedReference, message).with_origin(missing.origin).with_help(help)
    }

    /// Returns the error that points at the reference of `missing`, inside its scalar.
    fn create_reference_error(&self, missing: &MissingReference, message: String) -> Diagnostic {
        let substring = self.tree.get_layers(self.slot).iter().find_map(|layer| match layer.term {
            Term::Expr(Expr::Interpolation(text)) => Substring::from_slice(text.source, missing.source),
            _ => None,
        });
        Diagnostic::new_error(Code::UnresolvedReference, message)
            .with_origin(missing.origin)
            .with_substring(substring)
    }

    fn describe_missing_reference(
        &self,
        missing: &MissingReference,
        sibling_keys: Arc<NameIndex>,
    ) -> Diagnostic {
        let MissingReference { path, parent, segment_index, origin, source } = *missing;
        let syntax = &self.settings.syntax;
        let target = self.format_path(path);
        let message = format!("`{}` refers to `{target}`, which does not exist", self.path);
        let error = self.with_other_layers(self.create_reference_error(missing, message), origin);
        let missing_key = path[segment_index].as_str();
        let has_sibling = |name: &str| match self.tree[parent].shape {
            Shape::Dict(_, dict_id) => self.tree.find_member(dict_id, Key::new(&Bump::new(), name)).is_some(),
            _ => false,
        };
        if let Some(help) = suggest_delimiter(&target, missing_key, &syntax.delimiter, has_sibling) {
            return error.with_help(help);
        }
        let is_shell_syntax = is_shell_expansion(path, segment_index);
        let may_be_variable = (is_shell_syntax || path.len() == 1) && source.starts_with(&syntax.reference.0);
        let help = MissingKeyHelp {
            path: path.iter().map(|key| key.as_str().to_owned()).collect(),
            segment_index,
            delimiter: syntax.delimiter.clone(),
            escaped_source: may_be_variable.then(|| format!("{}{source}", syntax.escape)),
            is_shell_syntax,
        };
        error.with_deferred_help(missing_key, sibling_keys, move |closest_key| help.format_help(closest_key))
    }

    fn describe_overridden_reference(&self, missing: &MissingReference) -> Diagnostic {
        let message =
            format!("`{}`: {} does not resolve, but a later value overrides it", self.path, missing.source);
        Diagnostic { severity: Severity::Warning, ..self.create_reference_error(missing, message) }
    }

    fn describe_conflict(&self, conflict: MergeConflict, origin: Origin) -> Diagnostic {
        let format_kind = |kind| match kind {
            MergeKind::Null => "null",
            MergeKind::Scalar => "a scalar",
            MergeKind::List => "a list",
            MergeKind::Dict => "a dict",
        };
        let error = match conflict {
            MergeConflict::Types { earlier, later } => {
                let key = self.tree[self.slot].key.map_or("key", Key::as_str);
                Diagnostic::new_error(
                    Code::TypeConflict,
                    format!(
                        "`{}`: cannot merge {} over {}",
                        self.path,
                        format_kind(later),
                        format_kind(earlier)
                    ),
                )
                .with_help(format!(
                    "to replace the earlier value, write `{}{key}`",
                    self.settings.syntax.override_prefix
                ))
            }
            MergeConflict::ConstantChanged => Diagnostic::new_error(
                Code::ConstantChanged,
                format!("`{}` is constant and cannot be set again", self.path),
            ),
        };
        self.with_other_layers(error.with_origin(origin), origin)
    }

    fn describe_cycle(&self, chain: &[SlotId]) -> Diagnostic {
        let mut keys: Vec<_> =
            chain.iter().map(|&slot| (self.tree.format_path(slot, &self.settings.syntax), slot)).collect();
        keys.dedup();
        // Start at the smallest key, so that the message does not depend on the entry point.
        let first_index = keys.iter().enumerate().min_by_key(|(_, key)| *key).map_or(0, |(index, _)| index);
        keys.rotate_left(first_index);
        let displayed_keys = &keys[..keys.len().min(MAX_DISPLAYED_CYCLE_KEYS)];
        let mut names: Vec<&str> = displayed_keys.iter().map(|(path, _)| path.as_str()).collect();
        names.extend((displayed_keys.len() < keys.len()).then_some("..."));
        names.extend(names.first().copied());
        let error = Diagnostic::new_error(
            Code::ReferenceCycle,
            format!("references form a cycle: {}", names.join(" -> ")),
        );
        let layers = displayed_keys.iter().flat_map(|(path, slot)| {
            self.tree.get_layers(*slot).into_iter().rev().map(move |layer| (path, layer))
        });
        layers.fold(error, |error, (path, layer)| error.with_label(layer.origin, format!("sets `{path}`")))
    }

    fn describe_infinite_nesting(&self) -> Diagnostic {
        let top_level_slot = self
            .tree
            .iter_ancestors(self.slot)
            .take_while(|&slot| self.tree[slot].parent.is_some())
            .last()
            .unwrap_or(self.slot);
        let message = format!(
            "`{}` contains itself through references, or nests more than {} levels deep",
            self.tree.format_path(top_level_slot, &self.settings.syntax),
            limits::MAX_NESTING_DEPTH
        );
        self.tree
            .get_layers(top_level_slot)
            .iter()
            .rev()
            .fold(Diagnostic::new_error(Code::ReferenceCycle, message), |error, layer| {
                error.with_origin(layer.origin)
            })
    }
}
