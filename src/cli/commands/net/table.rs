//! Formats each network as a table of its address owners and free ranges.

use std::fmt::Write;

use crate::network::lock_file::quote_name;
use crate::network::view::{NetworkView, SubnetView};
use crate::network::{AddressRange, OwnerKind};

/// Returns a table for each subnet of `networks`.
pub fn format_tables(networks: &[NetworkView]) -> String {
    let tables = networks
        .iter()
        .flat_map(|network| network.subnets.iter().map(|subnet| format_table(network, subnet)));
    tables.collect::<Vec<_>>().join("\n")
}

/// One line of a subnet's table.
struct Row {
    range: AddressRange,
    state: &'static str,
    description: String,
}

/// Returns the assigned, reserved and free ranges of `subnet`, sorted by address.
fn collect_rows(subnet: &SubnetView) -> Vec<Row> {
    let mut rows = Vec::new();
    for assignment in &subnet.owners {
        let name = quote_name(assignment.owner.name);
        let (state, description) = match assignment.owner.kind {
            OwnerKind::Node => (assignment.state.as_str(), name.into_owned()),
            OwnerKind::Host => (assignment.state.as_str(), format!("{name} (host)")),
            OwnerKind::Held => ("held", name.into_owned()),
        };
        rows.push(Row { range: AddressRange::from_address(assignment.address), state, description });
    }
    let host_range = AddressRange::from_cidr_hosts(subnet.cidr);
    for reservation in &subnet.set_aside {
        if reservation.addresses.intersect_with(host_range).is_some() {
            let description = reservation.purpose.replace(char::is_control, " ");
            rows.push(Row { range: reservation.addresses, state: "aside", description });
        }
    }
    for &range in &subnet.free_ranges {
        rows.push(Row { range, state: "free", description: String::new() });
    }
    rows.sort_by_key(|row| row.range.first);
    rows
}

fn format_table(network: &NetworkView, subnet: &SubnetView) -> String {
    let rows = collect_rows(subnet);
    let width = rows.iter().map(|row| row.range.to_string().len()).max().unwrap_or(0);
    let vlan = network.vlan.map(|tag| format!(", VLAN {tag}")).unwrap_or_default();
    let per_value = network.per_value.map(|value| format!("[{}]", quote_name(value))).unwrap_or_default();
    let network_name = format!("{}{per_value}", quote_name(network.name));
    let map_name = quote_name(network.map);
    let mut text = format!("{network_name} in {map_name}: {}{vlan}, {} free\n", subnet.cidr, subnet.free);
    for Row { range, state, description } in rows {
        let line = format!("  {:width$}  {state:7}  {description}", range.to_string());
        let _ = writeln!(text, "{}", line.trim_end());
    }
    text
}
