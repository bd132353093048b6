//! Reads a member's addresses from `_net` and `_k3s:config`, and parses the API endpoint.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use super::config::K3sConfig;
use super::labels::is_domain;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results};
use crate::value::{DictField, Field};

/// An IP address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn from_address(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn as_str(self) -> &'static str {
        if self == Self::V4 { "IPv4" } else { "IPv6" }
    }
}

/// A node's internal or external addresses: at least one, and at most one for each family.
#[derive(Clone, Debug)]
pub struct NodeAddresses {
    addresses: Vec<IpAddr>,
    /// The origin of the setting that selects the addresses.
    pub origin: Origin,
}

impl NodeAddresses {
    pub fn get_first(&self) -> IpAddr {
        self.addresses[0]
    }

    pub fn get_by_family(&self, family: Family) -> Option<IpAddr> {
        self.addresses.iter().copied().find(|address| Family::from_address(*address) == family)
    }

    pub fn as_slice(&self) -> &[IpAddr] {
        &self.addresses
    }
}

/// A subnet of a network map. The pod and service ranges must not overlap it.
#[derive(Debug)]
pub struct HostNetwork<'a> {
    pub name: &'a str,
    pub range: IpNet,
    pub origin: Origin,
}

/// A member's addresses and networks.
#[derive(Debug)]
pub struct NetworkAttachment<'a> {
    pub internal: NodeAddresses,
    pub external: Option<NodeAddresses>,
    /// The address that a runner connects to. `None` means the first `node-ip`.
    pub connect: Option<IpAddr>,
    pub device: Option<&'a str>,
    pub networks: Vec<HostNetwork<'a>>,
}

impl<'a> NetworkAttachment<'a> {
    pub fn from_fields(k3s: &DictField<'a>, config: &K3sConfig<'a>, net: &Field<'a>) -> Result<Self> {
        let net = net.read_dict()?;
        let find_named_network =
            |key| k3s.read_optional(key, |field| Ok((find_network(&net, field)?, field.origin)));
        let mut errors = Diagnostics::default();
        let [mut internal_network, external_network, connect_network] =
            ["network", "external_network", "connect_network"]
                .map(|key| errors.collect_errors(find_named_network(key)).flatten());
        errors.check_errors()?;

        let configured_addresses = read_configured_addresses(config, "node-ip")?;
        let has_single_network = net.as_field().value.as_entries().len() == 1;
        if internal_network.is_none() && configured_addresses.is_none() && has_single_network {
            let network = net.iter().next().and_then(|(_, field)| field.read_dict().ok());
            internal_network = network.map(|network| (network, k3s.as_field().origin));
        }
        let read_addresses =
            |network: &Option<(DictField, Origin)>| network.as_ref().map(read_network_addresses).transpose();
        let internal = configured_addresses.or(read_addresses(&internal_network)?).ok_or_else(|| {
            let help = format!("{}; alternatively, set `config:node-ip`", describe_node_networks(&net));
            k3s.as_field()
                .create_error(Code::K3sNetwork, "must name the `network` that k3s uses")
                .with_help(help)
        })?;
        let device = internal_network
            .and_then(|(network, _)| network.get_field("device").or_else(|| network.get_field("interface")));
        Ok(Self {
            internal,
            external: read_configured_addresses(config, "node-external-ip")?
                .or(read_addresses(&external_network)?),
            connect: read_addresses(&connect_network)?.map(|addresses| addresses.get_first()),
            device: device.as_ref().map(Field::read_string).transpose()?,
            networks: net.iter().flat_map(|(name, network)| iter_host_networks(name, &network)).collect(),
        })
    }
}

fn describe_node_networks(net: &DictField) -> String {
    match net.iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ").as_str() {
        "" => "the node is not a member of any network in net_maps/".to_owned(),
        names => format!("the node is on {names}"),
    }
}

fn find_network<'a>(net: &DictField<'a>, field: &Field) -> Result<DictField<'a>> {
    let create_missing_error = || {
        field
            .create_error(Code::K3sNetwork, "names a network that the node is not on")
            .with_help(describe_node_networks(net))
    };
    net.get_field(field.read_string()?).ok_or_else(create_missing_error)?.read_dict()
}

fn read_network_addresses((network, origin): &(DictField, Origin)) -> Result<NodeAddresses> {
    let fields = ["address", "address6"].into_iter().filter_map(|key| network.get_field(key));
    let addresses = collect_results(fields, |field| parse_address(field.read_string()?, &field))?;
    if addresses.is_empty() {
        let message = format!("the node has no address in `{}`", network.as_field().path);
        return Err(Diagnostic::new_error(Code::K3sNetwork, message).with_origin(*origin).into());
    }
    Ok(NodeAddresses { addresses, origin: *origin })
}

fn iter_host_networks<'a>(
    name: &'a str,
    network: &Field<'a>,
) -> impl Iterator<Item = HostNetwork<'a>> + use<'a> {
    let network = network.read_dict().ok();
    ["cidr", "cidr6"].into_iter().filter_map(move |key| {
        let field = network.as_ref()?.get_field(key)?;
        let range: IpNet = field.value.as_str()?.parse().ok()?;
        Some(HostNetwork { name, range: range.trunc(), origin: field.origin })
    })
}

fn read_configured_addresses(config: &K3sConfig, key: &str) -> Result<Option<NodeAddresses>> {
    let addresses = collect_results(config.list_items(key), |(text, field)| parse_address(text, &field))?;
    if let Some(field) = config.get_field(key) {
        require_one_per_family(field, addresses.iter().copied())?;
    }
    Ok((!addresses.is_empty()).then(|| NodeAddresses { addresses, origin: config.get_origin(key) }))
}

pub fn parse_address(text: &str, field: &Field) -> Result<IpAddr> {
    text.parse().map_err(|_| field.create_error(Code::K3sValue, "must be an IP address").into())
}

pub fn require_one_per_family(field: &Field, addresses: impl Iterator<Item = IpAddr>) -> Result<()> {
    match addresses.map(Family::from_address).collect::<Vec<_>>()[..] {
        [] | [_] => Ok(()),
        [first, second] if first != second => Ok(()),
        _ => Err(field
            .create_error(Code::K3sFamily, "takes at most one IPv4 and one IPv6 entry")
            .with_help("lists of several classes are joined; `~` before the key replaces the earlier ones")
            .into()),
    }
}

/// The host and port at which nodes join the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// An address without brackets, or a DNS name.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn from_address(address: IpAddr, port: u16) -> Self {
        Self { host: address.to_string(), port }
    }

    /// Parses an address or a DNS name, with or without a port.
    pub fn from_field(field: &Field, default_port: u16) -> Result<Self> {
        let text = field.read_string()?.trim().to_lowercase();
        let unbracketed = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(&text);
        if let Ok(address) = unbracketed.parse() {
            return Ok(Self::from_address(address, default_port));
        }
        if let Some(socket) = text.parse::<SocketAddr>().ok().filter(|socket| socket.port() > 0) {
            return Ok(Self::from_address(socket.ip(), socket.port()));
        }
        let (host, port) = text
            .split_once(':')
            .map_or((&*text, Some(default_port)), |(host, port)| (host, port.parse().ok()));
        let is_mistyped_address = host.chars().all(|c| c.is_ascii_digit() || c == '.');
        match port {
            Some(port @ 1..) if is_domain(host) && !is_mistyped_address => {
                Ok(Self { host: host.to_owned(), port })
            }
            _ => Err(field
                .create_error(Code::K3sValue, "must be an address or a DNS name, with or without a port")
                .into()),
        }
    }

    pub fn get_address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    pub fn to_url(&self) -> String {
        match self.get_address() {
            Some(address) => format!("https://{}", SocketAddr::new(address, self.port)),
            None => format!("https://{}:{}", self.host, self.port),
        }
    }
}
