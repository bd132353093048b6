//! Offsets: addresses and ranges that a map gives relative to a subnet, such as `1` or `40..-1`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::lab::read_address;
use super::{AddressRange, Network};
use crate::diagnostic::{Code, Result, collect_results};
use crate::util::ip;
use crate::value::{Field, Spanned, Value};

impl Network<'_> {
    /// Parses an address, or an offset, which results in one address for each subnet.
    pub fn read_addresses(&self, field: &Field) -> Result<Vec<Spanned<IpAddr>>> {
        let Some(offset) = read_offset(field) else { return Ok(vec![read_address(field)?]) };
        collect_results(&self.subnets, |subnet| {
            Ok(Spanned::from_field(field, resolve_offset(field, subnet.cidr, offset)?))
        })
    }

    /// Fails if `field` is the literal `address`, and the subnet of its family comes from a supernet.
    pub(super) fn require_offset_for_supernet(&self, field: &Field, address: IpAddr) -> Result<()> {
        if read_offset_range(field).is_some() || self.find_supernet_by_family(address).is_none() {
            return Ok(());
        }
        let error = field.create_error(Code::BadMap, "must be an offset, because `cidr` has a supernet");
        Err(error
            .with_help(
                "an offset counts from the start of the subnet, as in `1` or `10..39`; -1 is the last host",
            )
            .into())
    }

    /// Parses a range of addresses, or a range of offsets, which results in one range for each subnet.
    pub(super) fn read_ranges(&self, field: &Field) -> Result<Vec<Spanned<AddressRange>>> {
        let Some([first, last]) = read_offset_range(field) else {
            return Ok(vec![AddressRange::from_field(field)?]);
        };
        collect_results(&self.subnets, |subnet| {
            let first = resolve_offset(field, subnet.cidr, first)?;
            let last = resolve_offset(field, subnet.cidr, last)?;
            let range = AddressRange::from_bounds(first, last).ok_or_else(|| {
                let label = format!("the network is {}", subnet.cidr.value);
                field
                    .create_error(Code::BadAddress, "must run from a lower to a higher offset")
                    .with_label(subnet.cidr.origin, label)
            })?;
            Ok(Spanned::from_field(field, range))
        })
    }
}

/// Returns the integer in `field`, which may be quoted; `None` if it is not an offset.
pub(super) fn read_offset(field: &Field) -> Option<i128> {
    match field.value {
        Value::Int(offset) => Some(offset.into()),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

/// Parses `first..last` or one offset; `None` if `field` is neither.
fn read_offset_range(field: &Field) -> Option<[i128; 2]> {
    let Some((first, last)) = field.value.as_str().and_then(|text| text.split_once("..")) else {
        return read_offset(field).map(|offset| [offset; 2]);
    };
    Some([first.trim().parse().ok()?, last.trim().parse().ok()?])
}

/// A non-negative `offset` counts from the network address. -1 is the last host address.
pub(super) fn resolve_offset(field: &Field, cidr: Spanned<IpNet>, offset: i128) -> Result<IpAddr> {
    let hosts = AddressRange::from_cidr_hosts(cidr.value);
    let address = if offset < 0 {
        ip::add_offset(hosts.last, offset + 1)
    } else {
        ip::add_offset(cidr.value.network(), offset)
    };
    address.filter(|address| cidr.value.contains(address)).ok_or_else(|| {
        let error = field.create_error(Code::AddressOutside, "is an offset outside its network");
        error.with_label(cidr.origin, format!("the network is {}", cidr.value)).into()
    })
}
