//! Assigns each device its MTU.

use std::collections::BTreeMap;

use super::{Attachment, Device, DeviceKind};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::value::Spanned;

/// The MTU of Ethernet, and of a network without `mtu`.
pub(super) const DEFAULT_MTU: u32 = 1500;
const MIN_IPV6_MTU: u32 = 1280;
/// Linux's `MAX_NEST_DEV`.
const MAX_STACK_DEPTH: usize = 8;

type Devices<'n> = BTreeMap<String, Device<'n>>;

/// Sets each device's `mtu` to that of its networks, and to at least that of each device above it.
pub(super) fn assign_mtus(devices: &mut Devices, attachments: &[Attachment]) -> Result<()> {
    for device in devices.values_mut() {
        device.mtu = select_declared_mtu(device, attachments)?;
    }
    let mut stacks = Vec::new();
    for (name, device) in devices.iter() {
        stacks.push((name.clone(), device.mtu, list_devices_below(devices, device)?));
    }
    for (_, mtu, lower_names) in &stacks {
        for name in lower_names {
            let lower = devices.get_mut(name).expect("every lower device is defined");
            if *mtu > lower.mtu.or(Some(DEFAULT_MTU)) {
                lower.mtu = *mtu;
            }
        }
    }
    // A VLAN or bridge inherits the MTU of its lower device, so jumbo frames would spread to its network.
    for (name, _, lower_names) in stacks {
        if lower_names.iter().any(|lower| devices[lower].mtu > Some(DEFAULT_MTU)) {
            devices.entry(name).and_modify(|device| device.mtu = device.mtu.or(Some(DEFAULT_MTU)));
        }
    }
    Ok(())
}

/// Returns the larger of a bond's own `mtu` and the `mtu` of the networks on `device`, which must agree.
fn select_declared_mtu(device: &Device, attachments: &[Attachment]) -> Result<Option<u32>> {
    let networks = || device.attachment_indexes.iter().map(|&index| &attachments[index]);
    let mut declared = networks().filter_map(|network| network.mtu);
    let network_mtu = declared.next();
    if let Some(first) = network_mtu
        && let Some(second) = declared.find(|mtu| mtu.value != first.value)
    {
        let error = Diagnostic::new_error(Code::BadLink, "two networks on one device differ in `mtu`");
        return Err(error.with_origin(second.origin).with_origin(first.origin).into());
    }
    let bond_mtu = match device.kind {
        DeviceKind::Bond(options) => options.mtu,
        _ => None,
    };
    let Some(Spanned { value: mtu, origin }) =
        network_mtu.into_iter().chain(bond_mtu).max_by_key(|mtu| mtu.value)
    else {
        return Ok(None);
    };
    if mtu < MIN_IPV6_MTU
        && let Some(subnet) = networks().flat_map(|network| &network.subnets).find(|subnet| !subnet.is_ipv4())
    {
        let error =
            Diagnostic::new_error(Code::BadLink, format!("IPv6 needs an `mtu` of at least {MIN_IPV6_MTU}"));
        return Err(error.with_origin(origin).with_label(subnet.cidr.origin, "the IPv6 subnet").into());
    }
    Ok(Some(mtu))
}

/// Returns the names of all devices below `device`. Fails on a cycle.
fn list_devices_below(devices: &Devices, device: &Device) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut level = device.lower_devices.clone();
    for _ in 0..MAX_STACK_DEPTH {
        let next_level = level.iter().flat_map(|name| devices[name].lower_devices.clone()).collect();
        names.append(&mut level);
        level = next_level;
        if level.is_empty() {
            return Ok(names);
        }
    }
    let message = format!("devices form a cycle, or are stacked more than {MAX_STACK_DEPTH} deep");
    let error = Diagnostic::new_error(Code::BadLink, message).with_origin(device.origin);
    Err(error.with_label(devices[&names[0]].origin, "its lower device").into())
}
