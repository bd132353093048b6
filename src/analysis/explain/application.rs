//! `explain --application`: the lines that add an application to a node or remove it.

use bumpalo::Bump;

use super::class::{build_include_chain_value, format_include_chain};
use crate::analysis::format::{build_record, format_location};
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::engine::classes::IncludeStep;
use crate::inventory::{LoadedInventory, NodeId};
use crate::value::Value;
use crate::value::workspace::Workspace;

/// Every item of `applications` that names one application in one node's files.
pub struct ApplicationHistory<'a> {
    workspace: &'a Workspace,
    node: &'a str,
    application: &'a str,
    /// In merge order.
    entries: Vec<ApplicationEntry<'a>>,
}

/// One item of `applications`.
struct ApplicationEntry<'a> {
    is_removal: bool,
    origin: Origin,
    /// Leads from the node to the item's class. Empty for the node's own file.
    chain: Vec<IncludeStep<'a>>,
}

/// Returns every item that adds `application` to `node` or removes it. Fails if there is none.
pub fn explain_application<'a>(
    inventory: &LoadedInventory<'a>,
    node: NodeId,
    application: &'a str,
) -> Result<ApplicationHistory<'a>> {
    let lineage = inventory.build_lineage(node)?;
    let node = inventory.get_node_name(node);
    let mut entries = Vec::new();
    for entity in lineage.iter_entities() {
        let items = entity.document.get_member("applications").map_or_default(Value::as_items);
        for (index, name) in entity.applications.iter().enumerate() {
            if name.strip_prefix('~').unwrap_or(name) != application {
                continue;
            }
            let is_node = entity.id == lineage.node.id;
            entries.push(ApplicationEntry {
                is_removal: name.starts_with('~'),
                origin: items.get(index).map_or(entity.origin, |item| item.origin),
                chain: if is_node { Vec::new() } else { lineage.get_include_chain(entity.name.as_str()) },
            });
        }
    }
    if entries.is_empty() {
        let message = format!("{node} does not have the application `{application}`");
        let error = Diagnostic::new_error(Code::KeyNotFound, message);
        return Err(error.with_suggestion(application, lineage.iter_applications()).into());
    }
    Ok(ApplicationHistory { workspace: inventory.workspace, node, application, entries })
}

impl<'a> ApplicationHistory<'a> {
    fn is_present(&self) -> bool {
        self.entries.last().is_some_and(|entry| !entry.is_removal)
    }

    pub fn to_text(&self) -> String {
        let verb = if self.is_present() { "has" } else { "does not have" };
        let mut text = format!("{} {verb} the application {}\n", self.node, self.application);
        for entry in &self.entries {
            let location =
                format_location(self.workspace, entry.origin).unwrap_or_else(|| self.node.to_owned());
            let action = if entry.is_removal { "removes" } else { "adds" };
            text += &format!("  {location} {action} it\n");
            text.extend(
                format_include_chain(self.workspace, &entry.chain).map(|line| format!("    {line}\n")),
            );
        }
        text
    }

    pub fn to_value(&self, arena: &'a Bump) -> Value<'a> {
        let entries = self.entries.iter().map(|entry| {
            let position = format_location(self.workspace, entry.origin);
            build_record(
                arena,
                [
                    ("action", Some(Value::String(if entry.is_removal { "remove" } else { "add" }))),
                    ("position", position.map(|position| Value::new_string(arena, &position))),
                    ("includes", Some(build_include_chain_value(arena, self.workspace, &entry.chain))),
                ],
            )
        });
        Value::new_map(
            arena,
            [
                ("node", Value::String(self.node)),
                ("application", Value::String(self.application)),
                ("present", Value::Bool(self.is_present())),
                ("entries", Value::new_list(arena, entries)),
            ],
        )
    }
}
