//! Derives a node's devices from its networks and bonds, and rejects combinations that Linux refuses.
//!
//! A network is a stack of up to three devices: its interface, a VLAN, and a bridge. The topmost
//! has the addresses. An interface that no bond, VLAN or bridge defines is an Ethernet device.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Attachment;
use super::bonds::{Bond, BondOptions, NicReference};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::network::format_device_name;
use crate::value::Spanned;

#[derive(Debug)]
pub struct Device<'n> {
    pub kind: DeviceKind<'n>,
    pub origin: Origin,
    /// The members of a bond, the link of a VLAN, or the port of a bridge.
    pub lower_devices: Vec<String>,
    /// `None` leaves the kernel's default.
    pub mtu: Option<u32>,
    /// The networks whose topmost device this is, as indexes of `NodeLinks::attachments`.
    pub attachment_indexes: Vec<usize>,
}

#[derive(Debug)]
pub enum DeviceKind<'n> {
    /// `matched_mac` identifies a NIC whose name is unknown.
    Ethernet {
        matched_mac: Option<Spanned<String>>,
    },
    Bond(BondOptions<'n>),
    Vlan(u16),
    Bridge,
}

/// A reference to a device, with the origin of the key that names it.
type DeviceName = Spanned<String>;

#[derive(Default)]
struct DeviceBuilder<'m, 'n> {
    devices: BTreeMap<String, Device<'n>>,
    /// The interfaces of the networks that have both `interface` and `mac`.
    interfaces_by_mac: HashMap<&'m str, &'n str>,
    /// The origin of each VLAN, by link and tag.
    vlan_origins: HashMap<(String, u16), Origin>,
    /// Each bond member or bridge port, with its bond or bridge.
    ports: Vec<(DeviceName, &'n str)>,
    /// The link of each VLAN.
    vlan_links: Vec<DeviceName>,
    /// The topmost device of each network, with the index of that network.
    top_devices: Vec<(DeviceName, usize)>,
    errors: Diagnostics,
}

/// `k3s_network` is listed first on its device, because flannel uses a device's first address.
pub(super) fn build_devices<'n>(
    attachments: &[Attachment<'n>],
    bonds: &[Bond<'n>],
    k3s_network: Option<&str>,
) -> Result<BTreeMap<String, Device<'n>>> {
    let mut host_attachments: Vec<_> =
        attachments.iter().enumerate().filter(|(_, attachment)| !attachment.is_bmc).collect();
    // The order of `_net` follows the names of the map files, which must not affect the result.
    host_attachments.sort_by_key(|(_, attachment)| (Some(attachment.name) != k3s_network, attachment.name));
    let mut builder = DeviceBuilder::default();
    for (_, attachment) in &host_attachments {
        if let Some((mac, interface)) = attachment.mac.as_ref().zip(attachment.interface) {
            builder.interfaces_by_mac.entry(&mac.value).or_insert(interface.value);
        }
    }
    for bond in bonds {
        builder.add_bond(bond);
    }
    for (index, attachment) in host_attachments {
        builder.add_attachment(index, attachment);
    }
    builder.add_named_ethernets();
    builder.check_ports();
    builder.errors.check_errors()?;
    for (name, index) in builder.top_devices {
        builder.devices.entry(name.value).and_modify(|device| device.attachment_indexes.push(index));
    }
    Ok(builder.devices)
}

impl<'n> Device<'n> {
    fn new(kind: DeviceKind<'n>, origin: Origin, lower_devices: Vec<String>) -> Self {
        Self { kind, origin, lower_devices, mtu: None, attachment_indexes: Vec::new() }
    }
}

impl<'n> DeviceBuilder<'_, 'n> {
    fn add_bond(&mut self, bond: &Bond<'n>) {
        let mut member_names = Vec::new();
        for Spanned { value: member, origin } in &bond.members {
            let name = match member {
                NicReference::Name(name) => (*name).to_owned(),
                NicReference::Mac(mac) => self.add_matched_ethernet(mac, *origin),
            };
            member_names.push(name.clone());
            self.ports.push((Spanned { value: name, origin: *origin }, bond.name.value));
        }
        self.define_device(&to_device_name(bond.name), DeviceKind::Bond(bond.options), member_names);
    }

    fn add_attachment(&mut self, index: usize, attachment: &Attachment<'n>) {
        if let Some((bridge, device)) = attachment.bridge.zip(attachment.device)
            && bridge.value != device.value
        {
            let message = format!("the `device` of `{}` differs from its `bridge`", attachment.name);
            self.add_conflict(message, (device.origin, "the device"), (bridge.origin, "the bridge"));
        }
        // With a bridge, `device` names the bridge rather than the interface or the VLAN.
        let device = attachment.device.filter(|_| attachment.bridge.is_none()).map(to_device_name);
        let top_device = match (attachment.vlan, device) {
            (None, Some(device)) => Some(device),
            (None, None) => self.resolve_interface(attachment),
            (Some(tag), device) => match self.resolve_interface(attachment) {
                Some(link) => Some(self.add_vlan(attachment, link, tag, device)),
                None => device,
            },
        };
        let Some(mut top_device) = top_device else { return };
        if let Some(bridge) = attachment.bridge {
            self.add_bridge(bridge, top_device);
            top_device = to_device_name(bridge);
        }
        self.top_devices.push((top_device, index));
    }

    /// Returns the `interface` of `attachment`, or else the NIC that has its `mac`.
    fn resolve_interface(&mut self, attachment: &Attachment<'n>) -> Option<DeviceName> {
        if let Some(interface) = attachment.interface {
            return Some(to_device_name(interface));
        }
        let Spanned { value: mac, origin } = attachment.mac.as_ref()?;
        let name = match self.interfaces_by_mac.get(mac.as_str()) {
            Some(name) => (*name).to_owned(),
            None => self.add_matched_ethernet(mac, *origin),
        };
        Some(Spanned { value: name, origin: *origin })
    }

    /// Returns the name of the NIC with `mac`, which follows systemd's MAC naming scheme.
    fn add_matched_ethernet(&mut self, mac: &str, origin: Origin) -> String {
        let name = format!("enx{}", mac.replace(':', ""));
        let kind = DeviceKind::Ethernet { matched_mac: Some(Spanned { value: mac.to_owned(), origin }) };
        self.devices.entry(name.clone()).or_insert_with(|| Device::new(kind, origin, Vec::new()));
        name
    }

    /// Returns the VLAN device, or `link` if `device` names it: the switch port is then untagged.
    fn add_vlan(
        &mut self,
        attachment: &Attachment,
        link: DeviceName,
        tag: Spanned<u16>,
        device: Option<DeviceName>,
    ) -> DeviceName {
        let name = device.unwrap_or_else(|| {
            let interface = attachment.interface.map(|interface| interface.value);
            Spanned { value: format_vlan_name(interface, tag.value.into()), origin: tag.origin }
        });
        if name.value == link.value {
            return link;
        }
        if let Some(first_origin) = self.vlan_origins.insert((link.value.clone(), tag.value), tag.origin) {
            let message = format!("`{}` and another network use one VLAN on one link", attachment.name);
            let label = format!("VLAN {} on {}", tag.value, link.value);
            self.add_conflict(message, (tag.origin, &label), (first_origin, "first used here"));
            return name;
        }
        self.define_device(&name, DeviceKind::Vlan(tag.value), vec![link.value.clone()]);
        self.vlan_links.push(link);
        name
    }

    /// Several networks may share a bridge, if they also share its port.
    fn add_bridge(&mut self, bridge: Spanned<&'n str>, port: DeviceName) {
        let is_defined = self.devices.get(bridge.value).is_some_and(|device| {
            matches!(device.kind, DeviceKind::Bridge) && device.lower_devices == [port.value.as_str()]
        });
        if !is_defined {
            self.define_device(&to_device_name(bridge), DeviceKind::Bridge, vec![port.value.clone()]);
            self.ports.push((port, bridge.value));
        }
    }

    fn define_device(&mut self, name: &DeviceName, kind: DeviceKind<'n>, lower_devices: Vec<String>) {
        let device = Device::new(kind, name.origin, lower_devices);
        if let Some(first) = self.devices.insert(name.value.clone(), device) {
            let message = "two different devices have the same name";
            self.add_conflict(message, (name.origin, &name.value), (first.origin, "first defined here"));
        }
    }

    /// Defines each device that is referenced but not yet defined.
    fn add_named_ethernets(&mut self) {
        let ports = self.ports.iter().map(|(name, _)| name);
        let top_devices = self.top_devices.iter().map(|(name, _)| name);
        for name in ports.chain(top_devices).chain(&self.vlan_links) {
            let ethernet = Device::new(DeviceKind::Ethernet { matched_mac: None }, name.origin, Vec::new());
            self.devices.entry(name.value.clone()).or_insert(ethernet);
        }
    }

    /// A bond or bridge receives the frames of its ports, so a port can have no other use.
    /// The exception is a VLAN on a bridge port, which receives its tagged frames first.
    fn check_ports(&mut self) {
        let ports = std::mem::take(&mut self.ports);
        let mut controllers = HashMap::default();
        let mut conflicts = Vec::new();
        for (port, controller) in &ports {
            let label = format!("{} is a port of {controller}", port.value);
            let port_device = &self.devices[&port.value];
            let is_bond = matches!(self.devices[*controller].kind, DeviceKind::Bond(_));
            if is_bond && !matches!(port_device.kind, DeviceKind::Ethernet { .. }) {
                conflicts.push((
                    "a member of a bond is not a NIC",
                    port_device.origin,
                    (port.origin, label.clone()),
                ));
            } else if matches!(port_device.kind, DeviceKind::Bridge) {
                conflicts.push((
                    "a port of a bridge is a bridge",
                    port_device.origin,
                    (port.origin, label.clone()),
                ));
            }
            if let Some((first, _)) = controllers.insert(&port.value, ((port.origin, label), is_bond)) {
                conflicts.push((
                    "a device is listed twice as a port of a bond or bridge",
                    port.origin,
                    first,
                ));
            }
        }
        for (name, _) in &self.top_devices {
            if let Some((port, _)) = controllers.get(&name.value) {
                conflicts.push(("a port of a bond or bridge also has a network", name.origin, port.clone()));
            }
        }
        for name in &self.vlan_links {
            if let Some((port, true)) = controllers.get(&name.value) {
                conflicts.push(("a member of a bond also has a VLAN", name.origin, port.clone()));
            }
        }
        for (message, origin, (port_origin, port_label)) in conflicts {
            self.add_conflict(message, (origin, ""), (port_origin, &port_label));
        }
    }

    fn add_conflict(&mut self, message: impl Into<String>, second: (Origin, &str), first: (Origin, &str)) {
        let error = Diagnostic::new_error(Code::BadLink, message);
        self.errors.push(error.with_label(second.0, second.1).with_label(first.0, first.1));
    }
}

/// Returns the default name of the VLAN `tag` on `interface`, which is `None` for a NIC matched by MAC.
pub fn format_vlan_name(interface: Option<&str>, tag: i64) -> String {
    interface.map_or_else(|| format!("vlan{tag}"), |interface| format_device_name(interface, Some(tag)))
}

fn to_device_name(name: Spanned<&str>) -> DeviceName {
    Spanned { value: name.value.to_owned(), origin: name.origin }
}
