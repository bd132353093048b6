//! Inlay hints: the value of each reference, shown after it.

use gen_lsp_types::{InlayHint, InlayHintParams, Label};

use super::RequestContext;
use super::values::{Resolution, ValueGroup, ValueStyle};
use crate::engine::syntax::Section;

const MAX_VALUE_CHARACTERS: usize = 40;

pub fn list_inlay_hints(context: &RequestContext, params: InlayHintParams) -> Option<Vec<InlayHint>> {
    context.with_document(&params.text_document.uri, |document| {
        let lines = &document.file.lines;
        let visible_range = lines.to_byte_range(params.range);
        let mut end_offsets = Vec::new();
        let mut queries = Vec::new();
        let mut outer_end = 0;
        for reference in &document.file.index.references {
            let is_nested = reference.range.start < outer_end;
            outer_end = outer_end.max(reference.range.end);
            let is_visible =
                reference.range.end >= visible_range.start && reference.range.start <= visible_range.end;
            if is_visible
                && !is_nested
                && reference.section == Section::Parameters
                && let Some(query) = document.create_reference_query(reference)
            {
                end_offsets.push(reference.range.end);
                queries.push(query);
            }
        }
        if queries.is_empty() {
            return Some(Vec::new());
        }
        let selection = document.select_nodes();
        let groups_by_query = document.group_values(&selection.nodes, &queries, ValueStyle::Inline);
        let create_hint = |(offset, groups): (usize, Vec<ValueGroup>)| {
            Some(InlayHint {
                position: lines.to_position(offset),
                label: Label::String(format_label(&groups)?),
                kind: None,
                text_edits: None,
                tooltip: None,
                padding_left: Some(true),
                padding_right: None,
                data: None,
            })
        };
        Some(end_offsets.into_iter().zip(groups_by_query).filter_map(create_hint).collect())
    })
}

/// Shows the most common value, and the number of other values.
fn format_label(groups: &[ValueGroup]) -> Option<String> {
    let mut values = groups.iter().filter_map(|group| match &group.resolution {
        Resolution::Value(text) => Some(text),
        Resolution::Missing | Resolution::Failed => None,
    });
    let value = values.next()?;
    let mut label = match value.char_indices().nth(MAX_VALUE_CHARACTERS) {
        Some((end, _)) => format!("= {}…", &value[..end]),
        None => format!("= {value}"),
    };
    if let other_count @ 1.. = values.count() {
        label += &format!(" (+{other_count})");
    }
    Some(label)
}
