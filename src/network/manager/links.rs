//! The parts of a node's links that depend on the maps: route targets, valid names and the primary network.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ipnet::IpNet;

use super::node_parameters::{DictBuilder, OVERRIDABLE_KEYS, READ_ONLY_KEYS};
use super::{AddressManager, AllocationMode, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results};
use crate::engine::classes::Lineage;
use crate::network::links::routes::{Route, resolve_route};
use crate::network::links::{AttachedSubnet, NodeLinks, get_parameter_field};
use crate::network::{Network, NetworkMap, Subnet};
use crate::value::reserved_keys::NET;
use crate::value::{List, LocatedValue, Spanned, Value};

/// The definitions of each network name, one for each map that has it.
pub(super) type NetworkIndex<'a> = HashMap<&'a str, Vec<IndexedNetwork>>;

pub(super) struct IndexedNetwork {
    map_index: usize,
    origin: Origin,
    /// The fewest CIDRs that cover exactly its subnets, so that 500 racks do not need 500 routes.
    cidrs: Vec<IpNet>,
}

impl<'i, 'a> AddressManager<'i, 'a> {
    /// Returns the links of a rendered node, and the routes of each of its attachments.
    /// Without maps there are no links: `_net` and `_bonds` are then ordinary parameters.
    pub fn build_node_links<'n>(
        &self,
        node: &str,
        lineage: &Lineage,
        parameters: Value<'n>,
    ) -> Result<(NodeLinks<'n>, Vec<Vec<Route>>)> {
        if self.load_maps()?.is_empty() {
            return Ok(Default::default());
        }
        self.check_net_keys(parameters)?;
        let links = NodeLinks::from_parameters(parameters)?;
        let routes = links.resolve_routes(|network, target| {
            self.resolve_route_target(self.find_member_map(node, lineage, network)?, target)
        })?;
        Ok((links, routes))
    }

    fn get_network_index(&self) -> Result<&'i NetworkIndex<'a>> {
        let maps = self.load_maps()?;
        Ok(self.state.network_index.get_or_init(|| build_network_index(maps, self.state.mode)))
    }

    /// Rejects an unknown network or key under `_net`, which would otherwise be ignored.
    fn check_net_keys(&self, parameters: Value) -> Result<()> {
        let Some(networks) = get_parameter_field(parameters, NET) else { return Ok(()) };
        let index = self.get_network_index()?;
        let member_keys = [OVERRIDABLE_KEYS, READ_ONLY_KEYS].concat();
        collect_results(networks.read_dict()?.iter(), |(name, field)| {
            if !index.contains_key(name) {
                let mut names: Vec<_> = index.keys().copied().collect();
                names.sort_unstable();
                let error = field.create_error(Code::NetworkNotFound, "is not a network of any map");
                return Err(error.with_suggestion(name, names).into());
            }
            // A class may set the keys of a network for nodes that are not its members.
            let is_member = field.value.get_member("cidr").is_some();
            field.read_dict()?.reject_unknown_keys(if is_member { &member_keys } else { OVERRIDABLE_KEYS })
        })?;
        Ok(())
    }

    /// Returns the map from which `node` has the network `name`.
    fn find_member_map(
        &self,
        node: &str,
        lineage: &Lineage,
        name: &str,
    ) -> Result<Option<&'i NetworkMap<'a>>> {
        let memberships = self.list_node_memberships(self.nodes.require_node_name(node)?, lineage)?;
        Ok(memberships.into_iter().find_map(|(loaded, network_indexes)| {
            let map = &loaded.allocator.map;
            network_indexes.iter().any(|&index| map.networks[index].name == name).then_some(map)
        }))
    }

    /// Returns the CIDRs of `target`: `map/network`, or a network of `own_map`, or else of one other map.
    fn resolve_route_target(
        &self,
        own_map: Option<&NetworkMap>,
        target: Spanned<&str>,
    ) -> Result<Vec<IpNet>> {
        let maps = self.load_maps()?;
        let index = self.get_network_index()?;
        let get_map = |network: &IndexedNetwork| &maps[network.map_index].allocator.map;
        let (map_name, name) = match target.value.split_once('/') {
            Some((map_name, name)) => (Some(map_name), name),
            None => (None, target.value),
        };
        let definitions = index.get(name).map_or(&[][..], Vec::as_slice);
        let preferred_map_name = map_name.or(own_map.map(|map| map.name));
        let preferred = definitions.iter().find(|network| Some(get_map(network).name) == preferred_map_name);
        let create_error = |problem: &str| {
            Diagnostic::new_error(Code::BadRoute, format!("the `to` of a route {problem}"))
                .with_origin(target.origin)
        };
        let network = match (preferred, map_name, definitions) {
            (Some(network), ..) | (None, None, [network]) => network,
            (None, None, [first, second, ..]) => {
                let error =
                    create_error("names a network of several maps").with_help("write it as `map/network`");
                return Err(error.with_origin(first.origin).with_origin(second.origin).into());
            }
            _ => return Err(create_error("is not a CIDR, a network or `map/network`").into()),
        };
        if own_map.is_some_and(|map| map.address_space != get_map(network).address_space) {
            let error = create_error("names a network of another address space")
                .with_label(network.origin, "the network")
                .with_help("if the address spaces are routed to each other, write the CIDR");
            return Err(error.into());
        }
        Ok(network.cidrs.clone())
    }

    fn resolve_network_routes(&self, map: &NetworkMap, network: &Network) -> Result<Vec<Route>> {
        let subnets: Vec<_> = network.subnets.iter().map(AttachedSubnet::from_definition).collect();
        let routes = collect_results(&network.link.routes, |definition| {
            resolve_route(definition, &subnets, |target| self.resolve_route_target(Some(map), target))
        })?;
        Ok(routes.concat())
    }

    /// Adds the link keys of `network` that are equal for all its members to `dict`.
    pub(super) fn add_link_entries(
        &self,
        dict: &mut DictBuilder<'a>,
        map: &NetworkMap,
        network: &Network,
    ) -> Result<()> {
        let arena = self.state.workspace.get_arena();
        let link = &network.link;
        if let Some(mtu) = link.mtu {
            dict.add_value("mtu", Value::Int(mtu.value.into()), mtu.origin);
        }
        dict.add_string("domain", link.domain);
        let flags = [
            ("primary", link.primary, true),
            ("default_route", link.default_route, true),
            ("default_route", link.no_default_route, false),
            ("bmc", link.bmc, true),
        ];
        for (key, origin, value) in flags {
            if let Some(origin) = origin {
                dict.add_value(key, Value::Bool(value), origin);
            }
        }
        let routes = self.resolve_network_routes(map, network)?;
        let Some(first_route) = routes.first() else { return Ok(()) };
        let items = routes.iter().map(|&Route { to, via, metric, origin }| {
            let mut route = DictBuilder::new(arena);
            route.add_string("to", Some(Spanned { value: to, origin }));
            route.add_string("via", Some(Spanned { value: via, origin }));
            if let Some(metric) = metric {
                route.add_value("metric", Value::Int(metric.into()), origin);
            }
            LocatedValue { value: route.to_value(), origin }
        });
        let items = List::new(arena, arena.alloc_slice_fill_iter(items));
        dict.add_value("routes", Value::List(items), first_route.origin);
        Ok(())
    }

    /// Returns the errors of the maps' routes, and an error for each node whose primary network is ambiguous.
    pub(super) fn check_link_settings(&self, maps: &[LoadedMap<'a>]) -> Diagnostics {
        let mut errors = Diagnostics::default();
        let mut networks_by_node = BTreeMap::<_, Vec<_>>::new();
        for loaded in maps {
            let map = &loaded.allocator.map;
            let members = self.get_network_members(loaded).unwrap_or_default();
            for (network, nodes) in map.networks.iter().zip(members) {
                // A member reports the errors of its routes when it is rendered.
                if nodes.is_empty() {
                    errors.collect_errors(self.resolve_network_routes(map, network));
                }
                for node in nodes.iter().filter(|_| network.allocate && network.link.bmc.is_none()) {
                    networks_by_node.entry(*node).or_default().push((map.name, network));
                }
            }
        }
        for (node, networks) in networks_by_node {
            errors.extend(check_primary_network(&networks).map(|error| error.with_node(node)));
        }
        errors
    }
}

/// Omits the unlocked subnets in [`AllocationMode::RequireLocked`], since they may still change.
fn build_network_index<'a>(maps: &[LoadedMap<'a>], mode: AllocationMode) -> NetworkIndex<'a> {
    let is_visible = |subnet: &&Subnet| mode != AllocationMode::RequireLocked || !subnet.is_unlocked();
    let mut index = NetworkIndex::default();
    for (map_index, loaded) in maps.iter().enumerate() {
        let map = &loaded.allocator.map;
        for &Network { name, origin, .. } in map.iter_definitions() {
            let subnets = map.list_named_networks(name).iter().flat_map(|network| &network.subnets);
            let cidrs =
                IpNet::aggregate(&subnets.filter(is_visible).map(|subnet| subnet.cidr.value).collect());
            index.entry(name).or_default().push(IndexedNetwork { map_index, origin, cidrs });
        }
    }
    index
}

/// `networks` are those that give one host an address, each with the name of its map.
fn check_primary_network(networks: &[(&str, &Network)]) -> Option<Diagnostic> {
    let create_error = |first: &Network, second: &Network, cause: &str| {
        let message =
            format!("the primary network is ambiguous: `{}` and `{}` {cause}", first.name, second.name);
        Diagnostic::new_error(Code::AmbiguousPrimary, message)
            .with_origin(second.link.primary.unwrap_or(second.origin))
            .with_origin(first.link.primary.unwrap_or(first.origin))
            .with_help(
                "set `primary: true` on one network, whose address then has the node's unqualified name",
            )
    };
    let mut flagged = networks.iter().filter(|(_, network)| network.link.primary.is_some());
    if let Some((_, first)) = flagged.next() {
        return flagged.next().map(|(_, second)| create_error(first, second, "both have `primary`"));
    }
    let (first_map, first) = networks.first()?;
    // Two networks of one name are reported as `network-twice`.
    let (_, second) =
        networks.iter().find(|(map, _)| map != first_map).filter(|(_, second)| second.name != first.name)?;
    Some(create_error(first, second, "come from different maps"))
}
