//! How each node is attached to its networks: its [`NodeLinks`], joined with the network views.

use foldhash::HashMap;
use ipnet::IpNet;
use serde::Serialize;

use crate::diagnostic::Result;
use crate::network::OwnerKind;
use crate::network::links::{self, NodeLinks};
use crate::network::view::{AssignmentState, NetworkView};
use crate::value::Value;

/// A node with its attachments, in the order of its `_net`.
#[derive(Serialize)]
pub struct TopologyNode<'a> {
    pub name: &'a str,
    pub attachments: Vec<Attachment>,
}

/// One node's membership of one network.
#[derive(Serialize)]
pub struct Attachment {
    /// The index of the network's view.
    pub network: usize,
    /// One address for each subnet, with its state. Empty if the network allocates none.
    pub addresses: Vec<(IpNet, AssignmentState)>,
    /// From the NICs up to the device that has the addresses.
    pub devices: Vec<Device>,
    pub vlan: Option<u16>,
    pub mac: Option<String>,
}

/// One level of a node's device stack.
#[derive(Serialize)]
pub struct Device {
    pub kind: DeviceKind,
    /// The NICs of a bond are one level, named `eno1+eno2`.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Bmc,
    Ethernet,
    Bond,
    Vlan,
    Bridge,
}

impl Attachment {
    /// Returns the name of the device that has the addresses. `None` for a BMC, or an unnamed NIC.
    pub fn get_device_name(&self) -> Option<&str> {
        self.devices.last().filter(|device| device.kind != DeviceKind::Bmc).map(|device| device.name.as_str())
    }

    /// Formats the device stack, such as `eno1+eno2 > bond0 > bond0.300`.
    pub fn format_devices(&self) -> String {
        self.devices.iter().map(|device| device.name.as_str()).collect::<Vec<_>>().join(" > ")
    }
}

/// Finds the view that an entry of a node's `_net` belongs to.
pub struct NetworkIndex<'v, 'a> {
    networks: &'v [NetworkView<'a>],
    /// The view in which a node has an address, by node and network name.
    by_owner: HashMap<(&'a str, &'a str), usize>,
    /// The views that allocate no addresses, by network name and first CIDR.
    by_cidr: HashMap<(&'a str, IpNet), Vec<usize>>,
}

impl<'v, 'a> NetworkIndex<'v, 'a> {
    pub fn new(networks: &'v [NetworkView<'a>]) -> Self {
        let mut index = Self { networks, by_owner: HashMap::default(), by_cidr: HashMap::default() };
        for (view_index, network) in networks.iter().enumerate() {
            let Some(subnet) = network.subnets.first() else { continue };
            if !network.allocate {
                index.by_cidr.entry((network.name, subnet.cidr)).or_default().push(view_index);
            }
            for entry in &subnet.owners {
                if entry.owner.kind == OwnerKind::Node && entry.state != AssignmentState::Stale {
                    index.by_owner.insert((entry.owner.name, network.name), view_index);
                }
            }
        }
        index
    }

    /// Returns the attachments of `node`, whose rendered parameters are `parameters`. Networks that
    /// are not in the index are omitted.
    pub fn read_attachments(&self, node: &str, parameters: Value) -> Result<Vec<Attachment>> {
        // Without maps, `_net` and `_bonds` are ordinary parameters.
        if self.networks.is_empty() {
            return Ok(Vec::new());
        }
        let links = NodeLinks::from_parameters(parameters)?;
        let mut attachments = Vec::new();
        for (attachment_index, attachment) in links.attachments.iter().enumerate() {
            let Some(view_index) = self.find_view(node, attachment) else { continue };
            attachments.push(Attachment {
                network: view_index,
                addresses: list_addresses(&self.networks[view_index], attachment),
                devices: build_device_stack(&links, attachment_index),
                vlan: attachment.vlan.map(|tag| tag.value),
                mac: attachment.mac.as_ref().map(|mac| mac.value.clone()),
            });
        }
        Ok(attachments)
    }

    fn find_view(&self, node: &str, attachment: &links::Attachment) -> Option<usize> {
        if let Some(&view_index) = self.by_owner.get(&(node, attachment.name)) {
            return Some(view_index);
        }
        let cidr = attachment.subnets.first()?.cidr;
        let candidates = self.by_cidr.get(&(attachment.name, cidr.value))?;
        // Maps in different address spaces may use the same name and CIDR.
        let has_same_origin = |&&index: &&usize| self.networks[index].subnets[0].origin == cidr.origin;
        candidates.iter().find(has_same_origin).or(candidates.first()).copied()
    }
}

fn list_addresses(network: &NetworkView, attachment: &links::Attachment) -> Vec<(IpNet, AssignmentState)> {
    let mut addresses = Vec::new();
    for (subnet, attached_subnet) in network.subnets.iter().zip(&attachment.subnets) {
        if let Some(owner) = attached_subnet.address.and_then(|address| subnet.find_owner(address)) {
            addresses.push((IpNet::new_assert(owner.address, subnet.cidr.prefix_len()), owner.state));
        }
    }
    addresses
}

/// Returns the devices below the attachment at `attachment_index`, lowest first.
fn build_device_stack(links: &NodeLinks, attachment_index: usize) -> Vec<Device> {
    if links.attachments[attachment_index].is_bmc {
        return vec![Device { kind: DeviceKind::Bmc, name: "BMC".to_owned() }];
    }
    let top_device =
        links.devices.iter().find(|(_, device)| device.attachment_indexes.contains(&attachment_index));
    let mut names = top_device.map_or(&[][..], |(name, _)| std::slice::from_ref(name));
    let mut stack = Vec::new();
    // The length limit ends the loop if devices are defined on top of each other.
    while let Some(device) = names.first().and_then(|name| links.devices.get(name))
        && stack.len() < links.devices.len()
    {
        let kind = match device.kind {
            links::DeviceKind::Ethernet { .. } => DeviceKind::Ethernet,
            links::DeviceKind::Bond(_) => DeviceKind::Bond,
            links::DeviceKind::Vlan(_) => DeviceKind::Vlan,
            links::DeviceKind::Bridge => DeviceKind::Bridge,
        };
        stack.push(Device { kind, name: names.join("+") });
        names = &device.lower_devices;
    }
    stack.reverse();
    stack
}
