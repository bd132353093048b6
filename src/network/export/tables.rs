//! The addresses as rows: by network, and by node.

use std::net::IpAddr;

use serde::Serialize;

use super::topology::TopologyNode;
use super::{format_cell, format_csv};
use crate::network::lock_file::quote_name;
use crate::network::view::{AssignmentState, NetworkView};

/// One address of one node, or a membership without an address.
#[derive(Serialize)]
pub struct NodeRow<'r> {
    node: &'r str,
    map: &'r str,
    network: &'r str,
    per_value: Option<&'r str>,
    address: Option<IpAddr>,
    prefix: Option<u8>,
    device: Option<&'r str>,
    vlan: Option<u16>,
    mac: Option<&'r str>,
    state: Option<AssignmentState>,
}

/// Returns a row for each address of `nodes`, whose attachments refer to `networks`.
pub fn list_node_rows<'r>(networks: &'r [NetworkView], nodes: &'r [TopologyNode]) -> Vec<NodeRow<'r>> {
    let mut rows = Vec::new();
    for node in nodes {
        for attachment in &node.attachments {
            let network = &networks[attachment.network];
            for index in 0..attachment.addresses.len().max(1) {
                let (address, state) = attachment.addresses.get(index).copied().unzip();
                rows.push(NodeRow {
                    node: node.name,
                    map: network.map,
                    network: network.name,
                    per_value: network.per_value,
                    address: address.map(|address| address.addr()),
                    prefix: address.map(|address| address.prefix_len()),
                    device: attachment.get_device_name(),
                    vlan: attachment.vlan,
                    mac: attachment.mac.as_deref(),
                    state,
                });
            }
        }
    }
    rows
}

/// Formats `rows` as aligned columns below a header, with `-` for a missing value.
pub fn format_node_table(rows: &[NodeRow]) -> String {
    let format_name = |name: &str| quote_name(name).into_owned();
    let format_cells = |row: &NodeRow| {
        let per_value = row.per_value.map(|value| format!("[{}]", quote_name(value)));
        let cells = [
            Some(format_name(row.node)),
            Some(format_name(row.network) + &per_value.unwrap_or_default()),
            row.address.zip(row.prefix).map(|(address, prefix)| format!("{address}/{prefix}")),
            row.device.map(format_name),
            row.vlan.map(|tag| tag.to_string()),
            row.mac.map(|mac| mac.replace(char::is_control, " ")),
            row.state.map(|state| state.as_str().to_owned()),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    };
    let header = ["NODE", "NETWORK", "ADDRESS", "DEVICE", "VLAN", "MAC", "STATE"].map(str::to_owned);
    let lines: Vec<_> = std::iter::once(header).chain(rows.iter().map(format_cells)).collect();
    let get_width =
        |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(get_width).collect();
    let mut text = String::new();
    for cells in &lines {
        let padded: Vec<_> =
            cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        text.push_str(padded.join("  ").trim_end());
        text.push('\n');
    }
    text
}

pub fn format_node_csv(rows: &[NodeRow]) -> Vec<u8> {
    let header =
        ["node", "map", "network", "per_value", "address", "prefix", "device", "vlan", "mac", "state"];
    let format_cells = |row: &NodeRow| {
        [
            row.node.to_owned(),
            row.map.to_owned(),
            row.network.to_owned(),
            format_cell(row.per_value),
            format_cell(row.address),
            format_cell(row.prefix),
            format_cell(row.device),
            format_cell(row.vlan),
            format_cell(row.mac),
            format_cell(row.state.map(AssignmentState::as_str)),
        ]
    };
    format_csv(header, rows.iter().map(format_cells))
}

/// Formats a row for each address of `networks` that has an owner.
pub fn format_address_csv(networks: &[NetworkView]) -> Vec<u8> {
    let header =
        ["address", "owner", "kind", "state", "map", "network", "per_value", "cidr", "vlan", "address_space"];
    let mut rows = Vec::new();
    for network in networks {
        for subnet in &network.subnets {
            for entry in &subnet.owners {
                rows.push([
                    entry.address.to_string(),
                    entry.owner.name.to_owned(),
                    entry.owner.kind.as_str().to_owned(),
                    entry.state.as_str().to_owned(),
                    network.map.to_owned(),
                    network.name.to_owned(),
                    format_cell(network.per_value),
                    subnet.cidr.to_string(),
                    format_cell(network.vlan),
                    network.address_space.to_owned(),
                ]);
            }
        }
    }
    format_csv(header, rows)
}
