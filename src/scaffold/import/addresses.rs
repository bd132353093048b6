//! Turns the addresses of a source into network maps and their lock files.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::str::FromStr;

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use ipnet::IpNet;

use super::entity::{ImportedEntity, create_name_segment, create_unique_name};
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::network::lock_file::format_lock_file;
use crate::network::parameter_address::{extract_addresses, extract_ranges};
use crate::network::{AddressAssignment, AddressRange, LockFile, MAPS_DIRECTORY_NAME, Owner, OwnerKind};
use crate::scaffold::Scaffold;
use crate::value::Value;

/// The address space of a source that names none.
pub const DEFAULT_SPACE: &str = "default";
/// The size of the largest range that is held, as for `net adopt`.
const MAX_HELD_RANGE_SIZE: u128 = 65_536;

/// The value of `--subnet`.
#[derive(Clone)]
pub struct NamedNetwork {
    name: String,
    cidr: IpNet,
}

impl FromStr for NamedNetwork {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, cidr) = text.split_once('=').ok_or("expected NAME=CIDR")?;
        let cidr: IpNet = cidr.parse().map_err(|_| "expected a CIDR block after `=`, such as 10.0.0.0/24")?;
        if name.is_empty() || create_name_segment(name) != name {
            return Err("expected a name of letters, digits, `-` and `_`, other than `init`");
        }
        Ok(Self { name: name.to_owned(), cidr: cidr.trunc() })
    }
}

/// An address in the source.
pub struct SourceAddress<'a> {
    /// The address space, which is also the name of the map.
    pub space: &'a str,
    /// The network's name, unless `--subnet` gives one.
    pub network_name: &'a str,
    pub address: IpAddr,
    pub prefix_length: Option<u8>,
    /// The index of the node that has the address.
    pub node_index: Option<usize>,
    /// The owner's name in the lock file if no node gets the address.
    pub held_name: &'a str,
    pub origin: Origin,
}

struct ImportedNetwork<'a> {
    name: &'a str,
    is_prefix_assumed: bool,
    owners: BTreeMap<IpAddr, Owner<'a>>,
}

/// An address space and a subnet in it.
type NetworkKey<'a> = (&'a str, IpNet);

/// The networks of an import, and the owner of each address.
pub struct AddressPlan<'a> {
    networks: IndexMap<NetworkKey<'a>, ImportedNetwork<'a>>,
    /// For each source address, its network's name if its node owns it, or `None` if it is held.
    pub owner_networks: Vec<Option<&'a str>>,
}

impl<'a> AddressPlan<'a> {
    /// Gives each node its first address in each network, and adds the network's class to the node. Holds
    /// the other addresses, including any that several nodes share.
    pub fn new(
        arena: &'a Bump,
        addresses: &[SourceAddress<'a>],
        named_networks: &[NamedNetwork],
        nodes: &mut [ImportedEntity<'a>],
    ) -> Result<Self> {
        let (keys, networks) = create_networks(arena, addresses, named_networks)?;
        let mut plan = Self { networks, owner_networks: Vec::new() };
        let mut use_counts = HashMap::<_, usize>::default();
        for source in addresses {
            *use_counts.entry((source.space, source.address)).or_default() += 1;
        }
        for (source, key) in addresses.iter().zip(keys) {
            let network = &mut plan.networks[&key];
            let class = format_member_class(arena, network.name);
            let node = source.node_index.map(|index| &mut nodes[index]).filter(|node| {
                use_counts[&(source.space, source.address)] == 1 && !node.classes.contains(&class)
            });
            plan.owner_networks.push(node.is_some().then_some(network.name));
            let mut owner = Owner { kind: OwnerKind::Held, name: source.held_name };
            if let Some(node) = node {
                node.classes.push(class);
                owner = Owner::new_node(node.name);
            }
            network.owners.entry(source.address).or_insert(owner);
        }
        Ok(plan)
    }

    /// Holds each address and range in the parameters of `entities` that is in a network and has no owner.
    pub fn hold_parameter_addresses<'e>(&mut self, entities: impl Iterator<Item = &'e ImportedEntity<'a>>)
    where
        'a: 'e,
    {
        let mut visited_strings = HashSet::default();
        for (&key, &value) in entities.flat_map(|entity| &entity.parameters) {
            let mut pending_values = vec![value];
            while let Some(value) = pending_values.pop() {
                pending_values
                    .extend(value.as_entries().iter().flat_map(|entry| [entry.key.to_value(), entry.value]));
                pending_values.extend(value.as_items().iter().map(|item| item.value));
                let Some(text) = value.as_str().filter(|text| visited_strings.insert(*text)) else {
                    continue;
                };
                for range in
                    extract_addresses(text).map(AddressRange::from_address).chain(extract_ranges(text))
                {
                    self.hold_range(range, key);
                }
            }
        }
    }

    fn hold_range(&mut self, range: AddressRange, name: &'a str) {
        let Some(key) =
            iter_enclosing_keys(DEFAULT_SPACE, range.first).find(|key| self.networks.contains_key(key))
        else {
            return;
        };
        if range.covers_cidr(key.1) || range.count_addresses() > MAX_HELD_RANGE_SIZE {
            return;
        }
        let host_addresses = range.intersect_with(AddressRange::from_cidr_hosts(key.1));
        for address in host_addresses.into_iter().flat_map(AddressRange::iter_addresses) {
            self.networks[&key].owners.entry(address).or_insert(Owner { kind: OwnerKind::Held, name });
        }
    }

    /// Returns the classes that select the members of the networks.
    pub fn list_member_classes(&self, arena: &'a Bump) -> Vec<ImportedEntity<'a>> {
        self.networks
            .values()
            .map(|network| ImportedEntity::new(format_member_class(arena, network.name)))
            .collect()
    }

    /// Adds a map and a lock file for each address space.
    pub fn add_files(&self, arena: &'a Bump, scaffold: &mut Scaffold) {
        let mut maps = IndexMap::<&str, (Vec<_>, LockFile)>::new();
        for (&(space, cidr), network) in &self.networks {
            let (definitions, lock) = maps.entry(space).or_default();
            let definition = [
                ("cidr", Value::new_string(arena, &cidr.to_string())),
                ("classes", Value::new_string_list(arena, [format_member_class(arena, network.name)])),
            ];
            definitions.push((network.name, Value::new_map(arena, definition)));
            for (&address, &owner) in &network.owners {
                lock.assignments.push(AddressAssignment {
                    network: network.name,
                    address,
                    owner,
                    origin: Origin::BUILT_IN,
                });
            }
        }
        for (space, (definitions, lock)) in maps {
            let map =
                [("address_space", Value::String(space)), ("networks", Value::new_map(arena, definitions))];
            let comment =
                "# A node with a network's class gets an address. The lock file has the imported ones.\n";
            scaffold.add_yaml_file(
                &format!("{MAPS_DIRECTORY_NAME}/{space}.yml"),
                comment,
                Value::new_map(arena, map),
            );
            scaffold.add_text_file(&format!("{MAPS_DIRECTORY_NAME}/{space}.lock"), &format_lock_file(lock));
        }
    }

    /// Returns a line for each network.
    pub fn format_summary(&self) -> String {
        let mut summary = String::new();
        for ((_, cidr), network) in &self.networks {
            let note =
                if network.is_prefix_assumed { "; the prefix length is assumed, see --subnet" } else { "" };
            summary += &format!("Network {}: {cidr}, {} locked{note}\n", network.name, network.owners.len());
        }
        summary
    }
}

fn format_member_class<'a>(arena: &'a Bump, network_name: &str) -> &'a str {
    arena.alloc_str(&format!("net.{network_name}"))
}

/// Iterates over the subnets that contain `address`, from the largest to the smallest.
fn iter_enclosing_keys(space: &str, address: IpAddr) -> impl Iterator<Item = NetworkKey<'_>> {
    (0..=128).map_while(move |length| Some((space, IpNet::new(address, length).ok()?.trunc())))
}

/// Returns the network of each of `addresses`, and all networks without owners.
fn create_networks<'a>(
    arena: &'a Bump,
    addresses: &[SourceAddress<'a>],
    named_networks: &[NamedNetwork],
) -> Result<(Vec<NetworkKey<'a>>, IndexMap<NetworkKey<'a>, ImportedNetwork<'a>>)> {
    let stated_keys: HashSet<_> = addresses
        .iter()
        .filter_map(|source| {
            Some((source.space, IpNet::new(source.address, source.prefix_length?).ok()?.trunc()))
        })
        .collect();
    let mut keys = Vec::new();
    let mut first_sources = IndexMap::new();
    let mut keys_by_name = HashMap::<_, IndexSet<_>>::default();
    for source in addresses {
        let named = named_networks.iter().find(|network| network.cidr.contains(&source.address));
        let key = match named {
            Some(network) => (source.space, network.cidr),
            None => infer_network(source, &stated_keys)?,
        };
        if !AddressRange::from_cidr_hosts(key.1).contains_address(source.address) {
            return Err(create_subnet_error(source, &format!("is not a host address of {}", key.1)).into());
        }
        let name = named.map_or(source.network_name, |network| &network.name);
        first_sources.entry(key).or_insert_with(|| {
            keys_by_name.entry(name).or_default().insert(key);
            (name, named.is_none() && !stated_keys.contains(&key))
        });
        keys.push(key);
    }
    let mut used_names = HashSet::default();
    let mut networks = IndexMap::new();
    for (key, (name, is_prefix_assumed)) in first_sources {
        let name = if keys_by_name[name].len() == 1 {
            name.to_owned()
        } else {
            format!("{name}_{}", key.1.network())
        };
        let name = create_unique_name(arena, create_name_segment(&name), &mut used_names);
        networks.insert(key, ImportedNetwork { name, is_prefix_assumed, owners: BTreeMap::new() });
    }
    Ok((keys, networks))
}

/// Returns the largest of `stated_keys` that contains the address of `source`, or else its /24 or /64.
fn infer_network<'a>(
    source: &SourceAddress<'a>,
    stated_keys: &HashSet<NetworkKey<'a>>,
) -> Result<NetworkKey<'a>> {
    let assumed_length = if source.address.is_ipv4() { 24 } else { 64 };
    let stated_key = iter_enclosing_keys(source.space, source.address).find(|key| stated_keys.contains(key));
    let Some(key) = stated_key else {
        return Ok((source.space, IpNet::new_assert(source.address, assumed_length).trunc()));
    };
    match source.prefix_length {
        // A /32 or /128 inside a subnet is a loopback or virtual address.
        Some(length) if length != key.1.prefix_len() && length != key.1.max_prefix_len() => {
            let problem = format!("has the prefix length {length}, but another address is in {}", key.1);
            Err(create_subnet_error(source, &problem).into())
        }
        _ => Ok(key),
    }
}

fn create_subnet_error(source: &SourceAddress, problem: &str) -> Diagnostic {
    Diagnostic::new_error(Code::BadAddress, format!("{} {problem}", source.address))
        .with_origin(source.origin)
        .with_help("correct the address, or state its subnet with `--subnet NAME=CIDR`")
}
