//! Filters for subnets and DNS names.

use ipnet::IpNet;
use minijinja::{Environment, Error};

use super::address::{
    format_scalar_text, parse_address, parse_integer, parse_network, register_address_filter,
};
use crate::template::runtime::errors::create_error;
use crate::util::{dns, ip};

pub fn register_filters(environment: &mut Environment) {
    register_address_filter(environment, "ipnet_subnet", ["prefix", "index"], |cidr, [prefix, index]| {
        Ok(get_subnet_at(parse_network(cidr)?, parse_integer(prefix)?, parse_integer(index)?)?.to_string())
    });
    register_address_filter(environment, "ipnet_reverse_zones", [], |cidr, []| {
        Ok(dns::list_reverse_zones(parse_network(cidr)?))
    });
    register_address_filter(environment, "ipaddr_reverse_name", [], |address, []| {
        Ok(dns::format_reverse_name(parse_address(address)?.0.addr()))
    });
    register_address_filter(environment, "dns_label", [], |name, []| {
        let name = format_scalar_text(name)?;
        dns::to_label(&name).ok_or_else(|| create_error(format!("`{name}` cannot be mapped to a DNS label")))
    });
}

/// Returns the subnet of `network` at `index`, among those of `prefix_length`. The last has index -1.
fn get_subnet_at(network: IpNet, prefix_length: i128, index: i128) -> Result<IpNet, Error> {
    let find_subnet = || {
        let prefix_length =
            u8::try_from(prefix_length).ok().filter(|length| *length >= network.prefix_len())?;
        let host_bit_count = network.max_prefix_len().checked_sub(prefix_length)?;
        let get_distance = |subnet_count: u128| match subnet_count {
            0 => Some(0),
            _ => subnet_count.checked_mul(1_u128.checked_shl(host_bit_count.into())?),
        };
        let number = match index {
            0.. => ip::to_number(network.network()).checked_add(get_distance(index.unsigned_abs())?)?,
            _ => ip::to_number(network.broadcast()).checked_sub(get_distance(index.unsigned_abs() - 1)?)?,
        };
        let subnet = IpNet::new(ip::from_number(number, network.addr())?, prefix_length).ok()?.trunc();
        network.contains(&subnet).then_some(subnet)
    };
    find_subnet().ok_or_else(|| {
        create_error(format!("the network {network} has no /{prefix_length} subnet at index {index}"))
    })
}
