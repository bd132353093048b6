//! Converts a table of nodes, or NetBox's export of IP addresses.

mod columns;
mod netbox;
mod nodes;
mod table;

use std::cmp::Reverse;
use std::net::IpAddr;
use std::path::Path;

use bumpalo::Bump;
use indexmap::IndexMap;
use ipnet::IpNet;

pub use self::columns::ColumnOptions;
use self::columns::{Column, ColumnKind};
use self::table::{Row, Table};
use super::addresses::{AddressPlan, NamedNetwork, SourceAddress};
use super::comparison::compare_nodes;
use super::entity::{ImportedEntity, add_entity_files};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, format_count};
use crate::engine::settings;
use crate::scaffold::Scaffold;
use crate::value::workspace::Workspace;
use crate::value::{Value, reserved_keys};

/// The parameter that lists the addresses which a node cannot own.
const ADDITIONAL_ADDRESSES_KEY: &str = "additional_addresses";

#[derive(Default)]
struct TableContent<'a> {
    nodes: Vec<ImportedEntity<'a>>,
    addresses: Vec<SourceAddress<'a>>,
    /// For each of `addresses`, a key of `_net:<network>` and its value.
    links: Vec<Option<(&'a str, &'a str)>>,
    warnings: Diagnostics,
}

/// Returns the inventory for the CSV file at `path`, and a summary.
pub fn import_csv(
    workspace: &Workspace,
    path: &Path,
    options: &ColumnOptions,
    named_networks: &[NamedNetwork],
) -> Result<(Scaffold, String)> {
    let arena = &Bump::new();
    let file = workspace.read_file_or_pipe(path)?;
    let is_netbox_header = |header: &[&str]| !options.has_flags() && netbox::is_netbox_header(header);
    let is_header = |header: &[&str]| is_netbox_header(header) || options.find_name_column(header).is_some();
    let table = Table::parse_file(arena, &file, is_header)?;
    let columns;
    let (mut content, column_summary) = if is_netbox_header(&table.header.cells) {
        (netbox::read_addresses(arena, &table)?, "Read NetBox's export of IP addresses\n".to_owned())
    } else {
        columns = options.map_columns(&table.header)?;
        (nodes::read_nodes(arena, &table, &columns)?, format_columns(&table.header, &columns))
    };
    let mut expected_nodes: Vec<_> =
        content.nodes.iter().map(|node| (node.name, node.parameters.clone())).collect();
    let mut classes = extract_classes(&mut content.nodes);
    let mut plan = AddressPlan::new(arena, &content.addresses, named_networks, &mut content.nodes)?;
    plan.hold_parameter_addresses(classes.iter().chain(&content.nodes));
    let network_classes = plan.list_member_classes(arena);
    classes.extend(network_classes);

    add_link_parameters(arena, &mut content, &plan);
    for (index, addresses) in collect_additional_addresses(arena, &mut content, &plan) {
        let addresses = Value::new_list(arena, addresses);
        content.nodes[index].parameters.insert(ADDITIONAL_ADDRESSES_KEY, addresses);
        // A column of the same name is reported as a difference.
        expected_nodes[index].1.entry(ADDITIONAL_ADDRESSES_KEY).or_insert(addresses);
    }

    let mut scaffold = Scaffold { warnings: content.warnings, ..Scaffold::default() };
    scaffold
        .add_text_file(settings::FILE_NAME, "# The settings of reclassify. All have their default value.\n");
    add_entity_files(arena, &mut scaffold, &classes, &content.nodes);
    plan.add_files(arena, &mut scaffold);
    compare_nodes(
        workspace,
        &scaffold,
        expected_nodes.iter().map(|(name, parameters)| (*name, parameters)),
        |_| Ok(()),
    )?;
    let summary = format!(
        "{column_summary}{}Wrote {} and {}.",
        plan.format_summary(),
        format_count(content.nodes.len(), "node", "nodes"),
        format_count(classes.len(), "class", "classes"),
    );
    Ok((scaffold, summary))
}

fn format_columns(header: &Row, columns: &[Column]) -> String {
    let format_column = |(title, Column { kind, key }): (&&str, &Column)| match kind {
        ColumnKind::Name | ColumnKind::Ignored => format!("Column {title:?}: {kind}\n"),
        _ => format!("Column {title:?}: {kind} ({key})\n"),
    };
    header.cells.iter().zip(columns).map(format_column).collect()
}

/// Returns the classes of `nodes`. A parameter moves into the largest class whose members, at least two,
/// all have the same value.
fn extract_classes<'a>(nodes: &mut [ImportedEntity<'a>]) -> Vec<ImportedEntity<'a>> {
    let mut members_by_class = IndexMap::<&str, Vec<usize>>::new();
    for (index, node) in nodes.iter().enumerate() {
        for &class in &node.classes {
            members_by_class.entry(class).or_default().push(index);
        }
    }
    members_by_class.sort_by_key(|_, members| Reverse(members.len()));
    let mut classes = Vec::new();
    for (name, members) in members_by_class {
        let mut class = ImportedEntity::new(name);
        if members.len() > 1 {
            class.parameters = nodes[members[0]].parameters.clone();
            class.parameters.retain(|key, value| {
                members.iter().all(|&index| nodes[index].parameters.get(key) == Some(value))
            });
            for &index in &members {
                nodes[index].parameters.retain(|key, _| !class.parameters.contains_key(key));
            }
        }
        classes.push(class);
    }
    classes
}

/// Sets `_net:<network>:mac` or `interface` in each node.
fn add_link_parameters<'a>(arena: &'a Bump, content: &mut TableContent<'a>, plan: &AddressPlan<'a>) {
    let mut links_by_node = IndexMap::<usize, Vec<_>>::new();
    for ((source, link), network) in content.addresses.iter().zip(&content.links).zip(&plan.owner_networks) {
        if let (Some(index), Some(network), Some((key, value))) = (source.node_index, *network, *link) {
            let link = Value::new_map(arena, [(key, Value::String(value))]);
            links_by_node.entry(index).or_default().push((network, link));
        }
    }
    for (index, links) in links_by_node {
        content.nodes[index].parameters.insert(reserved_keys::NET, Value::new_map(arena, links));
    }
}

/// Returns the addresses that each node has in the table but cannot own, by node index, and warns of each.
fn collect_additional_addresses<'a>(
    arena: &'a Bump,
    content: &mut TableContent<'a>,
    plan: &AddressPlan<'a>,
) -> IndexMap<usize, Vec<Value<'a>>> {
    let mut addresses_by_node = IndexMap::<usize, Vec<_>>::new();
    for ((source, link), network) in content.addresses.iter().zip(&content.links).zip(&plan.owner_networks) {
        let (Some(index), None) = (source.node_index, network) else { continue };
        let mut entries = vec![("address", Value::new_string(arena, &source.address.to_string()))];
        entries.extend(link.map(|(key, value)| (key, Value::String(value))));
        addresses_by_node.entry(index).or_default().push(Value::new_map(arena, entries));
        let message =
            format!("{} is held, and listed in the node's `{ADDITIONAL_ADDRESSES_KEY}`", source.address);
        let help = "a node owns one address in each network, and shares it with no other node";
        let warning = Diagnostic::new_warning(Code::NotAdopted, message);
        content.warnings.push(warning.with_origin(source.origin).with_help(help));
    }
    addresses_by_node
}

/// Parses an address of `row`, with an optional prefix length.
fn parse_address(row: &Row, text: &str) -> Result<(IpAddr, Option<u8>), Diagnostic> {
    let (address, _) = text.split_once('/').unwrap_or((text, ""));
    let prefix_length = text.parse::<IpNet>().ok().map(|cidr| cidr.prefix_len());
    let address = address.parse().ok().filter(|_| prefix_length.is_some() || !text.contains('/'));
    address.map(|address| (address, prefix_length)).ok_or_else(|| {
        Diagnostic::new_error(Code::BadAddress, format!("`{text}` is not an IP address"))
            .with_origin(row.origin)
            .with_help("correct or clear the cell; if the column has no addresses, use `--parameter COLUMN`")
    })
}
