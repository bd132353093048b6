//! Finds the MAC addresses that a PDF gives to several machines. It does not say which machine is right.

use indexmap::IndexMap;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, Severity};
use crate::network::lab::Lab;

/// The networks on which each machine's MAC address is unusable, by machine name.
pub(super) type NetworksByMachine<'a> = IndexMap<&'a str, Vec<&'a str>>;

/// One machine's use of a MAC address on one network.
struct MacUse<'a> {
    machine: &'a str,
    network: &'a str,
    origin: Origin,
    /// Whether the NIC has no name, so that only the MAC address identifies it.
    is_required: bool,
}

/// Adds a warning for each duplicate. Fails if a duplicate is all that identifies a NIC.
pub(super) fn find_duplicate_macs<'a>(
    lab: &Lab<'a>,
    warnings: &mut Diagnostics,
) -> Result<NetworksByMachine<'a>> {
    let mut uses_by_mac = IndexMap::<&str, Vec<_>>::new();
    for machine in lab.iter_machines_and_jumphost() {
        for network in &lab.networks {
            let is_jumphost = lab.is_jumphost(machine);
            let attachment = lab.get_attachment(machine, network.name);
            let Some(mac) = attachment.mac else { continue };
            if is_jumphost && network.name != super::ADMIN_NETWORK {
                continue;
            }
            uses_by_mac.entry(&mac.value).or_default().push(MacUse {
                machine: machine.name,
                network: network.name,
                origin: mac.origin,
                is_required: !is_jumphost && attachment.interface.is_none(),
            });
        }
    }
    let mut networks_by_machine = NetworksByMachine::new();
    let mut diagnostics = Diagnostics::default();
    for (mac, uses) in uses_by_mac {
        let origins: IndexMap<_, _> = uses.iter().map(|usage| (usage.machine, usage.origin)).collect();
        if origins.len() < 2 {
            continue;
        }
        let message = format!("{} machines have the MAC address {mac}", origins.len());
        let mut diagnostic = Diagnostic::new_error(Code::DuplicateMac, message);
        if uses.iter().all(|usage| !usage.is_required) {
            diagnostic.severity = Severity::Warning;
            diagnostic =
                diagnostic.with_help("their nodes override it with zeros; correct the PDF, then remove that");
        }
        for (machine, origin) in origins {
            diagnostic = diagnostic.with_label(origin, machine);
        }
        diagnostics.push(diagnostic);
        for usage in uses {
            networks_by_machine.entry(usage.machine).or_default().push(usage.network);
        }
    }
    warnings.extend(diagnostics.into_result()?);
    Ok(networks_by_machine)
}
