//! Renders the inventory as one self-contained HTML page. The scripts in `page/` build the views
//! from embedded JSON.

mod file;
mod paths;
mod references;
mod values;

use std::path::Path;

use bumpalo::Bump;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;

pub use file::save_page;

use crate::diagnostic::{DiagnosticReport, Diagnostics, Result};
use crate::engine::classes::{IncludeOutcome, IncludeStep};
use crate::engine::loader::{Catalog, Entity, Include};
use crate::inventory::{LoadedInventory, NodeGroup};
use crate::k3s::ClusterSummary;
use crate::network::export::topology::{Attachment, NetworkIndex};
use crate::network::view::NetworkView;
use crate::secrets::MASK;
use crate::secrets::Secrets;
use crate::value::{Value, python};
use paths::format_source_path;
use values::ValueTable;

/// The JSON document that is embedded in the page.
#[derive(Serialize)]
struct PageData<'d, 'a> {
    name: String,
    delimiter: &'a str,
    is_revealed: bool,
    nodes: Vec<NodeData<'a>>,
    classes: Vec<ClassData<'a>>,
    groups: Vec<GroupData<'a>>,
    networks: Vec<NetworkView<'a>>,
    clusters: Vec<ClusterSummary>,
    values: ValueTable<'d, 'a>,
}

/// `parameters` and `exports` are codes in the [`ValueTable`].
#[derive(Serialize)]
struct NodeData<'a> {
    name: &'a str,
    path: Option<String>,
    environment: String,
    applications: Vec<&'a str>,
    parameters: usize,
    exports: usize,
    attachments: Vec<Attachment>,
}

/// A class that has a file, or that is included but `missing`.
#[derive(Serialize)]
struct ClassData<'a> {
    name: &'a str,
    path: Option<String>,
    missing: bool,
    /// The classes that an unused class includes. Those of a used class are in the groups' steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unused_includes: Vec<&'a str>,
}

/// Nodes with the same class tree. Classes are given by their index.
#[derive(Serialize)]
struct GroupData<'a> {
    nodes: Vec<&'a str>,
    /// Each include with its depth.
    steps: Vec<(usize, usize)>,
    merge_order: Vec<usize>,
}

/// Returns the HTML page. If a node fails, its errors are added to `report` and the returned error is empty.
pub fn render_page<'a>(inventory: &LoadedInventory<'a>, report: &mut DiagnosticReport) -> Result<String> {
    let secrets = Secrets::from_inventory(inventory);
    let mut values =
        ValueTable::new(&inventory.settings.root, inventory.workspace.get_source_map(), &secrets);
    let networks = inventory.get_address_manager().list_networks()?;
    let network_index = NetworkIndex::new(&networks);
    let mut arena = Bump::new();
    let mut nodes = Vec::new();
    let mut class_paths = HashMap::default();
    let mut errors = Diagnostics::default();
    let mut clusters = inventory.list_cluster_summaries();
    let members = clusters.iter_mut().flat_map(|cluster| &mut cluster.members);
    let mut members: HashMap<_, _> = members.map(|member| (member.node.clone(), member)).collect();
    // Nodes are rendered sequentially, so that the table indexes are deterministic.
    for node in inventory.list_nodes() {
        arena.reset();
        let Some(node) = errors.collect_errors(inventory.render_node(&arena, node)) else { continue };
        for class in &node.lineage.classes {
            class_paths.entry(class.name.as_str()).or_insert_with(|| get_entity_path(inventory, class));
        }
        if let Some(member) = members.get_mut(node.name) {
            for text in member.labels.iter_mut().chain(&mut member.taints) {
                if secrets.contains_k3s_secret(node.parameters, text) {
                    *text = MASK.to_owned();
                }
            }
        }
        for entity in node.lineage.iter_entities() {
            values.references.add_entity(entity, &inventory.settings.syntax);
        }
        let attachments = network_index.read_attachments(node.name, node.parameters);
        let attachments = attachments.map_err(|errors| errors.with_node(node.name));
        let mut attachments = errors.collect_errors(attachments).unwrap_or_default();
        mask_attachments(&arena, &secrets, node.parameters, &mut attachments);
        nodes.push(NodeData {
            name: node.name,
            path: get_entity_path(inventory, node.lineage.node),
            environment: python::format_value(node.environment).into_owned(),
            applications: node.applications,
            parameters: values.add_value(node.parameters),
            exports: values.add_value(node.exports),
            attachments,
        });
        errors.extend(node.warnings);
    }
    report.extend(errors);
    report.extend(inventory.get_address_manager().collect_address_errors());
    report.extend(inventory.collect_cluster_diagnostics());
    if report.has_errors() {
        return Err(Diagnostics::default());
    }
    let class_trees = inventory.build_class_trees(&inventory.list_nodes())?;
    let classes = collect_classes(inventory, &class_trees.groups, class_paths);
    let get_class_index = |name: &str| classes.get_index_of(name).expect("the class is in a class tree");
    let build_group = |group: NodeGroup<'a>| GroupData {
        nodes: group.nodes,
        steps: group.steps.iter().map(|step| (get_class_index(step.name), step.depth)).collect(),
        merge_order: group.merge_order.into_iter().map(get_class_index).collect(),
    };
    Ok(file::assemble_page(&PageData {
        name: inventory.settings.root.file_name().unwrap_or_default().display().to_string(),
        delimiter: &inventory.settings.syntax.delimiter,
        is_revealed: inventory.settings.review.reveal_secrets,
        nodes,
        groups: class_trees.groups.into_iter().map(build_group).collect(),
        classes: classes.into_values().collect(),
        networks,
        clusters,
        values,
    }))
}

/// Masks the device names and MACs in `attachments` if the `parameters` that they come from contain a secret.
fn mask_attachments<'v>(
    arena: &'v Bump,
    secrets: &Secrets,
    parameters: Value<'v>,
    attachments: &mut [Attachment],
) {
    let contains_secret = |key| {
        parameters.get_child(key).is_some_and(|item| secrets.mask_value(arena, [key], item) != item.value)
    };
    if !["_net", "_bonds"].into_iter().any(contains_secret) {
        return;
    }
    for attachment in attachments {
        attachment.mac = None;
        attachment.vlan = None;
        for device in &mut attachment.devices {
            device.name = MASK.to_owned();
        }
    }
}

fn get_entity_path(inventory: &LoadedInventory, entity: &Entity) -> Option<String> {
    let position = inventory.workspace.get_source_map().get_position(entity.origin)?;
    Some(format_source_path(&inventory.settings.root, Path::new(&position.file.path)))
}

/// Returns the classes that are used, unused or missing, in name order.
fn collect_classes<'a>(
    inventory: &LoadedInventory<'a>,
    groups: &[NodeGroup<'a>],
    used_paths: HashMap<&'a str, Option<String>>,
) -> IndexMap<&'a str, ClassData<'a>> {
    let create_class = |name, path| ClassData { name, path, missing: false, unused_includes: Vec::new() };
    let mut classes = IndexMap::new();
    for &IncludeStep { name, outcome, .. } in groups.iter().flat_map(|group| &group.steps) {
        if outcome == IncludeOutcome::Missing {
            classes.insert(name, ClassData { missing: true, ..create_class(name, None) });
        }
    }
    if let Ok(catalog) = inventory.loader.get_class_catalog(&inventory.settings.default_environment) {
        for (index, name) in
            catalog.iter_names().enumerate().filter(|(_, name)| !used_paths.contains_key(name))
        {
            let path = format_source_path(&inventory.settings.root, &catalog.get_full_path(index));
            // An unused class that cannot be loaded is no error; `check` reports it.
            let includes = catalog.load_entity(index).map_or(&[][..], |entity| entity.includes);
            let unused_includes =
                includes.iter().flat_map(|include| find_included(&catalog, include)).collect();
            classes.insert(name, ClassData { unused_includes, ..create_class(name, Some(path)) });
        }
    }
    classes.extend(used_paths.into_iter().map(|(name, path)| (name, create_class(name, path))));
    classes.sort_unstable_keys();
    classes
}

/// Returns the classes that `include` names. A name with a reference needs a node, and matches none.
fn find_included<'a>(catalog: &Catalog<'a>, include: &Include<'a>) -> Vec<&'a str> {
    let name = include.name.as_str();
    let wildcard_prefix = name.strip_suffix('*').filter(|prefix| prefix.ends_with('.'));
    let indexes = match (catalog.find_by_name(name), include.inside, wildcard_prefix) {
        (Some(index), _, _) => index..index + 1,
        (None, Some(inside), _) => return find_included(catalog, inside),
        (None, None, Some(prefix)) => catalog.find_by_prefix(prefix),
        (None, None, None) => 0..0,
    };
    catalog.get_entries()[indexes].iter().map(|entry| entry.name.as_str()).collect()
}
