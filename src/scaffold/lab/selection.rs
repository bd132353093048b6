//! Selects the networks of an IDF that the machines can be put on, and warns of the others.

use super::ADMIN_NETWORK;
use super::disagreements::get_vlan_tag;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::network::lab::{Lab, LabNetwork, Machine};

/// Whether a name or a MAC address identifies the NIC that connects `machine` to `network`.
pub(super) fn is_connected(machine: &Machine, network: &LabNetwork) -> bool {
    network.nic.is_some_and(|nic| machine.can_identify_nic(nic.value))
}

/// Removes the networks that no machine is connected to, or that conflict with `admin` or an earlier
/// one, and returns them.
pub(super) fn remove_unusable_networks<'a>(
    lab: &mut Lab<'a>,
    warnings: &mut Diagnostics,
) -> Vec<LabNetwork<'a>> {
    let mut candidates: Vec<_> = lab.networks.iter().collect();
    candidates.sort_by_key(|network| network.name != ADMIN_NETWORK);
    let mut kept_networks: Vec<&LabNetwork> = Vec::new();
    for network in candidates {
        if let Some(warning) = kept_networks.iter().find_map(|kept| check_conflict(kept, network)) {
            warnings.push(warning);
            continue;
        }
        warnings.extend(check_connections(&lab.machines, network));
        if lab.machines.iter().any(|machine| is_connected(machine, network)) {
            kept_networks.push(network);
        }
    }
    let kept_names: Vec<_> = kept_networks.iter().map(|network| network.name).collect();
    lab.networks.extract_if(.., |network| !kept_names.contains(&network.name)).collect()
}

/// Returns a warning if `network` overlaps `kept`, or has its VLAN on its NIC.
fn check_conflict(kept: &LabNetwork, network: &LabNetwork) -> Option<Diagnostic> {
    let [first, second] = [kept, network].map(|network| network.cidr.value);
    let [first_link, second_link] =
        [kept, network].map(|network| network.nic.map(|nic| nic.value).zip(get_vlan_tag(network)));
    let cause = if first.contains(&second) || second.contains(&first) {
        "overlaps"
    } else if first_link.is_some() && first_link == second_link {
        "has the NIC and VLAN of"
    } else {
        return None;
    };
    let message = format!("the network `{}` is dropped: it {cause} `{}`", network.name, kept.name);
    let warning = Diagnostic::new_warning(Code::BadLab, message);
    Some(warning.with_label(network.cidr.origin, "dropped").with_label(kept.cidr.origin, "kept"))
}

/// Returns a warning if some of `machines` are not connected to `network`.
fn check_connections(machines: &[Machine], network: &LabNetwork) -> Option<Diagnostic> {
    let unconnected: Vec<_> = machines.iter().filter(|machine| !is_connected(machine, network)).collect();
    if unconnected.is_empty() {
        return None;
    }
    let result = if unconnected.len() == machines.len() { "is dropped" } else { "omits some machines" };
    let (cause, origin) = match network.nic {
        Some(nic) => (format!("NIC {} has neither a name nor a MAC address", nic.value), nic.origin),
        None => ("it has no `interface`".to_owned(), network.origin),
    };
    let message = format!("the network `{}` {result}: {cause}", network.name);
    let mut warning = Diagnostic::new_warning(Code::BadLab, message).with_label(origin, "in the IDF");
    for machine in unconnected {
        warning = warning.with_label(machine.origin, format!("`{}` in the PDF", machine.name));
    }
    Some(warning)
}
