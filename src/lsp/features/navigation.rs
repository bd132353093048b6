//! Go to definition, and find references.

use gen_lsp_types::{Location, ReferenceParams, TextDocumentPositionParams};

use super::targets::{KeyQuery, QueryPath, TargetKind};
use super::{DocumentContext, FileRole, RequestContext};
use crate::analysis::rename::uses::{Symbol, UseKind, find_uses};
use crate::engine::syntax::Section;
use crate::lsp::locations::locate_file;
use crate::util::collections::FastIndexSet;

/// Returns the file of a class, or every line that sets a key in the nodes of the document.
pub fn find_definitions(
    context: &RequestContext,
    params: TextDocumentPositionParams,
) -> Option<Vec<Location>> {
    context.with_document(&params.text_document.uri, |document| {
        let target = document.find_target(params.position)?.kind;
        let query = match &target {
            TargetKind::Classes(names) => {
                return Some(names.iter().flat_map(|name| locate_classes(document, name)).collect());
            }
            TargetKind::Key(query) => query,
        };
        let mut resolver = context.create_location_resolver(document.inventory);
        let origins = document.list_definition_origins(&document.select_nodes_or_sample(false).nodes, query);
        let locations: FastIndexSet<_> =
            origins.into_iter().filter_map(|origin| resolver.locate_origin(origin)).collect();
        if locations.is_empty() {
            // No node includes the document, or its nodes do not load.
            return Some(locate_uses(document, &to_symbol(&target)?, |kind| {
                matches!(kind, UseKind::Definition)
            }));
        }
        Some(locations.into_iter().collect())
    })
}

/// Outside of a name in a class file, the symbol is that class.
pub fn find_references(context: &RequestContext, params: ReferenceParams) -> Option<Vec<Location>> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    context.with_document(&text_document.uri, |document| {
        let symbol = match (document.find_target(position), &document.role) {
            (Some(target), _) => to_symbol(&target.kind)?,
            (None, FileRole::Class(catalog, index)) => {
                Symbol::Class(catalog.get_entries()[*index].name.as_str().to_owned())
            }
            (None, _) => return None,
        };
        let includes_definitions = params.context.include_declaration;
        Some(locate_uses(document, &symbol, |kind| {
            includes_definitions || !matches!(kind, UseKind::Definition)
        }))
    })
}

/// Returns `None` for an export, and for a name that differs between nodes.
pub(super) fn to_symbol(target: &TargetKind) -> Option<Symbol> {
    match target {
        TargetKind::Classes(names) if names.len() == 1 => Some(Symbol::Class(names[0].clone())),
        TargetKind::Key(KeyQuery {
            section: Section::Parameters, path: QueryPath::Literal(path), ..
        }) => Some(Symbol::Key(path.clone())),
        _ => None,
    }
}

/// `name` may end in the wildcard `.*`.
fn locate_classes(document: &DocumentContext, name: &str) -> Vec<Location> {
    let Some(catalog) = document.get_class_catalog() else { return Vec::new() };
    let indices = match (catalog.find_by_name(name), name.strip_suffix('*')) {
        (Some(index), _) => index..index + 1,
        (None, Some(prefix)) => catalog.find_by_prefix(prefix),
        (None, None) => 0..0,
    };
    indices
        .filter_map(|index| locate_file(document.request.documents, &catalog.get_full_path(index)))
        .collect()
}

fn locate_uses(
    document: &DocumentContext,
    symbol: &Symbol,
    accepts_kind: impl Fn(&UseKind) -> bool,
) -> Vec<Location> {
    let mut resolver = document.request.create_location_resolver(document.inventory);
    let uses =
        find_uses(document.inventory, symbol).into_iter().filter(|symbol_use| accepts_kind(&symbol_use.kind));
    uses.filter_map(|symbol_use| resolver.locate_range(&symbol_use.file, &symbol_use.range)).collect()
}
