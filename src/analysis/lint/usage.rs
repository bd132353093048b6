//! Determines which files the nodes use. Nodes with the same class list form one group.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use crate::diagnostic::Diagnostics;
use crate::engine::classes::{IncludeOutcome, IncludeStep, Lineage};
use crate::engine::loader::{Catalog, Entity};
use crate::inventory::{LoadedInventory, NodeId};

/// Nodes that merge the same classes in the same order.
pub struct ClassListGroup<'a> {
    pub classes: Vec<&'a Entity<'a>>,
    pub nodes: Vec<NodeId>,
    /// Whether these nodes also include a missing class, which could set or refer to any key.
    pub has_skipped_class: bool,
}

/// The name of a class, with its entity or its load errors.
type UnusedClass<'a> = (&'a str, Result<&'a Entity<'a>, Diagnostics>);

/// The input that all lints share.
pub struct FileUsage<'a> {
    /// In the order of their first nodes.
    pub groups: Vec<ClassListGroup<'a>>,
    /// Whether every node's classes were loaded. If not, nothing is reported as unused.
    pub is_complete: bool,
    /// Every class and node file that can be read, each once.
    pub files: Vec<&'a Entity<'a>>,
    /// Generated nodes. Their origins are in one of `files`, and are shared between nodes.
    pub generated: Vec<&'a Entity<'a>>,
    /// The classes that no node includes.
    pub unused_classes: Vec<UnusedClass<'a>>,
    /// Each skipped include, with the node that has it.
    pub missing_includes: Vec<(NodeId, IncludeStep<'a>)>,
}

impl<'a> FileUsage<'a> {
    /// Returns each class once for every group that includes it.
    pub fn iter_classes(&self) -> impl Iterator<Item = &'a Entity<'a>> {
        self.groups.iter().flat_map(|group| group.classes.iter().copied())
    }

    pub fn collect_usage(inventory: &LoadedInventory<'a>) -> Self {
        let nodes = inventory.list_nodes();
        let get_group_key = |lineage: &Lineage<'a>| {
            let class_ids: Vec<_> = lineage.classes.iter().map(|class| class.id).collect();
            (class_ids, has_missing_include(lineage))
        };
        let (lineage_groups, node_results) =
            inventory.group_nodes_by_lineage(&nodes, get_group_key, |node, lineage| {
                let missing_steps =
                    lineage.steps.iter().filter(|step| step.outcome == IncludeOutcome::Missing);
                missing_steps.map(|step| (node, *step)).collect::<Vec<_>>()
            });
        let groups: Vec<_> = lineage_groups
            .into_iter()
            .map(|(lineage, nodes)| ClassListGroup {
                has_skipped_class: has_missing_include(&lineage),
                classes: lineage.classes,
                nodes,
            })
            .collect();

        let mut seen_ids = HashSet::default();
        let used_classes = groups.iter().flat_map(|group| &group.classes);
        let mut files: Vec<&Entity> =
            used_classes.filter(|class| seen_ids.insert(class.id)).copied().collect();
        let unused_classes = load_unused_classes(inventory, &files);
        files.extend(unused_classes.iter().filter_map(|(_, load_result)| load_result.as_ref().ok()));
        files.sort_by_key(|class| class.name.as_str());
        let (generated, node_files) = partition_generated_nodes(inventory, &nodes);
        files.extend(node_files);
        Self {
            groups,
            is_complete: node_results.iter().all(Result::is_ok),
            files,
            generated,
            unused_classes,
            missing_includes: node_results.into_iter().flatten().flatten().collect(),
        }
    }
}

fn has_missing_include(lineage: &Lineage) -> bool {
    lineage.steps.iter().any(|step| step.outcome == IncludeOutcome::Missing)
}

/// Loads the classes of the default environment that are not in `used_classes`.
fn load_unused_classes<'a>(
    inventory: &LoadedInventory<'a>,
    used_classes: &[&Entity],
) -> Vec<UnusedClass<'a>> {
    let Ok(catalog) = inventory.loader.get_class_catalog(&inventory.settings.default_environment) else {
        return Vec::new();
    };
    let used_names = used_classes.iter().map(|class| class.name.as_str()).collect();
    let unused_classes = list_unused_classes(&catalog, &used_names);
    inventory.settings.jobs.map_items(&unused_classes, |&(index, name)| (name, catalog.load_entity(index)))
}

/// Returns the index and name of each class whose file is not used, directly or through a symbolic link.
fn list_unused_classes<'a>(catalog: &Catalog<'a>, used_names: &HashSet<&str>) -> Vec<(usize, &'a str)> {
    let (used, mut unused): (Vec<_>, Vec<_>) =
        catalog.iter_names().enumerate().partition(|(_, name)| used_names.contains(name));
    // A hidden file, such as `.travis.yml`, belongs to another tool.
    let is_hidden =
        |path: PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    unused.retain(|(index, _)| !is_hidden(catalog.get_full_path(*index)));
    if catalog.has_links && !unused.is_empty() {
        let used_paths: HashSet<_> =
            used.iter().flat_map(|(index, _)| catalog.resolve_path(*index)).collect();
        unused
            .retain(|(index, _)| !catalog.resolve_path(*index).is_ok_and(|path| used_paths.contains(&path)));
    }
    unused
}

/// Returns the generated nodes, whose origins are in the generator's files, and the nodes that have a file.
fn partition_generated_nodes<'a>(
    inventory: &LoadedInventory<'a>,
    nodes: &[NodeId],
) -> (Vec<&'a Entity<'a>>, Vec<&'a Entity<'a>>) {
    let generator = inventory.find_generator_node().and_then(|node| inventory.build_lineage(node).ok());
    let generator_ids_by_file: HashMap<_, _> = generator
        .iter()
        .flat_map(Lineage::iter_entities)
        .map(|entity| (entity.origin.file, entity.id))
        .collect();
    let entities = nodes.iter().filter_map(|&node| inventory.load_node_entity(node).ok());
    entities
        .partition(|entity| generator_ids_by_file.get(&entity.origin.file).is_some_and(|&id| id != entity.id))
}
