//! Renders each node in the old and the new state, and classifies the result.

use bumpalo::Bump;

use super::change::{ChangeCache, NodeChange};
use super::compare::ComparisonRules;
use super::edit::EditIndex;
use super::trace::ChangeTracer;
use super::unsafe_changes::UnsafeChange;
use super::{ADDRESSES, Baseline, DiffOptions, PARAMETERS, SECTIONS, StateOrigin, addresses};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Position, Result, Severity};
use crate::engine::node_files::NodeFile;
use crate::engine::syntax;
use crate::engine::syntax::visit::PathSegment;
use crate::inventory::{LoadedInventory, NodeId, RenderedNode};
use crate::secrets::Secrets;
use crate::value::key_path::Wildcard;

/// The inputs of a comparison.
pub(super) struct Differ<'a> {
    baseline: Baseline<'a>,
    /// `None` unless the baseline is an inventory that can be rendered.
    pub old: Option<InventoryState<'a>>,
    pub new: InventoryState<'a>,
    pub rules: ComparisonRules,
}

/// One state of the inventory.
pub(super) struct InventoryState<'a> {
    pub inventory: &'a LoadedInventory<'a>,
    secrets: Secrets<'a>,
}

/// Everything that is compared for one node.
pub(super) struct NodeOutput<'a, 'n> {
    pub node: RenderedNode<'a, 'n>,
    pub files: Vec<NodeFile>,
}

/// The result of comparing one node.
pub(super) enum NodeDiffStatus<'a> {
    Added,
    Removed,
    NewlyFailing,
    StillFailing,
    Fixed,
    /// The node renders in both states. The lists are empty if nothing changed.
    Compared(Vec<NodeChange<'a>>, Vec<UnsafeChange>),
}

impl<'a> InventoryState<'a> {
    fn new(inventory: &'a LoadedInventory<'a>) -> Self {
        Self { inventory, secrets: Secrets::from_inventory(inventory) }
    }

    pub fn get_secrets(&self) -> &Secrets<'a> {
        &self.secrets
    }

    fn render_output<'n>(&self, arena: &'n Bump, node: NodeId) -> Result<NodeOutput<'a, 'n>>
    where
        'a: 'n,
    {
        let node = self.inventory.render_node(arena, node)?;
        let files =
            self.inventory.render_node_files(arena, &node).map_err(|errors| errors.with_node(node.name))?;
        Ok(NodeOutput { node, files })
    }
}

impl<'a> Differ<'a> {
    pub fn new(baseline: Baseline<'a>, inventory: &'a LoadedInventory<'a>, options: &DiffOptions) -> Self {
        let old = match baseline {
            Baseline::Inventory(old_inventory) => Some(InventoryState::new(old_inventory)),
            Baseline::Saved(_) | Baseline::Nothing => None,
        };
        let settings = inventory.settings;
        let ignored_keys = settings.review.diff_ignore.iter().chain(options.ignored);
        let rules = ComparisonRules {
            ignored_paths: ignored_keys
                .map(|key| parse_ignored_path(key, &settings.syntax.delimiter))
                .collect(),
            // reclass sorts the keys that it prints.
            ignores_order: options.ignores_order || matches!(baseline, Baseline::Saved(_)),
            is_baseline_json: matches!(baseline, Baseline::Saved(saved) if saved.is_json),
        };
        Self { baseline, old, new: InventoryState::new(inventory), rules }
    }

    /// Returns the sorted names of the nodes in either state that match one of `globs`.
    pub fn select_node_names(&self, globs: &[glob::Pattern]) -> Result<Vec<&'a str>> {
        let mut names: Vec<&str> = self.new.inventory.loader.nodes.iter_names().collect();
        match self.baseline {
            Baseline::Inventory(old) => names.extend(old.loader.nodes.iter_names()),
            Baseline::Saved(saved) if saved.is_single_node => names = saved.iter_node_names().collect(),
            Baseline::Saved(saved) => names.extend(saved.iter_node_names()),
            Baseline::Nothing => {}
        }
        names.sort_unstable();
        names.dedup();
        if let Some(unmatched_glob) = globs.iter().find(|glob| !names.iter().any(|name| glob.matches(name))) {
            let message = format!("no node matches `{unmatched_glob}` in the old or the new inventory");
            let error = Diagnostic::new_error(Code::NodeNotFound, message);
            return Err(error.with_suggestion(unmatched_glob.as_str(), names).into());
        }
        names.retain(|name| globs.is_empty() || globs.iter().any(|glob| glob.matches(name)));
        Ok(names)
    }

    /// Compares the node `name`, and adds the diagnostics of its new state to `diagnostics`.
    pub fn compare_node(
        &self,
        arena: &Bump,
        cache: &mut ChangeCache<'a>,
        edit_index: &EditIndex<'a>,
        name: &str,
        diagnostics: &mut Diagnostics,
    ) -> NodeDiffStatus<'a> {
        let Some(node) = self.new.inventory.find_node(name) else { return NodeDiffStatus::Removed };
        let new_output = diagnostics.collect_errors(self.new.render_output(arena, node));
        let old_result =
            self.old.as_ref().and_then(|old| Some(old.render_output(arena, old.inventory.find_node(name)?)));
        let Some(mut new_output) = new_output else {
            return match old_result {
                Some(Err(_)) => NodeDiffStatus::StillFailing,
                Some(Ok(_)) | None => NodeDiffStatus::NewlyFailing,
            };
        };
        diagnostics.extend(std::mem::take(&mut new_output.node.warnings));
        let Ok(old_output) = old_result.transpose() else { return NodeDiffStatus::Fixed };

        let old_node = old_output.as_ref().map(|output| &output.node);
        let new_value = new_output.node.to_value(arena);
        let old_value = match self.baseline {
            Baseline::Saved(saved) => saved.get_node(arena, name, new_value),
            Baseline::Inventory(_) | Baseline::Nothing => old_node.map(|node| node.to_value(arena)),
        };
        let Some(old_value) = old_value else { return NodeDiffStatus::Added };
        let nodes = [old_node, Some(&new_output.node)];
        let roots = [old_value, new_value];
        let syntax = &self.new.inventory.settings.syntax;
        let mut tracer = old_node.map(|old_node| {
            ChangeTracer::new(edit_index, arena, syntax, [old_node, &new_output.node], roots)
        });
        let mut changes = self.collect_value_changes(arena, cache, Vec::new(), roots, nodes, tracer.as_mut());
        if let Some(old_output) = &old_output {
            changes.extend(self.collect_file_changes(
                arena,
                cache,
                [old_output, &new_output],
                tracer.as_mut(),
            ));
        }
        drop(tracer);
        let unsafe_changes =
            old_output.map_or_default(|old_output| self.find_unsafe_changes(&old_output, &new_output));
        NodeDiffStatus::Compared(changes, unsafe_changes)
    }

    /// Returns the changes from the first of `nodes` to the second, which are both in the new state.
    pub fn compare_node_pair(&self, nodes: [NodeId; 2]) -> Result<Vec<NodeChange<'a>>> {
        let arena = &Bump::new();
        let cache = &mut ChangeCache::default();
        let outputs = [&self.new.render_output(arena, nodes[0])?, &self.new.render_output(arena, nodes[1])?];
        let roots = outputs.map(|output| output.node.to_value(arena));
        let nodes = outputs.map(|output| Some(&output.node));
        let mut changes = self.collect_value_changes(arena, cache, Vec::new(), roots, nodes, None);
        changes.extend(self.collect_file_changes(arena, cache, outputs, None));
        Ok(changes)
    }

    /// Returns the changes of the address plan, or none if the old state has no valid plan.
    pub fn collect_address_changes(&self) -> Result<Vec<NodeChange<'a>>> {
        let arena = &Bump::new();
        let old_plan = self.old.as_ref().map(|old| addresses::build_address_plan(arena, old.inventory));
        let Some(Ok(old_plan)) = old_plan else { return Ok(Vec::new()) };
        let new_plan = addresses::build_address_plan(arena, self.new.inventory)?;
        let path = vec![PathSegment::Key(ADDRESSES)];
        Ok(self.collect_value_changes(
            arena,
            &mut ChangeCache::default(),
            path,
            [old_plan, new_plan],
            [None, None],
            None,
        ))
    }

    /// Returns `path:line`, or `None` if `origin` is not in a file.
    pub fn format_origin(&self, origin: StateOrigin) -> Option<String> {
        self.get_position(origin).map(|position| position.to_string())
    }

    pub fn get_position(&self, origin: StateOrigin) -> Option<Position> {
        let (state, origin) = match origin {
            StateOrigin::Old(origin) => (self.old.as_ref().unwrap_or(&self.new), origin),
            StateOrigin::New(origin) => (&self.new, origin),
        };
        state.inventory.workspace.get_source_map().get_position(origin)
    }

    pub fn format_first_error(&self, diagnostics: &Diagnostics) -> String {
        let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error) else {
            return String::new();
        };
        match error.labels.first().and_then(|label| self.format_origin(StateOrigin::New(label.origin))) {
            Some(location) => format!("{location}: {}", error.message),
            None => error.message.clone(),
        }
    }
}

/// Parses `key` into one pattern for each segment, starting with the section.
fn parse_ignored_path(key: &str, delimiter: &str) -> Vec<Wildcard> {
    let mut segments = syntax::split_path(key, delimiter).peekable();
    let implicit_section =
        segments.peek().is_none_or(|first| !SECTIONS.contains(first)).then_some(PARAMETERS);
    implicit_section.into_iter().chain(segments).map(Wildcard::new).collect()
}
