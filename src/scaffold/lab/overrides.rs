//! Builds the `networks` of a lab's map: what `init` adds to the networks of the IDF.

use std::iter;

use bumpalo::Bump;

use super::selection::is_connected;
use super::{ADMIN_NETWORK, MAP_PATH, get_member_class};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use crate::network::lab::{Lab, LabNetwork, Machine};
use crate::network::{AddressAllocator, AddressRange, Network, Owner, SubnetAssignments};
use crate::value::Value;

/// `.internal` is reserved for private use.
const ADMIN_DOMAIN: &str = "lab.internal";

type Entries<'b> = Vec<(&'b str, Value<'b>)>;

/// `allocator` has the networks of `lab`, which lacks the `dropped_networks`.
pub(super) fn build_network_overrides<'b>(
    arena: &'b Bump,
    allocator: &AddressAllocator<'b>,
    lab: &Lab<'b>,
    dropped_networks: &[LabNetwork<'b>],
    warnings: &mut Diagnostics,
) -> Result<Entries<'b>> {
    let default_route_network = select_default_route_network(lab, dropped_networks);
    let mut overrides = Vec::new();
    for (index, (network, lab_network)) in allocator.map.networks.iter().zip(&lab.networks).enumerate() {
        let assignments = allocator.get_subnet_assignments(index, 0)?;
        let mut fixed = replace_conflicting_addresses(arena, lab, network, assignments, warnings);
        let mut entries = Vec::new();
        if network.name == ADMIN_NETWORK {
            entries.push(("domain", Value::String(ADMIN_DOMAIN)));
            if let Some(jumphost) = &lab.jumphost {
                fixed.extend(assign_jumphost_address(arena, jumphost, lab_network, assignments, warnings));
            }
        } else {
            let class = Value::new_string(arena, &get_member_class(lab, lab_network));
            entries.push(("classes", Value::new_list(arena, [class])));
        }
        if let Some(gateway) = find_inherited_gateway(lab_network, dropped_networks) {
            entries.push(("gateway", gateway));
        }
        if default_route_network == Some(network.name) {
            entries.push(("default_route", Value::Bool(true)));
        }
        if !fixed.is_empty() {
            entries.push(("fixed", Value::new_map(arena, fixed)));
        }
        overrides.push((network.name, Value::new_map(arena, entries)));
    }
    overrides.extend(dropped_networks.iter().map(|network| (network.name, Value::Bool(false))));
    Ok(overrides)
}

/// If `network` has no gateway, returns that of a dropped network with the same CIDR block.
fn find_inherited_gateway<'b>(
    network: &LabNetwork,
    dropped_networks: &[LabNetwork<'b>],
) -> Option<Value<'b>> {
    if network.fields.get_field("gateway").is_some() {
        return None;
    }
    let mut duplicates = dropped_networks.iter().filter(|dropped| dropped.cidr.value == network.cidr.value);
    duplicates.find_map(|dropped| Some(dropped.fields.get_field("gateway")?.value))
}

/// Returns `None` unless several networks have a gateway. Prefers those with all machines, then `public`.
fn select_default_route_network<'b>(lab: &Lab<'b>, dropped_networks: &[LabNetwork]) -> Option<&'b str> {
    let has_gateway = |network: &&LabNetwork| {
        network.fields.get_field("gateway").is_some()
            || find_inherited_gateway(network, dropped_networks).is_some()
    };
    let candidates: Vec<_> = lab.networks.iter().filter(has_gateway).collect();
    let selected = candidates.iter().min_by_key(|network| {
        (!lab.machines.iter().all(|machine| is_connected(machine, network)), network.name != "public")
    })?;
    (candidates.len() > 1).then_some(selected.name)
}

/// If the PDF gives `jumphost` no address on `network`, warns, and returns a `fixed` entry for the first
/// host address, which is the convention in Pharos labs. If that is in use, the allocator chooses.
fn assign_jumphost_address<'b>(
    arena: &'b Bump,
    jumphost: &Machine<'b>,
    network: &LabNetwork,
    assignments: &SubnetAssignments<'b>,
    warnings: &mut Diagnostics,
) -> Option<(&'b str, Value<'b>)> {
    if !assignments.needs_address(Owner::new_node(jumphost.name)) {
        return None;
    }
    let address = AddressRange::from_cidr_hosts(network.cidr.value).first;
    let is_free = assignments.find_by_address(address).is_none()
        && assignments.iter_excluded_ranges_at(address).next().is_none();
    let result = if is_free { address.to_string() } else { "a free one".to_owned() };
    let message = format!("the PDF gives the jumphost no address on `{}`, so it gets {result}", network.name);
    let warning = Diagnostic::new_warning(Code::BadLab, message)
        .with_label(jumphost.origin, "the jumphost")
        .with_label(network.cidr.origin, "the network")
        .with_help("dnsmasq listens on that address: configure it on the jumphost, or correct the map");
    warnings.push(warning);
    is_free.then(|| (jumphost.name, Value::new_string(arena, &result)))
}

/// Returns a `fixed` entry with a free address for each machine whose PDF address has an error, such
/// as a duplicate. Adds a warning for each.
fn replace_conflicting_addresses<'b>(
    arena: &'b Bump,
    lab: &Lab,
    network: &Network,
    assignments: &SubnetAssignments<'b>,
    warnings: &mut Diagnostics,
) -> Entries<'b> {
    let free_ranges = assignments.list_free_ranges(&network.subnets[0], iter::empty());
    let free_addresses = free_ranges.into_iter().flat_map(AddressRange::iter_addresses);
    // The jumphost is running already, so it keeps an address that a machine also has.
    let conflicts = assignments.iter_errors().filter(|(owner, errors)| {
        let is_jumphost = lab.jumphost.as_ref().is_some_and(|jumphost| jumphost.name == owner.name);
        !is_jumphost || errors.iter().any(|error| error.code != Code::AddressTwice)
    });
    let mut fixed = Vec::new();
    for ((owner, errors), address) in conflicts.zip(free_addresses) {
        let message = format!("{}, so {owner} gets {address}", errors[0].message);
        let warning = Diagnostic { severity: Severity::Warning, message, help: None, ..errors[0].clone() };
        let help = format!("if that is wrong, correct the PDF and the `fixed` entries of {MAP_PATH}");
        warnings.push(warning.with_help(help));
        fixed.push((owner.name, Value::new_string(arena, &address.to_string())));
    }
    fixed
}
