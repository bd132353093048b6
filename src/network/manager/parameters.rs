//! Computes the values of `_net` and `_lab` from the maps.
//!
//! The IPv6 subnet of a dual-stack network uses the same keys with the suffix `6`.

use bumpalo::Bump;

use super::node_parameters::{DictBuilder, NodeParameters};
use super::validation::create_duplicate_network_error;
use super::{AddressManager, LoadedMap};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, Result};
use crate::engine::classes::Lineage;
use crate::network::{Owner, Vlan};
use crate::value::reserved_keys::NET;
use crate::value::{Entry, Key, List, LocatedValue, Spanned, Value};

impl<'i, 'a> AddressManager<'i, 'a> {
    /// Returns the `_net` and `_lab` of the node `node`, whose classes are `lineage`.
    pub fn build_node_parameters(
        &self,
        arena: &'i Bump,
        node: &'a str,
        lineage: &Lineage<'a>,
    ) -> Result<NodeParameters<'i, 'a>> {
        let mut parameters = NodeParameters { networks: Vec::new(), lab: DictBuilder::new(arena) };
        let mut errors = Diagnostics::default();
        for (loaded, network_indexes) in self.list_node_memberships(node, lineage)? {
            let map = &loaded.allocator.map;
            if !network_indexes.is_empty()
                && let Some(lab) = &map.lab
            {
                lab.require_valid_binding(node)?;
                if parameters.lab.entries.is_empty()
                    && let Some(machine) = lab.find_machine(node)
                {
                    parameters.lab.add_string("arch", machine.arch);
                    parameters.lab.add_string("bmc_address", machine.bmc_address);
                }
            }
            for network_index in network_indexes {
                let network = &map.networks[network_index];
                if let Some((first, _)) =
                    parameters.networks.iter().find(|(other, _)| other.name == network.name)
                {
                    errors.push(create_duplicate_network_error(first, network));
                    continue;
                }
                let result = self.build_network_dict(arena, loaded, network_index, node);
                let dict = errors.collect_errors(result).unwrap_or_else(|| DictBuilder::new(arena));
                parameters.networks.push((network, dict));
            }
        }
        errors.check_errors()?;
        Ok(parameters)
    }

    /// Builds `_net:<network>`, without a `device` that is derived from the interface.
    fn build_network_dict(
        &self,
        arena: &'i Bump,
        loaded: &LoadedMap<'a>,
        network_index: usize,
        node: &'a str,
    ) -> Result<DictBuilder<'i>> {
        let network = &loaded.allocator.map.networks[network_index];
        let mut dict = DictBuilder::new(arena);
        let address_count = if network.allocate { network.subnets.len() } else { 0 };
        for (subnet_index, key) in ["address", "address6"].into_iter().enumerate().take(address_count) {
            let address = self.get_address(loaded, network_index, subnet_index, Owner::new_node(node))?;
            dict.add_string(key, Some(address));
        }
        let shared_entries = loaded.shared_entries[network_index]
            .get_or_init(|| self.build_shared_entries(loaded, network_index));
        dict.entries.extend(shared_entries.as_result()?);
        let lab = loaded.allocator.map.lab.as_ref();
        let attachment = lab.and_then(|lab| Some(lab.get_attachment(lab.find_machine(node)?, network.name)));
        let attachment = attachment.unwrap_or_default();
        dict.add_string("mac", attachment.mac.cloned());
        dict.add_string("interface", network.interface.or(attachment.interface));
        dict.add_string("bridge", network.link.bridge.or(attachment.bridge));
        dict.add_string("device", network.device);
        Ok(dict)
    }

    /// Builds the entries of `_net:<network>` that are equal for all members.
    fn build_shared_entries(&self, loaded: &LoadedMap<'a>, network_index: usize) -> Result<Vec<Entry<'a>>> {
        let arena = self.state.workspace.get_arena();
        let network = &loaded.allocator.map.networks[network_index];
        let mut dict = DictBuilder::new(arena);
        for (subnet_index, subnet) in network.subnets.iter().enumerate() {
            let suffix = ["", "6"][subnet_index];
            let format_key = |name: &str| &*arena.alloc_str(&[name, suffix].concat());
            let Spanned { value: cidr, origin } = subnet.cidr;
            dict.add_string(format_key("cidr"), Some(subnet.cidr));
            dict.add_value(format_key("prefix"), Value::Int(cidr.prefix_len().into()), origin);
            dict.add_string(format_key("netmask"), Some(Spanned { value: cidr.netmask(), origin }));
            dict.add_string(format_key("gateway"), subnet.gateway);

            let mut hosts = DictBuilder::new(arena);
            for host in &network.hosts {
                let address =
                    self.get_address(loaded, network_index, subnet_index, Owner::new_host(host.value))?;
                hosts.add_string(host.value, Some(address));
            }
            dict.add_dict(format_key("hosts"), &hosts);

            let mut pools = DictBuilder::new(arena);
            for &(name, Spanned { value: range, origin }) in &subnet.pools {
                let mut bounds = DictBuilder::new(arena);
                bounds.add_string("start", Some(Spanned { value: range.first, origin }));
                bounds.add_string("end", Some(Spanned { value: range.last, origin }));
                pools.add_dict(name, &bounds);
            }
            dict.add_dict(format_key("pools"), &pools);
        }
        if let Some(first_server) = network.dns.first() {
            let servers = network.dns.iter().map(|server| LocatedValue {
                value: Value::new_string(arena, &server.value.to_string()),
                origin: server.origin,
            });
            let servers = List::new(arena, arena.alloc_slice_fill_iter(servers));
            dict.add_value("dns", Value::List(servers), first_server.origin);
        }
        if let Some((tag, Spanned { value: vlan, origin })) = network.get_vlan_tag().zip(network.vlan) {
            dict.add_value("vlan", Value::Int(tag.into()), origin);
            if let Vlan::Range(first, last) = vlan {
                let bounds = [("start", Value::Int(first.into())), ("end", Value::Int(last.into()))];
                dict.add_value("vlan_range", Value::new_map(arena, bounds), origin);
            }
        }
        self.add_link_entries(&mut dict, &loaded.allocator.map, network)?;
        Ok(dict.entries)
    }

    /// Resolves `_net:<network>:nodes:<name>` or `nodes6:<name>`. `None` for any other `path`.
    pub fn resolve_node_address_path(&self, path: &[Key]) -> Option<Result<LocatedValue<'a>>> {
        let [root, network, table, node] = path else { return None };
        let subnet_index = ["nodes", "nodes6"].iter().position(|name| *name == table.as_str())?;
        if root.as_str() != NET || self.load_maps().is_ok_and(<[_]>::is_empty) {
            return None;
        }
        let result = self.get_node_address(node.as_str(), network.as_str(), subnet_index);
        Some(result.map(|address| LocatedValue {
            value: Value::new_string(self.state.workspace.get_arena(), &address.value),
            origin: address.origin,
        }))
    }

    fn get_node_address(
        &self,
        node: &str,
        network_name: &str,
        subnet_index: usize,
    ) -> Result<Spanned<String>> {
        let node = self.nodes.require_node_name(node).map_err(|errors| {
            let replace_code = |error| Diagnostic { code: Code::AddressNotFound, ..error };
            errors.into_iter().map(replace_code).collect::<Diagnostics>()
        })?;
        let mut membership = None;
        for (loaded, network_index) in self.list_named_memberships(node, network_name)? {
            let network = &loaded.allocator.map.networks[network_index];
            if let Some((_, _, first)) = membership.replace((loaded, network_index, network)) {
                return Err(create_duplicate_network_error(first, network).into());
            }
        }
        let Some((loaded, network_index, network)) = membership else {
            let names = self.iter_network_maps()?.flat_map(|map| map.iter_network_names());
            let message = format!("node `{node}` is not a member of network `{network_name}`");
            let error = Diagnostic::new_error(Code::AddressNotFound, message);
            return Err(error
                .with_suggestion(network_name, names.filter(|name| *name != network_name))
                .into());
        };
        if !network.allocate {
            let message = format!("members of `{network_name}` have no address, because `allocate` is false");
            return Err(Diagnostic::new_error(Code::AddressNotFound, message).into());
        }
        if subnet_index >= network.subnets.len() {
            let message = format!("`{network_name}` is not dual-stack");
            return Err(Diagnostic::new_error(Code::AddressNotFound, message).into());
        }
        self.get_address(loaded, network_index, subnet_index, Owner::new_node(node))
    }
}
