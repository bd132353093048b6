//! DNS labels, and the reverse names of addresses and networks.

use std::net::IpAddr;

use ipnet::IpNet;

use super::ip;

/// The limits of RFC 1035, for one label and for a name in text form.
pub const MAX_LABEL_LENGTH: usize = 63;
pub const MAX_NAME_LENGTH: usize = 253;

/// How one address family is written under `.arpa`.
struct ReverseScheme {
    suffix: &'static str,
    address_bits: u8,
    label_bits: u8,
}

const IPV4_SCHEME: ReverseScheme = ReverseScheme { suffix: "in-addr.arpa", address_bits: 32, label_bits: 8 };
const IPV6_SCHEME: ReverseScheme = ReverseScheme { suffix: "ip6.arpa", address_bits: 128, label_bits: 4 };

fn get_reverse_scheme(address: IpAddr) -> ReverseScheme {
    if address.is_ipv4() { IPV4_SCHEME } else { IPV6_SCHEME }
}

/// Lowercases `text`, replaces each character other than an ASCII letter or digit with `-`, and trims
/// hyphens. Returns `None` if the result is empty or too long.
pub fn to_label(text: &str) -> Option<String> {
    let replaced = text.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let label = replaced.trim_matches('-').to_ascii_lowercase();
    (1..=MAX_LABEL_LENGTH).contains(&label.len()).then_some(label)
}

/// Whether `name` is `zone` or a name below it. Both are in lower case, without a trailing dot.
pub fn is_in_zone(name: &str, zone: &str) -> bool {
    name.strip_suffix(zone).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}

/// Whether one of two zones contains the other.
pub fn are_zones_nested(first: &str, second: &str) -> bool {
    is_in_zone(first, second) || is_in_zone(second, first)
}

/// Returns the name of the PTR record of `address`, without a trailing dot.
pub fn format_reverse_name(address: IpAddr) -> String {
    format_reverse_zone(address.into())
}

/// Returns the reverse zones that cover `network`. A prefix between two label boundaries needs several
/// zones, except in the last label: then the one enclosing zone is returned.
pub fn list_reverse_zones(network: IpNet) -> Vec<String> {
    let ReverseScheme { address_bits, label_bits, .. } = get_reverse_scheme(network.addr());
    let prefix_length = network.prefix_len().next_multiple_of(label_bits).min(address_bits - label_bits);
    match network.subnets(prefix_length) {
        Ok(subnets) => subnets.map(format_reverse_zone).collect(),
        Err(_) => vec![format_reverse_zone(IpNet::new_assert(network.addr(), prefix_length))],
    }
}

/// Writes one label for each whole octet (IPv4) or nibble (IPv6) of the prefix of `network`.
fn format_reverse_zone(network: IpNet) -> String {
    let ReverseScheme { suffix, address_bits, label_bits } = get_reverse_scheme(network.addr());
    let bits = ip::to_number(network.addr());
    let mut labels = Vec::new();
    for label_number in (1..=network.prefix_len() / label_bits).rev() {
        let value = (bits >> (address_bits - label_number * label_bits)) % (1 << label_bits);
        labels.push(if network.addr().is_ipv4() { value.to_string() } else { format!("{value:x}") });
    }
    labels.push(suffix.to_owned());
    labels.join(".")
}
