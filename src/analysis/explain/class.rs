//! `explain --class`: the include chains that lead from a node to a class.

use bumpalo::Bump;

use crate::analysis::format::{build_record, format_location};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::classes::{IncludeOutcome, IncludeStep};
use crate::inventory::{LoadedInventory, NodeId};
use crate::value::Value;
use crate::value::workspace::Workspace;

/// Every include of one class in one node's tree.
pub struct Inclusions<'a> {
    workspace: &'a Workspace,
    node: &'a str,
    class: &'a str,
    /// Each leads from the node to the class.
    chains: Vec<(IncludeOutcome, Vec<IncludeStep<'a>>)>,
}

/// Returns every include of `class` in the class tree of `node`. Fails if there is none.
pub fn explain_class<'a>(
    inventory: &LoadedInventory<'a>,
    node: NodeId,
    class: &'a str,
) -> Result<Inclusions<'a>> {
    let lineage = inventory.build_lineage(node)?;
    let node = inventory.get_node_name(node);
    let mut chain = Vec::new();
    let mut chains = Vec::new();
    for step in &lineage.steps {
        chain.truncate(step.depth);
        chain.push(*step);
        if step.name == class {
            chains.push((step.outcome, chain.clone()));
        }
    }
    if chains.is_empty() {
        let error =
            Diagnostic::new_error(Code::ClassNotFound, format!("{node} does not have the class `{class}`"));
        return Err(error.with_suggestion(class, lineage.steps.iter().map(|step| step.name)).into());
    }
    Ok(Inclusions { workspace: inventory.workspace, node, class, chains })
}

impl<'a> Inclusions<'a> {
    pub fn to_text(&self) -> String {
        let Self { node, class, .. } = self;
        let format_chain = |(outcome, chain): &(IncludeOutcome, Vec<IncludeStep>)| {
            let title = match outcome {
                IncludeOutcome::Merged => format!("{node} has {class}, because"),
                IncludeOutcome::Repeated => "It is named again, to no effect, where".to_owned(),
                IncludeOutcome::Missing => format!("{class} does not exist, and is skipped where"),
            };
            format_include_chain(self.workspace, chain).fold(title, |text, line| text + "\n  " + &line) + "\n"
        };
        self.chains.iter().map(format_chain).collect()
    }

    pub fn to_value(&self, arena: &'a Bump) -> Value<'a> {
        let chains = self.chains.iter().map(|(outcome, chain)| {
            let outcome = match outcome {
                IncludeOutcome::Merged => "merged",
                IncludeOutcome::Repeated => "repeated",
                IncludeOutcome::Missing => "missing",
            };
            Value::new_map(
                arena,
                [
                    ("outcome", Value::String(outcome)),
                    ("includes", build_include_chain_value(arena, self.workspace, chain)),
                ],
            )
        });
        let chains = Value::new_list(arena, chains);
        Value::new_map(
            arena,
            [("node", Value::String(self.node)), ("class", Value::String(self.class)), ("chains", chains)],
        )
    }
}

/// Formats one line for each include in `chain`.
pub(super) fn format_include_chain(
    workspace: &Workspace,
    chain: &[IncludeStep],
) -> impl Iterator<Item = String> {
    chain.iter().map(|step| {
        format!(
            "{} includes {}",
            format_location(workspace, step.origin).unwrap_or_else(|| "a setting".to_owned()),
            step.name
        )
    })
}

pub(super) fn build_include_chain_value<'v>(
    arena: &'v Bump,
    workspace: &Workspace,
    chain: &[IncludeStep<'v>],
) -> Value<'v> {
    let build_step_value = |step: &IncludeStep<'v>| {
        let position =
            format_location(workspace, step.origin).map(|location| Value::new_string(arena, &location));
        build_record(arena, [("class", Some(Value::String(step.name))), ("position", position)])
    };
    Value::new_list(arena, chain.iter().map(build_step_value))
}
