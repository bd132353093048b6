//! Finds the state and the owner of an IP address.

use std::net::IpAddr;

use super::{LineUsage, SearchResults, find_lines};
use crate::analysis::format::{build_record, format_location};
use crate::diagnostic::Result;
use crate::inventory::LoadedInventory;
use crate::value::Value;

/// Returns the state of `address` in each network that contains it. If there is no such network,
/// returns the source lines that contain the address.
pub fn find_address<'a>(inventory: &LoadedInventory<'a>, address: IpAddr) -> Result<SearchResults<'a>> {
    let arena = inventory.workspace.get_arena();
    let to_value = |text: &str| Value::new_string(arena, text);
    let mut results = SearchResults::default();
    for network in inventory.get_address_manager().list_networks()? {
        let Some(subnet) = network.find_containing_subnet(address) else { continue };
        let assignment = subnet.find_owner(address);
        let excluded_range = subnet.find_excluded_range(address);
        let (state, description, origin) = if let Some(assignment) = assignment {
            let state = assignment.state.as_str();
            (
                state,
                format!("{} {} ({state})", assignment.owner.kind.as_str(), assignment.owner.name),
                assignment.origin,
            )
        } else if let Some(range) = excluded_range {
            ("set aside", range.purpose.clone(), range.origin)
        } else if subnet.free_ranges.iter().any(|range| range.contains_address(address)) {
            ("free", "free".to_owned(), subnet.origin)
        } else {
            ("unmanaged", "outside the range that is handed out".to_owned(), subnet.origin)
        };
        let location = format_location(inventory.workspace, origin);
        let owner = assignment.map(|assignment| &assignment.owner);
        let fields = [
            ("map", Some(to_value(network.map))),
            ("network", Some(to_value(network.name))),
            ("state", Some(to_value(state))),
            (owner.map_or("owner", |owner| owner.kind.as_str()), owner.map(|owner| to_value(owner.name))),
            ("purpose", excluded_range.map(|range| to_value(&range.purpose))),
            ("position", location.as_deref().map(to_value)),
        ];
        let columns =
            [format!("{} in map {}", network.name, network.map), description, location.unwrap_or_default()];
        results.add_match(&columns, build_record(arena, fields));
    }
    if results.data.is_empty() {
        return Ok(find_lines(inventory, None, LineUsage::Writes(address)));
    }
    Ok(results)
}
