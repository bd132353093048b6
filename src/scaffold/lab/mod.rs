//! Generates a k3s inventory for a Pharos lab. The PDF contains passwords, so it is referenced, not copied.

mod disagreements;
mod duplicate_macs;
mod overrides;
mod selection;

use std::iter;
use std::path::{self, Path, PathBuf};

use bumpalo::Bump;
use indexmap::{IndexMap, IndexSet};

use self::duplicate_macs::NetworksByMachine;
use self::selection::is_connected;
use super::{DHCP_CLASS_PATH, MAP_PATH, Scaffold};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::network::lab::{Lab, LabNetwork, PLACEHOLDER_MAC};
use crate::network::{self, AddressAllocator, LockFile, NetworkMap};
use crate::value::workspace::Workspace;
use crate::value::{Value, reserved_keys};

/// The network on which the runner reaches nodes, and DHCP reserves their addresses.
const ADMIN_NETWORK: &str = "admin";
/// The class of every machine except the jumphost.
const MACHINE_CLASS: &str = "k3s";
/// The number of k3s servers. A lab with fewer machines gets one.
const SERVER_COUNT: usize = 3;
const MAP_COMMENT: &str = "\
# The networks come from the lab's IDF; `networks` here adds to them or overrides them.
# `classes` keeps the jumphost, and machines without the NIC, off a network. `false` drops one.
";

/// Returns the inventory to write into `directory`. `pdf` and `idf` must be absolute paths.
pub fn create_lab_scaffold(
    workspace: &Workspace,
    directory: &Path,
    pdf: &Path,
    idf: Option<&Path>,
) -> Result<Scaffold> {
    let mut lab = Lab::read_descriptors(workspace, pdf, idf)?;
    check_required_sections(&lab)?;
    check_machines(&lab)?;
    let mut warnings = disagreements::find_disagreements(&lab);
    let dropped_networks = selection::remove_unusable_networks(&mut lab, &mut warnings);
    let duplicate_macs = duplicate_macs::find_duplicate_macs(&lab, &mut warnings)?;
    let node_names: Vec<_> = lab.iter_machines_and_jumphost().map(|machine| machine.name).collect();
    let allocator = AddressAllocator::new(NetworkMap::from_lab(lab)?, Ok(LockFile::default()), || node_names);
    let lab = allocator.map.lab.as_ref().expect("`NetworkMap::from_lab` keeps its lab");

    let arena = &Bump::new();
    let mut map_entries = Vec::new();
    for (key, path) in [("pdf", Some(pdf)), ("idf", idf)] {
        if let Some(path) = path {
            let path = make_relative_to_maps(directory, path)?;
            map_entries.push((key, Value::new_string(arena, &path.to_string_lossy())));
        }
    }
    // The lab's files are not part of the inventory, so only `init` reports their warnings.
    let ignored_codes: IndexSet<_> =
        allocator.map.warnings.iter().map(|warning| warning.code.as_str()).collect();
    if !ignored_codes.is_empty() {
        map_entries.push(("ignore_warnings", Value::new_string_list(arena, ignored_codes)));
    }
    warnings.extend(allocator.map.warnings.clone());
    let overrides =
        overrides::build_network_overrides(arena, &allocator, lab, &dropped_networks, &mut warnings)?;
    map_entries.push(("networks", Value::new_map(arena, overrides)));

    let mut scaffold = Scaffold::new(arena, &[(reserved_keys::K3S, build_k3s_parameters(arena, lab))]);
    scaffold.warnings = warnings;
    scaffold.add_yaml_file(MAP_PATH, MAP_COMMENT, Value::new_map(arena, map_entries));
    scaffold.add_text_file(DHCP_CLASS_PATH, include_str!("../files/lab/dhcp.yml"));
    add_nodes(arena, &mut scaffold, lab, &duplicate_macs);
    Ok(scaffold)
}

/// Adds a node for each machine and for the jumphost, and the classes of partially connected networks.
fn add_nodes(arena: &Bump, scaffold: &mut Scaffold, lab: &Lab, duplicate_macs: &NetworksByMachine) {
    let mut partial_networks = IndexMap::new();
    for network in &lab.networks {
        let class = get_member_class(lab, network);
        if class != MACHINE_CLASS && partial_networks.insert(class.clone(), network).is_none() {
            scaffold.add_text_file(&format!("classes/{class}.yml"), "# The machines that have this NIC.\n");
        }
    }
    for (index, machine) in lab.machines.iter().enumerate() {
        let mut classes = match index {
            0 if lab.jumphost.is_none() => vec!["k3s.prime", "dhcp"],
            0 => vec!["k3s.prime"],
            1..SERVER_COUNT if lab.machines.len() >= SERVER_COUNT => vec!["k3s.server"],
            _ => vec!["k3s.agent"],
        };
        let connected_networks =
            partial_networks.iter().filter(|(_, network)| is_connected(machine, network));
        classes.extend(connected_networks.map(|(class, _)| class.as_str()));
        scaffold.add_node(
            arena,
            machine.name,
            &classes,
            &build_node_parameters(arena, machine.name, duplicate_macs),
        );
    }
    match &lab.jumphost {
        // It gets no netplan file: the descriptors do not describe its uplink, which that file would remove.
        Some(jumphost) => scaffold.add_node(
            arena,
            jumphost.name,
            &["dhcp"],
            &build_node_parameters(arena, jumphost.name, duplicate_macs),
        ),
        None => {
            let message =
                "the PDF has no `jumphost`, so the first machine serves DHCP; set its address manually";
            let warning = Diagnostic::new_warning(Code::BadLab, message);
            scaffold.warnings.push(warning.with_origin(lab.machines[0].origin));
        }
    }
}

/// Returns `_lab:machine`, so that the node can be renamed, and an override for each duplicate MAC address.
fn build_node_parameters<'b>(
    arena: &'b Bump,
    machine: &'b str,
    duplicate_macs: &NetworksByMachine<'b>,
) -> Vec<(&'b str, Value<'b>)> {
    let mut parameters =
        vec![(reserved_keys::LAB, Value::new_map(arena, [("machine", Value::String(machine))]))];
    if let Some(networks) = duplicate_macs.get(machine) {
        let unknown_mac = Value::new_map(arena, [("mac", Value::String(PLACEHOLDER_MAC))]);
        let overrides = networks.iter().map(|&network| (network, unknown_mac));
        parameters.push((reserved_keys::NET, Value::new_map(arena, overrides)));
    }
    parameters
}

/// Returns the class that selects the machines of `network`. Unlike a node name, it survives a rename.
fn get_member_class(lab: &Lab, network: &LabNetwork) -> String {
    if lab.machines.iter().all(|machine| is_connected(machine, network)) {
        return MACHINE_CLASS.to_owned();
    }
    // Networks on the same NIC have the same machines.
    format!("nic{}", network.nic.map_or(0, |nic| nic.value))
}

fn check_required_sections(lab: &Lab) -> Result<()> {
    if lab.networks.iter().any(|network| network.name == ADMIN_NETWORK) {
        return Ok(());
    }
    let message =
        format!("the IDF lacks `idf.net_config.{ADMIN_NETWORK}`, the network on which nodes are reached");
    let mut error = Diagnostic::new_error(Code::MissingKey, message);
    if let Some(first_network) = lab.networks.first() {
        error = error.with_origin(first_network.origin);
    }
    Err(error.into())
}

/// Requires at least one machine, and a valid host name and an admin interface for each.
fn check_machines(lab: &Lab) -> Result<()> {
    let mut errors = Diagnostics::default();
    if lab.machines.is_empty() {
        let message = format!("{} lists no machine in `nodes`", lab.pdf.display());
        errors.push(Diagnostic::new_error(Code::BadLab, message));
    }
    for machine in lab.iter_machines_and_jumphost().filter(|machine| !is_host_name(machine.name)) {
        let message = "invalid machine name: expected a host name of letters, digits, `-` and `.`";
        errors.push(Diagnostic::new_error(Code::BadLab, message).with_origin(machine.origin));
    }
    let admin_network = lab.networks.iter().find(|network| network.name == ADMIN_NETWORK);
    for machine in &lab.machines {
        if let Some(network) = admin_network
            && !is_connected(machine, network)
        {
            let message = format!(
                "the `{ADMIN_NETWORK}` interface of `{}` has neither a name nor a MAC address",
                machine.name
            );
            let help = format!(
                "`idf.net_config.{ADMIN_NETWORK}.interface` is an index into the machine's `interfaces`, \
                 in the PDF and in `idf.fuel.network.node`"
            );
            let error = Diagnostic::new_error(Code::MissingKey, message);
            errors.push(error.with_origin(network.origin).with_origin(machine.origin).with_help(help));
        }
    }
    errors.check_errors()
}

fn is_host_name(name: &str) -> bool {
    name.starts_with(|character: char| character.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "-.".contains(character))
}

/// Returns `_k3s`. The cluster runs on `mgmt` if that connects all machines, and else on `admin`.
fn build_k3s_parameters<'b>(arena: &'b Bump, lab: &Lab<'b>) -> Value<'b> {
    let is_common = |network: &LabNetwork| lab.machines.iter().all(|machine| is_connected(machine, network));
    let mgmt_network = lab.networks.iter().find(|network| network.name == "mgmt" && is_common(network));
    let cluster_network = mgmt_network.map_or(ADMIN_NETWORK, |network| network.name);
    Value::new_map(
        arena,
        [("network", Value::String(cluster_network)), ("connect_network", Value::String(ADMIN_NETWORK))],
    )
}

/// Returns `file` relative to the `net_maps/` of `directory`, so that both checkouts can move
/// together. Returns it unchanged if their only common ancestor is `/`.
fn make_relative_to_maps(directory: &Path, file: &Path) -> Result<PathBuf> {
    let absolute_directory =
        path::absolute(directory).map_err(|error| Diagnostic::from_io_error("open", directory, error))?;
    let maps_path = absolute_directory.join(network::MAPS_DIRECTORY_NAME);
    // `..` is resolved after symbolic links, so canonicalize the prefix that already exists.
    let canonical_path = maps_path.ancestors().find_map(|ancestor| {
        Some(ancestor.canonicalize().ok()?.join(maps_path.strip_prefix(ancestor).ok()?))
    });
    if let Some(maps_path) = canonical_path
        && maps_path.iter().all(|component| component != "..")
    {
        for (depth, ancestor) in maps_path.ancestors().enumerate() {
            if ancestor.parent().is_some()
                && let Ok(suffix) = file.strip_prefix(ancestor)
            {
                return Ok(iter::repeat_n(Path::new(".."), depth).chain([suffix]).collect());
            }
        }
    }
    Ok(file.to_owned())
}
