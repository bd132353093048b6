//! Points the settings of `check` and `diff` at the git checkout that they run in.
//!
//! A tracked settings file often names the deployed copy by an absolute path, such as `/srv/reclass`.

use std::path::{Path, PathBuf};

use crate::engine::loader::git;
use crate::engine::settings::Settings;
use crate::value::workspace::Workspace;

/// If the settings name a nodes directory outside the checkout, and the checkout has its own,
/// moves every path below the deployed copy to the same location in the checkout.
pub fn redirect_to_checkout(workspace: &Workspace, settings: &mut Settings) {
    let nodes_directory = settings.get_nodes_directory();
    // A relative path is the same in every checkout, so it is followed even if it contains `..`.
    if nodes_directory.starts_with(&settings.root) {
        return;
    }
    let Some(work_tree) = git::find_work_tree(&settings.root) else { return };
    if is_in_work_tree(&nodes_directory, &work_tree) {
        return;
    }
    // The longest suffix of `nodes_directory` that exists in the checkout identifies the deployed copy.
    let deployed_directories: Vec<&Path> = nodes_directory.ancestors().skip(1).collect();
    for deployed_directory in deployed_directories.into_iter().rev() {
        for checkout_directory in [settings.root.clone(), work_tree.clone()] {
            let mut candidate = settings.clone();
            replace_path_prefix(&mut candidate, deployed_directory, &checkout_directory);
            let redirected = candidate.get_nodes_directory();
            if redirected != nodes_directory
                && workspace.get_file_system().list_directory(&redirected).is_ok()
            {
                *settings = candidate;
                return;
            }
        }
    }
}

/// Returns a directory in the repository with the history of the inventory. That is the repository of
/// the settings file, unless both nodes and classes are outside it.
pub fn find_history_directory(settings: &Settings) -> PathBuf {
    let nodes_directory = settings.get_nodes_directory();
    let classes_directory = settings.get_classes_directory();
    let is_in_settings_repository = git::find_work_tree(&settings.root).is_some_and(|work_tree| {
        is_in_work_tree(&nodes_directory, &work_tree) || is_in_work_tree(&classes_directory, &work_tree)
    });
    if is_in_settings_repository || !nodes_directory.is_dir() {
        settings.root.clone()
    } else {
        nodes_directory
    }
}

fn is_in_work_tree(directory: &Path, work_tree: &Path) -> bool {
    directory.canonicalize().is_ok_and(|canonical_directory| canonical_directory.starts_with(work_tree))
}

fn replace_path_prefix(settings: &mut Settings, old_prefix: &Path, new_prefix: &Path) {
    let model = &mut settings.model;
    let paths = [&mut settings.base, &mut settings.nodes_uri, &mut settings.classes_uri]
        .into_iter()
        .chain(&mut model.pdf)
        .chain(&mut model.idf)
        .chain(&mut model.vars)
        .chain(&mut model.template_path);
    // Paths that were relative to the settings file are in the checkout already.
    for path in paths.filter(|path| !path.starts_with(&settings.root)) {
        if let Ok(suffix) = path.strip_prefix(old_prefix) {
            *path = new_prefix.join(suffix).components().collect();
        }
    }
}
