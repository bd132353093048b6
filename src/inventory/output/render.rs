//! Renders nodes into an output directory. If any of them fails, nothing changes.

use std::path::Path;

use bumpalo::Bump;

use super::directory::{FileChangeCounts, OutputDirectory};
use super::file_index::{FILE_INDEX_NAME, FileIndex, NodeEntry, format_source_path};
use super::output_path::check_against_inventory;
use crate::diagnostic::{Diagnostic, DiagnosticReport, Diagnostics, Result};
use crate::inventory::{LoadedInventory, NodeId, tree_format};
use crate::k3s::{self, PlannedFile, PlannedFiles};
use crate::network::links::MacRegistry;
use crate::network::view::ADDRESSES_FILE;
use crate::value::encode::{CachingEncoder, Encoder};

/// The result of [`render_to_directory`].
#[derive(Debug)]
pub struct RenderSummary {
    pub node_count: usize,
    /// The number of addresses that this run added to the lock files.
    pub new_address_count: usize,
    pub changes: FileChangeCounts,
    /// Clusters whose plans were not written, because some of their nodes were not rendered.
    pub incomplete_clusters: Vec<String>,
}

/// Renders `nodes`, which are sorted by name, into `output_path`.
///
/// If `nodes` is a subset of the inventory, the files of other nodes are kept, and neither the tree nor
/// the plan of a partly rendered cluster is written. The error is empty if `report` has the cause.
pub fn render_to_directory(
    inventory: &LoadedInventory,
    nodes: &[NodeId],
    output_path: &Path,
    encoder: Encoder,
    report: &mut DiagnosticReport,
) -> Result<RenderSummary> {
    check_against_inventory(inventory, output_path)?;
    let directory = OutputDirectory::open(output_path)?;
    let is_full_render = nodes.len() == inventory.list_nodes().len();
    let mut planned_files = PlannedFiles::default();
    let caching_encoder = CachingEncoder::new(encoder);
    let macs = MacRegistry::default();
    let previous_index = if is_full_render { None } else { FileIndex::read_previous(output_path) };
    let has_previous_index = previous_index.is_some();
    let mut file_index = previous_index.unwrap_or_else(FileIndex::new);
    let render_result = inventory.render_nodes_streaming(
        nodes,
        report,
        |arena, node, (bytes, batch_files, index_entries): &mut (Vec<u8>, PlannedFiles, Vec<_>)| {
            bytes.clear();
            caching_encoder.write_document(bytes, node.to_value(arena).reveal_secrets());
            let pillar_path = format!("nodes/{}.{}", node.name, encoder.get_file_extension());
            directory.stage_file(&pillar_path, Some(node.name), bytes)?;
            let links = inventory.validate_node_links(node, &macs)?;
            let files = inventory.render_node_files(arena, node)?;
            for file in &files {
                let path = format_source_path(node.name, file);
                directory.stage_file(&path, Some(node.name), file.content.as_bytes())?;
            }
            let is_k3s_member = k3s::is_member(node.parameters);
            index_entries.push((node.name, NodeEntry::new(node.name, &links, is_k3s_member, &files)));
            if is_k3s_member {
                batch_files.insert(node.name, files.into_iter().map(PlannedFile::from).collect());
            }
            Ok(())
        },
        |(_, batch_files, index_entries), _| {
            for (name, entry) in index_entries.drain(..) {
                file_index.add_node(name, entry);
            }
            planned_files.extend(batch_files.drain());
            Ok(())
        },
    );
    render_result.map_err(|error| Diagnostic::from_io_error("write", output_path, error))?;
    report.extend(macs.into_duplicate_errors());
    if is_full_render {
        report.extend(inventory.get_address_manager().collect_address_errors());
    }
    if report.has_errors() {
        return Err(Diagnostics::default());
    }
    if is_full_render {
        stage_tree_files(inventory, nodes, &directory)?;
    }
    if has_previous_index || file_index.has_files() {
        directory.stage_file(FILE_INDEX_NAME, None, &file_index.to_bytes())?;
    }
    for (path, bytes) in inventory.get_address_manager().render_address_files()? {
        if path == ADDRESSES_FILE {
            inventory.get_address_manager().check_missing_lock_files(&output_path.join(path))?;
        }
        directory.stage_file(path, None, &bytes)?;
    }
    let clusters = inventory.clusters.render_cluster_files(inventory, &planned_files, is_full_render)?;
    report.extend(clusters.warnings);
    for (path, bytes) in &clusters.files {
        directory.stage_file(path, None, bytes)?;
    }
    let is_rendered_node =
        |name: &str| inventory.find_node(name).is_some_and(|node| nodes.binary_search(&node).is_ok());
    let mut new_address_count = 0;
    let changes = directory.commit_files(
        |owner| is_full_render || owner.is_some_and(is_rendered_node),
        || {
            new_address_count = inventory.get_address_manager().write_locks()?;
            Ok(())
        },
    )?;
    Ok(RenderSummary {
        node_count: nodes.len(),
        new_address_count,
        changes,
        incomplete_clusters: clusters.incomplete,
    })
}

fn stage_tree_files(
    inventory: &LoadedInventory,
    nodes: &[NodeId],
    directory: &OutputDirectory,
) -> Result<()> {
    let trees = inventory.build_class_trees(nodes)?;
    directory.stage_file("tree.txt", None, tree_format::format_text(&trees).as_bytes())?;
    let arena = Bump::new();
    let tree_value = tree_format::build_tree_value(&arena, &trees, &trees.to_graph());
    directory.stage_file("tree.json", None, &Encoder::Json.to_bytes(tree_value.assume_masked()))
}
