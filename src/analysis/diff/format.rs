//! Formats a diff as text and as structured data.

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use super::change::{Change, ChangeIdentity};
use super::compare::DifferenceKind;
use super::position::Attribution;
use super::{ChangeGroup, Diff, FILES, PARAMETERS, SECTIONS};
use crate::analysis::format::{build_record, escape_control_characters};
use crate::diagnostic::format_count;
use crate::value::Value;

/// Lists of nodes wrap at this column.
const MAX_LINE_WIDTH: usize = 100;
/// In text and Markdown, how many positions of one change are listed.
const POSITION_LIMIT: usize = 3;

impl DifferenceKind {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
            Self::ItemAdded => "item added",
            Self::ItemRemoved => "item removed",
            Self::Reordered => "keys reordered",
        }
    }
}

/// Selects the grouping and the level of detail of text and Markdown.
#[derive(Clone, Copy)]
pub struct Layout<'l> {
    /// The separator of the segments of a key path.
    pub delimiter: &'l str,
    /// Whether to group changes by their nodes instead of their causes.
    pub groups_by_node: bool,
    /// Whether to print only the title of each block.
    pub shows_only_counts: bool,
    /// Whether to disable all size limits.
    pub shows_all: bool,
}

/// A section of the output: a title, the affected nodes and their changes or error.
pub(super) struct OutputBlock<'d> {
    pub title: String,
    pub nodes: &'d [&'d str],
    pub lines: Vec<String>,
    /// Whether `title` describes an edit, and so contains text from the inventory.
    pub is_cause: bool,
}

impl<'d> OutputBlock<'d> {
    fn new(nodes: &'d [&'d str], status: &str, lines: Vec<String>) -> Self {
        let title = if nodes.is_empty() {
            "Address plan".to_owned()
        } else {
            format!("{} {status}", format_count(nodes.len(), "node", "nodes"))
        };
        Self { title, nodes, lines, is_cause: false }
    }

    fn into_text(self) -> String {
        let has_content = !self.nodes.is_empty() || !self.lines.is_empty();
        let title = if has_content && !self.is_cause { self.title + ":" } else { self.title };
        let lines = wrap_node_names(title, self.nodes).into_iter().chain(self.lines);
        lines.map(|line| escape_control_characters(&line) + "\n").collect()
    }
}

impl<'a> Diff<'a> {
    /// Returns one line with the node counts. `location` follows the total, as in " in /srv/reclass".
    pub fn format_summary(&self, location: &str) -> String {
        if self.node_pair.is_some() {
            let change_count = self.groups.iter().map(|group| group.changes.len()).sum();
            return format!(
                "Compared 2 nodes{location}: {}.",
                format_count(change_count, "difference", "differences")
            );
        }
        let changed_nodes: HashSet<_> = self.groups.iter().flat_map(|group| &group.nodes).collect();
        let counts = [
            (changed_nodes.len(), "changed"),
            (self.added_nodes.len(), "added"),
            (self.removed_nodes.len(), "removed"),
            (self.newly_failing_nodes.values().map(Vec::len).sum(), "newly failing"),
            (self.still_failing_nodes.len(), "still failing"),
            (self.fixed_nodes.len(), "no longer failing"),
        ];
        let nonzero_counts = counts.iter().filter(|(count, _)| *count > 0);
        let phrases: Vec<_> = nonzero_counts.map(|(count, status)| format!("{count} {status}")).collect();
        let outcome = if !phrases.is_empty() {
            phrases.join(", ")
        } else if self.groups.is_empty() {
            "no changes".to_owned()
        } else {
            "only the address plan changed".to_owned()
        };
        let unsafe_count = match self.unsafe_changes.len() {
            0 => String::new(),
            count => format!("; {}", format_count(count, "unsafe change", "unsafe changes")),
        };
        format!(
            "Compared {}{location}: {outcome}{unsafe_count}.",
            format_count(self.compared_count, "node", "nodes")
        )
    }

    pub(super) fn build_blocks(&self, layout: Layout) -> Vec<OutputBlock<'_>> {
        let mut blocks = Vec::new();
        for (change, nodes) in &self.unsafe_changes {
            blocks.push(OutputBlock::new(nodes, "with an unsafe change", change.format_lines()));
        }
        for (error, nodes) in &self.newly_failing_nodes {
            blocks.push(OutputBlock::new(nodes, "newly failing", vec![format!("! {error}")]));
        }
        let node_lists = [
            (&self.still_failing_nodes, "still failing"),
            (&self.fixed_nodes, "no longer failing"),
            (&self.added_nodes, "added"),
            (&self.removed_nodes, "removed"),
        ];
        for (nodes, status) in node_lists {
            if !nodes.is_empty() {
                blocks.push(OutputBlock::new(nodes, status, Vec::new()));
            }
        }
        if layout.groups_by_node || self.causes.is_empty() {
            blocks.extend(self.groups.iter().map(|group| self.build_group_block(group, layout)));
        } else {
            blocks.extend(self.causes.iter().map(|cause| OutputBlock {
                title: self.format_cause_title(cause, layout.delimiter),
                nodes: &[],
                lines: cause.format_details(layout.delimiter, !layout.shows_all),
                is_cause: true,
            }));
        }
        if layout.shows_only_counts {
            for block in &mut blocks {
                block.nodes = &[];
                block.lines.clear();
            }
        }
        blocks
    }

    fn build_group_block<'d>(&self, group: &'d ChangeGroup, layout: Layout) -> OutputBlock<'d> {
        let lines = group.format_lines(layout.delimiter);
        let mut block = match self.node_pair {
            Some([old, new]) => {
                OutputBlock { title: format!("{old} -> {new}"), nodes: &[], lines, is_cause: true }
            }
            None => OutputBlock::new(&group.nodes, "changed", lines),
        };
        if layout.shows_only_counts {
            block.title += &format!(": {}", format_count(group.changes.len(), "change", "changes"));
        }
        block
    }

    pub fn to_text(&self, layout: Layout) -> String {
        let blocks: Vec<_> = self.build_blocks(layout).into_iter().map(OutputBlock::into_text).collect();
        blocks.join(if layout.shows_only_counts { "" } else { "\n" })
    }

    /// Returns the document of `-o json` and `-o yaml`.
    pub fn to_value(&self, arena: &'a Bump) -> Value<'a> {
        let build_name_list = |nodes: &[&'a str]| Value::new_string_list(arena, nodes.iter().copied());
        let failing = self.newly_failing_nodes.iter().map(|(error, nodes)| {
            Value::new_map(
                arena,
                [("error", Value::new_string(arena, error)), ("nodes", build_name_list(nodes))],
            )
        });
        let unsafe_changes = self.unsafe_changes.iter().map(|(change, nodes)| change.to_value(arena, nodes));
        let mut causes_by_change = HashMap::<&Change, Vec<usize>>::default();
        for (cause_index, cause) in self.causes.iter().enumerate() {
            for (change, _) in &cause.changes {
                causes_by_change.entry(change).or_default().push(cause_index);
            }
        }
        let groups = self.groups.iter().map(|group| {
            let changes = group.changes.iter().map(|(change, attribution)| {
                change.to_value(arena, attribution, causes_by_change.get(change))
            });
            Value::new_map(
                arena,
                [("nodes", build_name_list(&group.nodes)), ("changes", Value::new_list(arena, changes))],
            )
        });
        Value::new_map(
            arena,
            [
                ("added", build_name_list(&self.added_nodes)),
                ("removed", build_name_list(&self.removed_nodes)),
                ("newly_failing", Value::new_list(arena, failing)),
                ("still_failing", build_name_list(&self.still_failing_nodes)),
                ("fixed", build_name_list(&self.fixed_nodes)),
                ("changed", Value::new_list(arena, groups)),
                ("causes", self.build_cause_list(arena)),
                ("unsafe_changes", Value::new_list(arena, unsafe_changes)),
            ],
        )
    }
}

impl ChangeGroup<'_> {
    fn format_lines(&self, delimiter: &str) -> Vec<String> {
        let mut output_lines = Vec::new();
        for (change, attribution) in &self.changes {
            let ChangeIdentity { kind, lines, .. } = &change.identity;
            let name = change.format_name(delimiter);
            output_lines.push(format!("@@ {name}: {}{}", kind.as_str(), format_attribution(attribution)));
            output_lines.extend(lines.iter().cloned());
        }
        output_lines
    }
}

impl<'a> Change<'a> {
    pub(super) fn format_name(&self, delimiter: &str) -> String {
        let ChangeIdentity { section, key, .. } = &self.identity;
        // A parameter keeps its section prefix only if its name is that of a section.
        let omits_section =
            section == PARAMETERS && !SECTIONS.contains(&key.split(delimiter).next().unwrap_or_default());
        if key.is_empty() {
            section.clone()
        } else if omits_section {
            key.clone()
        } else {
            [section, delimiter, key].concat()
        }
    }

    fn to_value(
        &'a self,
        arena: &'a Bump,
        attribution: &Attribution<'a>,
        cause_indexes: Option<&Vec<usize>>,
    ) -> Value<'a> {
        let (shared_position, positions) = match attribution {
            Attribution::Shared(position) => (position.as_deref(), None),
            Attribution::PerNode(positions) => {
                let positions = positions.iter().map(|(position, nodes)| {
                    let nodes = Value::new_string_list(arena, nodes.iter().copied());
                    Value::new_map(
                        arena,
                        [("position", Value::new_string(arena, position)), ("nodes", nodes)],
                    )
                });
                (None, Some(Value::new_list(arena, positions)))
            }
        };
        let ChangeIdentity { section, key, kind, lines, .. } = &self.identity;
        build_record(
            arena,
            [
                ("section", Some(Value::String(section))),
                ("key", Some(Value::String(key))),
                ("kind", Some(Value::String(kind.as_str()))),
                (
                    "position",
                    shared_position.map(|shared_position| Value::new_string(arena, shared_position)),
                ),
                ("positions", positions),
                ("causes", cause_indexes.map(|indexes| Value::from_serialize(arena, indexes))),
                ("old", self.old),
                ("new", self.new),
                (
                    "patch",
                    (section == FILES)
                        .then(|| Value::new_string_list(arena, lines.iter().map(String::as_str))),
                ),
            ],
        )
    }
}

fn format_attribution(attribution: &Attribution) -> String {
    let positions = match attribution {
        Attribution::Shared(Some(position)) => return format!(" at {position}"),
        Attribution::Shared(None) => return String::new(),
        Attribution::PerNode(positions) => positions,
    };
    let format_position = |(position, nodes): &(String, Vec<&str>)| match nodes.len() {
        1 => format!(" at {position} ({})", nodes[0]),
        node_count => format!(" at {position} ({} and {} more)", nodes[0], node_count - 1),
    };
    let mut parts: Vec<_> = positions.iter().take(POSITION_LIMIT).map(format_position).collect();
    if positions.len() > POSITION_LIMIT {
        let omitted_count = positions.len() - POSITION_LIMIT;
        parts.push(format!(" and at {}", format_count(omitted_count, "other position", "other positions")));
    }
    parts.join(",")
}

/// Appends `nodes` to `prefix`, in lines of at most [`MAX_LINE_WIDTH`] columns.
pub(super) fn wrap_node_names(prefix: String, nodes: &[&str]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = prefix;
    for node in nodes {
        if !line.is_empty() && line.len() + node.len() >= MAX_LINE_WIDTH {
            lines.push(std::mem::take(&mut line));
        }
        line.extend([if line.is_empty() { "  " } else { " " }, node]);
    }
    lines.push(line);
    lines
}
