//! Formats the assigned addresses as an `/etc/hosts` file.
//!
//! A node is named `<network>.<node>` on each network, and a host `<network>.<host>.<map>`, with the
//! value of `per` before the map. The unqualified name belongs to the owner's `primary` network, or
//! else to its first. If owners share a name, a node takes precedence over hosts, and hosts of
//! different maps or `per` values do not get it. Neither does a node's BMC.

use std::fmt::Write;

use foldhash::HashMap;

use super::lock_file::quote_name;
use super::view::{AssignmentState, NetworkView, OwnerView};
use super::{LinkSettings, NetworkMap, Owner, OwnerKind, format_network_label};

/// What distinguishes hosts of one name: their map and their value of `per`. `None` for a node.
type HostScope<'a> = Option<(&'a str, Option<&'a str>)>;

/// An address that could get its owner's unqualified name.
struct Candidate<'a> {
    network_index: usize,
    host_scope: HostScope<'a>,
    is_primary: bool,
}

/// Returns the text of the `hosts` file. A name that needs quoting appears only in a comment.
pub fn format_hosts_file<'m, 'a: 'm>(
    networks: &[NetworkView],
    maps: impl Iterator<Item = &'m NetworkMap<'a>>,
) -> String {
    let link_settings = maps
        .flat_map(|map| map.networks.iter().map(|network| ((map.name, network.name), &network.link)))
        .collect();
    let short_names = assign_short_names(networks, &link_settings);
    let mut text = String::new();
    for (index, network) in networks.iter().enumerate() {
        let label = match network.per_value {
            Some(value) => format_network_label(&quote_name(network.name), Some(&quote_name(value))),
            None => quote_name(network.name).to_string(),
        };
        let _ = writeln!(text, "# {label} in {}", quote_name(network.map));
        for OwnerView { address, owner, .. } in iter_active_owners(network) {
            let mut labels = vec![network.name, owner.name];
            if let Some((map, per_value)) = get_host_scope(network, owner) {
                labels.extend(per_value);
                labels.push(map);
            }
            let qualified_name = labels.join(".");
            let _ = if quote_name(&qualified_name) != qualified_name {
                writeln!(text, "# {address} {} is no host name", quote_name(&qualified_name))
            } else if short_names.get(owner.name) == Some(&(index, owner.kind)) {
                writeln!(text, "{address} {} {qualified_name}", owner.name)
            } else {
                writeln!(text, "{address} {qualified_name}")
            };
        }
    }
    text
}

/// Returns, for each unqualified name, the index of its network and the kind of its owner.
fn assign_short_names<'a>(
    networks: &[NetworkView<'a>],
    link_settings: &HashMap<(&str, &str), &LinkSettings>,
) -> HashMap<&'a str, (usize, OwnerKind)> {
    let mut candidates_by_name = HashMap::<_, Vec<_>>::default();
    for (network_index, network) in networks.iter().enumerate() {
        let link = link_settings.get(&(network.map, network.name));
        let is_primary = link.is_some_and(|link| link.primary.is_some());
        let is_bmc = link.is_some_and(|link| link.bmc.is_some());
        for OwnerView { owner, .. } in iter_active_owners(network) {
            let host_scope = get_host_scope(network, owner);
            if !is_bmc || host_scope.is_some() {
                let candidate = Candidate { network_index, host_scope, is_primary };
                candidates_by_name.entry(owner.name).or_default().push(candidate);
            }
        }
    }
    let select_target = |(name, candidates): (&'a str, Vec<Candidate>)| {
        let best = candidates
            .iter()
            .min_by_key(|candidate| (candidate.host_scope.is_some(), !candidate.is_primary))?;
        if best.host_scope.is_none() {
            return Some((name, (best.network_index, OwnerKind::Node)));
        }
        let is_unique = candidates.iter().all(|candidate| candidate.host_scope == best.host_scope);
        is_unique.then_some((name, (best.network_index, OwnerKind::Host)))
    };
    candidates_by_name.into_iter().filter_map(select_target).collect()
}

fn get_host_scope<'a>(network: &NetworkView<'a>, owner: &Owner) -> HostScope<'a> {
    (owner.kind == OwnerKind::Host).then_some((network.map, network.per_value))
}

/// Iterates over the entries that are neither held nor stale.
fn iter_active_owners<'v, 'a>(network: &'v NetworkView<'a>) -> impl Iterator<Item = &'v OwnerView<'a>> {
    let entries = network.subnets.iter().flat_map(|subnet| &subnet.owners);
    entries.filter(|entry| entry.owner.kind != OwnerKind::Held && entry.state != AssignmentState::Stale)
}
