//! Selects nodes by file path and by name.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::inventory::{LoadedInventory, NodeId};

/// Returns the nodes whose file is `path` or is below it, and whose name matches one of `globs`.
/// Empty `globs` match every name. Fails if `path` or any glob selects no node.
pub fn select_nodes(
    inventory: &LoadedInventory,
    path: Option<&Path>,
    globs: &[glob::Pattern],
) -> Result<Vec<NodeId>> {
    let mut nodes = match path {
        Some(path) => select_nodes_by_path(inventory, path)?,
        None => inventory.list_nodes(),
    };
    let is_match = |glob: &glob::Pattern, node: &NodeId| glob.matches(inventory.get_node_name(*node));
    for glob in globs {
        if !nodes.iter().any(|node| is_match(glob, node)) {
            let node_names = nodes.iter().map(|node| inventory.get_node_name(*node));
            let error = Diagnostic::new_error(Code::NodeNotFound, format!("no node matches `{glob}`"));
            return Err(error.with_suggestion(glob.as_str(), node_names).into());
        }
    }
    nodes.retain(|node| globs.is_empty() || globs.iter().any(|glob| is_match(glob, node)));
    Ok(nodes)
}

fn select_nodes_by_path(inventory: &LoadedInventory, path: &Path) -> Result<Vec<NodeId>> {
    let nodes_directory = inventory.settings.get_nodes_directory();
    let display_path = inventory.workspace.shorten_path(path).display();
    let Some(relative_path) = find_relative_path(&nodes_directory, path) else {
        let directory = inventory.workspace.shorten_path(&nodes_directory).display();
        let message = format!(
            "invalid path `{display_path}`: expected the nodes directory `{directory}` or a path inside it"
        );
        return Err(Diagnostic::new_error(Code::NodeNotFound, message).into());
    };
    let mut nodes = inventory.list_nodes();
    if relative_path.as_os_str().is_empty() {
        return Ok(nodes);
    }
    let entries = inventory.loader.nodes.get_entries();
    nodes.retain(|node| Path::new(entries[node.to_index()].path).starts_with(&relative_path));
    if nodes.is_empty() {
        let message = format!("`{display_path}` contains no node");
        return Err(Diagnostic::new_error(Code::NodeNotFound, message).into());
    }
    Ok(nodes)
}

/// Returns `path` relative to `directory`; either may contain symbolic links. The result is empty if
/// `path` is `directory` or one of its ancestors, and `None` if `path` is elsewhere.
fn find_relative_path(directory: &Path, path: &Path) -> Option<PathBuf> {
    let canonical_directory = directory.canonicalize().ok()?;
    let canonical_path = path.canonicalize().ok()?;
    if canonical_directory.starts_with(&canonical_path) {
        return Some(PathBuf::new());
    }
    // A symbolic link inside `directory` is selected by its own path, not by its target.
    let is_directory =
        |ancestor: &&Path| ancestor.canonicalize().is_ok_and(|path| path == canonical_directory);
    if let Some(ancestor) = path.ancestors().find(is_directory)
        && let Ok(relative_path) = path.strip_prefix(ancestor)
        && !relative_path.iter().any(|component| component == "..")
    {
        return Some(relative_path.to_owned());
    }
    Some(canonical_path.strip_prefix(&canonical_directory).ok()?.to_owned())
}
