//! Finds changes of a node's addresses, devices and default routes, which can disconnect it.

use std::net::IpAddr;

use super::differ::Differ;
use super::unsafe_changes::UnsafeChange;
use crate::diagnostic::Origin;
use crate::network::links::routes::Route;
use crate::network::links::{AttachedSubnet, Attachment, NodeLinks};
use crate::value::{Spanned, Value, reserved_keys};

const PROCEDURE: &str =
    "The node may become unreachable. Apply this from its console, or over another network.";

/// An added network, address or default route is safe.
pub(super) fn find_link_changes(
    differ: &Differ,
    old_parameters: Value,
    new_parameters: Value,
) -> Vec<UnsafeChange> {
    let [Ok(old_links), Ok(new_links)] = [old_parameters, new_parameters].map(NodeLinks::from_parameters)
    else {
        return Vec::new();
    };
    let mut changes = Vec::new();
    let mut add_change = |kind, message, old_origin, new_origin| {
        let position = differ.format_position(old_origin, new_origin);
        changes.push(UnsafeChange { kind, message, procedure: PROCEDURE, position });
    };
    for old in old_links.attachments.iter().filter(|attachment| attachment.has_host_address()) {
        match find_attachment_with_addresses(&new_links, old) {
            None => {
                let message = format!("the address on `{}` changes or is removed", old.name);
                let [old_origin, new_origin] = [old_parameters, new_parameters]
                    .map(|parameters| get_address_origin(parameters, old.name));
                add_change("address", message, old_origin, new_origin);
            }
            Some(new) => {
                if let Some([old_origin, new_origin]) = find_device_change(old, new) {
                    add_change(
                        "device",
                        format!("the device on `{}` changes", new.name),
                        old_origin,
                        new_origin,
                    );
                }
            }
        }
    }
    let new_routes = list_default_routes(&new_links);
    for old in list_default_routes(&old_links) {
        if !new_routes.iter().any(|new| new.via == old.via) {
            let family = if old.via.is_ipv4() { "IPv4" } else { "IPv6" };
            let new_route = new_routes.iter().find(|new| new.to == old.to);
            let message = format!("the {family} default route changes or is removed");
            add_change(
                "default_route",
                message,
                old.origin,
                new_route.map_or(Origin::BUILT_IN, |new| new.origin),
            );
        }
    }
    changes
}

/// Returns the attachment of `links` that has every address of `old`. Its network may have been renamed.
fn find_attachment_with_addresses<'l, 'n>(
    links: &'l NodeLinks<'n>,
    old: &Attachment,
) -> Option<&'l Attachment<'n>> {
    let list_addresses = |subnets: &[AttachedSubnet]| -> Vec<IpAddr> {
        subnets.iter().filter_map(|subnet| subnet.address).collect()
    };
    let old_addresses = list_addresses(&old.subnets);
    links.attachments.iter().filter(|attachment| attachment.has_host_address()).find(|attachment| {
        let addresses = list_addresses(&attachment.subnets);
        old_addresses.iter().all(|address| addresses.contains(address))
    })
}

fn get_address_origin(parameters: Value, network: &str) -> Origin {
    let network = parameters.get_member(reserved_keys::NET).and_then(|networks| networks.get_member(network));
    network
        .and_then(|network| network.get_child("address"))
        .map_or(Origin::BUILT_IN, |address| address.origin)
}

/// Returns the old and new origin of the first setting that moves the address to another device.
fn find_device_change(old: &Attachment, new: &Attachment) -> Option<[Origin; 2]> {
    // Without these keys, the inventory did not configure a device.
    if old.device.is_none() && old.mac.is_none() {
        return None;
    }
    let is_matched_by_mac = old.interface.is_none() && new.interface.is_none();
    compare_setting(&old.interface, &new.interface)
        .or_else(|| compare_setting(&old.vlan, &new.vlan))
        .or_else(|| compare_setting(&old.bridge, &new.bridge))
        .or_else(|| compare_setting(&old.device, &new.device))
        .or_else(|| compare_setting(&old.mac, &new.mac).filter(|_| is_matched_by_mac))
}

/// Returns the old and new origin if the values differ.
fn compare_setting<T: PartialEq>(old: &Option<Spanned<T>>, new: &Option<Spanned<T>>) -> Option<[Origin; 2]> {
    let is_changed = old.as_ref().map(|old| &old.value) != new.as_ref().map(|new| &new.value);
    is_changed.then(|| {
        [old, new].map(|setting| setting.as_ref().map_or(Origin::BUILT_IN, |setting| setting.origin))
    })
}

fn list_default_routes(links: &NodeLinks) -> Vec<Route> {
    // A route to a named network is never a default route, so names need not be resolved.
    let routes = links.resolve_routes(|_, _| Ok(Vec::new())).unwrap_or_default();
    routes.into_iter().flatten().filter(|route| route.to.prefix_len() == 0).collect()
}
