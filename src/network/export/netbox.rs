//! CSV files for NetBox's bulk import.
//!
//! An address space is a VRF, except the default one, which is NetBox's global table. A map is a
//! VLAN group. Devices are not exported, because NetBox requires their site, role and type.

use std::net::IpAddr;

use indexmap::{IndexMap, IndexSet};
use ipnet::IpNet;

use super::{format_cell, format_csv};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::address_range::subtract_ranges;
use crate::network::view::{AssignmentState, NetworkView, SubnetView};
use crate::network::{AddressRange, OwnerKind};

const GLOBAL_ADDRESS_SPACE: &str = "default";
/// The limits of NetBox's fields.
const MAX_VLAN_NAME_LENGTH: usize = 64;
const MAX_DESCRIPTION_LENGTH: usize = 200;
const MAX_RANGE_SIZE: u128 = i32::MAX as u128;

/// The rows of each NetBox object type.
#[derive(Default)]
pub struct NetboxExport<'a> {
    vrfs: IndexSet<&'a str>,
    /// The VLAN name by map and tag. Networks of one map that have the same tag share a VLAN.
    vlans: IndexMap<(&'a str, u16), &'a str>,
    /// By VRF and CIDR, which NetBox requires to be unique.
    prefixes: IndexMap<(&'a str, IpNet), [String; 6]>,
    ranges: Vec<[String; 6]>,
    addresses: Vec<[String; 4]>,
    /// The ranges that are omitted because they are larger than NetBox allows.
    pub oversized_ranges: Vec<AddressRange>,
}

/// The subnet that a row belongs to.
#[derive(Clone, Copy)]
struct RowScope<'s> {
    vrf: &'s str,
    cidr: IpNet,
    /// `map/network`
    label: &'s str,
}

impl RowScope<'_> {
    fn format_address(self, address: IpAddr) -> String {
        format!("{address}/{}", self.cidr.prefix_len())
    }

    fn format_description(self, subject: &str) -> String {
        truncate_text(&format!("{subject} in {}", self.label), MAX_DESCRIPTION_LENGTH)
    }
}

impl<'a> NetboxExport<'a> {
    /// Fails if `networks` has a subnet or an address that is not locked, and so may still change.
    pub fn new(networks: &[NetworkView<'a>]) -> Result<Self> {
        let mut export = Self::default();
        for network in networks {
            let vrf = if network.address_space == GLOBAL_ADDRESS_SPACE { "" } else { network.address_space };
            if !vrf.is_empty() {
                export.vrfs.insert(vrf);
            }
            if let Some(tag) = network.vlan {
                export.vlans.entry((network.map, tag)).or_insert(network.name);
            }
            let label = format!("{}/{}", network.map, network.format_label());
            for subnet in &network.subnets {
                check_locked(&label, subnet)?;
                let scope = RowScope { vrf, cidr: subnet.cidr, label: &label };
                export.add_prefixes(vrf, &label, network, subnet);
                export.add_addresses(scope, subnet);
                export.add_ranges(scope, subnet);
            }
        }
        Ok(export)
    }

    fn add_prefixes(&mut self, vrf: &'a str, label: &str, network: &NetworkView, subnet: &SubnetView) {
        if let Some(supernet) = subnet.supernet {
            let row = [&supernet.to_string(), vrf, "container", "", "", "supernet"].map(str::to_owned);
            self.prefixes.entry((vrf, supernet)).or_insert(row);
        }
        let row = [
            subnet.cidr.to_string(),
            vrf.to_owned(),
            if subnet.state == AssignmentState::Stale { "deprecated" } else { "active" }.to_owned(),
            format_cell(network.vlan.map(|_| network.map)),
            format_cell(network.vlan),
            truncate_text(label, MAX_DESCRIPTION_LENGTH),
        ];
        self.prefixes.insert((vrf, subnet.cidr), row);
    }

    fn add_addresses(&mut self, scope: RowScope, subnet: &SubnetView) {
        if let Some(gateway) = subnet.gateway
            && subnet.cidr.contains(&gateway)
            && subnet.find_owner(gateway).is_none()
        {
            self.add_address(scope, gateway, "active", "gateway");
        }
        for entry in &subnet.owners {
            let status = match (entry.state, entry.owner.kind) {
                (AssignmentState::Stale, _) => "deprecated",
                (_, OwnerKind::Held) => "reserved",
                _ => "active",
            };
            let subject = format!("{} {}", entry.owner.kind.as_str(), entry.owner.name);
            self.add_address(scope, entry.address, status, &subject);
        }
    }

    fn add_address(&mut self, scope: RowScope, address: IpAddr, status: &str, subject: &str) {
        self.addresses.push([
            scope.format_address(address),
            scope.vrf.to_owned(),
            status.to_owned(),
            scope.format_description(subject),
        ]);
    }

    /// Adds the pools and the reserved ranges. NetBox rejects ranges that overlap, so each range
    /// loses the addresses of the earlier ones.
    fn add_ranges(&mut self, scope: RowScope, subnet: &SubnetView) {
        let pools = subnet.pools.iter().map(|(name, &range)| (range, "active", format!("pool {name}")));
        let reserved = subnet.reserved.iter().map(|&range| (range, "reserved", "reserved".to_owned()));
        let mut earlier_ranges = Vec::new();
        for (range, status, subject) in pools.chain(reserved) {
            let Some(range) = range.intersect_with(AddressRange::from_cidr_hosts(subnet.cidr)) else {
                continue;
            };
            for part in subtract_ranges(vec![range], earlier_ranges.clone()) {
                self.add_range(scope, subnet, part, status, &subject);
            }
            earlier_ranges.push(range);
        }
    }

    fn add_range(
        &mut self,
        scope: RowScope,
        subnet: &SubnetView,
        range: AddressRange,
        status: &str,
        subject: &str,
    ) {
        if range.count_addresses() > MAX_RANGE_SIZE {
            self.oversized_ranges.push(range);
        } else if range.first < range.last {
            self.ranges.push([
                scope.format_address(range.first),
                scope.format_address(range.last),
                scope.vrf.to_owned(),
                status.to_owned(),
                "true".to_owned(),
                scope.format_description(subject),
            ]);
        } else if subnet.find_owner(range.first).is_none() && subnet.gateway != Some(range.first) {
            self.add_address(scope, range.first, "reserved", subject);
        }
    }

    /// Returns the name and content of each file, in the order in which NetBox must import them.
    pub fn format_files(self) -> [(&'static str, Vec<u8>); 6] {
        let maps: IndexSet<_> = self.vlans.keys().map(|&(map, _)| map).collect();
        let vlan_groups = maps.into_iter().map(|map| [map.to_owned(), format_slug(map)]);
        let vlans = self.vlans.into_iter().map(|((map, tag), name)| {
            [map.to_owned(), tag.to_string(), truncate_text(name, MAX_VLAN_NAME_LENGTH), "active".to_owned()]
        });
        let vrfs = self.vrfs.into_iter().map(|name| [name, "true"].map(str::to_owned));
        let prefix_header = ["prefix", "vrf", "status", "vlan_group", "vlan", "description"];
        let range_header = ["start_address", "end_address", "vrf", "status", "mark_utilized", "description"];
        [
            ("1-vrfs.csv", format_csv(["name", "enforce_unique"], vrfs)),
            ("2-vlan-groups.csv", format_csv(["name", "slug"], vlan_groups)),
            ("3-vlans.csv", format_csv(["group", "vid", "name", "status"], vlans)),
            ("4-prefixes.csv", format_csv(prefix_header, self.prefixes.into_values())),
            ("5-ip-ranges.csv", format_csv(range_header, self.ranges)),
            ("6-ip-addresses.csv", format_csv(["address", "vrf", "status", "description"], self.addresses)),
        ]
    }
}

fn check_locked(label: &str, subnet: &SubnetView) -> Result<()> {
    let mut states = subnet.owners.iter().map(|entry| entry.state).chain([subnet.state]);
    if !states.any(|state| state == AssignmentState::Preview) {
        return Ok(());
    }
    let message =
        format!("cannot export `{label}`: it has addresses that are not locked, and may still change");
    let error = Diagnostic::new_error(Code::AddressUnlocked, message).with_origin(subnet.origin);
    Err(error.with_help("run `reclassify net lock` first").into())
}

fn truncate_text(text: &str, max_length: usize) -> String {
    text.chars().take(max_length).collect()
}

/// Returns `name` with `_` for each character that NetBox does not allow in a slug.
fn format_slug(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}
