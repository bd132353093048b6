//! Computes the edit of `net adopt`, which locks the addresses that nodes already have in parameters.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::pillars::PillarAddresses;
use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, create_limit_error};
use crate::network::address_range::subtract_ranges;
use crate::network::lab::parse_address;
use crate::network::parameter_address::ParameterAddress;
use crate::network::{
    AddressAssignment, AddressRange, LockEdit, Network, NetworkMap, Owner, OwnerKind, SubnetAssignments,
    format_net_command,
};

/// The size limit of one range to hold. The lock file has a line for each of its addresses.
const MAX_HELD_RANGE_SIZE: usize = 65_536;

/// The result of [`AddressManager::adopt_addresses`].
#[derive(Debug, Default)]
pub struct Adoption<'a> {
    pub edit: LockEdit<'a>,
    /// A warning for each member or host whose address is not adopted.
    pub skipped: Diagnostics,
    /// The number of members whose address is locked after the edit, including those locked before it.
    pub adopted_member_count: usize,
}

impl<'a> AddressManager<'_, 'a> {
    /// Assigns each member of `network_name` the address in its parameters that match `key_patterns`.
    /// Every other address of the network that occurs in a pillar, or in a range there, is locked as `held`.
    pub fn adopt_addresses(
        &self,
        network_name: &str,
        key_patterns: &[String],
        map_name: Option<&str>,
    ) -> Result<Adoption<'a>> {
        let selected_maps = self.select_maps_with_network(network_name, map_name)?;
        let definitions = selected_maps.iter().flat_map(|loaded| loaded.allocator.map.iter_definitions());
        let definitions: Vec<_> = definitions.filter(|network| network.name == network_name).collect();
        let is_in_network = |address| definitions.iter().any(|network| network.can_contain_address(address));
        let pillars =
            self.collect_pillar_addresses(&self.nodes.list_node_names(), key_patterns, is_in_network)?;
        let mut parameters_by_node = ParametersByNode::default();
        for parameter in &pillars.selected {
            parameters_by_node.entry(parameter.node).or_default().push(parameter);
        }

        // The maps are read again, so that new subnets are the blocks that have the members' addresses.
        let mut member_addresses = HashMap::default();
        for loaded in &selected_maps {
            let addresses = self.list_member_addresses(loaded, network_name, &parameters_by_node)?;
            member_addresses.insert(loaded.allocator.map.name, addresses);
        }
        let adjusted_maps = self.read_maps(member_addresses)?.maps;

        let mut adoption = Adoption::default();
        for loaded in selected_maps.iter().map(|loaded| &adjusted_maps[loaded.index]) {
            let map = &loaded.allocator.map;
            self.check_referenced_names(map).check_errors()?;
            loaded.allocator.get_all_subnet_assignments()?;
            let ranges_by_network = group_ranges_by_network(map, network_name, &pillars);
            for network_index in map.list_network_indexes(network_name) {
                let ranges = ranges_by_network.get(&network_index).map_or_default(Vec::as_slice);
                self.adopt_network(loaded, network_index, &parameters_by_node, ranges, &mut adoption)?;
            }
        }
        Ok(adoption)
    }

    /// Returns the addresses in the selected parameters of the members of `network_name`.
    fn list_member_addresses(
        &self,
        loaded: &LoadedMap<'a>,
        network_name: &str,
        parameters_by_node: &ParametersByNode<'_, 'a>,
    ) -> Result<Vec<AddressAssignment<'a>>> {
        let map = &loaded.allocator.map;
        let mut assignments = Vec::new();
        for network_index in map.list_network_indexes(network_name) {
            let network = map.networks[network_index].name;
            let members = self.get_network_members(loaded)?[network_index].iter();
            for parameter in members.filter_map(|node| parameters_by_node.get(node)).flatten() {
                let Some(address) = parse_address(&parameter.text) else { continue };
                let owner = Owner::new_node(parameter.node);
                assignments.push(AddressAssignment { network, address, owner, origin: parameter.origin });
            }
        }
        Ok(assignments)
    }

    fn adopt_network(
        &self,
        loaded: &LoadedMap<'a>,
        network_index: usize,
        parameters_by_node: &ParametersByNode<'_, 'a>,
        ranges: &[PillarRange],
        adoption: &mut Adoption<'a>,
    ) -> Result<()> {
        let map = &loaded.allocator.map;
        let network = &map.networks[network_index];
        let members = &self.get_network_members(loaded)?[network_index];
        let subnets = &loaded.allocator.get_all_subnet_assignments()?[network_index];
        let candidates = Candidates::new(map.name, network, subnets, members, parameters_by_node);
        let mut assignments = Vec::new();
        for &node in members.iter().filter(|_| network.allocate) {
            match candidates.select_assignments(node) {
                Ok(node_assignments) => {
                    adoption.adopted_member_count += 1;
                    assignments.extend(node_assignments);
                }
                Err(warning) => adoption.skipped.push(warning.with_node(node)),
            }
        }
        for host in &network.hosts {
            if subnets[0].needs_address(Owner::new_host(host.value)) {
                let warning = create_skip_warning(format!("host `{}` has no parameters", host.value))
                    .with_origin(host.origin)
                    .with_help("if it already has an address, add it to `fixed`");
                adoption.skipped.push(warning);
            }
        }
        adoption
            .edit
            .release_assignments(map.name, loaded.allocator.find_superseded_held_addresses(&assignments));

        let mut used_addresses: HashSet<IpAddr> =
            assignments.iter().map(|assignment| assignment.address).collect();
        for &(range, &(ref key, origin)) in ranges {
            let owner =
                Owner { kind: OwnerKind::Held, name: self.state.workspace.get_arena().alloc_str(key) };
            for address in list_addresses_to_hold(network, subnets, range, origin)? {
                if used_addresses.insert(address) {
                    assignments.push(AddressAssignment { network: network.name, address, owner, origin });
                }
            }
        }
        if !assignments.is_empty() {
            adoption.edit.lock_subnets(map.name, network.iter_unlocked_subnets());
        }
        adoption.edit.lock_assignments(map.name, assignments);
        Ok(())
    }
}

/// The selected parameters of each node.
type ParametersByNode<'p, 'a> = HashMap<&'a str, Vec<&'p ParameterAddress<'a>>>;

/// An address or range in a pillar, with the path and origin of its first occurrence.
type PillarRange<'p> = (AddressRange, &'p (String, Origin));

/// Returns the ranges of `pillars` that start or end in a network named `name`, by network index.
fn group_ranges_by_network<'p>(
    map: &NetworkMap,
    name: &str,
    pillars: &'p PillarAddresses,
) -> HashMap<usize, Vec<PillarRange<'p>>> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for (range, source) in pillars.iter_ranges() {
        let mut subnets =
            [range.first, range.last].map(|address| map.find_containing_subnet(name, address)).to_vec();
        subnets.dedup();
        for (network_index, _) in subnets.into_iter().flatten() {
            groups.entry(network_index).or_default().push((range, source));
        }
    }
    groups
}

/// Returns the addresses of `range` in `network` that are neither assigned nor excluded.
fn list_addresses_to_hold(
    network: &Network,
    subnets: &[SubnetAssignments],
    range: AddressRange,
    origin: Origin,
) -> Result<Vec<IpAddr>> {
    let Some(subnet_index) = network.find_subnet_index_by_family(range.first) else { return Ok(Vec::new()) };
    let cidr = network.subnets[subnet_index].cidr.value;
    // A range that covers the subnet names the network, as in a firewall rule, and not its addresses.
    if range.first != range.last && range.covers_cidr(cidr) {
        return Ok(Vec::new());
    }
    let subnet = &subnets[subnet_index];
    let contained = range.intersect_with(AddressRange::from_cidr(cidr)).into_iter().collect();
    let excluded = subnet.excluded_ranges.iter().map(|excluded| excluded.addresses).collect();
    let addresses = subtract_ranges(contained, excluded).into_iter().flat_map(AddressRange::iter_addresses);
    let addresses = addresses.filter(|&address| subnet.find_by_address(address).is_none());
    let addresses: Vec<_> = addresses.take(MAX_HELD_RANGE_SIZE + 1).collect();
    if addresses.len() > MAX_HELD_RANGE_SIZE {
        let error = create_limit_error(MAX_HELD_RANGE_SIZE, "addresses to hold in one range");
        return Err(error
            .with_origin(origin)
            .with_help("add the range to `pools` in the map, and adopt again")
            .into());
    }
    Ok(addresses)
}

fn create_skip_warning(reason: String) -> Diagnostic {
    Diagnostic::new_warning(Code::NotAdopted, format!("not adopted: {reason}"))
}

/// The selected parameters of the members of one network, indexed by node and by address.
struct Candidates<'c, 'a> {
    map_name: &'a str,
    network: &'c Network<'a>,
    subnets: &'c [SubnetAssignments<'a>],
    by_node: HashMap<&'a str, Vec<&'c ParameterAddress<'a>>>,
    by_address: HashMap<IpAddr, Vec<&'c ParameterAddress<'a>>>,
}

impl<'c, 'a> Candidates<'c, 'a> {
    fn new(
        map_name: &'a str,
        network: &'c Network<'a>,
        subnets: &'c [SubnetAssignments<'a>],
        members: &[&'a str],
        parameters_by_node: &ParametersByNode<'c, 'a>,
    ) -> Self {
        let mut by_node: HashMap<_, _> = members.iter().map(|&node| (node, Vec::new())).collect();
        let mut by_address = HashMap::<_, Vec<_>>::default();
        for &parameter in members.iter().filter_map(|node| parameters_by_node.get(node)).flatten() {
            let Some(node_parameters) = by_node.get_mut(parameter.node) else { continue };
            node_parameters.push(parameter);
            if let Some(address) = parse_address(&parameter.text) {
                by_address.entry(address).or_default().push(parameter);
            }
        }
        Self { map_name, network, subnets, by_node, by_address }
    }

    /// Returns the entries to add to the lock file for `node`, or the warning that explains the skip.
    fn select_assignments(&self, node: &'a str) -> Result<Vec<AddressAssignment<'a>>, Diagnostic> {
        let network_name = self.network.name;
        let parameters = &self.by_node[node];
        let mut by_subnet: Vec<Option<(IpAddr, &ParameterAddress)>> = vec![None; self.subnets.len()];
        for &parameter in parameters {
            let Some(address) = parse_address(&parameter.text) else { continue };
            let Some(subnet_index) = self.network.find_containing_subnet_index(address) else { continue };
            if let Some((previous_address, previous)) = by_subnet[subnet_index].replace((address, parameter))
                && previous_address != address
            {
                return Err(create_skip_warning(format!("a node has two addresses in `{network_name}`"))
                    .with_origin(parameter.origin)
                    .with_origin(previous.origin)
                    .with_help("restrict `--from` to one parameter"));
            }
        }
        if by_subnet.iter().all(Option::is_none) {
            if let Some(parameter) = parameters.first() {
                let reason = format!("`{}` is not an address in `{network_name}`", parameter.key);
                return Err(create_skip_warning(reason).with_origin(parameter.origin));
            }
            if !matches!(self.subnets[0].find_by_owner(Owner::new_node(node)), Ok(Some(_))) {
                let reason = format!("a member of `{network_name}` has no address under `--from`");
                return Err(create_skip_warning(reason));
            }
        }
        let mut assignments = Vec::new();
        for (subnet, candidate) in self.subnets.iter().zip(by_subnet) {
            if let Some((address, parameter)) = candidate {
                assignments.extend(self.validate_candidate(subnet, address, parameter)?);
            }
        }
        Ok(assignments)
    }

    /// Returns the entry that assigns `address` to the node of `parameter`; `None` if it already has it.
    fn validate_candidate(
        &self,
        subnet: &SubnetAssignments,
        address: IpAddr,
        parameter: &ParameterAddress<'a>,
    ) -> Result<Option<AddressAssignment<'a>>, Diagnostic> {
        let network = self.network.name;
        let owner = Owner::new_node(parameter.node);
        let create_warning = |reason: String| create_skip_warning(reason).with_origin(parameter.origin);
        let owner_record = subnet.find_by_owner(owner).ok().flatten();
        let address_record =
            subnet.find_by_address(address).filter(|record| record.assignment.owner.kind != OwnerKind::Held);
        if let Some(record) = owner_record.or(address_record) {
            let existing = record.assignment;
            if existing.owner == owner && existing.address == address {
                return Ok(None);
            }
            let help = if record.is_fixed {
                "change the fixed address".to_owned()
            } else {
                let command = format_net_command(&["release", "--network", network, "--map", self.map_name]);
                format!("if the locked addresses are not in use yet, run {command} and adopt again")
            };
            return Err(create_warning(format!("{} already has {}", existing.owner, existing.address))
                .with_origin(existing.origin)
                .with_help(help));
        }
        if let Some(duplicate) = self.by_address[&address].iter().find(|other| other.node != parameter.node) {
            return Err(create_warning(format!("several nodes have {address}"))
                .with_label(duplicate.origin, format!("node `{}` has it too", duplicate.node))
                .with_help("assign it to one of them in `fixed`"));
        }
        if let Some(excluded) = subnet.iter_excluded_ranges_at(address).find(|range| range.is_unassignable())
        {
            return Err(create_warning(format!("{address} is {}", excluded.purpose))
                .with_origin(excluded.origin)
                .with_help(
                    "change the map and adopt again; to assign the gateway address to a node, use `fixed`",
                ));
        }
        Ok(Some(AddressAssignment { network, address, owner, origin: parameter.origin }))
    }
}
