//! Converts an Ansible inventory. Ansible itself reads it, so its parsers are not reimplemented.

mod groups;
mod json;
mod source;

use std::net::IpAddr;
use std::path::Path;

use bumpalo::Bump;
use indexmap::IndexMap;

use self::groups::GroupTree;
use self::json::VariableReader;
use self::source::{AnsibleSource, VARIABLE_DIRECTORIES};
use super::addresses::{AddressPlan, DEFAULT_SPACE, NamedNetwork, SourceAddress};
use super::comparison::{compare_nodes, create_difference_error, is_identical};
use super::entity::{ImportedEntity, Parameters, add_entity_files, check_node_name};
use crate::adapters::ansible::{AnsibleOptions, build_groups};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, format_count};
use crate::engine::settings::{self, Settings};
use crate::inventory::LoadedInventory;
use crate::scaffold::Scaffold;
use crate::value::Value;
use crate::value::workspace::Workspace;

const ADDRESS_KEY: &str = "ansible_host";
const NETWORK_NAME: &str = "lan";

/// Returns the inventory for the Ansible inventory at the absolute `path`, and a summary.
pub fn import_ansible(
    workspace: &Workspace,
    path: &Path,
    playbook_directory: Option<&Path>,
    named_networks: &[NamedNetwork],
) -> Result<(Scaffold, String)> {
    let source = source::read_source(path, playbook_directory)?;
    let arena = &Bump::new();
    let reader = VariableReader::new(arena, &source.files.texts);
    let tree = GroupTree::new(arena, &source, &reader);
    check_hosts(&tree, path)?;
    let mut scaffold = Scaffold { warnings: source.warnings.clone(), ..Scaffold::default() };
    if playbook_directory.is_none() {
        scaffold.warnings.extend(check_working_directory(path));
    }

    let read_host = |&host| (host, reader.read_variables(&source.listing["_meta"]["hostvars"][host]));
    let expected_nodes: IndexMap<&str, Parameters> = tree.host_groups.keys().map(read_host).collect();
    let mut nodes = build_nodes(&source, &tree, &expected_nodes, &mut scaffold.warnings);
    let mut classes = tree.build_classes();
    let mut plan = plan_addresses(arena, &expected_nodes, named_networks, &mut nodes)?;
    plan.hold_parameter_addresses(classes.iter().chain(&nodes));
    let network_classes = plan.list_member_classes(arena);
    let groups_setting = tree.build_setting(arena, &network_classes);
    classes.extend(network_classes);

    let settings = [("ansible_templates", Value::Bool(true)), ("ansible_groups", groups_setting)];
    scaffold.add_yaml_file(settings::FILE_NAME, "", Value::new_map(arena, settings));
    add_entity_files(arena, &mut scaffold, &classes, &nodes);
    plan.add_files(arena, &mut scaffold);
    add_encrypted_files(&mut scaffold, &source);
    let expected_nodes = expected_nodes.iter().map(|(&name, variables)| (name, variables));
    compare_nodes(workspace, &scaffold, expected_nodes, |inventory| compare_groups(inventory, &tree))?;
    let summary = format!(
        "{}Wrote {} and {}. Their variables and groups equal those of `ansible-inventory --list`.\n\
         That comparison covers today's hosts, not those that you add later.",
        plan.format_summary(),
        format_count(nodes.len(), "node", "nodes"),
        format_count(classes.len(), "class", "classes"),
    );
    Ok((scaffold, summary))
}

fn check_hosts(tree: &GroupTree, path: &Path) -> Result<()> {
    let mut errors = Diagnostics::default();
    if tree.host_groups.is_empty() {
        errors.push(Diagnostic::new_error(Code::NoInventory, format!("{} has no hosts", path.display())));
    }
    for &host in tree.host_groups.keys() {
        errors.collect_errors(check_node_name(host));
        // Ansible assigns a script's variables for such a host to the group.
        if let Some(index) = tree.groups.get_index_of(host)
            && tree.host_groups.iter().any(|(&other, groups)| groups.contains(&index) != (other == host))
        {
            let message = format!("`{host}` is both a host and a group that has other members");
            let help = "Ansible would give the host's variables to the group; rename one of them";
            errors.push(Diagnostic::new_error(Code::GroupClash, message).with_help(help));
        }
    }
    errors.check_errors()
}

/// Warns if the working directory has variable directories that are not those of the inventory at `path`.
fn check_working_directory(path: &Path) -> Option<Diagnostic> {
    let is_playbook_directory = |name: &&str| {
        let inventory_directory = source::get_base_directory(path).join(name).canonicalize().ok();
        Path::new(name).canonicalize().is_ok_and(|directory| Some(directory) != inventory_directory)
    };
    let name = VARIABLE_DIRECTORIES.into_iter().find(is_playbook_directory)?;
    let warning = Diagnostic::new_warning(Code::SkippedFile, format!("./{name} is not imported"));
    Some(
        warning.with_help(
            "if your playbooks use it, import again with `--playbook-dir .` to keep its precedence",
        ),
    )
}

/// Returns a node for each host, with its own variables and those whose value its classes do not produce.
fn build_nodes<'a>(
    source: &AnsibleSource,
    tree: &GroupTree<'a>,
    expected_nodes: &IndexMap<&'a str, Parameters<'a>>,
    warnings: &mut Diagnostics,
) -> Vec<ImportedEntity<'a>> {
    let mut nodes = Vec::new();
    let mut copy_counts = IndexMap::<&str, usize>::new();
    for (&host, variables) in expected_nodes {
        let classes = tree.list_classes(&tree.host_groups[host]);
        let mut node = ImportedEntity::new(host);
        node.classes = classes.iter().map(|class| class.name).collect();
        for (&key, &value) in variables {
            if source.export["_meta"]["hostvars"][host].get(key).is_none() {
                let inherited_value = classes.iter().rev().find_map(|class| class.parameters.get(key));
                if inherited_value.is_some_and(|&inherited_value| is_identical(inherited_value, value)) {
                    continue;
                }
                *copy_counts.entry(key).or_default() += 1;
            }
            node.parameters.insert(key, value);
        }
        nodes.push(node);
    }
    for (key, count) in copy_counts {
        let message = format!(
            "`{key}` is written into {}, because no single group has its effective value",
            format_count(count, "node", "nodes")
        );
        let help = "the usual cause is `hash_behaviour = merge`, or a playbook's `group_vars`";
        warnings.push(Diagnostic::new_warning(Code::BadStructure, message).with_help(help));
    }
    nodes
}

/// Locks the address that is each host's `ansible_host`, or else its name, and makes the variable refer to it.
fn plan_addresses<'a>(
    arena: &'a Bump,
    expected_nodes: &IndexMap<&'a str, Parameters<'a>>,
    named_networks: &[NamedNetwork],
    nodes: &mut [ImportedEntity<'a>],
) -> Result<AddressPlan<'a>> {
    let mut addresses = Vec::new();
    for (index, (&host, variables)) in expected_nodes.iter().enumerate() {
        let text = variables.get(ADDRESS_KEY).map_or(Some(host), |value| value.as_str());
        let Some(address) = text.and_then(|text| text.parse::<IpAddr>().ok()) else { continue };
        if !address.is_loopback() && !address.is_unspecified() {
            addresses.push(SourceAddress {
                space: DEFAULT_SPACE,
                network_name: NETWORK_NAME,
                address,
                prefix_length: None,
                node_index: Some(index),
                held_name: ADDRESS_KEY,
                origin: Origin::BUILT_IN,
            });
        }
    }
    let plan = AddressPlan::new(arena, &addresses, named_networks, nodes)?;
    for (source, network) in addresses.iter().zip(&plan.owner_networks) {
        if let (Some(index), Some(network)) = (source.node_index, network)
            && nodes[index].parameters.get(ADDRESS_KEY)
                == Some(&Value::new_string(arena, &source.address.to_string()))
        {
            let reference = Value::new_string(arena, &format!("${{_net:{network}:address}}"));
            nodes[index].references.insert(ADDRESS_KEY, reference);
        }
    }
    Ok(plan)
}

/// Copies each encrypted file to the same path beside the inventory script, where Ansible still reads it.
fn add_encrypted_files(scaffold: &mut Scaffold, source: &AnsibleSource) {
    for (path, content) in &source.files.encrypted {
        let path = path.to_string_lossy().into_owned();
        let message = format!("{path} is encrypted, so it is copied unchanged and not compared");
        let help = if path.starts_with("group_vars") {
            "every parameter now overrides a variable of the same name in it; check that no name is in both"
        } else {
            "its variables still override all others"
        };
        scaffold.warnings.push(Diagnostic::new_warning(Code::SkippedFile, message).with_help(help));
        scaffold.files.push((path, content.clone()));
    }
}

/// Fails with an error for each group whose hosts or children differ in the inventory script's output.
fn compare_groups(inventory: &LoadedInventory, tree: &GroupTree) -> Result<()> {
    let settings_file = Settings::read_settings_file(inventory.workspace, &inventory.settings.root)?;
    let mut errors = Diagnostics::default();
    for (name, group) in build_groups(inventory, &AnsibleOptions::from_fields(&settings_file)?)? {
        let hosts: Vec<_> = group.nodes.iter().map(|&node| inventory.get_node_name(node)).collect();
        let expected = tree.groups.get(name.as_str());
        if !expected.is_some_and(|expected| expected.hosts == hosts && expected.children == group.children) {
            errors.push(create_difference_error(&format!("the group `{name}`")));
        }
    }
    errors.check_errors()
}
