//! Detects a list or dict that is interpolated into text, for the `container-in-text` lint.

use super::error::ResolveError;
use super::{Failed, ResolveContext, Resolver};
use crate::diagnostic::{Code, Diagnostic, Origin};
use crate::engine::merge::SlotId;
use crate::engine::syntax::InterpolationPart;
use crate::value::Value;

impl Resolver<'_, '_> {
    /// Records a warning if `value`, the result of `parts[index]` in the text of `slot` at `origin`, is a list or dict.
    #[inline]
    pub(super) fn check_interpolated_container(
        &mut self,
        slot: SlotId,
        parts: &[InterpolationPart],
        index: usize,
        value: Value,
        origin: Origin,
    ) -> Result<(), Failed> {
        let (kind, example) = match value {
            _ if !self.settings.review.reports_containers_in_text => return Ok(()),
            Value::List(_) => ("list", "['a', 'b']"),
            Value::Map(_) => ("dict", "{'a': 1}"),
            _ => return Ok(()),
        };
        // A block scalar with one reference is the idiom for writing a dict to a YAML file.
        if matches!(parts, [_, InterpolationPart::Text("\n")]) {
            return Ok(());
        }
        let source = match (self.context, parts[index]) {
            // Shared results keep no warnings, so each node must resolve the slot itself.
            (ResolveContext::Classes, _) => return Err(Failed),
            (ResolveContext::Node(_), InterpolationPart::Reference(reference)) => reference.source,
            (ResolveContext::Node(_), InterpolationPart::Query(query)) => query.source,
            _ => return Ok(()),
        };
        let warning =
            Diagnostic::new_warning(Code::ContainerInText, format!("a {kind} is converted to text"))
                .with_label(origin, format!("{source} is a {kind}"))
                .with_help(format!(
                    "the text gets Python's notation, such as `{example}`; refer to one member, or make the \
                 reference the whole value"
                ));
        self.errors.push((slot, ResolveError::LayerWarning(warning, origin)));
        Ok(())
    }
}
