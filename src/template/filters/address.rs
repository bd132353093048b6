//! Address arithmetic, and Pharos's other filters. No result lies outside its network.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};
use minijinja::{Environment, Error};

use crate::template::runtime::address::Address;
use crate::template::runtime::arguments::{bind_arguments, register_filter};
use crate::template::runtime::errors::{create_error, require_defined};
use crate::template::runtime::types::JinjaValue;
use crate::util::ip;

/// `address`, `address/prefix` or `address/netmask`. Without either, the prefix is `get_default_prefix(address)`.
fn parse_prefixed(value: &JinjaValue, get_default_prefix: fn(IpAddr) -> u8) -> Result<IpNet, Error> {
    let literal = format_scalar_text(value)?;
    let parse_literal = || {
        let (address, mask) =
            literal.split_once('/').map_or((&*literal, None), |(address, mask)| (address, Some(mask)));
        let address = address.trim().parse().ok()?;
        let prefix = match mask.map(str::trim) {
            Some(mask) => mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok())?,
            None => get_default_prefix(address),
        };
        IpNet::new(address, prefix).ok()
    };
    parse_literal().ok_or_else(|| create_error(format!("invalid address or network `{literal}`")))
}

pub(super) fn parse_address(value: &JinjaValue) -> Result<Address, Error> {
    value.downcast_object_ref().copied().map_or_else(|| parse_prefixed(value, |_| 0).map(Address), Ok)
}

pub(super) fn parse_network(value: &JinjaValue) -> Result<IpNet, Error> {
    let network = parse_prefixed(value, |address| IpNet::from(address).prefix_len())?;
    if network != network.trunc() {
        return Err(create_error(format!("{network} has host bits set; the network is {}", network.trunc())));
    }
    Ok(network)
}

pub(super) fn parse_integer(value: &JinjaValue) -> Result<i128, Error> {
    format_scalar_text(value)?.trim().parse().map_err(|_| create_error(format!("invalid integer `{value}`")))
}

/// The network address has `index` 0, and the broadcast address -1.
fn get_address_at(network: IpNet, index: i128) -> Result<JinjaValue, Error> {
    let result = match index {
        0.. => Address(network).add_offset(index),
        _ => Address::new(network.broadcast(), network.prefix_len()).add_offset(index + 1),
    };
    result.map_err(|_| create_error(format!("the network {network} has no address at index {index}")))
}

/// A /31 or /32 has no network or broadcast address to leave out.
fn count_reserved_addresses(network: IpNet) -> i128 {
    (network.max_prefix_len() - network.prefix_len() > 1).into()
}

fn contains_address(cidr: &JinjaValue, value: &JinjaValue) -> Result<bool, Error> {
    Ok(parse_network(cidr)?.contains(&parse_address(value)?.0.addr()))
}

/// Registers `filter`, whose `parameters` are all required.
pub(super) fn register_address_filter<const N: usize, R: Into<JinjaValue>>(
    environment: &mut Environment,
    name: &'static str,
    parameters: [&'static str; N],
    filter: impl Fn(&JinjaValue, [&JinjaValue; N]) -> Result<R, Error> + Send + Sync + 'static,
) {
    register_filter(environment, name, move |_, value, arguments| {
        let bound = bind_arguments(arguments, parameters)?;
        let mut values = [value; N];
        for (slot, argument) in values.iter_mut().zip(&bound) {
            *slot = argument.require_value()?;
        }
        filter(value, values).map(Into::into)
    });
}

pub fn register_filters(environment: &mut Environment) {
    register_address_filter(environment, "ipnet_hostaddr", ["index"], |cidr, [index]| {
        get_address_at(parse_network(cidr)?, parse_integer(index)?)
    });
    register_address_filter(environment, "ipnet_hostmin", [], |cidr, []| {
        parse_network(cidr).and_then(|network| get_address_at(network, count_reserved_addresses(network)))
    });
    register_address_filter(environment, "ipnet_hostmax", [], |cidr, []| {
        parse_network(cidr)
            .and_then(|network| get_address_at(network, -1 - count_reserved_addresses(network)))
    });
    register_address_filter(environment, "ipnet_broadcast", [], |cidr, []| {
        get_address_at(parse_network(cidr)?, -1)
    });
    register_address_filter(environment, "ipnet_netmask", [], |cidr, []| {
        Ok(Address::new(parse_network(cidr)?.netmask(), 0))
    });
    register_address_filter(environment, "ipnet_contains_ip", ["ip_address"], |cidr, [ip]| {
        contains_address(cidr, ip)
    });
    let range = ["range_start", "range_end"];
    register_address_filter(environment, "ipnet_contains_iprange", range, |cidr, [first, last]| {
        Ok(contains_address(cidr, first)? && contains_address(cidr, last)?)
    });
    register_address_filter(environment, "ipnet_range_size", range, |cidr, [first, last]| {
        count_range_addresses(cidr, first, last)
    });
    register_address_filter(environment, "ipaddr_index", ["index"], |base, [offset]| {
        parse_address(base)?.add_offset(parse_integer(offset)?)
    });
    register_address_filter(environment, "ipmath", ["amount"], |base, [offset]| {
        format_scalar_text(&parse_address(base)?.add_offset(parse_integer(offset)?)?)
    });
    register_address_filter(environment, "netmask", [], |prefix, []| {
        let network =
            u8::try_from(parse_integer(prefix)?).ok().and_then(|bits| Ipv4Net::new(0.into(), bits).ok());
        let network = network.ok_or_else(|| create_error("invalid prefix length: expected 0 to 32"))?;
        Ok(Address::new(network.netmask().into(), 0))
    });
    register_filter(environment, "dpkg_arch", |_, name, arguments| {
        let [to_dpkg] = bind_arguments(arguments, ["to_dpkg"])?;
        convert_architecture(name, to_dpkg.get_bool(true)).map(JinjaValue::from)
    });
    register_address_filter(environment, "storage_size_num", [], |size, []| format_storage_size(size));
}

fn count_range_addresses(cidr: &JinjaValue, first: &JinjaValue, last: &JinjaValue) -> Result<i128, Error> {
    let network = parse_network(cidr)?;
    let last_host = (ip::to_number(network.broadcast()) - ip::to_number(network.network()))
        .saturating_sub(count_reserved_addresses(network) as u128);
    let get_index = |value: &JinjaValue| {
        let index = parse_address(value)?.to_bits().wrapping_sub(ip::to_number(network.network()));
        let is_host = contains_address(cidr, value)?
            && (count_reserved_addresses(network) as u128..=last_host).contains(&index);
        let index = i128::try_from(index).ok().filter(|_| is_host);
        index.ok_or_else(|| create_error(format!("{value} is not a host address of the network {network}")))
    };
    Ok((get_index(last)? - get_index(first)?).saturating_add(1))
}

/// `uname -m`'s name for an architecture as Debian's, or the reverse.
fn convert_architecture(name: &JinjaValue, to_dpkg: bool) -> Result<&'static str, Error> {
    let name = format_scalar_text(name)?;
    let pairs = [("aarch64", "arm64"), ("x86_64", "amd64")];
    let pairs = pairs.map(|(uname, dpkg)| if to_dpkg { (uname, dpkg) } else { (dpkg, uname) });
    let pair = pairs.into_iter().find(|(from, _)| *from == name);
    pair.map(|(_, to)| to).ok_or_else(|| create_error(format!("unknown architecture `{name}`")))
}

/// `1.8T` or `480GB` in bytes, as text with two decimals.
fn format_storage_size(size: &JinjaValue) -> Result<String, Error> {
    let literal = format_scalar_text(size)?;
    let size = literal.trim().trim_end_matches('B');
    let units = [("M", 1e6), ("G", 1e9), ("T", 1e12), ("", 1.0)];
    let bytes = units
        .iter()
        .find_map(|(unit, factor)| Some(size.strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor));
    bytes.map(|bytes| format!("{bytes:.2}")).ok_or_else(|| {
        create_error(format!("invalid size `{literal}`: expected a number with an optional unit M, G or T"))
    })
}

/// A value as text, where an undefined one is an error in any template.
pub(super) fn format_scalar_text(value: &JinjaValue) -> Result<String, Error> {
    match require_defined(value)?.kind() {
        minijinja::value::ValueKind::Invalid => Err(create_error(value.to_string())),
        _ => Ok(value.to_string()),
    }
}
