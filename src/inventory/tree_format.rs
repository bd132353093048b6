//! Formats the node-class tree as text, data, DOT and Mermaid.

use std::fmt::Write;

use bumpalo::Bump;
use foldhash::HashMap;

use crate::engine::classes::graph::{ClassGraph, Vertex};
use crate::engine::classes::{IncludeOutcome, IncludeStep};
use crate::inventory::ClassTrees;
use crate::util::diagram_labels::{escape_dot_label, escape_mermaid_label};
use crate::value::Value;

/// Formats each distinct tree once, below the names of the nodes that have it.
pub fn format_text(trees: &ClassTrees) -> String {
    let mut text = String::new();
    for (index, group) in trees.groups.iter().enumerate() {
        if index > 0 {
            text.push('\n');
        }
        for node in &group.nodes {
            text.extend([node, "\n"]);
        }
        write_branches(&mut text, &group.steps);
    }
    text
}

fn write_branches(text: &mut String, steps: &[IncludeStep]) {
    // In reverse order, a step has a later sibling if its depth occurred since the last shallower step.
    let mut seen_depths: Vec<bool> = Vec::new();
    let mut has_sibling = vec![false; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        seen_depths.resize(step.depth + 1, false);
        has_sibling[index] = std::mem::replace(&mut seen_depths[step.depth], true);
    }
    let mut indents = Vec::new();
    for (step, has_sibling) in steps.iter().zip(has_sibling) {
        indents.truncate(step.depth);
        let annotation = match step.outcome {
            IncludeOutcome::Merged => "",
            IncludeOutcome::Repeated => " (merged above)",
            IncludeOutcome::Missing => " (missing)",
        };
        let connector = if has_sibling { "├── " } else { "└── " };
        text.extend(indents.iter().copied());
        text.extend([connector, step.name, annotation, "\n"]);
        indents.push(if has_sibling { "│   " } else { "    " });
    }
}

/// Builds a dict of `nodes` (each with `includes` and `merge_order`), `classes` (each with `includes`)
/// and the names of `missing` classes.
pub fn build_tree_value<'a>(arena: &'a Bump, trees: &ClassTrees<'a>, graph: &ClassGraph<'a>) -> Value<'a> {
    let mut merge_orders = HashMap::default();
    for group in &trees.groups {
        let merge_order = Value::new_string_list(arena, group.merge_order.iter().copied());
        merge_orders.extend(group.nodes.iter().map(|node| (*node, merge_order)));
    }
    let mut nodes = Vec::new();
    let mut classes = Vec::new();
    let mut missing = Vec::new();
    for vertex in graph.list_vertices() {
        let includes =
            ("includes", Value::new_string_list(arena, graph.iter_includes(vertex).map(Vertex::get_name)));
        match vertex {
            Vertex::Node(name) => {
                nodes.push((name, Value::new_map(arena, [includes, ("merge_order", merge_orders[name])])))
            }
            Vertex::Class(name) => classes.push((name, Value::new_map(arena, [includes]))),
            Vertex::Missing(name) => missing.push(name),
        }
    }
    let sections = [
        ("nodes", Value::new_map(arena, nodes)),
        ("classes", Value::new_map(arena, classes)),
        ("missing", Value::new_string_list(arena, missing)),
    ];
    Value::new_map(arena, sections)
}

/// Lists the nodes and classes in `graph` other than `class`, one per line.
pub fn format_descendants(graph: &ClassGraph, class: &str) -> String {
    let format_line = |vertex| match vertex {
        Vertex::Node(name) => Some(format!("node  {name}\n")),
        Vertex::Class(name) if name != class => Some(format!("class {name}\n")),
        _ => None,
    };
    graph.list_vertices().into_iter().filter_map(format_line).collect()
}

/// Formats `graph` for Graphviz.
pub fn format_dot(graph: &ClassGraph) -> String {
    let body = format_diagram(graph, "->", |vertex| {
        let style = match vertex {
            Vertex::Node(_) => "shape=box",
            Vertex::Class(_) => "shape=ellipse",
            Vertex::Missing(_) => "style=dashed",
        };
        let label = escape_dot_label(vertex.get_name());
        format!(" [label=\"{label}\", {style}]")
    });
    format!("digraph inventory {{\n  rankdir=LR\n{body}}}\n")
}

/// Formats `graph` as a Mermaid flowchart.
pub fn format_mermaid(graph: &ClassGraph) -> String {
    let body = format_diagram(graph, "-->", |vertex| {
        let label = escape_mermaid_label(vertex.get_name());
        match vertex {
            Vertex::Node(_) => format!("[\"{label}\"]"),
            Vertex::Class(_) => format!("([\"{label}\"])"),
            Vertex::Missing(_) => format!("([\"{label} (missing)\"])"),
        }
    });
    format!("flowchart LR\n{body}")
}

/// Formats the vertices and edges of `graph`. Vertices get numeric ids, so that names appear only
/// inside the quoted labels that `format_attributes` returns.
fn format_diagram(graph: &ClassGraph, arrow: &str, format_attributes: impl Fn(Vertex) -> String) -> String {
    let vertices = graph.list_vertices();
    let mut text = String::new();
    for (id, vertex) in vertices.iter().enumerate() {
        let _ = writeln!(text, "  v{id}{}", format_attributes(*vertex));
    }
    for (source_id, vertex) in vertices.iter().enumerate() {
        for target_id in
            graph.iter_includes(*vertex).filter_map(|included| vertices.binary_search(&included).ok())
        {
            let _ = writeln!(text, "  v{source_id} {arrow} v{target_id}");
        }
    }
    text
}
