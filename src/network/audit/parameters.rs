//! Classifies the parameters that `--from` selects as networks, pools, gateways or addresses.
//!
//! Many nodes inherit the same class, so an address counts once per definition, not once per node.
//! A definition that resolves to different addresses in different nodes counts once per node.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use ipnet::IpNet;

use super::{AddressPlan, PlanEntry, Role};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin};
use crate::network::AddressRange;
use crate::network::lab::parse_address;
use crate::network::parameter_address::ParameterAddress;

impl<T> PlanEntry<T> {
    fn from_parameter(parameter: &ParameterAddress, value: T, name: String) -> Self {
        Self { value, name, origin: parameter.origin, site_index: None }
    }
}

impl<'a> AddressPlan<'a> {
    /// Adds `parameters` to the plan, and returns warnings for empty and malformed values.
    pub(super) fn add_parameters(&mut self, parameters: &[ParameterAddress<'a>]) -> Diagnostics {
        let pool_ends = collect_pool_ends(parameters);
        let mut warnings = Diagnostics::default();
        let mut addresses = Vec::new();
        for parameter in parameters {
            let ParameterAddress { key, text, origin, node, .. } = parameter;
            let mut add_warning = |code, problem| {
                warnings.push(
                    Diagnostic::new_warning(code, format!("`{key}` {problem}"))
                        .with_origin(*origin)
                        .with_node(node),
                );
            };
            let (key_prefix, last_word) = split_last_word(key);
            match (parse_address(text), last_word) {
                _ if text.is_empty() => add_warning(Code::EmptyValue, "is empty"),
                (_, "mask" | "netmask" | "end") => {}
                _ if let Some(cidr) = parse_network(text) => self.add_network(cidr, parameter),
                (Some(first), "start") => {
                    let Some(&last) = pool_ends.get(&(*node, key_prefix)) else { continue };
                    match AddressRange::from_bounds(first, last) {
                        Some(range) => self.add_pool(range, parameter),
                        None => add_warning(Code::BadAddress, "is greater than the end of its range"),
                    }
                }
                (Some(address), "gw" | "gateway") => self.add_gateway(address, parameter),
                (Some(address), _) if address.is_loopback() => {}
                (Some(address), _) => addresses.push((address, parameter)),
                (None, _) if resembles_ipv4_address(text) => {
                    add_warning(Code::BadAddress, "is not a valid IP address")
                }
                (None, _) if let Ok(range) = AddressRange::parse_range(text) => {
                    self.add_pool(range, parameter)
                }
                (None, _) => {}
            }
        }
        remove_references(&mut addresses);
        self.add_addresses(addresses);
        warnings
    }

    fn add_network(&mut self, cidr: IpNet, parameter: &ParameterAddress) {
        if self.networks.iter().all(|entry| entry.value != cidr) {
            self.networks.push(PlanEntry::from_parameter(parameter, cidr, format!("`{}`", parameter.key)));
        }
    }

    fn add_pool(&mut self, range: AddressRange, parameter: &ParameterAddress) {
        if self.pools.iter().all(|entry| entry.value != range) {
            self.pools.push(PlanEntry::from_parameter(parameter, range, format!("at `{}`", parameter.key)));
        }
    }

    fn add_gateway(&mut self, address: IpAddr, parameter: &ParameterAddress) {
        let value = (address, Role::Gateway);
        if self.uses.iter().all(|entry| entry.value != value) {
            self.uses.push(PlanEntry::from_parameter(
                parameter,
                value,
                format!("the gateway `{}`", parameter.key),
            ));
        }
    }

    fn add_addresses(&mut self, addresses: Vec<(IpAddr, &ParameterAddress<'a>)>) {
        let mut definitions = IndexMap::<(Origin, &str), IndexMap<IpAddr, Vec<&ParameterAddress>>>::new();
        for (address, parameter) in addresses {
            let by_address = definitions.entry((parameter.origin, &parameter.key)).or_default();
            by_address.entry(address).or_default().push(parameter);
        }
        for by_address in definitions.into_values() {
            for (&address, parameters) in &by_address {
                let is_shared_definition = by_address.len() == 1 && parameters.len() > 1;
                if is_shared_definition {
                    let name = format!("`{}`", parameters[0].key);
                    self.uses.push(PlanEntry::from_parameter(
                        parameters[0],
                        (address, Role::Parameter(None)),
                        name,
                    ));
                    continue;
                }
                for parameter in parameters {
                    let role = Role::Parameter(Some(parameter.node));
                    let name = format!("`{}` of node `{}`", parameter.key, parameter.node);
                    self.uses.push(PlanEntry::from_parameter(parameter, (address, role), name));
                }
            }
        }
    }
}

/// Splits `key` before its trailing run of alphanumeric characters.
fn split_last_word(key: &str) -> (&str, &str) {
    key.split_at(key.trim_end_matches(|character: char| character.is_ascii_alphanumeric()).len())
}

/// Returns the addresses of the keys whose last word is `end`, by node name and key prefix.
fn collect_pool_ends<'p>(parameters: &'p [ParameterAddress]) -> HashMap<(&'p str, &'p str), IpAddr> {
    let entries = parameters.iter().filter_map(|parameter| match split_last_word(&parameter.key) {
        (key_prefix, "end") => Some(((parameter.node, key_prefix), parse_address(&parameter.text)?)),
        _ => None,
    });
    entries.collect()
}

/// Parses `10.0.0.0/24`. Returns `None` for a host address with a prefix length, such as `10.0.0.5/24`.
fn parse_network(text: &str) -> Option<IpNet> {
    text.parse::<IpNet>().ok().filter(|&cidr| cidr.addr() < AddressRange::from_cidr_hosts(cidr).first)
}

fn resembles_ipv4_address(text: &str) -> bool {
    text.split('.').count() > 3 && text.chars().all(|character| "0123456789./".contains(character))
}

/// Removes non-literal parameters whose address the same node already has under another key.
fn remove_references(addresses: &mut Vec<(IpAddr, &ParameterAddress)>) {
    let literals = addresses.iter().filter(|(_, parameter)| parameter.is_literal);
    let mut seen: HashSet<_> = literals.map(|(address, parameter)| (parameter.node, *address)).collect();
    addresses.retain(|(address, parameter)| parameter.is_literal || seen.insert((parameter.node, *address)));
}
