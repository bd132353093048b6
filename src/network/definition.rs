//! Parses one network of a map. The map's keys override those of the lab's IDF.

mod addresses;

use std::net::IpAddr;

use foldhash::HashSet;
use ipnet::IpNet;

use super::address_range::find_overlapping_pairs;
use super::lab::LabNetwork;
use super::subnets::{Instance, SubnetLock, Supernet, read_subnets};
use super::view::AssignmentState;
use super::{AddressAssignment, AddressRange, LinkSettings, NodeSelector};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results};
use crate::value::{DictField, Field, Spanned, python};

pub const NETWORK_KEYS: &[&str] = &[
    "cidr",
    "per",
    "allocate",
    "gateway",
    "range",
    "reserved",
    "pools",
    "hosts",
    "fixed",
    "dns",
    "vlan",
    "interface",
    "device",
    "mtu",
    "bridge",
    "routes",
    "domain",
    "primary",
    "default_route",
    "bmc",
    "nodes",
    "classes",
];
/// Linux's `IFNAMSIZ`, without the terminating NUL.
pub(super) const MAX_DEVICE_NAME_LENGTH: usize = 15;

/// One entry of a map's `networks`, or with `per`, its part for one value of that parameter.
#[derive(Debug)]
pub struct Network<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub members: NodeSelector<'a>,
    /// The parameter whose value selects a member's subnet.
    pub per: Option<Spanned<&'a str>>,
    /// The value of `per` that `members` have.
    pub per_value: Option<&'a str>,
    /// Whether members get an address. If not, only `hosts` do.
    pub allocate: bool,
    /// One subnet, or the IPv4 subnet followed by the IPv6 subnet.
    pub subnets: Vec<Subnet<'a>>,
    pub vlan: Option<Spanned<Vlan>>,
    pub interface: Option<Spanned<&'a str>>,
    pub device: Option<Spanned<&'a str>>,
    /// The index of the NIC that connects each lab machine to this network.
    pub nic: Option<Spanned<usize>>,
    pub dns: Vec<Spanned<IpAddr>>,
    pub hosts: Vec<Spanned<&'a str>>,
    pub link: LinkSettings<'a>,
}

/// The part of a network that belongs to one address family.
#[derive(Debug)]
pub struct Subnet<'a> {
    pub cidr: Spanned<IpNet>,
    /// Where `cidr` is allocated from; `None` if the map defines it.
    pub supernet: Option<Supernet>,
    pub state: AssignmentState,
    /// The lock file entry of an allocated `cidr`.
    pub lock_origin: Option<Origin>,
    pub gateway: Option<Spanned<IpAddr>>,
    /// The ranges from which new addresses are allocated. Never empty.
    pub ranges: Vec<Spanned<AddressRange>>,
    pub reserved: Vec<Spanned<AddressRange>>,
    pub pools: Vec<(&'a str, Spanned<AddressRange>)>,
    pub fixed: Vec<AddressAssignment<'a>>,
}

/// The `vlan` of a tagged network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vlan {
    Tag(u16),
    /// The first and last tenant tag. As in Fuel, the network itself uses the first.
    Range(u16, u16),
}

/// Returns `interface`, or for a tagged network `<interface>.<vlan>`, or `vlan<vlan>` if that is too long.
pub fn format_device_name(interface: &str, vlan: Option<i64>) -> String {
    let Some(vlan) = vlan else { return interface.to_owned() };
    let name = format!("{interface}.{vlan}");
    if name.len() <= MAX_DEVICE_NAME_LENGTH { name } else { format!("vlan{vlan}") }
}

impl<'a> Network<'a> {
    /// Fails on an unknown key or an invalid `cidr`. Adds other errors and warnings to `errors`.
    pub(super) fn from_fields(
        name: &'a str,
        fields: &DictField<'a>,
        lab: Option<&LabNetwork<'a>>,
        instance: Instance<'_, 'a>,
        errors: &mut Diagnostics,
    ) -> Result<Self> {
        fields.reject_unknown_keys(NETWORK_KEYS)?;
        let get_with_fallback =
            |key, lab_key| fields.get_field(key).or_else(|| lab?.fields.get_field(lab_key));
        let read_name = |field: &Field<'a>| Ok(Spanned::from_field(field, field.read_string()?));
        let members = match instance.per_value {
            Some(_) => Ok(NodeSelector::from_names(instance.nodes)),
            None => NodeSelector::from_fields(fields),
        };
        let mut network = Self {
            name,
            origin: fields.as_field().origin,
            members: errors.collect_errors(members).unwrap_or_default(),
            per: errors.collect_errors(fields.read_optional("per", read_name)).flatten(),
            per_value: instance.per_value,
            allocate: errors
                .collect_errors(fields.read_optional("allocate", Field::read_bool))
                .flatten()
                .unwrap_or(true),
            subnets: match (fields.get_field("cidr"), lab) {
                (None, Some(lab)) => vec![Subnet::new(lab.cidr)?],
                _ => read_subnets(&fields.require_field("cidr")?, instance.cidrs)?,
            },
            vlan: get_with_fallback("vlan", "vlan")
                .and_then(|field| errors.collect_errors(read_vlan(&field))?),
            interface: errors.collect_errors(fields.read_optional("interface", read_name)).flatten(),
            device: errors.collect_errors(fields.read_optional("device", read_name)).flatten(),
            nic: lab.and_then(|lab| lab.nic),
            dns: Vec::new(),
            hosts: errors
                .collect_errors(read_hosts(list_items(fields.get_field("hosts"))))
                .unwrap_or_default(),
            link: LinkSettings::from_fields(fields, errors),
        };
        network.link.mtu = network.link.mtu.or_else(|| lab?.mtu);
        errors.collect_errors(network.check_per());
        for field in list_items(get_with_fallback("dns", "dns")) {
            let servers = errors.collect_errors(network.read_addresses(&field));
            network.dns.extend(servers.unwrap_or_default());
        }
        network.add_gateways(list_items(get_with_fallback("gateway", "gateway")), errors);
        for field in list_items(get_with_fallback("range", "ip-range")) {
            for (index, range) in
                errors.collect_errors(network.read_subnet_ranges(&field)).unwrap_or_default()
            {
                network.subnets[index].ranges.push(range);
            }
        }
        for field in list_items(fields.get_field("reserved")) {
            for (index, range) in
                errors.collect_errors(network.read_subnet_ranges(&field)).unwrap_or_default()
            {
                network.subnets[index].reserved.push(range);
            }
        }
        errors.collect_errors(fields.read_optional("pools", |pools| network.add_pools(&pools.read_dict()?)));
        if let Some(bounds) = lab.and_then(|lab| lab.floating_pool) {
            errors.collect_errors(network.add_floating_pool(bounds));
        }
        errors.collect_errors(fields.read_optional("fixed", |fixed| network.add_fixed(&fixed.read_dict()?)));
        for subnet in &mut network.subnets {
            subnet.add_default_range();
            errors.extend(subnet.check_pool_overlaps(name));
        }
        Ok(network)
    }

    /// Returns the index of the subnet that has the address family of `address`.
    pub fn find_subnet_index_by_family(&self, address: IpAddr) -> Option<usize> {
        self.subnets.iter().position(|subnet| subnet.cidr.value.addr().is_ipv4() == address.is_ipv4())
    }

    pub fn find_containing_subnet_index(&self, address: IpAddr) -> Option<usize> {
        self.subnets.iter().position(|subnet| subnet.cidr.value.contains(&address))
    }

    pub fn find_supernet_by_family(&self, address: IpAddr) -> Option<Supernet> {
        self.subnets[self.find_subnet_index_by_family(address)?].supernet
    }

    /// Whether `address` is in one of its subnets or supernets.
    pub fn can_contain_address(&self, address: IpAddr) -> bool {
        self.subnets.iter().any(|subnet| {
            subnet.supernet.map_or(subnet.cidr.value, |supernet| supernet.cidr).contains(&address)
        })
    }

    /// Whether no member has its value of `per`, so that only the lock file retains it.
    pub fn is_stale(&self) -> bool {
        self.subnets[0].state == AssignmentState::Stale
    }

    /// Returns the lock file entry for `subnet`, which is one of `subnets`.
    pub fn to_subnet_lock(&self, subnet: &Subnet) -> SubnetLock<'a> {
        let origin = subnet.lock_origin.unwrap_or(subnet.cidr.origin);
        SubnetLock { network: self.name, cidr: subnet.cidr.value, per_value: self.per_value, origin }
    }

    /// Iterates over the subnets from a supernet that the lock file lacks.
    pub fn iter_unlocked_subnets(&self) -> impl Iterator<Item = SubnetLock<'a>> {
        let subnets = self.subnets.iter().filter(|subnet| subnet.is_unlocked());
        subnets.map(|subnet| self.to_subnet_lock(subnet))
    }

    pub fn get_vlan_tag(&self) -> Option<u16> {
        let (Vlan::Tag(tag) | Vlan::Range(tag, _)) = self.vlan?.value;
        Some(tag)
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.iter().any(|host| host.value == name)
    }

    /// Fails if the network has `per` and a subnet that does not come from a supernet.
    fn check_per(&self) -> Result<()> {
        let fixed_subnet = self.subnets.iter().find(|subnet| subnet.supernet.is_none());
        let Some((per, subnet)) = self.per.zip(fixed_subnet) else { return Ok(()) };
        let error =
            Diagnostic::new_error(Code::BadMap, format!("`{}` has `per`, but no supernet", self.name))
                .with_origin(per.origin)
                .with_label(subnet.cidr.origin, "one subnet")
                .with_help("write each `cidr` as `{from: SUPERNET, prefix: LENGTH}`");
        Err(error.into())
    }
}

impl Subnet<'_> {
    /// Fails if `cidr` has host bits set.
    pub(super) fn new(cidr: Spanned<IpNet>) -> Result<Self> {
        let Spanned { value, origin } = cidr;
        if value != value.trunc() {
            let error = Diagnostic::new_error(
                Code::BadAddress,
                format!("invalid network {value}: host bits are set"),
            )
            .with_origin(origin)
            .with_help(format!("the enclosing network is {}", value.trunc()));
            return Err(error.into());
        }
        Ok(Self {
            cidr,
            supernet: None,
            state: AssignmentState::Fixed,
            lock_origin: None,
            gateway: None,
            ranges: Vec::new(),
            reserved: Vec::new(),
            pools: Vec::new(),
            fixed: Vec::new(),
        })
    }

    /// Whether `cidr` comes from a supernet, and the lock file lacks it.
    pub fn is_unlocked(&self) -> bool {
        self.supernet.is_some() && self.lock_origin.is_none()
    }

    /// Sets the default allocation range if the network defines none for this subnet.
    fn add_default_range(&mut self) {
        if self.ranges.is_empty() {
            let Spanned { value, origin } = self.cidr;
            self.ranges.push(Spanned { value: AddressRange::from_cidr_default(value), origin });
        }
    }

    fn check_pool_overlaps(&self, network_name: &str) -> Diagnostics {
        let mut errors = Diagnostics::default();
        for ((first_name, first), (second_name, second)) in
            find_overlapping_pairs(&self.pools, |(_, range)| range.value)
        {
            let message = format!("the pools `{first_name}` and `{second_name}` of `{network_name}` overlap");
            errors.push(
                Diagnostic::new_error(Code::PoolOverlap, message)
                    .with_origin(second.origin)
                    .with_origin(first.origin),
            );
        }
        errors
    }
}

/// Returns the items of an optional field that is a list or a single value.
fn list_items(field: Option<Field<'_>>) -> Vec<Field<'_>> {
    field.map_or_default(|field| field.read_one_or_more())
}

fn read_hosts(fields: Vec<Field<'_>>) -> Result<Vec<Spanned<&str>>> {
    let mut seen_names = HashSet::default();
    collect_results(fields, |field| {
        if !field.value.as_entries().is_empty() {
            let error = field.create_type_error("a name");
            return Err(error.with_help("list the name here, and its address in `fixed`").into());
        }
        let name = field.read_string()?;
        if !seen_names.insert(name) {
            return Err(field.create_error(Code::BadMap, "is a duplicate name").into());
        }
        Ok(Spanned::from_field(&field, name))
    })
}

/// Returns `None` for an untagged network.
pub(super) fn read_vlan(field: &Field) -> Result<Option<Spanned<Vlan>>> {
    let text = python::format_value(field.value).trim().to_lowercase();
    if matches!(text.as_str(), "native" | "untagged" | "0" | "") {
        return Ok(None);
    }
    let problem = "must be a tag from 1 to 4094, a range of tags, or `native`";
    let vlan = parse_vlan(&text).ok_or_else(|| field.create_error(Code::BadMap, problem))?;
    Ok(Some(Spanned::from_field(field, vlan)))
}

fn parse_vlan(text: &str) -> Option<Vlan> {
    let parse_tag = |text: &str| text.trim().parse::<u16>().ok().filter(|tag| (1..=4094).contains(tag));
    let Some((first, last)) = text.split_once('-') else { return parse_tag(text).map(Vlan::Tag) };
    let first = parse_tag(first)?;
    let last = parse_tag(last)?;
    (first <= last).then_some(Vlan::Range(first, last))
}
