//! Generates the configuration of DHCP and DNS servers. `docs/dhcp-dns.md` describes it.

mod dns_zone;
mod dnsmasq;
mod names;
mod pxe;
mod template_data;

use std::net::IpAddr;

use foldhash::HashMap;
use indexmap::IndexSet;

pub use dns_zone::generate_dns_zone;
pub use dnsmasq::generate_dnsmasq_config;

use super::manager::AddressManager;
use super::view::{AssignmentState, NetworkView, OwnerView};
use super::{Network, Owner, OwnerKind};
use crate::diagnostic::{Code, Result, collect_results};
use crate::value::{DictField, Field};

const HEADER: &str = "Written by reclassify from the network maps.";

/// One network, or one value of a network's `per`, with the settings that servers need.
struct ServiceNetwork<'a> {
    /// Has no held or stale owner.
    view: NetworkView<'a>,
    /// In lower case.
    domain: Option<String>,
    dns_servers: Vec<IpAddr>,
    mtu: Option<u32>,
    is_primary: bool,
    is_bmc: bool,
}

/// All networks that are in use. It is built once, and shared by the files of all nodes.
pub struct ServiceNetworks<'a> {
    networks: Vec<ServiceNetwork<'a>>,
    /// The indexes into `networks` of those on which a node has an address.
    indexes_by_node: HashMap<&'a str, Vec<usize>>,
}

impl<'a> ServiceNetwork<'a> {
    /// Returns `None` for a stale subnet. `definition` is the source of `view`.
    fn new(mut view: NetworkView<'a>, definition: &Network) -> Option<Self> {
        if view.subnets.iter().all(|subnet| subnet.state == AssignmentState::Stale) {
            return None;
        }
        for subnet in &mut view.subnets {
            subnet
                .owners
                .retain(|entry| entry.owner.kind != OwnerKind::Held && entry.state != AssignmentState::Stale);
        }
        Some(Self {
            view,
            domain: definition.link.domain.map(|domain| domain.value.to_ascii_lowercase()),
            dns_servers: definition.dns.iter().map(|server| server.value).collect(),
            mtu: definition.link.mtu.map(|mtu| mtu.value),
            is_primary: definition.link.primary.is_some(),
            is_bmc: definition.link.bmc.is_some(),
        })
    }

    fn iter_owners(&self) -> impl Iterator<Item = &OwnerView<'a>> {
        self.view.subnets.iter().flat_map(|subnet| &subnet.owners)
    }

    /// Iterates over the addresses of `node` on this network.
    fn iter_node_addresses(&self, node: &'a str) -> impl Iterator<Item = IpAddr> {
        self.iter_owners()
            .filter(move |entry| entry.owner == Owner::new_node(node))
            .map(|entry| entry.address)
    }

    /// Returns `map/network`, with the value of `per` if there is one.
    fn format_label(&self) -> String {
        format!("{}/{}", self.view.map, self.view.format_label())
    }
}

impl<'a> ServiceNetworks<'a> {
    /// Fails on any address error, because a server's file would then omit or repeat an address.
    pub fn from_manager(manager: AddressManager<'_, 'a>) -> Result<Self> {
        manager.collect_address_errors().check_errors()?;
        let mut definitions = HashMap::default();
        for map in manager.iter_network_maps()? {
            for network in &map.networks {
                definitions.insert((map.name, network.subnets[0].cidr.value), network);
            }
        }
        let networks = manager.list_networks()?.into_iter().filter_map(|view| {
            let definition = definitions.get(&(view.map, view.subnets[0].cidr))?;
            ServiceNetwork::new(view, definition)
        });
        Ok(Self::new(networks.collect()))
    }

    fn new(networks: Vec<ServiceNetwork<'a>>) -> Self {
        let mut indexes_by_node = HashMap::<_, Vec<_>>::default();
        for (index, network) in networks.iter().enumerate() {
            for entry in network.iter_owners().filter(|entry| entry.owner.kind == OwnerKind::Node) {
                let indexes = indexes_by_node.entry(entry.owner.name).or_default();
                if indexes.last() != Some(&index) {
                    indexes.push(index);
                }
            }
        }
        Self { networks, indexes_by_node }
    }

    /// Iterates over the networks on which `node` itself, rather than its BMC, has an address.
    fn iter_node_networks(&self, node: &str) -> impl Iterator<Item = &ServiceNetwork<'a>> {
        let indexes = self.indexes_by_node.get(node).into_iter().flatten();
        indexes.map(|&index| &self.networks[index]).filter(|network| !network.is_bmc)
    }

    fn list_node_address_spaces(&self, node: &str) -> IndexSet<&'a str> {
        self.iter_node_networks(node).map(|network| network.view.address_space).collect()
    }
}

/// Reads the option `extra`: lines that are appended to the file without validation.
fn read_extra_lines<'o>(options: &DictField<'o>) -> Result<Vec<&'o str>> {
    let items = options.get_field("extra").map_or_default(|field| field.read_one_or_more());
    collect_results(items, |item| item.read_string())
}

/// Reads a whole number from `minimum` to `maximum`.
fn read_bounded_integer(field: &Field, minimum: i64, maximum: i64) -> Result<i64> {
    let number = field.read_integer()?;
    if !(minimum..=maximum).contains(&number) {
        return Err(field
            .create_error(Code::BadStructure, format!("must be from {minimum} to {maximum}"))
            .into());
    }
    Ok(number)
}

/// Joins `lines` into the text of a file.
fn join_lines(lines: &[String]) -> String {
    lines.join("\n") + "\n"
}
