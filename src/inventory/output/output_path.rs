//! Rejects output paths inside the inventory's inputs, where the next run would load the output.

use std::path::{Component, Path, PathBuf};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::settings::storage::StorageLocation;
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::network;
use crate::value::workspace::Workspace;

/// Linux fails with `ELOOP` past this count.
const MAX_SYMLINKS: usize = 40;

/// Fails if `output_path` is an input of `inventory` or lies inside one, after symbolic links are resolved.
pub fn check_against_inventory(inventory: &LoadedInventory, output_path: &Path) -> Result<(), Diagnostic> {
    let mut inputs = list_inputs(inventory.settings);
    inputs.extend_from_slice(inventory.loader.nodes.get_link_targets());
    if let Ok(classes) = inventory.loader.get_class_catalog(&inventory.settings.default_environment) {
        inputs.extend_from_slice(classes.get_link_targets());
    }
    check_against_inputs(inventory.workspace, &inputs, output_path)
}

/// Checks `output_path` against the inventory that contains it, if any. For commands that load none.
pub fn check_against_enclosing_inventory(workspace: &Workspace, output_path: &Path) -> Result<()> {
    let root = settings::find_root(&resolve_symlinks(output_path));
    match root.and_then(|root| Settings::load_from_root(workspace, &root)) {
        Ok(settings) => Ok(check_against_inputs(workspace, &list_inputs(&settings), output_path)?),
        Err(_) => Ok(()),
    }
}

/// Returns the input directories and files that `settings` names, whether or not they exist.
fn list_inputs(settings: &Settings) -> Vec<PathBuf> {
    let Settings { storage, model, .. } = settings;
    let mut inputs = vec![
        settings.get_nodes_directory(),
        settings.get_classes_directory(),
        settings.base.join(network::MAPS_DIRECTORY_NAME),
        settings.root.join(settings::FILE_NAME),
    ];
    for location in storage.classes.iter().chain(storage.environments.iter().map(|(_, location)| location)) {
        if let StorageLocation::Directory(directory) = location {
            inputs.push(settings::resolve_path(&settings.base, directory));
        }
    }
    // A template path such as `.` contains the whole inventory, and so its default output directory.
    let root = resolve_symlinks(&settings.root);
    inputs.extend(
        settings.iter_template_directories().filter(|path| !root.starts_with(resolve_symlinks(path))),
    );
    inputs.extend(model.pdf.iter().chain(&model.idf).chain(&model.vars).cloned());
    inputs
}

fn check_against_inputs(
    workspace: &Workspace,
    inputs: &[PathBuf],
    output_path: &Path,
) -> Result<(), Diagnostic> {
    let resolved_output = resolve_symlinks(output_path);
    for input in inputs {
        let Ok(relative_path) = resolved_output.strip_prefix(resolve_symlinks(input)) else { continue };
        let relation = if relative_path.as_os_str().is_empty() {
            "is".to_owned()
        } else {
            format!("lies inside {},", workspace.shorten_path(input).display())
        };
        let message =
            format!("the output path {} {relation} an input of the inventory", output_path.display());
        let help = "choose a path outside the inventory's input directories";
        return Err(Diagnostic::new_error(Code::OutputFolder, message).with_help(help));
    }
    Ok(())
}

/// Like [`Path::canonicalize`], but `path` and the targets of its links need not exist.
fn resolve_symlinks(path: &Path) -> PathBuf {
    let mut resolved_path = std::env::current_dir().unwrap_or_default();
    append_resolved_path(&mut resolved_path, path, &mut 0);
    resolved_path
}

/// Appends `path` to `resolved_path`, replacing each symbolic link with its target.
fn append_resolved_path(resolved_path: &mut PathBuf, path: &Path, symlink_count: &mut usize) {
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir {
            resolved_path.pop();
            continue;
        }
        resolved_path.push(component);
        if *symlink_count < MAX_SYMLINKS
            && let Ok(target) = resolved_path.read_link()
        {
            *symlink_count += 1;
            resolved_path.pop();
            append_resolved_path(resolved_path, &target, symlink_count);
        }
    }
}
