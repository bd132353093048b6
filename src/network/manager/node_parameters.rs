//! A node's `_net` and `_lab` under construction, and the rules for classes that override `_net`.
//!
//! A class may override the keys that describe the link, and `device` is derived from the merged values.
//! A class may not override addresses.

use bumpalo::Bump;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::merge::SlotId;
use crate::engine::resolve::Resolver;
use crate::network::definition::read_vlan;
use crate::network::links::format_vlan_name;
use crate::network::{Network, Vlan, format_device_name};
use crate::value::reserved_keys::{LAB, NET};
use crate::value::{Entry, Field, Key, LocatedValue, Spanned, Value};

/// Keys that no class may override, because the lock file and other nodes depend on them.
pub(super) const READ_ONLY_KEYS: &[&str] = &[
    "address", "cidr", "prefix", "netmask", "hosts", "address6", "cidr6", "prefix6", "netmask6", "hosts6",
    "domain", "primary", "bmc",
];
/// Keys that a class may set, also for a network of which the node is not a member.
pub(super) const OVERRIDABLE_KEYS: &[&str] = &[
    "interface",
    "vlan",
    "device",
    "bridge",
    "mac",
    "mtu",
    "routes",
    "default_route",
    "dns",
    "gateway",
    "gateway6",
    "pools",
    "pools6",
    "vlan_range",
];
/// The keys from which `device` is derived.
const DEVICE_SOURCE_KEYS: [&str; 4] = ["bridge", "interface", "mac", "vlan"];

/// Builds a dict in `arena`. A missing value or an empty dict adds no key, so a reference to it fails.
pub(super) struct DictBuilder<'n> {
    arena: &'n Bump,
    pub entries: Vec<Entry<'n>>,
}

impl<'n> DictBuilder<'n> {
    pub fn new(arena: &'n Bump) -> Self {
        Self { arena, entries: Vec::new() }
    }

    pub fn add_value(&mut self, key: &'n str, value: Value<'n>, origin: Origin) {
        self.entries.push(Entry { key: Key::new(self.arena, key), value, origin });
    }

    pub fn add_string(&mut self, key: &'n str, text: Option<Spanned<impl ToString>>) {
        if let Some(Spanned { value, origin }) = text {
            self.add_value(key, Value::new_string(self.arena, &value.to_string()), origin);
        }
    }

    pub fn add_dict(&mut self, key: &'n str, dict: &Self) {
        if let Some(first) = dict.entries.first() {
            self.add_value(key, dict.to_value(), first.origin);
        }
    }

    pub fn to_value(&self) -> Value<'n> {
        Value::from_entries(self.arena, self.entries.iter().copied())
    }

    fn get_value(&self, key: &str) -> Option<LocatedValue<'n>> {
        let entry = self.entries.iter().find(|entry| entry.key.as_str() == key)?;
        Some(LocatedValue { value: entry.value, origin: entry.origin })
    }

    /// Adds the `device` derived from the values of [`DEVICE_SOURCE_KEYS`], unless the map sets one.
    fn add_device(&mut self, sources: [Option<LocatedValue>; 4]) {
        if self.get_value("device").is_none() && self.get_value("bmc").is_none() {
            self.add_string("device", derive_device_name(sources));
        }
    }
}

/// Returns `None` for an untagged network without an interface: the name of its NIC is unknown.
fn derive_device_name([bridge, interface, mac, vlan]: [Option<LocatedValue>; 4]) -> Option<Spanned<String>> {
    let read_text = |source: Option<LocatedValue>| {
        source.and_then(|source| {
            Some(Spanned { value: source.value.as_str()?.to_owned(), origin: source.origin })
        })
    };
    let tag = vlan.and_then(|vlan| read_vlan(&Field::new("vlan", vlan.value, vlan.origin)).ok()?);
    let tag = tag.map(|Spanned { value: Vlan::Tag(tag) | Vlan::Range(tag, _), .. }| i64::from(tag));
    read_text(bridge).or_else(|| match read_text(interface) {
        Some(Spanned { value, origin }) => Some(Spanned { value: format_device_name(&value, tag), origin }),
        None => Some(Spanned { value: format_vlan_name(None, tag?), origin: read_text(mac)?.origin }),
    })
}

/// The parameters that the maps define for one node. Complete them with either
/// [`Self::add_default_devices`] or [`Self::apply_overrides`].
pub struct NodeParameters<'n, 'a> {
    pub(super) networks: Vec<(&'n Network<'a>, DictBuilder<'n>)>,
    pub(super) lab: DictBuilder<'n>,
}

impl<'n> NodeParameters<'n, '_> {
    /// Whether the node is a member of no network.
    pub fn is_empty(&self) -> bool {
        self.networks.is_empty()
    }

    /// Returns `_net` and `_lab`, each only if it is not empty.
    pub fn to_entries(&self) -> Vec<Entry<'n>> {
        let mut networks = DictBuilder::new(self.lab.arena);
        for (network, dict) in &self.networks {
            networks.add_value(network.name, dict.to_value(), network.origin);
        }
        let mut parameters = DictBuilder::new(self.lab.arena);
        parameters.add_dict(NET, &networks);
        parameters.add_dict(LAB, &self.lab);
        parameters.entries
    }

    /// Derives each `device` from the map's keys.
    pub fn add_default_devices(&mut self) {
        for (_, dict) in &mut self.networks {
            dict.add_device(DEVICE_SOURCE_KEYS.map(|key| dict.get_value(key)));
        }
    }

    /// Derives each `device` from the merged keys, and rejects overrides of
    /// read-only keys. `resolver` has the node's files merged over [`Self::to_entries`].
    /// `node_origin` is the location reported for a removed key.
    pub fn apply_overrides(&mut self, resolver: &mut Resolver<'_, 'n>, node_origin: Origin) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (network, dict) in &mut self.networks {
            for key in READ_ONLY_KEYS {
                let merged = resolve_network_key(dict.arena, resolver, network, key)?;
                if merged.map(|merged| merged.value) != dict.get_value(key).map(|defined| defined.value) {
                    let message = format!("only the map may set `{NET}:{}:{key}`", network.name);
                    let error = Diagnostic::new_error(Code::AddressOverride, message)
                        .with_origin(merged.map_or(node_origin, |merged| merged.origin))
                        .with_label(network.origin, "the network")
                        .with_help("to choose an address, add it to `fixed` in the map");
                    errors.push(error);
                }
            }
            let mut sources = [None; DEVICE_SOURCE_KEYS.len()];
            for (source, key) in sources.iter_mut().zip(DEVICE_SOURCE_KEYS) {
                *source = resolve_network_key(dict.arena, resolver, network, key)?;
            }
            dict.add_device(sources);
        }
        errors.check_errors()
    }
}

/// Resolves `_net:<network>:<key>`, with the origin of its last layer. `None` if it does not exist.
fn resolve_network_key<'n>(
    arena: &'n Bump,
    resolver: &mut Resolver<'_, 'n>,
    network: &Network<'n>,
    key: &'n str,
) -> Result<Option<LocatedValue<'n>>> {
    let path = [NET, network.name, key].map(|segment| Key::new(arena, segment));
    let slot = resolver.find_slot(SlotId::PARAMETERS, &path).map_err(|_| resolver.collect_diagnostics())?;
    let Some(slot) = slot else { return Ok(None) };
    let origin = resolver.get_tree().get_layers(slot).last().map_or(network.origin, |layer| layer.origin);
    let value = resolver.resolve_value(slot).map_err(|_| resolver.collect_diagnostics())?;
    Ok(Some(LocatedValue { value, origin }))
}
