//! Rename: converts a verified plan to a workspace edit. The editor writes the files.

use gen_lsp_types::{
    DocumentChange, Edit, OptionalVersionedTextDocumentIdentifier, PrepareRenamePlaceholder, RenameFile,
    RenameParams, TextDocumentEdit, TextDocumentIdentifier, TextDocumentPositionParams, TextEdit,
    WorkspaceEdit,
};
use lsp_server::ErrorCode;

use super::navigation::to_symbol;
use super::{DocumentContext, RequestContext};
use crate::analysis::format::format_location;
use crate::analysis::rename::uses::Symbol;
use crate::analysis::rename::{FileEdit, FileMove, plan_rename};
use crate::diagnostic::Diagnostic;
use crate::lsp::client::{RequestResult, create_response_error};
use crate::lsp::line_index::LineIndex;
use crate::util::collections::FastIndexSet;

const MAX_LISTED_REFUSALS: usize = 10;

pub fn prepare_rename(
    context: &RequestContext,
    params: TextDocumentPositionParams,
) -> Option<PrepareRenamePlaceholder> {
    context.with_document(&params.text_document.uri, |document| {
        let target = document.find_target(params.position)?;
        let placeholder = match to_symbol(&target.kind)? {
            Symbol::Class(name) => name,
            Symbol::Key(mut path) => path.pop()?,
        };
        Some(PrepareRenamePlaceholder { range: document.file.lines.to_range(&target.range), placeholder })
    })
}

/// `new_name` is the absolute name of a class, or one segment of a key's path.
pub fn build_rename_edit(context: &RequestContext, params: RenameParams) -> RequestResult<WorkspaceEdit> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    let result = context.with_document(&text_document.uri, |document| {
        let symbol = to_symbol(&document.find_target(position)?.kind)?;
        Some(list_changes(document, &symbol, &params.new_name))
    });
    let result =
        result.unwrap_or_else(|| Err("there is no class or parameter key at this position".to_owned()));
    let changes = result.map_err(|message| create_response_error(ErrorCode::RequestFailed, message))?;
    Ok(WorkspaceEdit { document_changes: Some(changes), ..Default::default() })
}

fn list_changes(
    document: &DocumentContext,
    symbol: &Symbol,
    new_name: &str,
) -> Result<Vec<DocumentChange>, String> {
    let context = document.request;
    let new_name = match symbol {
        Symbol::Class(_) if !context.state.client.can_rename_files => {
            return Err("this editor cannot move files; run `reclassify rename class` instead".to_owned());
        }
        Symbol::Class(_) => new_name.to_owned(),
        Symbol::Key(path) => {
            let delimiter = &document.inventory.settings.syntax.delimiter;
            let escape_key = |key: &String| key.replace(delimiter, &format!("\\{delimiter}"));
            let parent_keys = path[..path.len() - 1].iter().map(escape_key);
            parent_keys.chain([new_name.to_owned()]).collect::<Vec<_>>().join(delimiter)
        }
    };
    let plan = plan_rename(document.inventory, symbol, &new_name)
        .map_err(|refusals| format_refusals(document, &refusals))?;
    // The edits name the files by their paths before the moves.
    let edits = plan.edits.into_iter().map(|edit| convert_file_edit(context, edit));
    let moves = plan.moves.iter().map(|file_move| convert_file_move(context, file_move));
    edits
        .chain(moves)
        .collect::<Option<_>>()
        .ok_or_else(|| "a file's path cannot be written as a URI".to_owned())
}

fn convert_file_edit(context: &RequestContext, file_edit: FileEdit) -> Option<DocumentChange> {
    let uri = context.documents.get_uri(&file_edit.path)?;
    let lines = LineIndex::new(file_edit.old_text, context.state.client.encoding);
    let edits = file_edit
        .edits
        .into_iter()
        .map(|edit| Edit::TextEdit(TextEdit { range: lines.to_range(&edit.range), new_text: edit.text }));
    let text_document = OptionalVersionedTextDocumentIdentifier {
        version: context.documents.get_version(&uri),
        text_document_identifier: TextDocumentIdentifier { uri },
    };
    Some(DocumentChange::TextDocumentEdit(TextDocumentEdit { text_document, edits: edits.collect() }))
}

fn convert_file_move(context: &RequestContext, file_move: &FileMove) -> Option<DocumentChange> {
    Some(DocumentChange::RenameFile(RenameFile {
        old_uri: context.documents.get_uri(&file_move.from)?,
        new_uri: context.documents.get_uri(&file_move.to)?,
        options: None,
        annotation_id: None,
    }))
}

/// Omits labels and help texts, which may quote secrets.
fn format_refusals(document: &DocumentContext, refusals: &[Diagnostic]) -> String {
    let format_refusal = |refusal: &Diagnostic| {
        let origin = refusal.labels.first().map(|label| label.origin);
        let location = origin.and_then(|origin| format_location(document.inventory.workspace, origin));
        format!("\n{}{}", location.map_or_default(|location| location + ": "), refusal.message)
    };
    // Several nodes can have the same refusal.
    let lines: FastIndexSet<_> = refusals.iter().map(format_refusal).collect();
    let mut message = "nothing was renamed:".to_owned();
    message.extend(lines.iter().take(MAX_LISTED_REFUSALS).map(String::as_str));
    if lines.len() > MAX_LISTED_REFUSALS {
        message += &format!("\nand {} more", lines.len() - MAX_LISTED_REFUSALS);
    }
    message
}
