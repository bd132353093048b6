//! Computes the edit of `net renumber`, which moves addresses into a changed `cidr` at the same offsets.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use super::{AddressManager, LoadedMap};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::network::subnets::SubnetLock;
use crate::network::{
    AddressAllocator, AddressAssignment, LockEdit, LockFile, Network, OwnerKind, format_net_command,
};
use crate::util::ip;

/// The old subnets of one network, by their first address.
type OldSubnets<'a> = BTreeMap<IpAddr, SubnetLock<'a>>;

impl<'a> AddressManager<'_, 'a> {
    /// Returns the edit that moves the outdated subnets and addresses of `network_name`.
    /// `old_cidrs` are its previous subnets, which the lock file has only if they were allocated.
    pub fn renumber_network(
        &self,
        network_name: &str,
        old_cidrs: &[IpNet],
        map_name: Option<&str>,
    ) -> Result<LockEdit<'a>> {
        let mut edit = LockEdit::default();
        for loaded in self.select_maps_with_network(network_name, map_name)? {
            self.renumber_in_map(loaded, network_name, old_cidrs, &mut edit)?;
        }
        if edit.is_empty() {
            let message = format!("the lock file has no subnet or address outside `{network_name}`");
            let error = Diagnostic::new_error(Code::NotInLock, message);
            return Err(error
                .with_help("change its `cidr` in the map first, and then run this again")
                .into());
        }
        edit.check_single_map(|_| false)?;
        Ok(edit)
    }

    fn renumber_in_map(
        &self,
        loaded: &LoadedMap<'a>,
        network_name: &str,
        old_cidrs: &[IpNet],
        edit: &mut LockEdit<'a>,
    ) -> Result<()> {
        let allocator = &loaded.allocator;
        let map = &allocator.map;
        let mut assignments = allocator.get_unconflicted_assignments()?.to_vec();
        assignments.retain(|assignment| assignment.network == network_name);
        let mut outdated_locks = map.subnet_problems.outdated_locks.clone();
        outdated_locks.retain(|subnet| subnet.network == network_name);
        let old_subnets = list_old_subnets(allocator, &assignments, &outdated_locks, old_cidrs)?;
        if old_subnets.is_empty() {
            return Ok(());
        }
        map.check_supernet_capacity()?;
        let targets = Targets::new(map.list_named_networks(network_name), self, loaded)?;
        let mut errors = Diagnostics::default();
        let mut moved_assignments = Vec::new();
        for assignment in &mut assignments {
            let Some(old_subnet) = find_old_subnet(&old_subnets, assignment.address) else { continue };
            let address = errors.collect_errors(targets.move_address(map.name, *assignment, old_subnet));
            if let Some(address) = address.filter(|&address| address != assignment.address) {
                edit.release_assignments(map.name, [*assignment]);
                assignment.address = address;
                moved_assignments.push(*assignment);
            }
        }
        errors.check_errors()?;
        self.check_renumbered_assignments(allocator, assignments)?;
        if moved_assignments.is_empty() && outdated_locks.is_empty() {
            return Ok(());
        }
        edit.lock_assignments(map.name, moved_assignments);
        edit.release_subnets(map.name, outdated_locks);
        edit.lock_subnets(map.name, targets.networks.iter().flat_map(Network::iter_unlocked_subnets));
        Ok(())
    }

    /// Fails if one of `assignments` is outside its network, excluded from it, or has two owners.
    fn check_renumbered_assignments(
        &self,
        allocator: &AddressAllocator<'a>,
        assignments: Vec<AddressAssignment<'a>>,
    ) -> Result<()> {
        let network_indexes =
            assignments.first().map_or_default(|first| allocator.map.list_network_indexes(first.network));
        let lock = LockFile { assignments, ..LockFile::default() };
        let subnets_by_network = allocator.evaluate_lock_file(&lock, || self.nodes.list_node_names())?;
        let subnets = subnets_by_network[network_indexes].iter().flatten();
        let errors = subnets.flat_map(|subnet| subnet.iter_errors()).flat_map(|(_, errors)| errors.clone());
        let help = "nothing was renumbered; change the map, or release that owner's old address first";
        errors.map(|error| error.with_help(help)).collect::<Diagnostics>().check_errors()
    }
}

/// The networks of one name, indexed to find the one into which an address moves.
struct Targets<'t, 'a> {
    networks: &'t [Network<'a>],
    by_value: HashMap<Option<&'a str>, &'t Network<'a>>,
    by_node: HashMap<&'a str, &'t Network<'a>>,
}

impl<'t, 'a> Targets<'t, 'a> {
    fn new(
        networks: &'t [Network<'a>],
        manager: &AddressManager<'_, 'a>,
        loaded: &LoadedMap<'a>,
    ) -> Result<Self> {
        let mut by_node = HashMap::default();
        if let Some(first) = networks.first().filter(|network| network.per.is_some()) {
            let indexes = loaded.allocator.map.list_network_indexes(first.name);
            for (network, nodes) in networks.iter().zip(&manager.get_network_members(loaded)?[indexes]) {
                by_node.extend(nodes.iter().map(|&node| (node, network)));
            }
        }
        let by_value = networks.iter().map(|network| (network.per_value, network)).collect();
        Ok(Self { networks, by_value, by_node })
    }

    /// Returns the owner's fixed address, or the address at its offset in `old_subnet`.
    fn move_address(
        &self,
        map_name: &str,
        assignment: AddressAssignment,
        old_subnet: SubnetLock<'a>,
    ) -> Result<IpAddr, Diagnostic> {
        let AddressAssignment { network: network_name, address, owner, origin } = assignment;
        let offset = ip::to_number(address) - ip::to_number(old_subnet.cidr.network());
        let network = self.by_value.get(&old_subnet.per_value).or_else(|| self.by_value.get(&None));
        let network =
            network.or_else(|| self.by_node.get(owner.name).filter(|_| owner.kind == OwnerKind::Node));
        let subnet =
            network.and_then(|network| Some(&network.subnets[network.find_subnet_index_by_family(address)?]));
        let new_address = subnet.and_then(|subnet| {
            let fixed = subnet.fixed.iter().find(|fixed| fixed.owner == owner).map(|fixed| fixed.address);
            let cidr = subnet.cidr.value;
            let at_offset = ip::add_offset(cidr.network(), i128::try_from(offset).ok()?);
            fixed.or(at_offset.filter(|address| cidr.contains(address)))
        });
        new_address.ok_or_else(|| {
            let command = format_net_command(&["release", &address.to_string(), "--map", map_name]);
            let message = format!("`{network_name}` has no address at the offset {offset} for {owner}");
            Diagnostic::new_error(Code::AddressOutside, message)
                .with_label(origin, format!("the old network is {}", old_subnet.cidr))
                .with_help(format!(
                    "nothing was renumbered; to allocate another address, run {command} first"
                ))
        })
    }
}

fn find_old_subnet<'a>(old_subnets: &OldSubnets<'a>, address: IpAddr) -> Option<SubnetLock<'a>> {
    let (_, &subnet) = old_subnets.range(..=address).next_back()?;
    subnet.cidr.contains(&address).then_some(subnet)
}

/// Returns the subnets in which the outdated `assignments`, all of one network, were allocated.
fn list_old_subnets<'a>(
    allocator: &AddressAllocator<'a>,
    assignments: &[AddressAssignment<'a>],
    outdated_locks: &[SubnetLock<'a>],
    old_cidrs: &[IpNet],
) -> Result<OldSubnets<'a>> {
    let map = &allocator.map;
    let mut old_subnets: OldSubnets =
        outdated_locks.iter().map(|lock| (lock.cidr.network(), *lock)).collect();
    for assignment in assignments {
        let AddressAssignment { network, address, origin, .. } = *assignment;
        if find_old_subnet(&old_subnets, address).is_some() {
            continue;
        }
        let cidr = match old_cidrs.iter().find(|cidr| cidr.contains(&address)) {
            Some(cidr) => cidr.trunc(),
            None if map.find_containing_subnet(network, address).is_some() => continue,
            None => infer_old_cidr(allocator, assignments, *assignment)
                .filter(|cidr| old_cidrs.iter().all(|old| old.addr().is_ipv4() != cidr.addr().is_ipv4()))
                .ok_or_else(|| create_unknown_cidr_error(map.name, *assignment))?,
        };
        old_subnets.insert(cidr.network(), SubnetLock { network, cidr, per_value: None, origin });
    }
    Ok(old_subnets)
}

/// Returns the block around `outside` that has the network's new prefix length. Returns `None` if
/// `assignments` do not all lie in that block, or if they may come from a /24 or /64 inside it,
/// which would result in other offsets.
fn infer_old_cidr(
    allocator: &AddressAllocator,
    assignments: &[AddressAssignment],
    outside: AddressAssignment,
) -> Option<IpNet> {
    let network = allocator.map.iter_definitions().find(|network| network.name == outside.network)?;
    let new_cidr = network.subnets[network.find_subnet_index_by_family(outside.address)?].cidr.value;
    let get_block = |prefix| IpNet::new(outside.address, prefix).ok().map(|block| block.trunc());
    let contains_all = |block: IpNet| {
        let mut addresses = assignments.iter().map(|assignment| assignment.address);
        addresses.all(|address| address.is_ipv4() != outside.address.is_ipv4() || block.contains(&address))
    };
    let block = get_block(new_cidr.prefix_len())?;
    let common_block = get_block(if outside.address.is_ipv4() { 24 } else { 64 })?;
    let is_ambiguous = block.contains(&common_block)
        && block.network() != common_block.network()
        && contains_all(common_block);
    (!is_ambiguous && (network.per.is_some() || contains_all(block))).then_some(block)
}

fn create_unknown_cidr_error(map_name: &str, assignment: AddressAssignment) -> Diagnostic {
    let AddressAssignment { network, address, owner, origin } = assignment;
    let command = format_net_command(&["renumber", network, "--from", "CIDR", "--map", map_name]);
    Diagnostic::new_error(
        Code::AddressOutside,
        format!("cannot determine the previous `cidr` of `{network}`"),
    )
    .with_label(origin, format!("{owner} holds {address}"))
    .with_help(format!("name it, as in {command}; if that address family was removed, release its addresses"))
}
