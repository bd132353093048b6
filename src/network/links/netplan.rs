//! The `netplan` generator: writes a node's links as a netplan file.

use bumpalo::Bump;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

use super::mtu::DEFAULT_MTU;
use super::routes::{Route, is_on_link};
use super::{Attachment, Device, DeviceKind, NodeLinks};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::value::encode::Encoder;
use crate::value::{DictField, Field, Value};

/// The example runner and the Salt state recognize a node's complete configuration by this line.
const HEADER: &str = "# Written by reclassify from the network maps.\n";
const ETHERNETS: &str = "ethernets";
/// The keys of `network` that contain device definitions.
const DEVICE_SECTIONS: &[&str] = &[
    ETHERNETS,
    "bonds",
    "vlans",
    "bridges",
    "wifis",
    "modems",
    "tunnels",
    "vrfs",
    "dummy-devices",
    "virtual-ethernets",
    "nm-devices",
];
const GLOBAL_KEYS: &[&str] = &["version", "renderer", "openvswitch"];
/// Without link monitoring, a bond keeps sending on a failed member.
const MII_MONITOR_MILLISECONDS: u32 = 100;

/// Returns the netplan file for `links`. `routes` has the routes of each of its attachments.
pub fn generate_netplan(links: &NodeLinks, routes: &[Vec<Route>], options: &DictField) -> Result<String> {
    options.reject_unknown_keys(&["extra"])?;
    let extra = options.read_optional("extra", Field::read_dict)?;
    if let Some(extra) = &extra {
        extra.reject_unknown_keys(&[DEVICE_SECTIONS, GLOBAL_KEYS].concat())?;
    }
    check_networks_have_devices(links)?;
    let mut network = json!({"version": 2});
    let mut devices: Vec<_> = links.devices.iter().collect();
    devices.sort_by_key(|(_, device)| DEVICE_SECTIONS.iter().position(|name| *name == get_section(device)));
    for (name, device) in devices {
        let section = select_section(name, device, extra.as_ref())?;
        network[section][name] = build_device(device, links, routes);
    }
    let arena = Bump::new();
    let mut network = Value::from_serialize(&arena, &network);
    if let Some(extra) = extra {
        network = merge_values(&arena, network, extra.as_field().value);
    }
    let document = Encoder::Yaml.to_bytes(Value::new_map(&arena, [("network", network)]).reveal_secrets());
    Ok([HEADER, &String::from_utf8_lossy(&document)].concat())
}

fn check_networks_have_devices(links: &NodeLinks) -> Result<()> {
    let mut has_device = vec![false; links.attachments.len()];
    for &index in links.devices.values().flat_map(|device| &device.attachment_indexes) {
        has_device[index] = true;
    }
    let mut errors = Diagnostics::default();
    for (attachment, has_device) in links.attachments.iter().zip(has_device) {
        if !has_device && attachment.has_host_address() {
            let message = format!("netplan needs the `interface` or `mac` of `{}`", attachment.name);
            let help = format!(
                "set it in the map or under `_net:{}`; for a network of BMCs, set `bmc: true` in the map",
                attachment.name
            );
            errors.push(
                Diagnostic::new_error(Code::BadLink, message).with_origin(attachment.origin).with_help(help),
            );
        }
    }
    errors.check_errors()
}

fn get_section(device: &Device) -> &'static str {
    match device.kind {
        DeviceKind::Ethernet { .. } => ETHERNETS,
        DeviceKind::Bond(_) => "bonds",
        DeviceKind::Vlan(_) => "vlans",
        DeviceKind::Bridge => "bridges",
    }
}

/// Returns the section of the device `name`. An interface is an Ethernet device only by default,
/// so `extra` may define it as another kind, such as a tunnel.
fn select_section(name: &str, device: &Device, extra: Option<&DictField>) -> Result<&'static str> {
    let own_section = get_section(device);
    for &section in DEVICE_SECTIONS.iter().filter(|section| **section != own_section) {
        let definitions = extra.and_then(|extra| extra.get_field(section));
        let Some(definition) = definitions.and_then(|field| field.read_dict().ok()?.get_field(name)) else {
            continue;
        };
        if matches!(device.kind, DeviceKind::Ethernet { matched_mac: None }) {
            return Ok(section);
        }
        let error =
            definition.create_error(Code::BadLink, format!("is already defined under `{own_section}`"));
        return Err(error.with_label(device.origin, "first defined here").into());
    }
    Ok(own_section)
}

fn build_device(device: &Device, links: &NodeLinks, routes: &[Vec<Route>]) -> Json {
    let mut definition = match &device.kind {
        DeviceKind::Ethernet { matched_mac: None } => json!({}),
        DeviceKind::Ethernet { matched_mac: Some(mac) } => json!({"match": {"macaddress": mac.value}}),
        DeviceKind::Bond(options) => json!({
            "interfaces": device.lower_devices,
            "parameters": {
                "mode": options.mode,
                "mii-monitor-interval": MII_MONITOR_MILLISECONDS,
                "lacp-rate": options.lacp_rate,
                "transmit-hash-policy": options.hash_policy,
            },
        }),
        DeviceKind::Vlan(tag) => json!({"id": tag, "link": device.lower_devices[0]}),
        DeviceKind::Bridge => json!({"interfaces": device.lower_devices}),
    };
    definition["mtu"] = json!(device.mtu);
    let indexes =
        device.attachment_indexes.iter().filter(|&&index| links.attachments[index].has_host_address());
    let mut addresses = Vec::new();
    let mut name_servers = IndexSet::new();
    let mut domains = IndexSet::new();
    let mut device_routes = Vec::new();
    for &index in indexes {
        let attachment = &links.attachments[index];
        for subnet in &attachment.subnets {
            addresses.extend(
                subnet.address.map(|address| format!("{address}/{}", subnet.cidr.value.prefix_len())),
            );
        }
        name_servers.extend(attachment.dns.iter().copied());
        domains.extend(attachment.domain);
        device_routes.extend(routes[index].iter().map(|route| build_route(route, attachment, device)));
    }
    if !addresses.is_empty() {
        definition["dhcp4"] = json!(false);
        definition["addresses"] = json!(addresses);
        definition["nameservers"] = json!({"addresses": name_servers, "search": domains});
        definition["routes"] = json!(device_routes);
    }
    remove_empty_values(&mut definition);
    definition
}

fn build_route(route: &Route, attachment: &Attachment, device: &Device) -> Json {
    let is_on_link = attachment.subnets.iter().any(|subnet| is_on_link(subnet.cidr.value, route.via));
    // The device's MTU exceeds the network's if it also carries a VLAN with larger frames.
    let network_mtu = attachment.mtu.map_or(DEFAULT_MTU, |mtu| mtu.value);
    json!({
        "to": if route.to.prefix_len() == 0 { "default".to_owned() } else { route.to.to_string() },
        "via": route.via,
        "on-link": (!is_on_link).then_some(true),
        "metric": route.metric,
        "mtu": (device.mtu > Some(network_mtu)).then_some(network_mtu),
    })
}

/// Removes each key whose value is null or empty, at any depth of `value`.
fn remove_empty_values(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(remove_empty_values),
        Json::Object(entries) => entries.retain(|_, member| {
            remove_empty_values(member);
            ![Json::Null, json!([]), json!({})].contains(member)
        }),
        _ => {}
    }
}

/// Merges dicts recursively and appends lists. A null in `extra` removes its key.
fn merge_values<'v>(arena: &'v Bump, base: Value<'v>, extra: Value<'v>) -> Value<'v> {
    match (base, extra) {
        (_, Value::Map(_)) => {
            let mut members: IndexMap<_, _> =
                base.as_entries().iter().map(|entry| (entry.key.as_str(), entry.value)).collect();
            for entry in extra.as_entries() {
                let member = members.entry(entry.key.as_str()).or_insert(Value::Null);
                *member = merge_values(arena, *member, entry.value);
            }
            Value::new_map(arena, members.into_iter().filter(|(_, value)| !matches!(value, Value::Null)))
        }
        (Value::List(_), Value::List(_)) => {
            Value::new_list(arena, base.as_items().iter().chain(extra.as_items()).map(|item| item.value))
        }
        _ => extra,
    }
}
