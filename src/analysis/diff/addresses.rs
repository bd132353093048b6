//! Converts the address plan into a dict that is keyed by address, so that a diff lists single addresses.

use bumpalo::Bump;
use indexmap::IndexMap;

use crate::diagnostic::{Origin, Result};
use crate::inventory::LoadedInventory;
use crate::network::view::{AssignmentState, NetworkView};
use crate::value::{Entry, Key, List, LocatedValue, Value};

/// The fields of a subnet that are listed separately or are derived from other fields.
const OMITTED_FIELDS: [&str; 4] = ["owners", "set_aside", "free", "free_ranges"];

/// Returns the definition of each network and the owner of each address, by map and network name.
pub fn build_address_plan<'v>(arena: &'v Bump, inventory: &LoadedInventory) -> Result<Value<'v>> {
    let mut networks_by_map = IndexMap::<&str, Vec<Entry>>::new();
    for network in inventory.get_address_manager().list_networks()? {
        let entry = create_entry(arena, network.name, build_network_value(arena, &network), network.origin);
        networks_by_map.entry(network.map).or_default().push(entry);
    }
    let map_entries = networks_by_map.into_iter().map(|(name, networks)| {
        create_entry(arena, name, Value::from_entries(arena, networks), Origin::BUILT_IN)
    });
    Ok(Value::from_entries(arena, map_entries))
}

fn build_network_value<'v>(arena: &'v Bump, network: &NetworkView) -> Value<'v> {
    let vlan = Value::from_serialize(arena, &network.vlan);
    let mut entries = vec![create_entry(arena, "vlan", vlan, network.origin)];
    for (subnet, key_suffix) in network.subnets.iter().zip(["", "6"]) {
        for field in Value::from_serialize(arena, subnet).as_entries() {
            let name = field.key.as_str();
            if !OMITTED_FIELDS.contains(&name) {
                let value = set_member_origins(arena, field.value, subnet.origin);
                entries.push(create_entry(arena, &[name, key_suffix].concat(), value, subnet.origin));
            }
        }
        for assignment in &subnet.owners {
            let note = if assignment.state == AssignmentState::Stale { " (stale)" } else { "" };
            let owner = format!("{} {}{note}", assignment.owner.kind.as_str(), assignment.owner.name);
            let owner = Value::new_string(arena, &owner);
            entries.push(create_entry(arena, &assignment.address.to_string(), owner, assignment.origin));
        }
    }
    Value::from_entries(arena, entries)
}

/// Gives `origin` to the members of a serialized dict or list, which have none.
fn set_member_origins<'v>(arena: &'v Bump, value: Value<'v>, origin: Origin) -> Value<'v> {
    match value {
        Value::Map(map) => {
            Value::from_entries(arena, map.entries.iter().map(|entry| Entry { origin, ..*entry }))
        }
        Value::List(list) => {
            let items = list.items.iter().map(|item| LocatedValue { origin, ..*item });
            Value::List(List::new(arena, arena.alloc_slice_fill_iter(items)))
        }
        scalar => scalar,
    }
}

fn create_entry<'v>(arena: &'v Bump, name: &str, value: Value<'v>, origin: Origin) -> Entry<'v> {
    Entry { key: Key::new(arena, arena.alloc_str(name)), value, origin }
}
