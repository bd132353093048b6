//! Finds the values of a PDF that the IDF contradicts. The IDF's value applies in each case.

use indexmap::IndexMap;

use super::ADMIN_NETWORK;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin};
use crate::network::lab::{Lab, LabNetwork, Machine, Nic};
use crate::value::python;

/// Warnings by message, so that a disagreement that several machines share is reported once.
#[derive(Default)]
struct Disagreements(IndexMap<String, Diagnostic>);

impl Disagreements {
    fn add_warning(&mut self, message: String, idf_origin: Origin, machine: &Machine, pdf_origin: Origin) {
        let warning = self.0.entry(message.clone()).or_insert_with(|| {
            Diagnostic::new_warning(Code::BadLab, message).with_label(idf_origin, "in the IDF")
        });
        *warning = warning.clone().with_label(pdf_origin, format!("`{}` in the PDF", machine.name));
    }
}

pub(super) fn find_disagreements(lab: &Lab) -> Diagnostics {
    let mut disagreements = Disagreements::default();
    for machine in &lab.machines {
        for (index, nic) in machine.nics.iter().enumerate() {
            check_address(lab, machine, index, &mut disagreements);
            check_vlan(lab, machine, index, nic, &mut disagreements);
        }
        check_missing_nics(lab, machine, &mut disagreements);
        if let Some(count) = lab.idf_machine_count
            && machine.list_named_macs().is_some()
        {
            let message =
                "the PDF repeats NICs, so the IDF's names are paired with its distinct MAC addresses";
            disagreements.add_warning(message.to_owned(), count.origin, machine, machine.origin);
        }
    }
    if let Some(count) = lab.idf_machine_count
        && let Some(last_machine) = lab.machines.last()
        && count.value != lab.machines.len()
    {
        let message = format!(
            "the number of machines is {} in the PDF and {} in the IDF; they are paired in order",
            lab.machines.len(),
            count.value
        );
        disagreements.add_warning(message, count.origin, last_machine, last_machine.origin);
    }
    disagreements.0.into_values().collect()
}

fn iter_nic_networks<'l, 'a>(lab: &'l Lab<'a>, index: usize) -> impl Iterator<Item = &'l LabNetwork<'a>> {
    lab.networks.iter().filter(move |network| network.nic.is_some_and(|nic| nic.value == index))
}

/// Returns the networks that contain the address of `nic`.
fn list_address_networks<'l, 'a>(lab: &'l Lab<'a>, nic: &Nic) -> Vec<&'l LabNetwork<'a>> {
    let contains_address = |network: &&LabNetwork| {
        nic.address.is_some_and(|address| network.cidr.value.contains(&address.value))
    };
    lab.networks.iter().filter(contains_address).collect()
}

/// Reports an address of the NIC at `index` that is on no network, or on the network of another NIC.
fn check_address(lab: &Lab, machine: &Machine, index: usize, disagreements: &mut Disagreements) {
    let nic = &machine.nics[index];
    let Some(address) = nic.address else { return };
    let networks = list_address_networks(lab, nic);
    let Some(network) = networks.first() else {
        if let Some(nearest) = iter_nic_networks(lab, index).next().or(lab.networks.first()) {
            let message = format!("the address of NIC {index} is ignored: it is on no network of the IDF");
            disagreements.add_warning(message, nearest.cidr.origin, machine, address.origin);
        }
        return;
    };
    if let Some(network_nic) = network.nic
        && networks.iter().all(|network| network.nic.is_none_or(|nic| nic.value != index))
    {
        let message = format!(
            "the PDF has an address of `{}` on NIC {index}, but the network is on NIC {}",
            network.name, network_nic.value
        );
        disagreements.add_warning(message, network_nic.origin, machine, address.origin);
    }
}

/// Compares the `vlan` of `nic` with that of its address's network, or else of the networks on it.
fn check_vlan(lab: &Lab, machine: &Machine, index: usize, nic: &Nic, disagreements: &mut Disagreements) {
    let Some(pdf_vlan) = &nic.vlan else { return };
    let mut networks = list_address_networks(lab, nic);
    if networks.is_empty() {
        networks.extend(iter_nic_networks(lab, index));
    }
    let pdf_tag = parse_vlan_tag(&pdf_vlan.value);
    if let Some(network) = networks.first()
        && networks.iter().all(|network| get_vlan_tag(network) != pdf_tag)
    {
        let message = format!(
            "the PDF has NIC {index} {}, but `{}` is {}",
            format_vlan(pdf_tag),
            network.name,
            format_vlan(get_vlan_tag(network))
        );
        let idf_origin = network.fields.get_field("vlan").map_or(network.origin, |vlan| vlan.origin);
        disagreements.add_warning(message, idf_origin, machine, pdf_vlan.origin);
    }
}

/// Reports an interface that only the IDF has, and an `admin` NIC without a MAC address.
fn check_missing_nics(lab: &Lab, machine: &Machine, disagreements: &mut Disagreements) {
    for network in &lab.networks {
        let Some(nic) = network.nic else { continue };
        let Some(interface) = machine.get_interface_name(nic.value) else { continue };
        if network.name == ADMIN_NETWORK && machine.get_mac(nic.value).is_none() {
            let message =
                format!("no DHCP reservation: the PDF has no MAC address for the NIC of `{ADMIN_NETWORK}`");
            disagreements.add_warning(message, nic.origin, machine, machine.origin);
        } else if nic.value >= machine.nics.len() {
            let message =
                format!("`{}` is on NIC {}, which the IDF names and the PDF lacks", network.name, nic.value);
            disagreements.add_warning(message, interface.origin, machine, machine.origin);
        }
    }
}

/// Returns the tag of `network`, or the first of its range; `None` if it is untagged.
pub(super) fn get_vlan_tag(network: &LabNetwork) -> Option<u16> {
    parse_vlan_tag(&python::format_value(network.fields.get_field("vlan")?.value))
}

fn parse_vlan_tag(text: &str) -> Option<u16> {
    text.split('-').next()?.trim().parse().ok().filter(|&tag| tag > 0)
}

fn format_vlan(tag: Option<u16>) -> String {
    tag.map_or("untagged".to_owned(), |tag| format!("on VLAN {tag}"))
}
