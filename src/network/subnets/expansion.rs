//! Creates the networks of each template, on their locked subnets or on newly allocated ones.
//!
//! New subnets are allocated in the order of map name, network definition and natural order of the
//! value of `per`.

use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use super::block_allocator::BlockAllocator;
use super::overlap::check_overlaps;
use super::{Instance, SubnetLock, Supernet};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::network::view::AssignmentState;
use crate::network::{
    AddressAssignment, AddressRange, LockFile, Network, NetworkMap, OwnerKind, format_net_command,
    format_network_label,
};
use crate::util::collections::FastIndexMap;
use crate::util::ip;

/// A map whose `networks` lack those of its templates, with the input that determines them.
pub struct UnexpandedMap<'a> {
    pub map: NetworkMap<'a>,
    pub lock: Result<LockFile<'a>>,
    /// The sorted member names of the templates with `per`, by template index and value.
    pub members: HashMap<(usize, &'a str), Vec<&'a str>>,
    /// The addresses that `net adopt` found in the parameters of members.
    pub adopted_addresses: Vec<AddressAssignment<'a>>,
}

/// Identifies a network of a map by its template index and its value of `per`.
type PlanKey<'a> = (usize, Option<&'a str>);

/// One network to create from a template.
#[derive(Default)]
struct NetworkPlan<'a> {
    nodes: Vec<&'a str>,
    locked_subnets: Vec<SubnetLock<'a>>,
    new_cidrs: Vec<IpNet>,
    /// The blocks to use instead of the lowest free ones, if they are free.
    preferred_cidrs: Vec<IpNet>,
}

impl NetworkPlan<'_> {
    fn iter_cidrs(&self) -> impl Iterator<Item = IpNet> {
        self.locked_subnets.iter().map(|subnet| subnet.cidr).chain(self.new_cidrs.iter().copied())
    }

    fn has_family_of(&self, other: IpNet) -> bool {
        self.iter_cidrs().any(|cidr| cidr.addr().is_ipv4() == other.addr().is_ipv4())
    }
}

/// Adds the networks of all templates to `maps`, and records overlaps and other errors in each map.
pub fn allocate_subnets(maps: &mut [UnexpandedMap]) {
    let mut maps_by_address_space = HashMap::<_, Vec<_>>::default();
    for map in maps {
        maps_by_address_space.entry(map.map.address_space).or_default().push(map);
    }
    for mut maps in maps_by_address_space.into_values() {
        expand_address_space(&mut maps);
        check_overlaps(&mut maps);
    }
}

fn expand_address_space(maps: &mut [&mut UnexpandedMap]) {
    let mut allocator = BlockAllocator::new(maps.iter().flat_map(|map| map.list_used_ranges()).collect());
    // An unreadable lock file may have any subnet, so no block is known to be free.
    let mut maps_with_templates = maps.iter().filter(|map| !map.map.templates.is_empty());
    let lock_errors = maps_with_templates.find_map(|map| map.lock.as_ref().err()).cloned();
    let mut plans_by_map: Vec<_> = maps.iter_mut().map(|map| map.plan_networks()).collect();
    for plan in plans_by_map.iter_mut().flat_map(|plans| plans.values_mut()) {
        for cidr in std::mem::take(&mut plan.preferred_cidrs) {
            if !plan.has_family_of(cidr) && allocator.reserve_block(cidr) {
                plan.new_cidrs.push(cidr);
            }
        }
    }
    for (map, plans) in maps.iter_mut().zip(plans_by_map) {
        map.create_networks(plans, &mut allocator);
        if let Some(errors) = &lock_errors
            && map.map.iter_new_subnets().next().is_some()
        {
            map.map.subnet_problems.map_errors.extend(errors.clone());
        }
    }
}

impl<'a> UnexpandedMap<'a> {
    /// Returns the subnets that the map defines itself, the lab's BMC ranges and all locked subnets.
    fn list_used_ranges(&self) -> Vec<AddressRange> {
        let subnets = self.map.iter_definitions().flat_map(|network| &network.subnets);
        let fixed_cidrs = subnets.filter(|subnet| subnet.supernet.is_none()).map(|subnet| subnet.cidr.value);
        let locked_cidrs = self.lock.iter().flat_map(|lock| &lock.subnets).map(|subnet| subnet.cidr);
        let lab_ranges = self.map.lab_ranges.iter().map(|range| range.value);
        fixed_cidrs.chain(locked_cidrs).map(AddressRange::from_cidr).chain(lab_ranges).collect()
    }

    /// Returns a plan for each network that has members or a locked subnet, in allocation order.
    fn plan_networks(&mut self) -> FastIndexMap<PlanKey<'a>, NetworkPlan<'a>> {
        let mut plans = FastIndexMap::<_, NetworkPlan>::default();
        let mut template_indexes = HashMap::default();
        for (index, template) in self.map.templates.iter().enumerate() {
            template_indexes.insert(template.prototype.name, index);
            if template.prototype.per.is_none() {
                plans.entry((index, None)).or_default();
            }
        }
        for ((index, value), nodes) in std::mem::take(&mut self.members) {
            plans.entry((index, Some(value))).or_default().nodes = nodes;
        }
        let locked_subnets = self.lock.as_ref().map_or_default(|lock| lock.subnets.clone());
        for subnet in locked_subnets {
            self.add_locked_subnet(subnet, template_indexes.get(subnet.network).copied(), &mut plans);
        }
        if !plans.is_empty() {
            self.prefer_blocks_of_addresses(&template_indexes, &mut plans);
        }
        plans.sort_by(|left, _, right, _| {
            let natural_order = natord::compare(left.1.unwrap_or_default(), right.1.unwrap_or_default());
            left.0.cmp(&right.0).then(natural_order).then(left.cmp(right))
        });
        plans
    }

    /// Adds `locked` to its plan, or records it as outdated if it does not match its network.
    fn add_locked_subnet(
        &mut self,
        locked: SubnetLock<'a>,
        template_index: Option<usize>,
        plans: &mut FastIndexMap<PlanKey<'a>, NetworkPlan<'a>>,
    ) {
        let prototype = template_index.map(|index| (index, &self.map.templates[index].prototype));
        if let Some((index, prototype)) = prototype
            && prototype.per.is_some() == locked.per_value.is_some()
            && let Some(supernet) = prototype.find_supernet_by_family(locked.cidr.addr())
        {
            let plan = plans.entry((index, locked.per_value)).or_default();
            if supernet.has_block(locked.cidr) {
                let mut other_subnets = plan.locked_subnets.iter();
                match other_subnets.find(|other| supernet.has_block(other.cidr)).copied() {
                    None => plan.locked_subnets.push(locked),
                    Some(other) if other.cidr == locked.cidr => {}
                    Some(other) => {
                        let error = create_two_subnets_error(self.map.name, [other, locked]);
                        self.map.subnet_problems.map_errors.push(error);
                    }
                }
                return;
            }
            plan.preferred_cidrs.extend(find_block_at_same_offset(supernet, locked.cidr));
        }
        // The address allocator reports a network that the map lacks.
        if self.map.has_network(locked.network) {
            self.record_outdated_lock(locked);
        }
    }

    /// Adds an error for the first outdated subnet of each network.
    fn record_outdated_lock(&mut self, locked: SubnetLock<'a>) {
        let previous = self.map.subnet_problems.outdated_locks.last();
        if previous.is_none_or(|previous| previous.network != locked.network) {
            let network = self.map.iter_definitions().find(|network| network.name == locked.network);
            let error = network.map(|network| create_outdated_lock_error(self.map.name, network, locked));
            self.map.subnet_problems.map_errors.extend(error);
        }
        self.map.subnet_problems.outdated_locks.push(locked);
    }

    /// Makes each plan prefer the blocks in which its members already have addresses, so that
    /// replacing a subnet by its supernet in the map moves no address.
    fn prefer_blocks_of_addresses(
        &self,
        template_indexes: &HashMap<&str, usize>,
        plans: &mut FastIndexMap<PlanKey<'a>, NetworkPlan<'a>>,
    ) {
        let mut values = HashMap::default();
        for (&(index, value), plan) in plans.iter() {
            values.extend(plan.nodes.iter().map(|&node| ((index, node), value)));
        }
        let locked_addresses = self.lock.iter().flat_map(|lock| &lock.assignments);
        for &AddressAssignment { network, address, owner, .. } in
            locked_addresses.chain(&self.adopted_addresses)
        {
            let Some(&index) = template_indexes.get(network) else { continue };
            let value = values.get(&(index, owner.name)).filter(|_| owner.kind == OwnerKind::Node);
            let supernet = self.map.templates[index].prototype.find_supernet_by_family(address);
            if let Some(plan) = plans.get_mut(&(index, value.copied().flatten())) {
                plan.preferred_cidrs.extend(supernet.and_then(|supernet| supernet.find_block(address)));
            }
        }
    }

    fn create_networks(
        &mut self,
        plans: FastIndexMap<PlanKey<'a>, NetworkPlan<'a>>,
        allocator: &mut BlockAllocator,
    ) {
        let map = &mut self.map;
        let mut last_full_index = None;
        for ((index, per_value), mut plan) in plans {
            let template = &map.templates[index];
            let problems = &mut map.subnet_problems;
            if let Err(error) = allocate_missing_blocks(&template.prototype, per_value, &mut plan, allocator)
            {
                for &node in &plan.nodes {
                    problems.errors_by_node.entry(node).or_default().push(error.clone());
                }
                problems.unallocated_values.extend(per_value.map(|value| (template.prototype.name, value)));
                if per_value.is_none() {
                    problems.map_errors.push(error);
                } else if last_full_index.replace(index) != Some(index) {
                    problems.full_supernet_errors.push(error);
                }
                continue;
            }
            let mut lab_networks = map.lab.iter().flat_map(|lab| &lab.networks);
            let lab_network = lab_networks.find(|network| network.name == template.prototype.name);
            let cidrs: Vec<_> = plan.iter_cidrs().collect();
            let instance = Instance { cidrs: &cidrs, per_value, nodes: &plan.nodes };
            let result = template.instantiate_network(lab_network, instance);
            let Some(mut network) = problems.map_errors.collect_errors(result) else { continue };
            let is_stale =
                per_value.is_some() && plan.nodes.is_empty() && problems.membership_errors.is_empty();
            set_subnet_states(&mut network, &plan.locked_subnets, is_stale);
            map.networks.push(network);
        }
        if !map.templates.is_empty() {
            map.rebuild_indexes();
        }
    }
}

/// Allocates the lowest free block of each supernet of `prototype` for which `plan` has none.
fn allocate_missing_blocks(
    prototype: &Network,
    per_value: Option<&str>,
    plan: &mut NetworkPlan,
    allocator: &mut BlockAllocator,
) -> Result<(), Diagnostic> {
    for subnet in &prototype.subnets {
        let Some(supernet) = subnet.supernet.filter(|supernet| !plan.has_family_of(supernet.cidr)) else {
            continue;
        };
        let cidr = allocator.allocate_block(supernet).ok_or_else(|| {
            let message = format!("the supernet {} of `{}` is full", supernet.cidr, prototype.name);
            let label = format_network_label(prototype.name, per_value);
            Diagnostic::new_error(Code::NetworkFull, message)
                .with_label(subnet.cidr.origin, format!("no free /{} for `{label}`", supernet.subnet_prefix))
                .with_help(
                    "widen its `from`, or release the subnets without members with `reclassify net prune`",
                )
        })?;
        plan.new_cidrs.push(cidr);
    }
    Ok(())
}

fn set_subnet_states(network: &mut Network, locked_subnets: &[SubnetLock], is_stale: bool) {
    for subnet in network.subnets.iter_mut().filter(|subnet| subnet.supernet.is_some()) {
        let locked = locked_subnets.iter().find(|locked| locked.cidr == subnet.cidr.value);
        subnet.lock_origin = locked.map(|locked| locked.origin);
        subnet.state = match locked {
            _ if is_stale => AssignmentState::Stale,
            Some(_) => AssignmentState::Locked,
            None => AssignmentState::Preview,
        };
    }
}

/// Returns the block of `supernet` whose offset in it is that of `old_cidr` in a supernet of equal size.
fn find_block_at_same_offset(supernet: Supernet, old_cidr: IpNet) -> Option<IpNet> {
    let offset = ip::to_number(old_cidr.network()) & ip::to_number(supernet.cidr.hostmask());
    let first_address: IpAddr = supernet.cidr.network();
    supernet.find_block(ip::from_number(ip::to_number(first_address) | offset, first_address)?)
}

fn create_outdated_lock_error(map_name: &str, network: &Network, locked: SubnetLock) -> Diagnostic {
    let subnet = &network.subnets[network.find_subnet_index_by_family(locked.cidr.addr()).unwrap_or(0)];
    let message =
        format!("a locked subnet of `{}` does not match the network's `cidr` or `per`", network.name);
    let command = format_net_command(&["renumber", network.name, "--map", map_name]);
    Diagnostic::new_error(Code::AddressOutside, message)
        .with_label(subnet.cidr.origin, "the network")
        .with_label(locked.origin, format!("`{}` holds {}", locked.format_label(), locked.cidr))
        .with_help(format!("restore the definition, or move the subnets and their addresses with {command}"))
}

fn create_two_subnets_error(map_name: &str, subnets: [SubnetLock; 2]) -> Diagnostic {
    let [first, second] = subnets;
    let commands = subnets.map(|subnet| {
        format_net_command(&[
            "release",
            &subnet.cidr.to_string(),
            "--network",
            subnet.network,
            "--map",
            map_name,
        ])
    });
    Diagnostic::new_error(Code::TwoAddresses, format!("`{}` has two locked subnets", first.format_label()))
        .with_label(first.origin, first.cidr.to_string())
        .with_label(second.origin, second.cidr.to_string())
        .with_help(format!("release the subnet that is not in use: {}", commands.join(" or ")))
}
