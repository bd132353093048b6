//! Reads NetBox's export of IP addresses, which has a row for each address.

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use super::columns::find_column;
use super::table::{Row, Table};
use super::{TableContent, parse_address};
use crate::diagnostic::Result;
use crate::scaffold::import::addresses::{DEFAULT_SPACE, SourceAddress};
use crate::scaffold::import::entity::{
    ImportedEntity, check_node_name, create_name_segment, create_unique_name,
};

/// The headers of the table export, and those of the bulk import format.
const ADDRESS_HEADERS: [&str; 2] = ["ip_address", "address"];
const OWNER_HEADERS: [&str; 4] = ["parent", "device_vm", "device", "virtual_machine"];

pub fn is_netbox_header(header: &[&str]) -> bool {
    let has_column = |title: &&str| find_column(header, title).is_some();
    ADDRESS_HEADERS.iter().any(has_column) && ["vrf", "status"].iter().all(has_column)
}

/// Returns a node for each device or virtual machine. Each VRF is an address space.
pub fn read_addresses<'a>(arena: &'a Bump, table: &Table<'a>) -> Result<TableContent<'a>> {
    let find_columns = |titles: &[&str]| -> Vec<_> {
        titles.iter().filter_map(|title| find_column(&table.header.cells, title)).collect()
    };
    let [address_columns, owner_columns] = [find_columns(&ADDRESS_HEADERS), find_columns(&OWNER_HEADERS)];
    let [vrf_columns, interface_columns, dns_columns] =
        ["vrf", "interface", "dns_name"].map(|title| find_columns(&[title]));
    if owner_columns.is_empty() {
        let error = table.header.create_error("the NetBox export has no column `Parent`");
        return Err(error.with_help("export `All Data`, not `Current View`").into());
    }
    let mut content = TableContent::default();
    let mut node_indexes = HashMap::default();
    let mut spaces = HashMap::default();
    let mut space_names = HashSet::from_iter([DEFAULT_SPACE.to_owned()]);
    for row in &table.rows {
        let (address, prefix_length) =
            parse_address(row, find_cell(row, &address_columns).unwrap_or_default())?;
        let mut node_index = None;
        if let Some(name) = find_cell(row, &owner_columns) {
            check_node_name(name).map_err(|error| error.with_origin(row.origin))?;
            node_index = Some(*node_indexes.entry(name).or_insert_with(|| {
                content.nodes.push(ImportedEntity::new(name));
                content.nodes.len() - 1
            }));
        }
        let space =
            find_cell(row, &vrf_columns).filter(|&vrf| vrf != "Global").map_or(DEFAULT_SPACE, |vrf| {
                *spaces
                    .entry(vrf)
                    .or_insert_with(|| create_unique_name(arena, create_name_segment(vrf), &mut space_names))
            });
        content.links.push(find_cell(row, &interface_columns).map(|interface| ("interface", interface)));
        content.addresses.push(SourceAddress {
            space,
            network_name: if space == DEFAULT_SPACE { "lan" } else { space },
            address,
            prefix_length,
            node_index,
            held_name: find_cell(row, &dns_columns).or(find_cell(row, &owner_columns)).unwrap_or("netbox"),
            origin: row.origin,
        });
    }
    if content.nodes.is_empty() {
        return Err(table
            .header
            .create_error("no address is assigned to a device or virtual machine")
            .into());
    }
    Ok(content)
}

/// Returns the first value of `row` in `columns`. NetBox's tables show a missing value as a dash.
fn find_cell<'a>(row: &Row<'a>, columns: &[usize]) -> Option<&'a str> {
    columns.iter().map(|&index| row.cells[index]).find(|cell| !matches!(*cell, "" | "—"))
}
