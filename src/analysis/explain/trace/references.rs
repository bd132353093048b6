//! Describes the references and queries in a layer, and queues their targets to be traced.

use super::Tracer;
use crate::analysis::explain::{Target, TracedReference};
use crate::analysis::format;
use crate::diagnostic::Origin;
use crate::engine::merge::{Layer, SlotId, Term};
use crate::engine::syntax::visit::visit_members;
use crate::engine::syntax::{self, Expr, Interpolation, InterpolationPart, ReferenceDefault};
use crate::value::{Key, Value};

impl<'n> Tracer<'_, '_, '_, 'n> {
    /// Appends the references in `expr` and its members to `references`. If `expr` is a string,
    /// `suffix` is appended to the path of each target.
    pub(super) fn trace_expr_references(
        &mut self,
        slot: SlotId,
        expr: Expr<'n>,
        origin: Origin,
        suffix: &[Key<'n>],
        references: &mut Vec<TracedReference<'n>>,
    ) {
        match expr {
            Expr::Interpolation(text) => {
                let is_fragment = |part: &InterpolationPart| matches!(part, InterpolationPart::Reference(reference) if self.secrets.is_secret_fragment(text, reference, origin));
                if !text.parts.iter().any(is_fragment) {
                    self.trace_part_references(slot, text.parts, origin, suffix, references)
                }
            }
            Expr::Const(_) => {}
            _ => visit_members(expr, |key, _, member, origin| {
                let was_secret = self.is_secret;
                self.is_secret |= key.is_some_and(|key| self.secrets.is_secret_key(key.as_str()));
                self.trace_expr_references(slot, member, origin, &[], references);
                self.is_secret = was_secret;
            }),
        }
    }

    fn trace_part_references(
        &mut self,
        slot: SlotId,
        parts: &'n [InterpolationPart<'n>],
        origin: Origin,
        suffix: &[Key<'n>],
        references: &mut Vec<TracedReference<'n>>,
    ) {
        for part in parts {
            let source = match part {
                InterpolationPart::Text(_) => continue,
                InterpolationPart::Reference(reference) => reference.source,
                InterpolationPart::Query(query) => query.source,
            };
            let single_part = Expr::Interpolation(self.arena.alloc(Interpolation {
                parts: std::slice::from_ref(part),
                source,
                error: None,
            }));
            let source =
                format::mask_expression(self.arena, self.secrets, single_part, origin, self.is_secret);
            let value = self.resolve_expr(slot, single_part, origin);
            let InterpolationPart::Reference(reference) = part else {
                references.push(TracedReference {
                    source,
                    target: value.map_or(Target::Unresolved, collect_query_matches),
                });
                continue;
            };
            let path = self.resolver.resolve_target_path(slot, reference, origin);
            let is_missing = path.is_some_and(|path| {
                matches!(self.resolver.find_slot(SlotId::PARAMETERS, path), Ok(None))
                    && self.resolve_virtual_value(path).is_none()
            });
            let target = match path {
                Some(path) if is_missing => {
                    let origin = self
                        .resolver
                        .resolve_layer_origin(slot, &Layer::new(Term::Expr(single_part), origin));
                    Target::Missing(self.format_path(path), value.map(|value| self.mask_value(value, origin)))
                }
                Some(path) => self.request_trace([path, suffix].concat()),
                None => Target::Unresolved,
            };
            references.push(TracedReference { source, target });
            if let syntax::ReferenceTarget::Computed(inner) = reference.target {
                let was_secret = std::mem::take(&mut self.is_secret);
                self.trace_part_references(slot, inner, origin, &[], references);
                self.is_secret = was_secret;
            }
            if is_missing && let Some(ReferenceDefault::Computed(default)) = reference.default {
                self.trace_part_references(slot, default, origin, suffix, references);
            }
        }
    }
}

/// Returns the nodes in the `result` of a query, which is a dict of exports or a list of names.
fn collect_query_matches(result: Value<'_>) -> Target<'_> {
    let exporters = result.as_entries().iter().map(|entry| (entry.key.as_str(), entry.origin));
    let matches = result.as_items().iter().filter_map(|item| Some((item.value.as_str()?, item.origin)));
    Target::Nodes(exporters.chain(matches).collect())
}
