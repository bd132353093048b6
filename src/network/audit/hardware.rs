//! Checks a lab's MAC addresses and interface indexes.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::Site;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::network::Network;
use crate::network::lab::{Lab, PLACEHOLDER_MAC};

pub(super) fn audit_hardware(site: &Site) -> Diagnostics {
    let Some(lab) = &site.map.lab else { return Diagnostics::default() };
    let mut findings = check_duplicate_macs(lab);
    for (network, members) in site.map.networks.iter().zip(&site.members) {
        findings.extend(check_interface_index(lab, network, members));
    }
    findings
}

fn check_duplicate_macs(lab: &Lab) -> Diagnostics {
    let mut machines_by_mac = IndexMap::<&str, Vec<_>>::new();
    for machine in lab.iter_machines_and_jumphost() {
        // A machine may list the same NIC once for each VLAN.
        let mut seen_macs = HashSet::default();
        for mac in machine.nics.iter().flat_map(|nic| &nic.mac) {
            if seen_macs.insert(&mac.value) {
                machines_by_mac.entry(&mac.value).or_default().push((machine.name, mac.origin));
            }
        }
    }
    let mut findings = Diagnostics::default();
    for (mac, machines) in machines_by_mac.into_iter().filter(|(_, machines)| machines.len() > 1) {
        let message = format!("{} machines have the MAC address {mac}", machines.len());
        let mut finding = if mac == PLACEHOLDER_MAC {
            Diagnostic::new_warning(Code::DuplicateMac, message)
                .with_help("an all-zero MAC address is treated as absent")
        } else {
            Diagnostic::new_error(Code::DuplicateMac, message)
        };
        for (name, origin) in machines {
            finding = finding.with_label(origin, name);
        }
        findings.push(finding);
    }
    findings
}

/// Reports the machines of `members` for which the PDF or the IDF has no entry at the network's NIC index.
fn check_interface_index(lab: &Lab, network: &Network, members: &[&str]) -> Option<Diagnostic> {
    if network.interface.is_some() {
        return None;
    }
    let nic_index = network.nic?;
    let machines = members.iter().filter_map(|node| lab.find_machine(node));
    let mut failures = Vec::new();
    for machine in machines.filter(|machine| !lab.is_jumphost(machine)) {
        let mut counts = vec![("PDF", machine.nics.len())];
        // Without any names, the NICs are matched by MAC address.
        if lab.idf_machine_count.is_some() {
            counts.push(("IDF", machine.interface_names.len()));
        }
        if let Some((descriptor, count)) = counts.into_iter().find(|(_, count)| *count <= nic_index.value) {
            failures.push((machine, format!("the {descriptor} lists {count} for it")));
        }
    }
    let (first_machine, reason) = failures.first()?;
    let names: Vec<_> = failures.iter().map(|(machine, _)| machine.name).collect();
    let message = format!(
        "`{}` uses interface {}, which these machines lack: {}",
        network.name,
        nic_index.value,
        names.join(", ")
    );
    let error = Diagnostic::new_error(Code::InterfaceIndexOutOfRange, message);
    Some(error.with_label(nic_index.origin, "zero-based index").with_label(first_machine.origin, reason))
}
