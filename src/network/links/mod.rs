//! The typed model of a node's links, read from its rendered `_net` and `_bonds`.
//! `docs/links.md` describes it.

mod attachment;
mod bonds;
mod devices;
mod mac_registry;
mod mtu;
pub mod netplan;
pub mod routes;

use std::collections::BTreeMap;

pub use attachment::{AttachedSubnet, Attachment};
pub use devices::{Device, DeviceKind, format_vlan_name};
pub use mac_registry::MacRegistry;

use crate::diagnostic::{Diagnostics, Result, collect_results};
use crate::value::reserved_keys::{K3S, NET};
use crate::value::{Field, Spanned, Value};

const BONDS: &str = "_bonds";

/// A node's networks, and the devices that connect it to them.
#[derive(Debug, Default)]
pub struct NodeLinks<'n> {
    /// The networks of which the node is a member, in the order of `_net`.
    pub attachments: Vec<Attachment<'n>>,
    pub devices: BTreeMap<String, Device<'n>>,
    /// The parameter `netplan:default_route`, which selects a network by name.
    default_route_name: Option<Spanned<&'n str>>,
}

impl<'n> NodeLinks<'n> {
    /// Fails if Linux cannot create the devices that `parameters` describe.
    pub fn from_parameters(parameters: Value<'n>) -> Result<Self> {
        let mut errors = Diagnostics::default();
        let attachments = errors.collect_errors(read_attachments(parameters)).unwrap_or_default();
        let bonds = get_parameter_field(parameters, BONDS).map(|field| bonds::read_bonds(&field));
        let bonds = errors.collect_errors(bonds.transpose()).flatten().unwrap_or_default();
        errors.check_errors()?;
        let k3s_network = parameters.get_member(K3S).and_then(|k3s| k3s.get_member("network")?.as_str());
        let mut devices = devices::build_devices(&attachments, &bonds, k3s_network)?;
        mtu::assign_mtus(&mut devices, &attachments)?;
        let selection =
            parameters.get_member("netplan").and_then(|netplan| netplan.get_child("default_route"));
        let default_route_name =
            selection.and_then(|name| Some(Spanned { value: name.value.as_str()?, origin: name.origin }));
        Ok(Self { attachments, devices, default_route_name })
    }

    /// Returns the network with `primary`, or else the first that gives the host an address.
    pub fn find_primary_attachment(&self) -> Option<&Attachment<'n>> {
        let addressed = self.attachments.iter().filter(|attachment| attachment.has_host_address());
        addressed.min_by_key(|attachment| !attachment.is_primary)
    }
}

/// Returns the top-level parameter `name`.
pub fn get_parameter_field<'n>(parameters: Value<'n>, name: &str) -> Option<Field<'n>> {
    parameters.get_child(name).map(|parameter| Field::new(name, parameter.value, parameter.origin))
}

/// Skips an entry of `_net` without `cidr`: a class may set keys for a network that the node is not on.
fn read_attachments(parameters: Value<'_>) -> Result<Vec<Attachment<'_>>> {
    let Some(networks) = get_parameter_field(parameters, NET) else { return Ok(Vec::new()) };
    let networks = networks.read_dict()?;
    let memberships = networks.iter().filter(|(_, field)| field.value.get_member("cidr").is_some());
    collect_results(memberships, |(name, field)| Attachment::from_fields(name, &field.read_dict()?))
}
