//! Hover: the resolved values of a key or reference with their origins, or the file of a class.

use std::path::Path;

use gen_lsp_types::{Contents, Hover, MarkupContent, MarkupKind, TextDocumentPositionParams};

use super::targets::{KeyQuery, TargetKind};
use super::values::{Resolution, ValueGroup, ValueStyle};
use super::{DocumentContext, FileRole, NodeSelection, RequestContext};
use crate::analysis::format::escape_control_characters;
use crate::diagnostic::{Origin, format_count};
use crate::engine::syntax::Section;
use crate::inventory::NodeId;

const MAX_GROUPS: usize = 6;
const MAX_LISTED_ITEMS: usize = 3;
const MAX_VALUE_LINES: usize = 25;
const MAX_VALUE_BYTES: usize = 4000;

pub fn build_hover(context: &RequestContext, params: TextDocumentPositionParams) -> Option<Hover> {
    context.with_document(&params.text_document.uri, |document| {
        let target = document.find_value_target(params.position)?;
        let paragraphs = match target.kind {
            TargetKind::Classes(names) => {
                names.iter().filter_map(|name| describe_class(document, name)).collect()
            }
            TargetKind::Key(query) => describe_values(document, query),
        };
        let contents = Contents::MarkupContent(MarkupContent {
            kind: MarkupKind::Markdown,
            value: paragraphs.join("\n\n"),
        });
        (!paragraphs.is_empty())
            .then(|| Hover { contents, range: Some(document.file.lines.to_range(&target.range)) })
    })
}

fn describe_class(document: &DocumentContext, name: &str) -> Option<String> {
    let catalog = document.get_class_catalog()?;
    let path = catalog.get_full_path(catalog.find_by_name(name)?);
    Some(format!("Class {} in {}", format_code_span(name), format_code_span(&format_path(document, &path))))
}

fn describe_values(document: &DocumentContext, query: KeyQuery) -> Vec<String> {
    // A map, and the `exports:` operand of a query, are about other nodes than those of the document.
    let is_about_all_nodes = matches!(document.role, FileRole::Map)
        || (query.section == Section::Exports && !query.referrer_path.is_empty());
    let NodeSelection { nodes, is_sample } = if is_about_all_nodes {
        NodeSelection { nodes: document.inventory.list_nodes(), is_sample: false }
    } else {
        document.select_nodes()
    };
    if nodes.is_empty() && matches!(document.role, FileRole::Class(..)) {
        return vec!["No node that loads includes this class.".to_owned()];
    }
    let mut groups = document.group_values(&nodes, &[query], ValueStyle::Block).remove(0);
    groups.retain(|group| !is_about_all_nodes || matches!(group.resolution, Resolution::Value(_)));
    let lists_nodes = is_about_all_nodes || !matches!(document.role, FileRole::Node(_));
    let mut paragraphs: Vec<_> =
        groups.iter().take(MAX_GROUPS).map(|group| describe_group(document, group, lists_nodes)).collect();
    if let Some(omitted_groups @ [_, ..]) = groups.get(MAX_GROUPS..) {
        let node_count = omitted_groups.iter().map(|group| group.nodes.len()).sum();
        let values = format_count(omitted_groups.len(), "more value", "more values");
        paragraphs.push(format!("{values} in {}.", format_count(node_count, "node", "nodes")));
    }
    if is_sample {
        paragraphs.push(
            "These nodes are a sample, because the check of the last edit is still running.".to_owned(),
        );
    }
    paragraphs
}

fn describe_group(document: &DocumentContext, group: &ValueGroup, lists_nodes: bool) -> String {
    let mut text = match &group.resolution {
        Resolution::Value(value) => format_code_block(value),
        Resolution::Missing => "Does not exist".to_owned(),
        Resolution::Failed => "Cannot be resolved".to_owned(),
    };
    let origins: Vec<_> =
        group.origins.iter().filter_map(|origin| format_origin(document, *origin)).collect();
    if !origins.is_empty() {
        text += &format!("from {}", format_list(&origins));
    }
    if lists_nodes {
        let get_name = |node: &NodeId| document.inventory.get_node_name(*node);
        let names: Vec<_> = group.nodes.iter().map(get_name).collect();
        text += &format!(" in {}: {}", format_count(names.len(), "node", "nodes"), format_list(&names));
    }
    text
}

fn format_origin(document: &DocumentContext, origin: Origin) -> Option<String> {
    let position = document.inventory.workspace.get_source_map().get_position(origin)?;
    let path = std::path::absolute(&position.file.path).ok()?;
    Some(format!("{}:{}", format_path(document, &path), position.line))
}

fn format_path(document: &DocumentContext, path: &Path) -> String {
    path.strip_prefix(&document.project.root).unwrap_or(path).display().to_string()
}

fn format_list(items: &[impl AsRef<str>]) -> String {
    let spans: Vec<_> =
        items.iter().take(MAX_LISTED_ITEMS).map(|item| format_code_span(item.as_ref())).collect();
    match items.len() - spans.len() {
        0 => spans.join(", "),
        omitted_count => format!("{} and {omitted_count} more", spans.join(", ")),
    }
}

/// Returns a run of backticks that `text` does not contain, so that `text` cannot become Markdown.
fn create_fence(text: &str, min_length: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

fn format_code_span(text: &str) -> String {
    let fence = create_fence(text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", escape_control_characters(text))
}

fn format_code_block(yaml: &str) -> String {
    let head = &yaml[..yaml.floor_char_boundary(MAX_VALUE_BYTES)];
    let head = head.match_indices('\n').nth(MAX_VALUE_LINES - 1).map_or(head, |(end, _)| &head[..end]);
    let ellipsis = if head.len() < yaml.len() { "\n# ..." } else { "" };
    let fence = create_fence(head, 3);
    format!("{fence}yaml\n{head}{ellipsis}\n{fence}\n")
}
