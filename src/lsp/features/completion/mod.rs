//! Completion of class names, reference paths, parameter keys, `_k3s` keys and the keys of maps.

mod site;

use std::collections::BTreeMap;

use gen_lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemTextEdit, TextDocumentPositionParams, TextEdit,
};

use super::{DocumentContext, FileRole, RequestContext};
use crate::engine::merge::SlotId;
use crate::engine::resolve::PathLookup;
use crate::inventory::cache::OverlayFiles;
use crate::lsp::locations::blank_template_tags;
use crate::value::{Key, reserved_keys};
use crate::{k3s, network};
use site::{CompletionSite, PLACEHOLDER, SiteKind, find_completion_site, repair_line};

const SECTIONS: [&str; 5] = ["classes", "applications", "parameters", "exports", "environment"];

/// The kind of each name.
type Candidates = BTreeMap<String, CompletionItemKind>;

pub fn list_completions(
    context: &RequestContext,
    params: TextDocumentPositionParams,
) -> Option<Vec<CompletionItem>> {
    context.with_document(&params.text_document.uri, |document| {
        let lines = &document.file.lines;
        let offset = lines.to_offset(params.position);
        let prefix = if document.path.extension()? == "j2" {
            &blank_template_tags(&lines.text)[..]
        } else {
            &lines.text
        };
        let site = find_completion_site(prefix.get(..offset)?, &document.inventory.settings.syntax)?;
        let range = lines.to_range(&site.range);
        let create_item = |(label, kind): (String, CompletionItemKind)| CompletionItem {
            text_edit: Some(CompletionItemTextEdit::TextEdit(TextEdit { range, new_text: label.clone() })),
            kind: Some(kind),
            label,
            ..Default::default()
        };
        Some(list_candidates(document, &site).into_iter().map(create_item).collect())
    })
}

fn list_candidates(document: &DocumentContext, site: &CompletionSite) -> Candidates {
    let (SiteKind::Reference(path) | SiteKind::Key(path) | SiteKind::Value(path)) = &site.kind;
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let list_classes = || {
        let catalog = document.get_class_catalog();
        create_candidates(catalog.iter().flat_map(|catalog| catalog.iter_names()), CompletionItemKind::Class)
    };
    let list_nodes =
        || create_candidates(document.inventory.loader.nodes.iter_names(), CompletionItemKind::Value);
    let create_keys = |keys: &[&str]| create_candidates(keys.iter().copied(), CompletionItemKind::Property);
    match (&document.role, &site.kind, path.as_slice()) {
        (FileRole::Other, ..) => Candidates::new(),
        (FileRole::Map, SiteKind::Key(_), []) => create_keys(network::MAP_KEYS),
        (FileRole::Map, SiteKind::Key(_), ["networks", _]) => create_keys(network::NETWORK_KEYS),
        (FileRole::Map, SiteKind::Key(_), ["networks", _, "fixed"]) => list_nodes(),
        (FileRole::Map, SiteKind::Value(_), [.., "nodes"]) => list_nodes(),
        (FileRole::Map, SiteKind::Value(_), [.., "classes"]) => list_classes(),
        (FileRole::Map, ..) => Candidates::new(),
        (_, SiteKind::Value(_), ["classes"]) => list_classes(),
        (_, SiteKind::Reference(_), [reserved_keys::NET, _, "nodes" | "nodes6"]) => list_nodes(),
        (_, SiteKind::Reference(_), path) => list_parameter_keys(document, site, path),
        (_, SiteKind::Key(_), []) => create_keys(&SECTIONS),
        (_, SiteKind::Key(_), ["parameters", reserved_keys::K3S]) => create_keys(&k3s::list_member_keys()),
        (_, SiteKind::Key(_), ["parameters", reserved_keys::K3S, "config"]) => {
            let options = k3s::iter_option_names().filter(|name| k3s::get_rejection_reason(name).is_none());
            create_candidates(options, CompletionItemKind::Property)
        }
        (_, SiteKind::Key(_), ["parameters", path @ ..]) => list_parameter_keys(document, site, path),
        _ => Candidates::new(),
    }
}

fn create_candidates<'n>(names: impl Iterator<Item = &'n str>, kind: CompletionItemKind) -> Candidates {
    names.map(|name| (name.to_owned(), kind)).collect()
}

/// Returns the keys of the parameter at `path`. If the document does not load, they come from its
/// text with the cursor's line repaired, or else from the saved file.
fn list_parameter_keys(document: &DocumentContext, site: &CompletionSite, path: &[&str]) -> Candidates {
    let DocumentContext { request, project, .. } = *document;
    let resolve_with_files = |files: OverlayFiles| {
        let snapshot = project.open_inventory(&request.state.config, files);
        request.with_snapshot(project, &snapshot, false, document.path.clone(), |document| {
            resolve_member_keys(document, path)
        })
    };
    let resolve_repaired = || {
        let lines = &document.file.lines;
        let line_range = lines.get_line_range(lines.find_line(site.range.start));
        let mut text = lines.text.clone();
        text.replace_range(line_range.clone(), &repair_line(&lines.text[line_range], &site.kind));
        let mut files = request.documents.to_overlay_files();
        files.insert(document.path.clone(), text.into_bytes());
        resolve_with_files(files)
    };
    // A key without its colon turns the enclosing dict into a scalar, which is valid YAML.
    let is_loadable = matches!(site.kind, SiteKind::Reference(_)) && document.load_entity().is_some();
    let keys = is_loadable.then(|| resolve_member_keys(document, path)).flatten();
    let keys = keys.or_else(resolve_repaired).or_else(|| resolve_with_files(OverlayFiles::new()));
    let mut candidates = keys.unwrap_or_default();
    candidates.remove(PLACEHOLDER);
    candidates
}

/// Returns `None` if no node of the document can be resolved as far as `path`.
fn resolve_member_keys(document: &DocumentContext, path: &[&str]) -> Option<Candidates> {
    let entity = document.load_entity()?;
    let mut nodes = document.select_nodes_or_sample(true).nodes;
    let mut own_keys = Vec::new();
    if nodes.is_empty() {
        // A new class is not included yet, so it gets its own keys and those of an arbitrary node.
        nodes.extend(document.inventory.list_nodes().first());
        let dict =
            ["parameters"].iter().chain(path).try_fold(entity.document, |dict, key| dict.get_member(key));
        own_keys.extend(
            dict.iter().flat_map(|dict| dict.as_entries()).map(|entry| entry.key.as_str().to_owned()),
        );
    }
    let keys_by_node = document.inspect_nodes(&nodes, |arena, resolver| {
        // A failed lookup returns the dict with its members expanded, also behind a reference.
        let keys: Vec<_> =
            path.iter().chain(&["\0"]).map(|key| Key::new(arena, arena.alloc_str(key))).collect();
        match resolver.locate_path(SlotId::PARAMETERS, &keys).ok()? {
            PathLookup::NotFound { parent, segment_index } if segment_index == path.len() => {
                let tree = resolver.get_tree();
                let keys = tree.get_members(parent).iter().filter_map(|&member| tree[member].key);
                Some(keys.map(|key| key.as_str().to_owned()).collect())
            }
            _ => Some(Vec::new()),
        }
    });
    let key_lists: Vec<_> = keys_by_node.into_iter().flatten().flatten().collect();
    let keys = key_lists.iter().flatten().chain(&own_keys).map(String::as_str);
    let candidates = create_candidates(keys, CompletionItemKind::Field);
    (!key_lists.is_empty() || !candidates.is_empty()).then_some(candidates)
}
