//! Finds the changes that a running machine or cluster cannot take.
//!
//! Messages contain no values, which may be secret. The ordinary changes show them.

use bumpalo::Bump;
use indexmap::IndexMap;

use super::StateOrigin;
use super::differ::{Differ, NodeOutput};
use super::{unsafe_links, unsafe_zones};
use crate::analysis::format::build_record;
use crate::diagnostic::Origin;
use crate::inventory::LoadedInventory;
use crate::k3s::{self, Precondition};
use crate::value::Value;

/// An unsafe change of one node.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct UnsafeChange {
    /// A stable identifier, such as `version` or `default_route`.
    pub kind: &'static str,
    pub message: String,
    pub procedure: &'static str,
    /// `path:line` of the value that causes the change.
    pub position: Option<String>,
}

/// The nodes that have each unsafe change.
pub(super) type UnsafeChanges<'a> = IndexMap<UnsafeChange, Vec<&'a str>>;

impl Differ<'_> {
    /// Compares the `old` and `new` output of one node.
    pub(super) fn find_unsafe_changes(&self, old: &NodeOutput, new: &NodeOutput) -> Vec<UnsafeChange> {
        // A node that the plan has removed from its cluster may be changed in any way.
        if k3s::is_absent(old.node.parameters) {
            return Vec::new();
        }
        let mut changes = self.find_violated_preconditions(old, new);
        changes.extend(unsafe_links::find_link_changes(self, old.node.parameters, new.node.parameters));
        changes.extend(unsafe_zones::find_stale_serials(self, &old.files, &new.files));
        changes
    }

    /// Returns the position of `new_origin`, or of `old_origin` if the new value is in no file.
    pub(super) fn format_position(&self, old_origin: Origin, new_origin: Origin) -> Option<String> {
        self.format_origin(StateOrigin::New(new_origin))
            .or_else(|| self.format_origin(StateOrigin::Old(old_origin)))
    }

    fn find_violated_preconditions(&self, old: &NodeOutput, new: &NodeOutput) -> Vec<UnsafeChange> {
        let Some(old_state) = &self.old else { return Vec::new() };
        let old_preconditions = list_preconditions(old_state.inventory, old);
        let mut changes = Vec::new();
        for precondition in list_preconditions(self.new.inventory, new) {
            let property = precondition.property;
            if let Some(previous) = old_preconditions.iter().find(|previous| previous.property == property)
                && !precondition.accepts(previous)
            {
                let (kind, message) = property.describe_violation();
                changes.push(UnsafeChange {
                    kind,
                    message: message.to_owned(),
                    procedure: property.get_procedure(),
                    position: self.format_position(previous.origin, precondition.origin),
                });
            }
        }
        changes
    }
}

fn list_preconditions(inventory: &LoadedInventory, output: &NodeOutput) -> Vec<Precondition> {
    // The node has rendered, so its cluster is valid.
    let cluster = inventory.find_node_cluster(&output.node).ok().flatten();
    cluster.map_or_default(|cluster| cluster.list_node_preconditions(output.node.name))
}

impl UnsafeChange {
    pub fn format_lines(&self) -> Vec<String> {
        let position = self.position.as_ref().map_or_default(|position| format!(" at {position}"));
        vec![format!("! {}: {}{position}", self.kind, self.message), format!("  {}", self.procedure)]
    }

    /// Returns one item of `unsafe_changes` in `-o json` and `-o yaml`.
    pub fn to_value<'a>(&self, arena: &'a Bump, nodes: &[&'a str]) -> Value<'a> {
        build_record(
            arena,
            [
                ("kind", Some(Value::String(self.kind))),
                ("message", Some(Value::new_string(arena, &self.message))),
                ("procedure", Some(Value::String(self.procedure))),
                ("position", self.position.as_ref().map(|position| Value::new_string(arena, position))),
                ("nodes", Some(Value::new_string_list(arena, nodes.iter().copied()))),
            ],
        )
    }
}
