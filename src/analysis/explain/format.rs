//! Formats an [`Explanation`] as text, or as a value for JSON and YAML output.

use bumpalo::Bump;
use foldhash::HashSet;

use super::class::{build_include_chain_value, format_include_chain};
use super::{Action, Address, Contribution, Explanation, Source, Target, Trace, TracedReference, is_set_in};
use crate::analysis::format::{self, build_record};
use crate::diagnostic::{Origin, format_count};
use crate::engine::classes::IncludeStep;
use crate::engine::syntax::MergeMode;
use crate::network::view::AssignmentState;
use crate::value::Value;

/// A dict or list that is longer than this on one line is written as a block, or by its keys.
const INLINE_WIDTH: usize = 80;

impl Action {
    fn as_str(self) -> &'static str {
        match self {
            Self::Set => "set",
            Self::Merge => "merge",
            Self::Replace => "replace",
            Self::Ignored => "ignored",
            Self::Conflict => "conflict",
            Self::Unresolved => "unresolved",
        }
    }

    fn format_phrase(self, subject: &str) -> String {
        match self {
            Self::Set => format!("sets {subject} to"),
            Self::Merge => format!("merges into {subject}"),
            Self::Replace => format!("replaces {subject} with"),
            Self::Ignored => format!("is ignored, as {subject} is constant:"),
            Self::Conflict => format!("cannot merge into {subject}"),
            Self::Unresolved => format!("fails to set {subject} to"),
        }
    }
}

impl<'a: 'n, 'n> Explanation<'a, 'n> {
    /// Whether the key has a value, or any file assigns it.
    pub fn is_known(&self) -> bool {
        self.traces.iter().any(|trace| trace.value.is_some() || !trace.layers.is_empty())
    }

    fn get_node_name(&self) -> &'a str {
        self.lineage.node.name.as_str()
    }

    fn format_location(&self, origin: Origin) -> Option<String> {
        format::format_location(self.inventory.workspace, origin)
    }

    /// Returns the include chain of the class that contains `layer`. Empty if no class contains it.
    fn get_include_chain(&self, layer: &Contribution) -> Vec<IncludeStep<'a>> {
        if !layer.made_from.is_empty() {
            return Vec::new();
        }
        let classes = &self.lineage.classes;
        let settings = self.inventory.settings;
        let mut class = classes.iter().find(|class| class.origin.file == layer.origin.file);
        if class.is_none() && settings.model.is_templated() {
            class = classes.iter().find(|class| is_set_in(class, layer, &settings.syntax));
        }
        class.map_or_default(|class| self.lineage.get_include_chain(class.name.as_str()))
    }

    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        let mut printed_classes = HashSet::default();
        for trace in &self.traces {
            if !lines.is_empty() {
                lines.push(String::new());
            }
            push_value_lines(trace, &mut lines);
            for layer in &trace.layers {
                self.push_layer_lines(trace, layer, &mut printed_classes, &mut lines);
            }
            if let Some(address) = &trace.address {
                lines.extend(self.format_address_lines(address));
            }
        }
        if let Some(generator) = &self.generator {
            let heading = format!("In {}, which generates the node:", generator.get_node_name());
            lines.extend([String::new(), heading, String::new()]);
        }
        let mut text: String =
            lines.iter().map(|line| format::escape_control_characters(line) + "\n").collect();
        if let Some(generator) = &self.generator {
            text += &generator.to_text();
        }
        text
    }

    fn format_address_lines(
        &self,
        Address { map, network, network_origin, assignment }: &Address,
    ) -> [String; 2] {
        let [declared, location] = [*network_origin, assignment.origin]
            .map(|origin| self.format_location(origin).unwrap_or_default());
        let owner = assignment.owner.name;
        let state_line = match assignment.state {
            AssignmentState::Locked | AssignmentState::Stale => {
                format!("  {location} locks it for {owner}")
            }
            AssignmentState::Fixed => format!("  {location} fixes it for {owner}"),
            AssignmentState::Preview => format!("  It is a preview: no lock has it for {owner} yet"),
        };
        [format!("  {declared} declares the network {network}, in the map {map}"), state_line]
    }

    fn build_address_value(
        &self,
        arena: &'n Bump,
        Address { map, network, network_origin, assignment }: &Address<'n>,
    ) -> Value<'n> {
        build_record(
            arena,
            [
                ("map", Some(Value::String(map))),
                ("network", Some(Value::String(network))),
                ("declared", self.build_position_value(arena, *network_origin)),
                ("owner", Some(Value::String(assignment.owner.name))),
                ("state", Some(Value::String(assignment.state.as_str()))),
                (
                    "position",
                    if assignment.state == AssignmentState::Preview {
                        None
                    } else {
                        self.build_position_value(arena, assignment.origin)
                    },
                ),
            ],
        )
    }

    /// `printed_classes` holds the classes whose include chains are already in `lines`.
    fn push_layer_lines(
        &self,
        trace: &Trace,
        layer: &Contribution,
        printed_classes: &mut HashSet<&'a str>,
        lines: &mut Vec<String>,
    ) {
        let location = self.format_location(layer.origin).unwrap_or_else(|| "reclassify".to_owned());
        let action = layer.action.format_phrase(if layer.key == trace.key { "it" } else { &layer.key });
        let keys: Vec<_> = layer.written.as_entries().iter().map(|entry| entry.key.as_str()).collect();
        let written = if is_short(layer.written) || keys.is_empty() {
            format::format_inline(layer.written.assume_masked())
        } else {
            format!("a dict with {}", keys.join(", "))
        };
        let constant = if layer.mode == MergeMode::Constant { " (constant)" } else { "" };
        let overridden =
            if layer.is_overridden && layer.action != Action::Ignored { " (overridden)" } else { "" };
        lines.push(format!("  {location} {action} {written}{constant}{overridden}"));
        let chain = self.get_include_chain(layer);
        let (printed_steps, new_steps) =
            chain.split_at(chain.iter().take_while(|step| printed_classes.contains(step.name)).count());
        let preposition = if new_steps.is_empty() { "in" } else { "from" };
        lines.extend(
            printed_steps
                .last()
                .map(|class| format!("      {preposition} {}, included as above", class.name)),
        );
        lines.extend(
            format_include_chain(self.inventory.workspace, new_steps).map(|line| format!("      {line}")),
        );
        printed_classes.extend(new_steps.iter().map(|step| step.name));
        lines.extend(layer.made_from.iter().map(|Source { node, key }| match node {
            Some(node) => format!("    made from {key} of {node}"),
            None => format!("    made from {key}"),
        }));
        self.push_reference_lines(layer, lines);
    }

    fn push_reference_lines(&self, layer: &Contribution, lines: &mut Vec<String>) {
        for TracedReference { source, target } in &layer.references {
            let source = source.as_str().unwrap_or_default();
            let outcome = match target {
                Target::Key(key) if source.contains(key.as_str()) => continue,
                Target::Key(key) => format!("leads to {key}"),
                Target::Missing(key, Some(value)) => {
                    format!(
                        "gives its default {}, as there is no {key}",
                        format::format_inline(value.assume_masked())
                    )
                }
                Target::Missing(key, None) => format!("fails, as there is no {key}"),
                Target::Unresolved => "does not resolve".to_owned(),
                Target::Nodes(nodes) => format!("finds {}", format_count(nodes.len(), "node", "nodes")),
            };
            lines.push(format!("    {source} {outcome}"));
            if let Target::Nodes(nodes) = target {
                lines.extend(nodes.iter().map(|(node, origin)| match self.format_location(*origin) {
                    Some(location) => format!("      {node} exports it at {location}"),
                    None => format!("      {node}"),
                }));
            }
        }
    }

    pub fn to_value(&self, arena: &'n Bump) -> Value<'n> {
        let explanations = [self].into_iter().chain(self.generator.as_deref());
        let traces = explanations
            .flat_map(|explanation| explanation.traces.iter().map(move |trace| (explanation, trace)));
        let sources: Vec<_> = traces
            .skip(1)
            .map(|(explanation, trace)| explanation.build_trace_value(arena, trace, None))
            .collect();
        self.build_trace_value(arena, &self.traces[0], Some(Value::new_list(arena, sources)))
    }

    fn build_trace_value(&self, arena: &'n Bump, trace: &Trace<'n>, sources: Option<Value<'n>>) -> Value<'n> {
        let layers = trace.layers.iter().map(|layer| self.build_layer_value(arena, layer));
        build_record(
            arena,
            [
                ("node", Some(Value::String(self.get_node_name()))),
                ("key", Some(Value::new_string(arena, &trace.key))),
                ("resolved", Some(Value::Bool(trace.value.is_some()))),
                ("value", trace.value),
                ("layers", Some(Value::new_list(arena, layers))),
                ("address", trace.address.as_ref().map(|address| self.build_address_value(arena, address))),
                ("sources", sources),
            ],
        )
    }

    fn build_position_value(&self, arena: &'n Bump, origin: Origin) -> Option<Value<'n>> {
        self.format_location(origin).map(|location| Value::new_string(arena, &location))
    }

    fn build_layer_value(&self, arena: &'n Bump, layer: &Contribution<'n>) -> Value<'n> {
        let chain = self.get_include_chain(layer);
        let made_from = layer.made_from.iter().map(|Source { node, key }| {
            Value::new_map(
                arena,
                [
                    ("node", Value::String(node.unwrap_or(self.get_node_name()))),
                    ("key", Value::new_string(arena, key)),
                ],
            )
        });
        let references =
            layer.references.iter().map(|reference| self.build_reference_value(arena, reference));
        build_record(
            arena,
            [
                ("key", Some(Value::new_string(arena, &layer.key))),
                ("position", self.build_position_value(arena, layer.origin)),
                ("class", chain.last().map(|step| Value::String(step.name))),
                ("includes", Some(build_include_chain_value(arena, self.inventory.workspace, &chain))),
                ("action", Some(Value::String(layer.action.as_str()))),
                ("constant", Some(Value::Bool(layer.mode == MergeMode::Constant))),
                ("overridden", Some(Value::Bool(layer.is_overridden))),
                ("written", Some(layer.written)),
                ("references", Some(Value::new_list(arena, references))),
                ("made_from", Some(Value::new_list(arena, made_from))),
            ],
        )
    }

    fn build_reference_value(
        &self,
        arena: &'n Bump,
        TracedReference { source, target }: &TracedReference<'n>,
    ) -> Value<'n> {
        let (key, default, nodes) = match target {
            Target::Key(key) => (Some(key), None, None),
            Target::Missing(key, default) => (Some(key), *default, None),
            Target::Nodes(nodes) => (None, None, Some(nodes)),
            Target::Unresolved => (None, None, None),
        };
        let build_exporter_value = |&(node, origin): &(&'n str, Origin)| {
            build_record(
                arena,
                [("node", Some(Value::String(node))), ("position", self.build_position_value(arena, origin))],
            )
        };
        build_record(
            arena,
            [
                ("reference", Some(*source)),
                ("key", key.map(|key| Value::new_string(arena, key))),
                ("default", default),
                ("nodes", nodes.map(|nodes| Value::new_list(arena, nodes.iter().map(build_exporter_value)))),
            ],
        )
    }
}

fn push_value_lines(trace: &Trace, lines: &mut Vec<String>) {
    match trace.value {
        None => lines.push(format!("{} has no value", trace.key)),
        Some(value) if is_short(value) => {
            lines.push(format!("{} = {}", trace.key, format::format_inline(value.assume_masked())))
        }
        Some(value) => {
            lines.push(format!("{} =", trace.key));
            lines.extend(
                format::format_block(value.assume_masked()).lines().map(|line| format!("  | {line}")),
            );
        }
    }
}

fn is_short(value: Value) -> bool {
    let line = format::format_inline(value.assume_masked());
    line.len() <= INLINE_WIDTH || line == format::format_block(value.assume_masked())
}
