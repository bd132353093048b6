//! Addresses in ordinary parameters, as opposed to those that a map assigns.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::AddressRange;
use crate::diagnostic::Origin;

/// One node's value of a parameter that `--from` names.
#[derive(Clone, Debug)]
pub struct ParameterAddress<'a> {
    pub node: &'a str,
    /// The full key path.
    pub key: String,
    /// Empty for null.
    pub text: String,
    pub origin: Origin,
    /// Whether a file contains `text` directly, not through a reference.
    pub is_literal: bool,
}

/// Returns every address in `text`, such as `https://10.0.0.5:8443` or `[fd00::5]:80, 10.0.0.6/24`.
pub fn extract_addresses(text: &str) -> impl Iterator<Item = IpAddr> {
    let ipv4_addresses =
        text.split(|character: char| !character.is_ascii_digit() && character != '.').filter_map(|token| {
            let token = token.trim_start_matches('.');
            let end = token.match_indices('.').nth(3).map_or(token.len(), |(index, _)| index);
            token[..end].parse::<Ipv4Addr>().ok()
        });
    let ipv6_addresses = text
        .split(|character: char| !character.is_ascii_hexdigit() && character != ':')
        .filter_map(|token| token.parse::<Ipv6Addr>().or_else(|_| token.trim_matches(':').parse()).ok());
    ipv4_addresses.map(IpAddr::V4).chain(ipv6_addresses.map(IpAddr::V6))
}

/// Returns the ranges in `text`: `first-last`, the IPv4 short form `10.0.0.100-200`, and CIDR blocks.
pub fn extract_ranges(text: &str) -> Vec<AddressRange> {
    let is_address_character = |character: char| character.is_ascii_hexdigit() || ".:".contains(character);
    let mut ranges = Vec::new();
    if extract_addresses(text).next().is_none() {
        return ranges;
    }
    for (index, separator) in text.match_indices(['-', '–', '/']) {
        let before = text[..index].trim_end().rsplit(|character| !is_address_character(character)).next();
        let after = text[index + separator.len()..].trim_start();
        let after = after.split(|character| !is_address_character(character)).next().unwrap_or_default();
        let Some(first) = before.and_then(|token| extract_addresses(token).last()) else { continue };
        let last = match (separator, first, after.parse::<u8>()) {
            ("/", _, Ok(prefix)) => {
                let block = IpNet::new(first, prefix).ok().filter(|block| block.network() == first);
                block.map(|block| block.broadcast())
            }
            ("/", ..) => None,
            (_, IpAddr::V4(first), Ok(octet)) => {
                Some(IpAddr::V4(Ipv4Addr::from_bits(first.to_bits() & !0xff | u32::from(octet))))
            }
            _ => extract_addresses(after).next(),
        };
        ranges.extend(last.and_then(|last| AddressRange::from_bounds(first, last)));
    }
    ranges
}

/// Returns the lowercase keys that may have the last address of a range whose first address is in `key`.
pub fn list_end_keys(key: &str) -> Vec<String> {
    const BOUND_WORDS: [(&str, &str); 6] = [
        ("start", "end"),
        ("start", "stop"),
        ("begin", "end"),
        ("first", "last"),
        ("min", "max"),
        ("low", "high"),
    ];
    let key = key.to_lowercase();
    let replace_word = |(start, end): (&str, &str)| {
        let (prefix, suffix) = key.rsplit_once(start)?;
        Some([prefix, end, suffix].concat())
    };
    BOUND_WORDS.into_iter().filter_map(replace_word).collect()
}
