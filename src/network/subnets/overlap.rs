//! Rejects subnets of one address space that overlap, whichever maps and lock files define them.

use super::{SubnetLock, UnexpandedMap};
use crate::diagnostic::{Code, Diagnostic};
use crate::network::AddressRange;
use crate::network::address_range::find_overlapping_pairs;

#[derive(Clone, Copy)]
struct MapSubnet<'a> {
    map_index: usize,
    map_name: &'a str,
    subnet: SubnetLock<'a>,
    is_locked: bool,
}

/// Adds each overlap among `maps`, which share an address space, to the errors of both maps.
pub(super) fn check_overlaps(maps: &mut [&mut UnexpandedMap]) {
    let mut subnets = Vec::new();
    for (map_index, UnexpandedMap { map, .. }) in maps.iter().map(|map| &**map).enumerate() {
        for network in &map.networks {
            subnets.extend(network.subnets.iter().map(|subnet| MapSubnet {
                map_index,
                map_name: map.name,
                subnet: network.to_subnet_lock(subnet),
                is_locked: subnet.lock_origin.is_some(),
            }));
        }
    }
    for (first, second) in find_overlapping_pairs(subnets, |item| AddressRange::from_cidr(item.subnet.cidr)) {
        let error = create_overlap_error(first, second, maps[0].map.address_space);
        if first.map_index != second.map_index {
            maps[first.map_index].map.subnet_problems.map_errors.push(error.clone());
        }
        maps[second.map_index].map.subnet_problems.map_errors.push(error);
        for item in [first, second] {
            maps[item.map_index].map.subnet_problems.contested_locks.push(item.subnet);
        }
    }
}

fn create_overlap_error(first: MapSubnet, second: MapSubnet, address_space: &str) -> Diagnostic {
    let [first_name, second_name] =
        [first, second].map(|item| format!("`{}` in `{}`", item.subnet.format_label(), item.map_name));
    let release_commands: Vec<_> = [first, second]
        .iter()
        .filter(|item| item.is_locked)
        .map(|item| item.subnet.format_release_command(item.map_name))
        .collect();
    let help = match release_commands.as_slice() {
        [] => format!(
            "both are in the address space `{address_space}`; change one `cidr`, or if the sites are not \
             connected, give each map its own `address_space`"
        ),
        [command] => format!("change the other `cidr`, or release the locked subnet with {command}"),
        commands => format!("release the subnet that is not in use yet: {}", commands.join(" or ")),
    };
    Diagnostic::new_error(
        Code::NetworkOverlap,
        format!("the networks {first_name} and {second_name} overlap"),
    )
    .with_label(second.subnet.origin, second.subnet.cidr.to_string())
    .with_label(first.subnet.origin, first.subnet.cidr.to_string())
    .with_help(help)
}
