//! The outline of a document, and the search for classes, nodes and networks by name.

use gen_lsp_types::{
    BaseSymbolInformation, DocumentSymbol, DocumentSymbolParams, Location, SymbolKind, WorkspaceSymbol,
    WorkspaceSymbolLocation, WorkspaceSymbolParams,
};

use super::RequestContext;
use crate::engine::syntax::index::ValueKind;
use crate::inventory::LoadedInventory;
use crate::lsp::locations::{IndexedFile, locate_file};

/// Clients parse the outline recursively, so deeper keys are omitted.
const MAX_OUTLINE_DEPTH: usize = 16;
const MAX_WORKSPACE_SYMBOLS: usize = 500;

/// Returns the keys and includes of a document. Values are omitted, since they may be secret.
pub fn list_document_symbols(
    context: &RequestContext,
    params: DocumentSymbolParams,
) -> Option<Vec<DocumentSymbol>> {
    context.with_document(&params.text_document.uri, |document| {
        let entries = &document.file.index.entries;
        let mut children_by_parent = vec![Vec::new(); entries.len()];
        let mut root_indices = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            entry.parent.map_or(&mut root_indices, |parent| &mut children_by_parent[parent]).push(index);
        }
        Some(Outline { file: &document.file, children_by_parent }.build_symbols(&root_indices, 0))
    })
}

struct Outline<'f> {
    file: &'f IndexedFile,
    children_by_parent: Vec<Vec<usize>>,
}

impl Outline<'_> {
    fn build_symbols(&self, entry_indices: &[usize], depth: usize) -> Vec<DocumentSymbol> {
        let entry_indices = if depth < MAX_OUTLINE_DEPTH { entry_indices } else { &[] };
        entry_indices.iter().filter_map(|&index| self.build_symbol(index, depth)).collect()
    }

    fn build_symbol(&self, entry_index: usize, depth: usize) -> Option<DocumentSymbol> {
        let IndexedFile { lines, index } = self.file;
        let entry = &index.entries[entry_index];
        let include = index.includes.iter().find(|include| include.entry_index == entry_index);
        let (name, kind) = match (include, &entry.kind) {
            (Some(include), _) => (&include.name, SymbolKind::Class),
            (None, ValueKind::Dict) => (&entry.name, SymbolKind::Object),
            (None, ValueKind::List) => (&entry.name, SymbolKind::Array),
            (None, _) => entry.key_range.as_ref().map(|_| (&entry.name, SymbolKind::Property))?,
        };
        let name_range = entry.key_range.as_ref().unwrap_or(&entry.value_range);
        let symbol = DocumentSymbol {
            name: name.clone(),
            detail: None,
            kind,
            tags: None,
            #[expect(deprecated)]
            deprecated: None,
            range: lines.to_range(&(name_range.start..entry.value_range.end.max(name_range.end))),
            selection_range: lines.to_range(name_range),
            children: Some(self.build_symbols(&self.children_by_parent[entry_index], depth + 1)),
        };
        // The protocol forbids a blank name.
        (!name.trim().is_empty()).then_some(symbol)
    }
}

pub fn find_workspace_symbols(
    context: &RequestContext,
    params: WorkspaceSymbolParams,
) -> Vec<WorkspaceSymbol> {
    let mut symbols = Vec::new();
    for project in context.state.list_projects() {
        let (snapshot, _) = project.acquire_snapshot(&context.state.config, context.documents);
        let result = snapshot
            .inventory
            .with_inventory(|inventory| find_matching_symbols(context, inventory, &params.query));
        symbols.extend(result.unwrap_or_default());
    }
    // A short name is the closest match, and must not be truncated.
    symbols.sort_by_key(|symbol| symbol.base_symbol_information.name.len());
    symbols.truncate(MAX_WORKSPACE_SYMBOLS);
    symbols
}

fn find_matching_symbols(
    context: &RequestContext,
    inventory: &LoadedInventory,
    query: &str,
) -> Vec<WorkspaceSymbol> {
    let mut resolver = context.create_location_resolver(inventory);
    let mut symbols = Vec::new();
    let mut add_symbol = |name: &str, kind, container: &str, location: Option<Location>| {
        let container_name = Some(container.to_owned());
        let base_symbol_information =
            BaseSymbolInformation { name: name.to_owned(), kind, tags: None, container_name };
        let location = location.map(WorkspaceSymbolLocation::Location);
        symbols.extend(location.map(|location| WorkspaceSymbol {
            location,
            data: None,
            base_symbol_information,
        }));
    };
    if let Ok(catalog) = inventory.loader.get_class_catalog(&inventory.settings.default_environment) {
        for (index, name) in catalog.iter_names().enumerate().filter(|(_, name)| matches_query(name, query)) {
            add_symbol(
                name,
                SymbolKind::Class,
                "classes",
                locate_file(context.documents, &catalog.get_full_path(index)),
            );
        }
    }
    for node in inventory.list_nodes() {
        let name = inventory.get_node_name(node);
        if matches_query(name, query) {
            // A generated node has an origin, but no file.
            let location = match inventory.load_node_entity(node) {
                Ok(entity) => resolver.locate_origin(entity.origin),
                Err(_) => None,
            };
            let path = inventory.loader.nodes.get_full_path(node.to_index());
            add_symbol(
                name,
                SymbolKind::Object,
                "nodes",
                location.or_else(|| locate_file(context.documents, &path)),
            );
        }
    }
    for map in inventory.get_address_manager().iter_network_maps().into_iter().flatten() {
        for networks in map.networks.chunk_by(|left, right| left.name == right.name) {
            if matches_query(networks[0].name, query) {
                add_symbol(
                    networks[0].name,
                    SymbolKind::Namespace,
                    map.name,
                    resolver.locate_origin(networks[0].origin),
                );
            }
        }
    }
    symbols
}

/// Whether the characters of `query` occur in `name` in order, ignoring ASCII case.
fn matches_query(name: &str, query: &str) -> bool {
    let mut characters = name.chars();
    query.chars().all(|expected| characters.any(|character| character.eq_ignore_ascii_case(&expected)))
}
