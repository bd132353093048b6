//! Maps the names of nodes and hosts to DNS names, and rejects collisions.

use std::net::IpAddr;

use indexmap::IndexMap;

use super::ServiceNetwork;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::network::view::OwnerView;
use crate::network::{Owner, OwnerKind};
use crate::util::dns;

/// What one DNS name resolves to.
pub(super) struct NameTarget<'s, 'a> {
    pub network: &'s ServiceNetwork<'a>,
    pub owner: Owner<'a>,
    /// At most one of each family.
    pub addresses: Vec<IpAddr>,
    origin: Origin,
}

/// Fully qualified names without a trailing dot, in the order of networks and addresses.
pub(super) type NameTable<'s, 'a> = IndexMap<String, NameTarget<'s, 'a>>;

impl ServiceNetwork<'_> {
    /// Returns the DNS names of `entry`. The first is the target of its PTR record.
    pub(super) fn list_dns_names(&self, entry: &OwnerView) -> Result<Vec<String>> {
        let has_plain_name =
            self.is_primary && entry.owner.kind == OwnerKind::Node && entry.owner.name.contains('.');
        if self.domain.is_none() && !has_plain_name {
            return Ok(Vec::new());
        }
        let labels = self.list_labels(entry.owner).ok_or_else(|| create_invalid_name_error(entry))?;
        let full_name = labels.join(".");
        let mut names = Vec::new();
        match &self.domain {
            Some(domain) if labels.len() > 1 && dns::is_in_zone(&full_name, domain) => {
                names.push(full_name.clone());
            }
            Some(domain) => names.push(format!("{}.{domain}", labels[0])),
            None => {}
        }
        if has_plain_name && !names.contains(&full_name) {
            names.push(full_name);
        }
        if names.iter().any(|name| name.len() > dns::MAX_NAME_LENGTH) {
            return Err(create_invalid_name_error(entry).into());
        }
        Ok(names)
    }

    /// Whether a name on this network can be in the forward zone `zone`.
    pub(super) fn may_have_names_in(&self, zone: &str) -> bool {
        self.is_primary || self.domain.as_ref().is_some_and(|domain| dns::are_zones_nested(domain, zone))
    }

    /// Whether an address of this network can be in the reverse zone `zone`.
    pub(super) fn may_have_addresses_in(&self, zone: &str) -> bool {
        let mut own_zones = self.view.subnets.iter().flat_map(|subnet| dns::list_reverse_zones(subnet.cidr));
        own_zones.any(|own_zone| dns::are_zones_nested(&own_zone, zone))
    }

    /// Returns the labels of the name of `owner`; `None` if one has no valid form.
    pub(super) fn list_labels(&self, owner: Owner) -> Option<Vec<String>> {
        let mut parts: Vec<String> = owner.name.split('.').map(str::to_owned).collect();
        // A host exists once in each subnet of a network with `per`.
        if let (OwnerKind::Host, Some(per_value)) = (owner.kind, self.view.per_value) {
            parts[0] = format!("{}-{per_value}", parts[0]);
        }
        parts.iter().map(|part| dns::to_label(part)).collect()
    }
}

/// Returns the names on `networks` for which `is_relevant` holds. Fails if one has two targets.
pub(super) fn build_name_table<'s, 'a: 's>(
    networks: impl IntoIterator<Item = &'s ServiceNetwork<'a>>,
    is_relevant: impl Fn(&str, IpAddr) -> bool,
) -> Result<NameTable<'s, 'a>> {
    let mut table = NameTable::new();
    let mut errors = Diagnostics::default();
    for network in networks {
        for entry in network.iter_owners() {
            let names = errors.collect_errors(network.list_dns_names(entry)).unwrap_or_default();
            for name in names.into_iter().filter(|name| is_relevant(name, entry.address)) {
                let OwnerView { owner, origin, address, .. } = *entry;
                let new_target = NameTarget { network, owner, addresses: Vec::new(), origin };
                let target = table.entry(name.clone()).or_insert(new_target);
                if std::ptr::eq(target.network, network) && target.owner == owner {
                    target.addresses.push(address);
                } else {
                    errors.push(create_collision_error(&name, target, network, entry));
                }
            }
        }
    }
    errors.check_errors()?;
    Ok(table)
}

fn create_invalid_name_error(entry: &OwnerView) -> Diagnostic {
    let help = format!(
        "each label needs an ASCII letter or digit and at most {} characters, and the name at most {}",
        dns::MAX_LABEL_LENGTH,
        dns::MAX_NAME_LENGTH
    );
    Diagnostic::new_error(Code::BadMap, format!("{} has no valid DNS name", entry.owner))
        .with_origin(entry.origin)
        .with_help(help)
}

fn create_collision_error(
    name: &str,
    first: &NameTarget,
    network: &ServiceNetwork,
    entry: &OwnerView,
) -> Diagnostic {
    let message = format!(
        "{} on `{}` and {} on `{}` have the same DNS name `{name}`",
        first.owner,
        first.network.format_label(),
        entry.owner,
        network.format_label()
    );
    let help = if std::ptr::eq(first.network, network) {
        "rename one of them"
    } else {
        "rename one of them, or give the networks different values of `domain`"
    };
    Diagnostic::new_error(Code::BadMap, message)
        .with_label(entry.origin, entry.address.to_string())
        .with_label(first.origin, "the other owner")
        .with_help(help)
}
