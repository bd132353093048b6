//! The `dnsmasq` generator: DHCP for the subnets of some networks, and DNS for their domains.

use std::net::IpAddr;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use ipnet::IpNet;

use super::names::build_name_table;
use super::pxe::build_boot_lines;
use super::{HEADER, ServiceNetwork, ServiceNetworks, join_lines, read_bounded_integer, read_extra_lines};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::lock_file::quote_name;
use crate::network::view::SubnetView;
use crate::network::{AddressRange, Owner, OwnerKind};
use crate::util::dns;
use crate::value::{DictField, Field};

const OPTION_KEYS: &[&str] = &["networks", "listen", "pool", "lease_time", "boot", "extra"];
const DEFAULT_POOL: &str = "dhcp";
const DEFAULT_LEASE_SECONDS: i64 = 12 * 60 * 60;
/// dnsmasq raises a shorter lease time to this.
const MIN_LEASE_SECONDS: i64 = 120;
/// dnsmasq rejects a DHCPv6 range with a shorter prefix.
const MIN_DHCP6_PREFIX_LENGTH: u8 = 64;

/// Returns the normalized `_net:<network>:mac` of a node. Takes the node's name and the network's.
pub type MacLookup<'f> = &'f dyn Fn(&str, &str) -> Result<Option<String>>;

/// The options that apply to every subnet.
struct DhcpSettings<'o> {
    pool: &'o str,
    lease_seconds: i64,
}

/// Returns the configuration of the server `node`.
pub fn generate_dnsmasq_config<'a>(
    networks: &ServiceNetworks<'a>,
    node: &'a str,
    options: &DictField,
    find_mac: MacLookup,
) -> Result<String> {
    options.reject_unknown_keys(OPTION_KEYS)?;
    let served_networks = select_networks(networks, node, &options.require_field("networks")?)?;
    let settings = read_dhcp_settings(options, &served_networks)?;
    let listen_addresses = list_listen_addresses(networks, node, options, &served_networks)?;

    let mut lines = vec![format!("# {HEADER}"), "bind-dynamic".to_owned()];
    lines.extend(listen_addresses.iter().map(|address| format!("listen-address={address}")));
    lines.extend(options.read_optional("boot", build_boot_lines)?.unwrap_or_default());
    for network in &served_networks {
        let label = network.view.format_label();
        lines
            .extend([String::new(), format!("# {} in {}", quote_name(&label), quote_name(network.view.map))]);
        for subnet in &network.view.subnets {
            lines.extend(build_subnet_lines(network, subnet, &settings)?);
        }
        lines.extend(build_reservation_lines(network, find_mac)?);
    }
    lines.push(String::new());
    lines.extend(build_dns_lines(networks, &served_networks)?);
    lines.extend(read_extra_lines(options)?.into_iter().map(str::to_owned));
    Ok(join_lines(&lines))
}

/// Returns all subnets of the networks that `field` lists. The result is not empty, and lies in one
/// address space, in which `node` has an address.
fn select_networks<'s, 'a>(
    networks: &'s ServiceNetworks<'a>,
    node: &str,
    field: &Field,
) -> Result<Vec<&'s ServiceNetwork<'a>>> {
    let mut selected: Vec<&ServiceNetwork> = Vec::new();
    let mut seen_networks = HashSet::default();
    for item in field.read_one_or_more() {
        let subnets = resolve_network_name(networks, node, &item)?;
        let view = &subnets[0].view;
        if let Some(first) = selected.first().filter(|first| first.view.address_space != view.address_space) {
            let error =
                item.create_error(Code::BadStructure, "is in another address space than the first network");
            return Err(error.with_label(first.view.origin, "the first network").into());
        }
        if seen_networks.insert((view.map, view.name)) {
            selected.extend(subnets);
        }
    }
    if selected.is_empty() {
        return Err(field.create_error(Code::BadStructure, "must list at least one network").into());
    }
    Ok(selected)
}

/// Resolves `network` or `map/network` to the subnets of one network, at least one.
fn resolve_network_name<'s, 'a>(
    networks: &'s ServiceNetworks<'a>,
    node: &str,
    field: &Field,
) -> Result<Vec<&'s ServiceNetwork<'a>>> {
    let text = field.read_string()?;
    let has_name = |network: &&ServiceNetwork| {
        network.view.name == text || text.split_once('/') == Some((network.view.map, network.view.name))
    };
    let mut matches: Vec<_> = networks.networks.iter().filter(has_name).collect();
    let Some(first_origin) = matches.first().map(|network| network.view.origin) else {
        let names = networks.networks.iter().map(|network| network.view.name);
        let error = field.create_error(Code::NetworkNotFound, "is not a network with a subnet in any map");
        return Err(error.with_suggestion(text, names).into());
    };
    let address_spaces = networks.list_node_address_spaces(node);
    matches.retain(|network| address_spaces.contains(network.view.address_space));
    // Among maps that define the same name, those of the server's own networks take precedence.
    let own_maps: HashSet<_> = networks.iter_node_networks(node).map(|network| network.view.map).collect();
    if let Some(own_network) = networks.iter_node_networks(node).find(has_name) {
        matches.retain(|network| network.view.map == own_network.view.map);
    } else if matches.iter().any(|network| own_maps.contains(network.view.map)) {
        matches.retain(|network| own_maps.contains(network.view.map));
    }
    let Some(first) = matches.first() else {
        let problem = "is in an address space in which this node has no address";
        return Err(field
            .create_error(Code::NetworkNotFound, problem)
            .with_label(first_origin, "the network")
            .into());
    };
    if let Some(other) = matches.iter().find(|network| network.view.map != first.view.map) {
        let error = field.create_error(Code::AmbiguousMap, "is a network of several maps");
        let help = format!("write `{}/{}`, for example", first.view.map, first.view.name);
        return Err(error
            .with_origin(first.view.origin)
            .with_origin(other.view.origin)
            .with_help(help)
            .into());
    }
    Ok(matches)
}

fn read_dhcp_settings<'o>(options: &DictField<'o>, networks: &[&ServiceNetwork]) -> Result<DhcpSettings<'o>> {
    let read_pool = |field: &Field<'o>| {
        let pool = field.read_string()?;
        let mut subnets = networks.iter().flat_map(|network| &network.view.subnets);
        if !subnets.any(|subnet| subnet.pools.contains_key(pool)) {
            return Err(field.create_error(Code::BadStructure, "is not a pool of any served network").into());
        }
        Ok(pool)
    };
    let read_lease_time = |field: &Field| read_bounded_integer(field, MIN_LEASE_SECONDS, i32::MAX.into());
    Ok(DhcpSettings {
        pool: options.read_optional("pool", read_pool)?.unwrap_or(DEFAULT_POOL),
        lease_seconds: options.read_optional("lease_time", read_lease_time)?.unwrap_or(DEFAULT_LEASE_SECONDS),
    })
}

/// Returns the addresses of `node` on the networks of the option `listen`. The default is the served
/// networks or, for a server that only relays reach, all its networks in their address space.
fn list_listen_addresses<'a>(
    networks: &ServiceNetworks<'a>,
    node: &'a str,
    options: &DictField,
    served_networks: &[&ServiceNetwork<'a>],
) -> Result<Vec<IpAddr>> {
    let list_addresses = |networks: &[&ServiceNetwork<'a>]| -> Vec<IpAddr> {
        let host_networks = networks.iter().filter(|network| !network.is_bmc);
        host_networks.flat_map(|network| network.iter_node_addresses(node)).collect()
    };
    if let Some(field) = options.get_field("listen") {
        let addresses = list_addresses(&select_networks(networks, node, &field)?);
        if addresses.is_empty() {
            return Err(field.create_error(Code::AddressNotFound, "lists no network of this node").into());
        }
        return Ok(addresses);
    }
    let addresses = list_addresses(served_networks);
    if !addresses.is_empty() {
        return Ok(addresses);
    }
    let mut own_networks: Vec<_> = networks.iter_node_networks(node).collect();
    own_networks.retain(|network| network.view.address_space == served_networks[0].view.address_space);
    Ok(list_addresses(&own_networks))
}

/// Returns the range and the DHCP options of `subnet`.
fn build_subnet_lines(
    network: &ServiceNetwork,
    subnet: &SubnetView,
    settings: &DhcpSettings,
) -> Result<Vec<String>> {
    let cidr = subnet.cidr;
    let pool = subnet.pools.get(settings.pool);
    if !is_dhcp_supported(cidr) {
        if pool.is_none() {
            return Ok(vec![format!("# dnsmasq has no DHCPv6 for a prefix as short as that of {cidr}.")]);
        }
        let message =
            format!("dnsmasq needs a prefix length of at least {MIN_DHCP6_PREFIX_LENGTH} for DHCPv6");
        return Err(Diagnostic::new_error(Code::BadMap, message).with_origin(subnet.origin).into());
    }
    if let Some(&pool) = pool {
        check_pool_exclusions(subnet, pool)?;
    }
    // Subnets of one address space are disjoint, so the tag is unique.
    let tag = format!("net-{cidr}").replace([':', '/'], "-");
    let bounds = match pool {
        Some(pool) => format!("{},{}", pool.first, pool.last),
        None => format!("{},static", cidr.network()),
    };
    // dnsmasq needs the explicit mask to serve a subnet through a relay.
    let mask = if cidr.addr().is_ipv4() { cidr.netmask().to_string() } else { cidr.prefix_len().to_string() };
    let mut lines = vec![format!("dhcp-range=set:{tag},{bounds},{mask},{}", settings.lease_seconds)];
    let mut add_option = |name: &str, values: &[String]| {
        lines.push([&[format!("dhcp-option=tag:{tag},{name}")], values].concat().join(","));
    };
    let dns_servers = network.dns_servers.iter().filter(|server| server.is_ipv4() == cidr.addr().is_ipv4());
    let dns_servers: Vec<_> = dns_servers.map(|&server| format_address(server)).collect();
    if cidr.addr().is_ipv4() {
        // Without a value, this stops dnsmasq from announcing itself or the relay as the router.
        add_option("option:router", subnet.gateway.map(format_address).as_slice());
        if !dns_servers.is_empty() {
            add_option("option:dns-server", &dns_servers);
        }
        if let Some(mtu) = network.mtu {
            add_option("option:mtu", &[mtu.to_string()]);
        }
        lines.extend(network.domain.iter().map(|domain| format!("domain={domain},{cidr}")));
    } else {
        if !dns_servers.is_empty() {
            add_option("option6:dns-server", &dns_servers);
        }
        if let Some(domain) = &network.domain {
            add_option("option6:domain-search", &[format!("\"{domain}\"")]);
        }
    }
    Ok(lines)
}

/// Rejects a `pool` from which dnsmasq would lease an excluded address, such as the gateway.
fn check_pool_exclusions(subnet: &SubnetView, pool: AddressRange) -> Result<()> {
    // An exclusion that covers the whole pool is the pool itself, or a reservation for it.
    let conflict = subnet.set_aside.iter().find_map(|excluded| {
        let overlap = excluded.addresses.intersect_with(pool).filter(|overlap| *overlap != pool)?;
        Some((excluded, overlap.first))
    });
    let Some((excluded, address)) = conflict else { return Ok(()) };
    let message = format!("the DHCP pool {pool} contains {address}, which is {}", excluded.purpose);
    let error = Diagnostic::new_error(Code::AddressInPool, message).with_origin(excluded.origin);
    Err(error.with_label(subnet.origin, "the network").with_help("shrink the pool").into())
}

fn is_dhcp_supported(cidr: IpNet) -> bool {
    cidr.addr().is_ipv4() || cidr.prefix_len() >= MIN_DHCP6_PREFIX_LENGTH
}

/// Puts an IPv6 address in brackets, as dnsmasq's DHCP options require.
fn format_address(address: IpAddr) -> String {
    if address.is_ipv4() { address.to_string() } else { format!("[{address}]") }
}

/// Returns a `dhcp-host` line for each node of `network` that has a MAC address on it.
fn build_reservation_lines(network: &ServiceNetwork, find_mac: MacLookup) -> Result<Vec<String>> {
    let mut addresses_by_node = IndexMap::<_, Vec<_>>::new();
    for subnet in network.view.subnets.iter().filter(|subnet| is_dhcp_supported(subnet.cidr)) {
        for entry in subnet.owners.iter().filter(|entry| entry.owner.kind == OwnerKind::Node) {
            addresses_by_node.entry(entry.owner.name).or_default().push(format_address(entry.address));
        }
    }
    let mut lines = Vec::new();
    for (node, addresses) in addresses_by_node {
        let Some(mac) = find_mac(node, network.view.name)? else { continue };
        let mut fields = [vec![mac], addresses].concat();
        let label = network.list_labels(Owner::new_node(node)).and_then(|labels| labels.into_iter().next());
        fields.extend(label.filter(|label| !is_dnsmasq_keyword(label)));
        lines.push(format!("dhcp-host={}", fields.join(",")));
    }
    Ok(lines)
}

/// Whether dnsmasq would parse `label` as a lease time, a TTL or a keyword instead of a host name.
fn is_dnsmasq_keyword(label: &str) -> bool {
    let number = label.strip_suffix(['s', 'm', 'h', 'd', 'w']).unwrap_or(label);
    let is_duration = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    is_duration || matches!(label, "infinite" | "ignore")
}

/// Returns the records of the served domains, or turns DNS off if no served network has a `domain`.
fn build_dns_lines(networks: &ServiceNetworks, served_networks: &[&ServiceNetwork]) -> Result<Vec<String>> {
    let domains: IndexSet<&str> =
        served_networks.iter().filter_map(|network| network.domain.as_deref()).collect();
    if domains.is_empty() {
        return Ok(vec![
            "# No served network has a `domain`, so DNS is off.".to_owned(),
            "port=0".to_owned(),
        ]);
    }
    // `local` stops queries from being forwarded, so the records of unserved networks are needed too.
    let address_space = served_networks[0].view.address_space;
    let candidates = networks.networks.iter().filter(|network| {
        network.view.address_space == address_space
            && domains.iter().any(|domain| network.may_have_names_in(domain))
    });
    let is_in_domains = |name: &str, _| domains.iter().any(|domain| dns::is_in_zone(name, domain));
    let table = build_name_table(candidates, is_in_domains)?;
    let mut lines = vec!["domain-needed".to_owned()];
    lines.extend(domains.iter().map(|domain| format!("local=/{domain}/")));
    for (name, target) in &table {
        let addresses: Vec<_> = target.addresses.iter().map(IpAddr::to_string).collect();
        lines.push(format!("host-record={name},{}", addresses.join(",")));
    }
    Ok(lines)
}
