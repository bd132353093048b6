//! `net audit`: finds conflicts in the address plan that consists of maps, labs and parameters.
//!
//! Errors that make a map or a lock file unusable are reported when it is loaded. The findings here
//! do not fail `render`, because they do not affect the addresses that it allocates.

mod hardware;
mod parameters;

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::address_range::find_overlapping_pairs;
use super::lab::Lab;
use super::parameter_address::ParameterAddress;
use super::view::{AssignmentState, NetworkView};
use super::{AddressRange, NetworkMap, Owner, OwnerKind, format_net_command};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin};
use crate::value::Spanned;

/// A map, or a lab without a map file. Different sites may use the same addresses.
pub struct Site<'s, 'a> {
    pub map: &'s NetworkMap<'a>,
    /// The assigned addresses; empty for a lab without a map file.
    pub networks: Vec<NetworkView<'a>>,
    /// The node names of each network; the machine names for a lab without a map file.
    pub members: Vec<Vec<&'a str>>,
}

impl<'s, 'a> Site<'s, 'a> {
    /// `map` is a result of [`NetworkMap::from_lab`].
    pub fn from_lab_map(map: &'s NetworkMap<'a>) -> Self {
        let machines = map.lab.iter().flat_map(|lab| &lab.machines).map(|machine| machine.name);
        Self { map, networks: Vec::new(), members: vec![machines.collect(); map.networks.len()] }
    }
}

/// What an address is used for.
#[derive(Clone, Copy, PartialEq)]
enum Role<'a> {
    Gateway,
    Jumphost,
    Bmc,
    /// A NIC of a machine in the PDF.
    Machine,
    /// Assigned by a map.
    Assigned(Owner<'a>),
    /// The value of a parameter, with the node name unless several nodes inherit the definition.
    Parameter(Option<&'a str>),
}

/// A network, a pool or an address use.
struct PlanEntry<T> {
    value: T,
    /// The name of the entry in messages.
    name: String,
    origin: Origin,
    /// `None` for a parameter, which is compared with every site.
    site_index: Option<usize>,
}

type AddressUse<'a> = PlanEntry<(IpAddr, Role<'a>)>;

/// The entries of all sites, followed by those of the parameters.
#[derive(Default)]
struct AddressPlan<'a> {
    networks: Vec<PlanEntry<IpNet>>,
    pools: Vec<PlanEntry<AddressRange>>,
    uses: Vec<AddressUse<'a>>,
}

impl<T> PlanEntry<T> {
    fn shares_site_with<U>(&self, other: &PlanEntry<U>) -> bool {
        self.site_index.zip(other.site_index).is_none_or(|(left, right)| left == right)
    }
}

/// Returns the errors and warnings of the plan that consists of `sites` and `parameters`.
pub fn audit_sites<'a>(sites: &[Site<'_, 'a>], parameters: &[ParameterAddress<'a>]) -> Diagnostics {
    let mut plan = AddressPlan::default();
    let mut findings = Diagnostics::default();
    for (site_index, site) in sites.iter().enumerate() {
        findings.extend(site.map.warnings.clone());
        findings.extend(hardware::audit_hardware(site));
        plan.add_site(site_index, site);
    }
    findings.extend(plan.add_parameters(parameters));
    findings.extend(plan.check_overlaps());
    let mut uses_by_address = BTreeMap::<_, Vec<_>>::new();
    for usage in &plan.uses {
        uses_by_address.entry(usage.value.0).or_default().push(usage);
    }
    for uses in uses_by_address.values() {
        for (index, usage) in uses.iter().enumerate() {
            findings.extend(uses[..index].iter().find_map(|earlier| check_collision(earlier, usage)));
            findings.extend(plan.check_pool_conflict(usage));
            findings.extend(sites.iter().flat_map(|site| check_unreserved_address(site, usage)));
        }
    }
    findings
}

impl<'a> AddressPlan<'a> {
    fn add_site(&mut self, index: usize, site: &Site<'_, 'a>) {
        let site_index = Some(index);
        for network in &site.map.networks {
            for subnet in &network.subnets {
                let Spanned { value, origin } = subnet.cidr;
                let name = format!("`{}` in `{}`", network.name, site.map.name);
                self.networks.push(PlanEntry { value, name, origin, site_index });
                for &(pool_name, Spanned { value, origin }) in &subnet.pools {
                    let name = format!("`{pool_name}` of `{}`", network.name);
                    self.pools.push(PlanEntry { value, name, origin, site_index });
                }
                if let Some(gateway) = subnet.gateway {
                    self.add_site_use(
                        index,
                        gateway,
                        Role::Gateway,
                        format!("the gateway of `{}`", network.name),
                    );
                }
            }
        }
        if let Some(lab) = &site.map.lab {
            self.add_lab(index, lab);
        }
        for entry in
            site.networks.iter().flat_map(|network| &network.subnets).flat_map(|subnet| &subnet.owners)
        {
            if entry.owner.kind != OwnerKind::Held && entry.state != AssignmentState::Stale {
                let address = Spanned { value: entry.address, origin: entry.origin };
                self.add_site_use(index, address, Role::Assigned(entry.owner), entry.owner.to_string());
            }
        }
    }

    fn add_lab(&mut self, site_index: usize, lab: &Lab) {
        for machine in lab.iter_machines_and_jumphost() {
            let (role, kind) = if lab.is_jumphost(machine) {
                (Role::Jumphost, "jumphost")
            } else {
                (Role::Machine, "machine")
            };
            for address in machine.nics.iter().filter_map(|nic| nic.address) {
                self.add_site_use(site_index, address, role, format!("the {kind} `{}`", machine.name));
            }
            if let Some(address) = machine.get_bmc_ip() {
                self.add_site_use(site_index, address, Role::Bmc, format!("the BMC of `{}`", machine.name));
            }
        }
    }

    /// Ignores unspecified and loopback addresses.
    fn add_site_use(&mut self, site_index: usize, address: Spanned<IpAddr>, role: Role<'a>, name: String) {
        let Spanned { value: address, origin } = address;
        if !address.is_unspecified() && !address.is_loopback() {
            self.uses.push(PlanEntry { value: (address, role), name, origin, site_index: Some(site_index) });
        }
    }

    /// Overlapping networks are only a warning, since their sites may not be connected.
    fn check_overlaps(&self) -> Diagnostics {
        let mut findings = Diagnostics::default();
        for (first, second) in
            find_overlapping_pairs(&self.networks, |entry| AddressRange::from_cidr(entry.value))
        {
            let message = format!("the networks {} and {} overlap", first.name, second.name);
            let warning = Diagnostic::new_warning(Code::NetworkOverlap, message)
                .with_label(second.origin, second.value.to_string())
                .with_label(first.origin, first.value.to_string());
            findings.push(warning);
        }
        for (first, second) in find_overlapping_pairs(&self.pools, |entry| entry.value) {
            if first.shares_site_with(second) {
                let message = format!("the pools {} and {} overlap", first.name, second.name);
                let error = Diagnostic::new_error(Code::PoolOverlap, message)
                    .with_label(second.origin, second.value.to_string())
                    .with_label(first.origin, first.value.to_string());
                findings.push(error);
            }
        }
        findings
    }

    fn check_pool_conflict(&self, usage: &AddressUse) -> Option<Diagnostic> {
        let (address, role) = usage.value;
        let code = match role {
            Role::Gateway => Code::GatewayInPool,
            Role::Jumphost => Code::JumphostInPool,
            Role::Bmc => Code::BmcInPool,
            Role::Parameter(_) => Code::AddressInPool,
            Role::Machine | Role::Assigned(_) => return None,
        };
        let pool = self
            .pools
            .iter()
            .find(|pool| pool.value.contains_address(address) && pool.shares_site_with(usage))?;
        let message = format!("{} has {address}, which is in the pool {}", usage.name, pool.name);
        let error = Diagnostic::new_error(code, message);
        Some(error.with_origin(usage.origin).with_label(pool.origin, pool.value.to_string()))
    }
}

/// Compares two uses of one address. If exactly one of them is a parameter, it is `later`.
fn check_collision(earlier: &AddressUse, later: &AddressUse) -> Option<Diagnostic> {
    use Role::{Assigned, Bmc, Gateway, Jumphost, Machine, Parameter};

    if !earlier.shares_site_with(later) {
        return None;
    }
    let (address, earlier_role) = earlier.value;
    let code = match (earlier_role, later.value.1) {
        // One machine may list an address on two NICs.
        (Machine, Machine) | (Jumphost, Jumphost) if earlier.name == later.name => return None,
        (Assigned(owner), Parameter(Some(node))) if owner == Owner::new_node(node) => return None,
        (Assigned(_), Parameter(_)) => Code::AddressHandedOut,
        // `SubnetAssignments` checks the other conflicts of assigned addresses.
        (Assigned(_), _) | (_, Assigned(_)) => return None,
        // The jumphost may be the router, and a parameter may repeat a machine's address from the PDF.
        (Gateway | Jumphost, Gateway) | (Gateway, Jumphost) | (Machine, Parameter(_)) => return None,
        (Jumphost, _) | (_, Jumphost) => Code::JumphostCollision,
        (Bmc, _) | (_, Bmc) => Code::BmcCollision,
        (Gateway, _) | (_, Gateway) => Code::GatewayCollision,
        _ => Code::AddressTwice,
    };
    let error =
        Diagnostic::new_error(code, format!("{} and {} both have {address}", earlier.name, later.name))
            .with_origin(later.origin)
            .with_label(earlier.origin, &earlier.name);
    Some(match earlier_role {
        Assigned(_) => {
            error.with_help("if both mean the same machine, replace the literal with a reference to `_net`")
        }
        _ => error,
    })
}

/// Warns about an address in a parameter that `site` could allocate to a new node.
fn check_unreserved_address(site: &Site, usage: &AddressUse) -> Option<Diagnostic> {
    let (address, Role::Parameter(_)) = usage.value else { return None };
    let network = site.networks.iter().find(|network| is_free_address(network, address))?;
    let adopt_command = format_net_command(&["adopt", network.name, "--from", "KEY"]);
    let message = format!("{} has {address}, which `{}` can allocate", usage.name, network.name);
    let warning = Diagnostic::new_warning(Code::AddressNotHeld, message)
        .with_origin(usage.origin)
        .with_origin(network.origin);
    Some(warning.with_help(format!("add it to `reserved`, or run {adopt_command}")))
}

fn is_free_address(network: &NetworkView, address: IpAddr) -> bool {
    let Some(subnet) = network.find_containing_subnet(address) else { return false };
    let index = subnet.free_ranges.partition_point(|range| range.last < address);
    subnet.free_ranges.get(index).is_some_and(|range| range.contains_address(address))
}
