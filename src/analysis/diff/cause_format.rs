//! Formats the causes of a diff.

use bumpalo::Bump;
use foldhash::HashSet;

use super::cause::Cause;
use super::change::Change;
use super::compare::DifferenceKind;
use super::edit::{Edit, EditTarget};
use super::format::wrap_node_names;
use super::{Diff, PARAMETERS};
use crate::analysis::format::{build_record, format_inline};
use crate::diagnostic::format_count;
use crate::value::Value;

/// The limits of an abridged cause.
const MAX_CHANGE_COUNT: usize = 5;
const MAX_PATCH_LINE_COUNT: usize = 10;
const MAX_NODE_COUNT: usize = 3;
/// A longer value is truncated in a cause's title, and is shown as a patch in its changes.
const MAX_VALUE_WIDTH: usize = 60;

impl<'a> Diff<'a> {
    /// Returns a line such as `init.yml:23: old -> new, reaches 148 keys on 11 nodes`.
    pub(super) fn format_cause_title(&self, cause: &Cause, delimiter: &str) -> String {
        let keys = format_count(cause.key_count, "key", "keys");
        let reach = match cause.nodes.len() {
            0 => format!("{keys} of the address plan"),
            node_count => format!("{keys} on {}", format_count(node_count, "node", "nodes")),
        };
        let Some(edit) = cause.edit_index.map(|index| &self.edits[index]) else {
            return format!("Cause undetermined: {reach}");
        };
        let position = edit.position.as_ref().map_or_default(|position| format!("{position}: "));
        format!("{position}{}, reaches {reach}", edit.format_description(delimiter))
    }

    /// Returns the `causes` of `-o json` and `-o yaml`.
    pub(super) fn build_cause_list(&self, arena: &'a Bump) -> Value<'a> {
        let build_cause = |cause: &Cause<'a>| {
            let edit = cause.edit_index.map(|index| &self.edits[index]);
            let position = edit.and_then(|edit| edit.position.as_ref());
            let key = edit.map(|edit| edit.key.as_str()).filter(|key| !key.is_empty());
            build_record(
                arena,
                [
                    ("type", Some(Value::String(edit.map_or("undetermined", |edit| edit.target.as_str())))),
                    ("kind", edit.map(|edit| Value::String(edit.kind.as_str()))),
                    ("position", position.map(|position| Value::new_string(arena, &position.to_string()))),
                    ("key", key.map(|key| Value::new_string(arena, key))),
                    ("old", edit.and_then(|edit| edit.old)),
                    ("new", edit.and_then(|edit| edit.new)),
                    ("key_count", Some(Value::from_serialize(arena, &cause.key_count))),
                    ("nodes", Some(Value::new_string_list(arena, cause.nodes.iter().copied()))),
                ],
            )
        };
        Value::new_list(arena, self.causes.iter().map(build_cause))
    }
}

impl EditTarget {
    fn as_str(self) -> &'static str {
        match self {
            Self::Value | Self::Input => "value",
            Self::Expansion => "expansion",
            Self::Class => "class",
            Self::Node => "node",
            Self::File => "file",
        }
    }
}

impl Edit<'_> {
    fn format_description(&self, delimiter: &str) -> String {
        let [old, new] = [self.old, self.new].map(|value| value.map(format_truncated_value));
        let key = self.key.trim_prefix(&*[PARAMETERS, delimiter].concat());
        let verb = match self.kind {
            DifferenceKind::Added | DifferenceKind::ItemAdded => "added",
            DifferenceKind::Removed | DifferenceKind::ItemRemoved => "removed",
            DifferenceKind::Changed => "changed",
            DifferenceKind::Reordered => return format!("reordered the keys of {key}"),
        };
        match (self.target, old, new) {
            (EditTarget::Expansion, ..) => "an edited input changes the output of this line".to_owned(),
            (EditTarget::Node, ..) => format!("{verb} node {key}"),
            (EditTarget::Class, Some(old), Some(new)) => format!("class {old} -> {new}"),
            (_, Some(old), Some(new)) if old == new => format!("{key} changed"),
            (_, Some(old), Some(new)) => format!("{old} -> {new}"),
            (_, None, None) => format!("{verb} file"),
            (EditTarget::Class, old, new) => format!("{verb} class {}", old.or(new).unwrap_or_default()),
            (_, old, new) => format!("{verb} {key}: {}", old.or(new).unwrap_or_default()),
        }
    }
}

fn format_truncated_value(value: Value) -> String {
    let text = format_inline(value.assume_masked());
    match text.char_indices().nth(MAX_VALUE_WIDTH) {
        Some((offset, _)) => format!("{}...", &text[..offset]),
        None => text,
    }
}

impl Cause<'_> {
    /// Returns the indented nodes and changes: all of them, or with `is_abridged` a few.
    pub(super) fn format_details(&self, delimiter: &str, is_abridged: bool) -> Vec<String> {
        let mut lines = match (self.nodes.len(), is_abridged) {
            (0, _) => Vec::new(),
            (_, true) => vec![format!("  on {}", format_first_nodes(&self.nodes))],
            (_, false) => wrap_node_names("  on".to_owned(), &self.nodes),
        };
        let mut listed_keys = HashSet::default();
        let mut omitted_count = 0;
        for (change, nodes) in &self.changes {
            // One example of each key is enough, unless all changes fit.
            let is_listed = !is_abridged
                || self.changes.len() <= MAX_CHANGE_COUNT
                || (listed_keys.len() < MAX_CHANGE_COUNT
                    && listed_keys.insert(change.format_name(delimiter)));
            if !is_listed {
                omitted_count += 1;
                continue;
            }
            let node_note = match (nodes.len(), is_abridged) {
                (node_count, _) if node_count == 0 || node_count == self.nodes.len() => String::new(),
                (_, true) => format!(" (on {})", format_first_nodes(nodes)),
                (_, false) => format!(" (on {})", nodes.join(" ")),
            };
            let name = change.format_name(delimiter);
            if let Some(values) = change.format_short_values() {
                lines.push(format!("  {name}: {values}{node_note}"));
                continue;
            }
            lines.push(format!("  {name}: {}{node_note}", change.identity.kind.as_str()));
            let patch = &change.identity.lines;
            let line_count = if is_abridged { patch.len().min(MAX_PATCH_LINE_COUNT) } else { patch.len() };
            lines.extend(patch[..line_count].iter().map(|line| format!("    {line}")));
            if line_count < patch.len() {
                let omitted_lines = format_count(patch.len() - line_count, "more line", "more lines");
                lines.push(format!("    and {omitted_lines} (--all shows them)"));
            }
        }
        if omitted_count > 0 {
            let omitted_changes = format_count(omitted_count, "more change", "more changes");
            lines.push(format!("  and {omitted_changes} (--all shows them)"));
        }
        lines
    }
}

impl Change<'_> {
    /// Returns the kind and the values on one line, or `None` if they need a patch.
    fn format_short_values(&self) -> Option<String> {
        let [old, new] =
            [self.old, self.new].map(|value| value.map(|value| format_inline(value.assume_masked())));
        if [&old, &new].into_iter().flatten().any(|text| text.len() > MAX_VALUE_WIDTH) {
            return None;
        }
        match (old, new) {
            (Some(old), Some(new)) if old == new => Some(format!("changed {new}")),
            (Some(old), Some(new)) => Some(format!("{old} -> {new}")),
            (old, new) => Some(format!("{} {}", self.identity.kind.as_str(), old.or(new)?)),
        }
    }
}

fn format_first_nodes(nodes: &[&str]) -> String {
    match nodes.split_at_checked(MAX_NODE_COUNT) {
        Some((first_nodes, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first_nodes.join(" "), rest.len())
        }
        _ => nodes.join(" "),
    }
}
