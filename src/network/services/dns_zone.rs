//! The `dns_zone` generator: a forward or reverse zone in the master file format of RFC 1035.

use std::net::IpAddr;

use foldhash::HashSet;
use indexmap::IndexSet;

use super::names::{NameTable, build_name_table};
use super::{HEADER, ServiceNetwork, ServiceNetworks, join_lines, read_bounded_integer, read_extra_lines};
use crate::diagnostic::{Code, Result, collect_results};
use crate::network::Owner;
use crate::network::link_settings::read_domain;
use crate::util::dns;
use crate::value::{DictField, Field};

const OPTION_KEYS: &[&str] =
    &["zone", "serial", "name_servers", "hostmaster", "ttl", "address_space", "extra"];
const DEFAULT_TTL_SECONDS: i64 = 3600;
/// The SOA's refresh, retry, expire and negative caching times, in seconds.
const SOA_TIMERS: &str = "3600 900 1209600 300";

/// Returns the zone file that the server `node` declares with `options`.
pub fn generate_dns_zone(networks: &ServiceNetworks, node: &str, options: &DictField) -> Result<String> {
    options.reject_unknown_keys(OPTION_KEYS)?;
    let zone_field = options.require_field("zone")?;
    let zone = read_name(&zone_field)?;
    let serial = read_bounded_integer(&options.require_field("serial")?, 0, u32::MAX.into())?;
    let ttl = options.read_optional("ttl", |field| read_bounded_integer(field, 0, i32::MAX.into()))?;

    let is_reverse = ["in-addr.arpa", "ip6.arpa"].iter().any(|root| dns::is_in_zone(&zone, root));
    let mut candidates = select_networks(networks, node, options)?;
    candidates.retain(|network| {
        if is_reverse { network.may_have_addresses_in(&zone) } else { network.may_have_names_in(&zone) }
    });
    let is_relevant = |name: &str, address: IpAddr| {
        if is_reverse {
            dns::is_in_zone(&dns::format_reverse_name(address), &zone)
        } else {
            dns::is_in_zone(name, &zone)
        }
    };
    let table = build_name_table(candidates, is_relevant)?;
    check_name_table(&table, &zone_field)?;
    let records =
        if is_reverse { build_pointer_records(&table, &zone) } else { build_address_records(&table, &zone) };

    let name_servers = match options.get_field("name_servers") {
        Some(field) => collect_results(field.read_one_or_more(), |item| read_name(&item))?,
        None => find_node_name(networks, node).into_iter().collect(),
    };
    let servers_field = options.get_field("name_servers").unwrap_or(zone_field);
    let Some(primary_server) = name_servers.first() else {
        let error = servers_field.create_error(Code::MissingKey, "has no name server");
        return Err(error
            .with_help("set the option `name_servers`, or put this node on a network with a `domain`")
            .into());
    };
    if name_servers.iter().any(|server| dns::is_in_zone(server, &zone) && !table.contains_key(server)) {
        let error = servers_field
            .create_error(Code::AddressNotFound, "has a name server in the zone without an address");
        return Err(error
            .with_help("name a node or an entry of `hosts`, or a server outside the zone")
            .into());
    }
    // The server's domain is valid for mail, unlike a reverse zone.
    let server_domain = primary_server.split_once('.').map_or(&**primary_server, |(_, domain)| domain);
    let hostmaster =
        options.read_optional("hostmaster", read_name)?.unwrap_or(format!("hostmaster.{server_domain}"));

    let mut lines = vec![
        format!("; {HEADER}"),
        format!("$ORIGIN {zone}."),
        format!("$TTL {}", ttl.unwrap_or(DEFAULT_TTL_SECONDS)),
        format!("@ IN SOA {primary_server}. {hostmaster}. {serial} {SOA_TIMERS}"),
    ];
    lines.extend(name_servers.iter().map(|server| format!("@ IN NS {server}.")));
    lines.extend(records);
    lines.extend(read_extra_lines(options)?.into_iter().map(str::to_owned));
    Ok(join_lines(&lines))
}

/// Reads a DNS name, and returns it in lower case without a trailing dot.
fn read_name(field: &Field) -> Result<String> {
    Ok(read_domain(field)?.value.to_ascii_lowercase())
}

/// Returns the networks of the option `address_space`, or else of the address spaces of `node`, or all.
fn select_networks<'s, 'a>(
    networks: &'s ServiceNetworks<'a>,
    node: &str,
    options: &DictField,
) -> Result<Vec<&'s ServiceNetwork<'a>>> {
    let address_spaces: IndexSet<&str> = match options.read_optional("address_space", Field::read_string)? {
        Some(name) => IndexSet::from([name]),
        None => networks.list_node_address_spaces(node),
    };
    let is_selected = |network: &&ServiceNetwork| {
        address_spaces.is_empty() || address_spaces.contains(network.view.address_space)
    };
    Ok(networks.networks.iter().filter(is_selected).collect())
}

/// Rejects an empty zone, which is a typo in most cases, and a zone that mixes address spaces.
fn check_name_table(table: &NameTable, zone_field: &Field) -> Result<()> {
    let mut views = table.values().map(|target| &target.network.view);
    let Some(first) = views.next() else {
        let error =
            zone_field.create_error(Code::AddressNotFound, "contains no name or address of the network maps");
        return Err(error
            .with_help("only networks with a `domain` in this node's address space have records")
            .into());
    };
    let Some(other) = views.find(|view| view.address_space != first.address_space) else { return Ok(()) };
    let error = zone_field.create_error(Code::BadStructure, "has records of several address spaces");
    Err(error
        .with_origin(first.origin)
        .with_origin(other.origin)
        .with_help("set the option `address_space`")
        .into())
}

/// Returns the name of `node` on its primary network, or else on its first network with a `domain`.
fn find_node_name(networks: &ServiceNetworks, node: &str) -> Option<String> {
    let named_networks = networks.iter_node_networks(node).filter(|network| network.domain.is_some());
    let network = named_networks.min_by_key(|network| !network.is_primary)?;
    let entry = network.iter_owners().find(|entry| entry.owner == Owner::new_node(node))?;
    network.list_dns_names(entry).ok()?.into_iter().next()
}

fn build_address_records(table: &NameTable, zone: &str) -> Vec<String> {
    let mut records = Vec::new();
    for (name, target) in table {
        for address in &target.addresses {
            let record_type = if address.is_ipv4() { "A" } else { "AAAA" };
            records.push(format!("{} IN {record_type} {address}", format_relative_name(name, zone)));
        }
    }
    records
}

/// Returns one record for each address, with its first name.
fn build_pointer_records(table: &NameTable, zone: &str) -> Vec<String> {
    let mut records = Vec::new();
    let mut seen_addresses = HashSet::default();
    for (name, target) in table {
        for &address in &target.addresses {
            if seen_addresses.insert(address) {
                let reverse_name = dns::format_reverse_name(address);
                records.push(format!("{} IN PTR {name}.", format_relative_name(&reverse_name, zone)));
            }
        }
    }
    records
}

/// Returns `name`, which is in `zone`, relative to it.
fn format_relative_name<'n>(name: &'n str, zone: &str) -> &'n str {
    name.strip_suffix(zone).and_then(|prefix| prefix.strip_suffix('.')).unwrap_or("@")
}
