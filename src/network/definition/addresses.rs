//! Parses the keys of a network that name addresses in its subnets: `gateway`, ranges, `pools` and `fixed`.

use std::net::IpAddr;

use foldhash::HashSet;

use super::Network;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, collect_results};
use crate::network::offset::read_offset;
use crate::network::{AddressAssignment, AddressRange, Owner, OwnerKind};
use crate::value::{DictField, Field, Spanned};

const FLOATING_POOL_NAME: &str = "floating";

impl<'a> Network<'a> {
    /// Returns the index of the subnet that contains all of `range`, or else the result of `create_error`.
    fn require_containing_subnet(
        &self,
        range: AddressRange,
        create_error: impl Fn(&str) -> Diagnostic,
    ) -> Result<usize> {
        let index = self.find_subnet_index_by_family(range.first).unwrap_or(0);
        let subnet = &self.subnets[index];
        if AddressRange::from_cidr(subnet.cidr.value).intersect_with(range) == Some(range) {
            return Ok(index);
        }
        Err(create_error("is outside its network").with_label(subnet.cidr.origin, "the network").into())
    }

    /// Returns the index of the subnet that contains `range`, which `field` defines.
    fn locate_range(&self, field: &Field, range: AddressRange) -> Result<usize> {
        self.require_offset_for_supernet(field, range.first)?;
        self.require_containing_subnet(range, |problem| field.create_error(Code::AddressOutside, problem))
    }

    /// Parses the ranges in `field`, and returns each with the index of the subnet that contains it.
    pub(super) fn read_subnet_ranges(&self, field: &Field) -> Result<Vec<(usize, Spanned<AddressRange>)>> {
        collect_results(self.read_ranges(field)?, |range| Ok((self.locate_range(field, range.value)?, range)))
    }

    /// An offset applies to the families for which `fields` has no address, as in `[1, 'fe80::1']`.
    pub(super) fn add_gateways(&mut self, fields: Vec<Field>, errors: &mut Diagnostics) {
        let (offsets, addresses): (Vec<_>, Vec<_>) =
            fields.into_iter().partition(|field| read_offset(field).is_some());
        for group in [addresses, offsets] {
            let earlier_gateways: Vec<_> = self.subnets.iter().filter_map(|subnet| subnet.gateway).collect();
            for field in group {
                let mut gateways = errors.collect_errors(self.read_addresses(&field)).unwrap_or_default();
                if gateways.len() > earlier_gateways.len() {
                    gateways.retain(|new| {
                        earlier_gateways.iter().all(|old| old.value.is_ipv4() != new.value.is_ipv4())
                    });
                }
                for gateway in gateways {
                    let warning = errors.collect_errors(self.add_gateway(&field, gateway));
                    errors.extend(warning.flatten());
                }
            }
        }
    }

    /// Returns a warning for a gateway outside the network. It is not an error, since real labs have those.
    fn add_gateway(&mut self, field: &Field, gateway: Spanned<IpAddr>) -> Result<Option<Diagnostic>> {
        let is_link_local = matches!(gateway.value, IpAddr::V6(address) if address.is_unicast_link_local());
        if !is_link_local {
            self.require_offset_for_supernet(field, gateway.value)?;
        }
        let index = self
            .find_subnet_index_by_family(gateway.value)
            .ok_or_else(|| field.create_error(Code::BadMap, "is of an address family that `cidr` lacks"))?;
        let subnet = &mut self.subnets[index];
        if subnet.gateway.replace(gateway).is_some() {
            return Err(field.create_error(Code::BadMap, "is a second gateway of one address family").into());
        }
        if is_link_local || subnet.cidr.value.contains(&gateway.value) {
            return Ok(None);
        }
        let message = format!("the gateway of `{}` is outside its network", self.name);
        let warning = Diagnostic::new_warning(Code::GatewayOutsideNetwork, message)
            .with_origin(gateway.origin)
            .with_label(subnet.cidr.origin, format!("the network is {}", subnet.cidr.value));
        Ok(Some(warning))
    }

    pub(super) fn add_pools(&mut self, pools: &DictField<'a>) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (name, ranges) in pools.iter() {
            for field in ranges.read_one_or_more() {
                errors.collect_errors(self.add_pool(name, &field));
            }
        }
        errors.check_errors()
    }

    fn add_pool(&mut self, name: &'a str, field: &Field) -> Result<()> {
        for (index, range) in self.read_subnet_ranges(field)? {
            let pools = &mut self.subnets[index].pools;
            if pools.last().is_some_and(|(previous_name, _)| *previous_name == name) {
                let error = field.create_error(Code::BadMap, "is a second range of one address family");
                return Err(error.with_help("define a separate pool for it").into());
            }
            pools.push((name, range));
        }
        Ok(())
    }

    /// Adds the IDF's `public_pool`, unless the map defines a pool named [`FLOATING_POOL_NAME`].
    pub(super) fn add_floating_pool(&mut self, [first, last]: [Spanned<IpAddr>; 2]) -> Result<()> {
        if self.subnets.iter().flat_map(|subnet| &subnet.pools).any(|(name, _)| *name == FLOATING_POOL_NAME) {
            return Ok(());
        }
        let create_error = |problem: &str| {
            Diagnostic::new_error(Code::BadLab, format!("the IDF's `public_pool` {problem}"))
                .with_origin(first.origin)
        };
        let range = AddressRange::from_bounds(first.value, last.value)
            .ok_or_else(|| create_error("ends before it starts"))?;
        let index = self.require_containing_subnet(range, create_error)?;
        self.subnets[index].pools.push((FLOATING_POOL_NAME, Spanned { value: range, origin: first.origin }));
        Ok(())
    }

    pub(super) fn add_fixed(&mut self, fixed: &DictField<'a>) -> Result<()> {
        let mut errors = Diagnostics::default();
        let hosts: HashSet<&str> = self.hosts.iter().map(|host| host.value).collect();
        for (name, addresses) in fixed.iter() {
            let owner = if hosts.contains(name) { Owner::new_host(name) } else { Owner::new_node(name) };
            if owner.kind == OwnerKind::Node && !self.allocate {
                let error =
                    addresses.create_error(Code::BadMap, "is not in `hosts`, and `allocate` is false");
                errors.push(error.with_help("members of this network have no address of their own"));
            }
            let is_in_other_subnet = owner.kind == OwnerKind::Node
                && self.per_value.is_some()
                && !self.members.matches_node(name, |_| true);
            if is_in_other_subnet {
                continue;
            }
            let items = addresses.read_one_or_more();
            if items.is_empty() {
                errors.push(addresses.create_type_error("an address"));
            }
            for field in items {
                errors.collect_errors(self.add_fixed_address(owner, &field));
            }
        }
        errors.check_errors()
    }

    fn add_fixed_address(&mut self, owner: Owner<'a>, field: &Field) -> Result<()> {
        let network = self.name;
        for Spanned { value: address, origin } in self.read_addresses(field)? {
            let index = self.locate_range(field, AddressRange::from_address(address))?;
            let fixed = &mut self.subnets[index].fixed;
            if fixed.last().is_some_and(|previous| previous.owner == owner) {
                return Err(field.create_error(Code::BadMap, "is a second address of one family").into());
            }
            fixed.push(AddressAssignment { network, address, owner, origin });
        }
        Ok(())
    }
}
