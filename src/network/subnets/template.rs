//! Parses a network's `cidr`, and instantiates a network whose `cidr` has a supernet.

use ipnet::IpNet;

use crate::diagnostic::{Code, Diagnostics, Result, collect_results};
use crate::network::lab::LabNetwork;
use crate::network::{Network, Subnet};
use crate::value::{DictField, Field, Spanned};

/// The `{from, prefix}` of a `cidr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Supernet {
    pub cidr: IpNet,
    /// The prefix length of the allocated subnets. At least that of `cidr`.
    pub subnet_prefix: u8,
}

/// A network with at least one supernet, before its subnets are known.
#[derive(Debug)]
pub struct NetworkTemplate<'a> {
    /// The network on the first block of each supernet, which validates the definition.
    pub prototype: Network<'a>,
    pub fields: DictField<'a>,
}

/// What distinguishes one network of a template. The default value results in the prototype.
#[derive(Clone, Copy, Default)]
pub struct Instance<'i, 'a> {
    /// The allocated subnets; at most one for each address family.
    pub cidrs: &'i [IpNet],
    pub per_value: Option<&'a str>,
    /// The sorted names of the nodes that have `per_value`.
    pub nodes: &'i [&'a str],
}

impl Supernet {
    /// Whether `cidr` is one of the blocks that can be allocated.
    pub fn has_block(self, cidr: IpNet) -> bool {
        cidr.prefix_len() == self.subnet_prefix && self.cidr.contains(&cidr)
    }

    /// Returns the block that contains `address`.
    pub fn find_block(self, address: std::net::IpAddr) -> Option<IpNet> {
        let block = IpNet::new(address, self.subnet_prefix).ok()?.trunc();
        self.has_block(block).then_some(block)
    }
}

impl<'a> NetworkTemplate<'a> {
    /// `lab` is the lab's network of the same name.
    pub(super) fn instantiate_network(
        &self,
        lab: Option<&LabNetwork<'a>>,
        instance: Instance<'_, 'a>,
    ) -> Result<Network<'a>> {
        // The prototype has reported the errors and warnings, which are the same for every block.
        Network::from_fields(self.prototype.name, &self.fields, lab, instance, &mut Diagnostics::default())
    }
}

/// Parses the `cidr` of a network. A supernet results in its block in `allocated_cidrs`, or else its first.
pub fn read_subnets<'a>(field: &Field, allocated_cidrs: &[IpNet]) -> Result<Vec<Subnet<'a>>> {
    let mut subnets = collect_results(field.read_one_or_more(), |item| {
        if item.value.as_entries().is_empty() {
            return Subnet::new(read_cidr(&item)?);
        }
        let fields = item.read_dict()?;
        fields.reject_unknown_keys(&["from", "prefix"])?;
        let mut subnet = Subnet::new(read_cidr(&fields.require_field("from")?)?)?;
        let first_block = read_first_block(&fields.require_field("prefix")?, subnet.cidr.value)?;
        let supernet = Supernet { cidr: subnet.cidr.value, subnet_prefix: first_block.prefix_len() };
        let allocated_cidr = allocated_cidrs.iter().copied().find(|&cidr| supernet.has_block(cidr));
        subnet.cidr.value = allocated_cidr.unwrap_or(first_block);
        subnet.supernet = Some(supernet);
        Ok(subnet)
    })?;
    subnets.sort_by_key(|subnet| subnet.cidr.value);
    let cidrs: Vec<_> = subnets.iter().map(|subnet| subnet.cidr.value).collect();
    match cidrs[..] {
        [_] | [IpNet::V4(_), IpNet::V6(_)] => Ok(subnets),
        _ => Err(field
            .create_error(Code::BadMap, "must be one network, or one IPv4 and one IPv6 network")
            .into()),
    }
}

fn read_cidr(field: &Field) -> Result<Spanned<IpNet>> {
    let problem = "must be a network with a prefix length, such as 10.0.0.0/24";
    let cidr =
        field.read_string()?.trim().parse().map_err(|_| field.create_error(Code::BadAddress, problem))?;
    Ok(Spanned::from_field(field, cidr))
}

/// Returns the first block of `supernet` that has the prefix length in `field`.
fn read_first_block(field: &Field, supernet: IpNet) -> Result<IpNet> {
    let prefix = u8::try_from(field.read_integer()?).ok();
    let block = prefix.and_then(|prefix| supernet.subnets(prefix).ok()?.next());
    let problem = format!("must be from {} to {}", supernet.prefix_len(), supernet.max_prefix_len());
    Ok(block.ok_or_else(|| field.create_error(Code::BadMap, problem))?)
}
