//! Pharos labs: the machines of a pod descriptor (PDF) and the networks of its installer
//! descriptor (IDF).
//!
//! Installers add their own sections to these files, so unknown keys are ignored.
//! A BMC's user and password are never read.

mod binding;
mod idf;
mod pdf;
pub mod validation;

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use ipnet::IpNet;

use crate::diagnostic::{Code, Diagnostics, Origin, Result, Severity};
use crate::template::get_default_idf_path;
use crate::value::workspace::Workspace;
use crate::value::{DictField, Field, Spanned};

/// The conventional value for an unknown MAC address.
pub const PLACEHOLDER_MAC: &str = "00:00:00:00:00:00";

/// The combined content of a PDF and an IDF.
#[derive(Debug)]
pub struct Lab<'a> {
    pub pdf: PathBuf,
    /// The PDF's `nodes`, in order.
    pub machines: Vec<Machine<'a>>,
    pub jumphost: Option<Machine<'a>>,
    /// The entries of `idf.net_config` that have a subnet, in order.
    pub networks: Vec<LabNetwork<'a>>,
    /// The `ip-range` of the entries without a subnet, such as `oob`.
    pub other_ranges: Vec<Field<'a>>,
    /// The number of entries in `idf.fuel.network.node`; `None` if the IDF lacks that list.
    pub idf_machine_count: Option<Spanned<usize>>,
    pub warnings: Diagnostics,
    bindings: binding::MachineBindings<'a>,
}

/// An entry of the PDF's `nodes`, or its `jumphost`.
#[derive(Debug)]
pub struct Machine<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub arch: Option<Spanned<&'a str>>,
    /// An address without its prefix length, a host name, or a URL such as `qemu:///system`.
    pub bmc_address: Option<Spanned<&'a str>>,
    pub nics: Vec<Nic>,
    /// The interface name of each NIC, from the IDF. It can be shorter than `nics`.
    pub interface_names: Vec<Option<Spanned<&'a str>>>,
}

/// An entry of a machine's `interfaces` in the PDF.
#[derive(Debug)]
pub struct Nic {
    /// In lower case, with colons.
    pub mac: Option<Spanned<String>>,
    pub address: Option<Spanned<IpAddr>>,
    /// Only compared with the IDF's `vlan`, which is the one that applies.
    pub vlan: Option<Spanned<String>>,
}

/// How one machine is attached to one network.
#[derive(Debug, Default)]
pub struct Attachment<'m, 'a> {
    pub mac: Option<&'m Spanned<String>>,
    pub interface: Option<Spanned<&'a str>>,
    pub bridge: Option<Spanned<&'a str>>,
}

/// An entry of `idf.net_config` that has a subnet.
#[derive(Debug)]
pub struct LabNetwork<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub cidr: Spanned<IpNet>,
    /// The index of the NIC that connects each machine to this network.
    pub nic: Option<Spanned<usize>>,
    /// The whole entry, with its `gateway`, `dns`, `vlan` and `ip-range`.
    pub fields: DictField<'a>,
    /// The first and last floating address, which Fuel's section may give for `public`.
    pub floating_pool: Option<[Spanned<IpAddr>; 2]>,
    /// `idf.fuel.network.interface_mtu`, which applies to every network.
    pub mtu: Option<Spanned<u32>>,
    /// The network's entry in `idf.fuel.jumphost.bridges`.
    pub jumphost_bridge: Option<Spanned<&'a str>>,
}

impl<'a> Lab<'a> {
    /// Reads both descriptors. `idf` defaults to [`get_default_idf_path`].
    pub fn read_descriptors(workspace: &'a Workspace, pdf: &Path, idf: Option<&Path>) -> Result<Self> {
        let mut warnings = Diagnostics::default();
        // A duplicate key is only a warning: other installers read these files too, and use the last value.
        let mut read_descriptor = |path: &Path| {
            let (fields, file_warnings) =
                validation::read_validated_yaml(workspace, path, Severity::Warning)?;
            warnings.extend(file_warnings);
            Ok(fields)
        };
        let idf = idf.map_or_else(|| get_default_idf_path(pdf), Path::to_owned);
        let pod =
            read_descriptor(pdf).and_then(|fields| pdf::read_pod_descriptor(workspace.get_arena(), &fields));
        let installer = read_descriptor(&idf).and_then(|fields| idf::read_installer_descriptor(&fields));
        let mut errors = Diagnostics::default();
        let (Some(mut pod), Some(installer)) = (errors.collect_errors(pod), errors.collect_errors(installer))
        else {
            return Err(errors);
        };
        let mut idf_machine_count = None;
        if let Some(Spanned { value: names_by_machine, origin }) = installer.interface_names {
            idf_machine_count = Some(Spanned { value: names_by_machine.len(), origin });
            for (machine, names) in pod.machines.iter_mut().zip(names_by_machine) {
                machine.interface_names = names;
            }
        }
        warnings.extend(pod.warnings);
        Ok(Self {
            pdf: pdf.to_owned(),
            machines: pod.machines,
            jumphost: pod.jumphost,
            networks: installer.networks,
            other_ranges: installer.other_ranges,
            idf_machine_count,
            warnings,
            bindings: binding::MachineBindings::default(),
        })
    }

    pub fn iter_machines_and_jumphost(&self) -> impl Iterator<Item = &Machine<'a>> {
        self.machines.iter().chain(&self.jumphost)
    }

    /// Returns how `machine` is attached to the network named `network_name`.
    pub fn get_attachment<'m>(&self, machine: &'m Machine<'a>, network_name: &str) -> Attachment<'m, 'a> {
        let Some(network) = self.networks.iter().find(|network| network.name == network_name) else {
            return Attachment::default();
        };
        if self.is_jumphost(machine) {
            // The IDF's NIC indexes do not apply to the jumphost, so its address identifies the NIC.
            let mac = machine.find_nic_index(network.cidr.value).and_then(|index| machine.get_mac(index));
            return Attachment { mac, interface: None, bridge: network.jumphost_bridge };
        }
        let Some(Spanned { value: index, .. }) = network.nic else { return Attachment::default() };
        Attachment { mac: machine.get_mac(index), interface: machine.get_interface_name(index), bridge: None }
    }

    pub fn is_jumphost(&self, machine: &Machine) -> bool {
        self.jumphost.as_ref().is_some_and(|jumphost| jumphost.origin == machine.origin)
    }
}

impl<'a> Machine<'a> {
    pub fn get_bmc_ip(&self) -> Option<Spanned<IpAddr>> {
        let bmc = self.bmc_address?;
        Some(Spanned { value: bmc.value.parse().ok()?, origin: bmc.origin })
    }

    /// Returns the index of the first NIC that has an address in `cidr`.
    pub fn find_nic_index(&self, cidr: IpNet) -> Option<usize> {
        self.nics.iter().position(|nic| nic.address.is_some_and(|address| cidr.contains(&address.value)))
    }

    pub fn get_interface_name(&self, index: usize) -> Option<Spanned<&'a str>> {
        let name_index = match self.list_named_macs() {
            Some(macs) => macs.get_index_of(self.get_mac(index)?.value.as_str())?,
            None => index,
        };
        *self.interface_names.get(name_index)?
    }

    /// Returns the distinct MAC addresses, if the PDF repeats a NIC for each of its VLANs and the IDF
    /// has one name for each distinct address.
    pub fn list_named_macs(&self) -> Option<IndexSet<&str>> {
        let macs = (0..self.nics.len()).map(|index| Some(self.get_mac(index)?.value.as_str()));
        let macs: IndexSet<_> = macs.collect::<Option<_>>()?;
        (macs.len() < self.nics.len() && macs.len() == self.interface_names.len()).then_some(macs)
    }

    /// Whether a name or a MAC address identifies the NIC at `index`.
    pub fn can_identify_nic(&self, index: usize) -> bool {
        self.get_interface_name(index).is_some() || self.get_mac(index).is_some()
    }

    /// Returns the MAC address of the NIC at `index`; `None` if it is absent or [`PLACEHOLDER_MAC`].
    pub fn get_mac(&self, index: usize) -> Option<&Spanned<String>> {
        self.nics.get(index)?.mac.as_ref().filter(|mac| mac.value != PLACEHOLDER_MAC)
    }
}

/// Parses the address in `10.0.0.5` or `10.0.0.5/24`.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let text = text.trim();
    text.parse().ok().or_else(|| text.parse::<IpNet>().ok().map(|cidr| cidr.addr()))
}

/// Normalizes a MAC address to lower case with colons. Returns `None` if `text` is not one.
pub fn parse_mac(text: &str) -> Option<String> {
    let mac = text.trim().to_ascii_lowercase().replace('-', ":");
    let is_octet = |part: &str| part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    (mac.split(':').count() == 6 && mac.split(':').all(is_octet)).then_some(mac)
}

/// Parses a field that contains one address.
pub fn read_address(field: &Field) -> Result<Spanned<IpAddr>> {
    let parsed = parse_address(field.read_string()?).map(|address| Spanned::from_field(field, address));
    parsed.ok_or_else(|| field.create_error(Code::BadAddress, "is not a valid IP address").into())
}
