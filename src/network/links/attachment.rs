//! Reads one entry of a node's `_net`, after its classes have been merged over it.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::diagnostic::{Code, Origin, Result, collect_results};
use crate::network::definition::read_vlan;
use crate::network::lab::{PLACEHOLDER_MAC, parse_mac, read_address};
use crate::network::link_settings::{RouteDefinition, read_device_name, read_mtu, read_routes};
use crate::network::{Subnet, Vlan};
use crate::value::{DictField, Field, Spanned};

/// A node's membership of one network.
#[derive(Debug)]
pub struct Attachment<'n> {
    pub name: &'n str,
    pub origin: Origin,
    /// One subnet, or the IPv4 subnet followed by the IPv6 subnet.
    pub subnets: Vec<AttachedSubnet>,
    pub interface: Option<Spanned<&'n str>>,
    pub device: Option<Spanned<&'n str>>,
    pub bridge: Option<Spanned<&'n str>>,
    /// In lower case, with colons.
    pub mac: Option<Spanned<String>>,
    pub vlan: Option<Spanned<u16>>,
    pub mtu: Option<Spanned<u32>>,
    pub dns: Vec<IpAddr>,
    pub domain: Option<&'n str>,
    pub routes: Vec<RouteDefinition<'n>>,
    pub default_route: Option<Spanned<bool>>,
    pub is_primary: bool,
    pub is_bmc: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct AttachedSubnet {
    pub cidr: Spanned<IpNet>,
    /// `None` if the network allocates no addresses to its members.
    pub address: Option<IpAddr>,
    pub gateway: Option<Spanned<IpAddr>>,
}

impl<'n> Attachment<'n> {
    pub(super) fn from_fields(name: &'n str, fields: &DictField<'n>) -> Result<Self> {
        let read_flag = |key| fields.read_optional(key, Field::read_bool).map(Option::unwrap_or_default);
        let mut subnets = Vec::new();
        for keys in [["cidr", "address", "gateway"], ["cidr6", "address6", "gateway6"]] {
            subnets.extend(AttachedSubnet::from_fields(fields, keys)?);
        }
        let dns_fields = fields.get_field("dns").map_or_default(|field| field.read_one_or_more());
        let vlan = fields.read_optional("vlan", read_vlan)?.flatten();
        Ok(Self {
            name,
            origin: fields.get_field("cidr").map_or(fields.as_field().origin, |cidr| cidr.origin),
            subnets,
            interface: fields.read_optional("interface", read_device_name)?,
            bridge: fields.read_optional("bridge", read_device_name)?,
            device: fields.read_optional("device", read_device_name)?,
            mac: fields.read_optional("mac", read_mac)?.filter(|mac| mac.value != PLACEHOLDER_MAC),
            vlan: vlan.map(|Spanned { value: Vlan::Tag(tag) | Vlan::Range(tag, _), origin }| Spanned {
                value: tag,
                origin,
            }),
            mtu: fields.read_optional("mtu", read_mtu)?,
            dns: collect_results(dns_fields, |field| Ok(read_address(&field)?.value))?,
            domain: fields.read_optional("domain", Field::read_string)?,
            routes: fields.read_optional("routes", read_routes)?.unwrap_or_default(),
            default_route: fields
                .read_optional("default_route", |field| Ok(Spanned::from_field(field, field.read_bool()?)))?,
            is_primary: read_flag("primary")?,
            is_bmc: read_flag("bmc")?,
        })
    }

    /// Whether the host, rather than its BMC, has an address on this network.
    pub fn has_host_address(&self) -> bool {
        !self.is_bmc && self.subnets.iter().any(|subnet| subnet.address.is_some())
    }
}

impl AttachedSubnet {
    /// Returns the subnet as its map defines it, without a member's address.
    pub fn from_definition(subnet: &Subnet) -> Self {
        Self { cidr: subnet.cidr, address: None, gateway: subnet.gateway }
    }

    /// Returns `None` if `fields` lacks `cidr_key`.
    fn from_fields(
        fields: &DictField,
        [cidr_key, address_key, gateway_key]: [&str; 3],
    ) -> Result<Option<Self>> {
        let Some(field) = fields.get_field(cidr_key) else { return Ok(None) };
        let cidr: IpNet = field
            .read_string()?
            .parse()
            .map_err(|_| field.create_error(Code::BadAddress, "is not a CIDR"))?;
        let gateway = fields.read_optional(gateway_key, |field| {
            let gateway = read_address(field)?;
            if gateway.value.is_ipv4() != cidr.addr().is_ipv4() {
                let problem = format!("is not of the address family of `{cidr_key}`");
                return Err(field.create_error(Code::BadAddress, problem).into());
            }
            Ok(gateway)
        })?;
        Ok(Some(Self {
            cidr: Spanned::from_field(&field, cidr),
            address: fields.read_optional(address_key, read_address)?.map(|address| address.value),
            gateway,
        }))
    }

    pub fn is_ipv4(&self) -> bool {
        self.cidr.value.addr().is_ipv4()
    }
}

fn read_mac(field: &Field) -> Result<Spanned<String>> {
    let mac = parse_mac(field.read_string()?).ok_or_else(|| {
        field
            .create_error(Code::BadLink, "is not a valid MAC address")
            .with_help("write it as 'a8:9d:21:c9:c4:9e'")
    })?;
    Ok(Spanned::from_field(field, mac))
}
