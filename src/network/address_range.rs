//! Address ranges. Operations use only the bounds, so their cost does not depend on the range size.

#[cfg(test)]
mod tests;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpAdd, IpNet, IpSub};

use crate::diagnostic::{Code, Result};
use crate::util::ip;
use crate::value::{Field, Spanned};

/// An inclusive range of addresses of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddressRange {
    pub first: IpAddr,
    pub last: IpAddr,
}

fn increment_address(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::into(address.saturating_add(1)),
        IpAddr::V6(address) => Ipv6Addr::into(address.saturating_add(1)),
    }
}

fn decrement_address(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::into(address.saturating_sub(1)),
        IpAddr::V6(address) => Ipv6Addr::into(address.saturating_sub(1)),
    }
}

/// Whether `cidr` is a /31, /32, /127 or /128, in which every address is a host address.
fn is_point_to_point(cidr: IpNet) -> bool {
    cidr.max_prefix_len() - cidr.prefix_len() < 2
}

impl AddressRange {
    pub fn from_address(address: IpAddr) -> Self {
        Self { first: address, last: address }
    }

    pub fn from_cidr(cidr: IpNet) -> Self {
        Self { first: cidr.network(), last: cidr.broadcast() }
    }

    /// Returns the host addresses of `cidr`. IPv6 has no broadcast address.
    pub fn from_cidr_hosts(cidr: IpNet) -> Self {
        let Self { first, last } = Self::from_cidr(cidr);
        match cidr {
            _ if is_point_to_point(cidr) => Self { first, last },
            IpNet::V4(_) => Self { first: increment_address(first), last: decrement_address(last) },
            IpNet::V6(_) => Self { first: increment_address(first), last },
        }
    }

    /// Returns the default allocation range: all host addresses except the first, a likely router.
    pub fn from_cidr_default(cidr: IpNet) -> Self {
        let hosts = Self::from_cidr_hosts(cidr);
        if is_point_to_point(cidr) { hosts } else { Self { first: increment_address(hosts.first), ..hosts } }
    }

    /// Returns `None` if the families differ or `first` is greater than `last`.
    pub fn from_bounds(first: IpAddr, last: IpAddr) -> Option<Self> {
        (first.is_ipv4() == last.is_ipv4() && first <= last).then_some(Self { first, last })
    }

    /// Parses `first-last`, a CIDR block or one address. The error is a predicate for the field name.
    pub fn parse_range(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "must be an address, `first-last` or a CIDR block";
        let parse_bound = |text: &str| text.trim().parse::<IpAddr>().map_err(|_| MALFORMED);
        match (text.split_once(['-', '–']), text.trim().parse::<IpNet>()) {
            (Some((first, last)), _) => Self::from_bounds(parse_bound(first)?, parse_bound(last)?)
                .ok_or("must run from a lower to a higher address of one family"),
            (None, Ok(block)) if block == block.trunc() => Ok(Self::from_cidr(block)),
            (None, Ok(_)) => Err("has host bits set: expected one address or a CIDR block"),
            (None, Err(_)) => parse_bound(text).map(Self::from_address),
        }
    }

    pub fn from_field(field: &Field) -> Result<Spanned<Self>> {
        let range = Self::parse_range(field.read_string()?)
            .map_err(|problem| field.create_error(Code::BadAddress, problem))?;
        Ok(Spanned::from_field(field, range))
    }

    pub fn contains_address(self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&address)
    }

    pub fn covers_cidr(self, cidr: IpNet) -> bool {
        self.contains_address(cidr.network()) && self.contains_address(cidr.broadcast())
    }

    pub fn intersect_with(self, other: Self) -> Option<Self> {
        Self::from_bounds(self.first.max(other.first), self.last.min(other.last))
    }

    pub fn count_addresses(self) -> u128 {
        (ip::to_number(self.last) - ip::to_number(self.first)).saturating_add(1)
    }

    pub fn iter_addresses(self) -> impl Iterator<Item = IpAddr> {
        std::iter::successors(Some(self.first), move |&address| {
            (address < self.last).then(|| increment_address(address))
        })
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.first == self.last { self.first.fmt(f) } else { write!(f, "{}-{}", self.first, self.last) }
    }
}

impl serde::Serialize for AddressRange {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Returns the union of `ranges` as sorted, disjoint ranges.
pub fn merge_ranges(mut ranges: Vec<AddressRange>) -> Vec<AddressRange> {
    ranges.sort();
    ranges.dedup_by(|current, previous| {
        let is_overlapping = current.first <= previous.last;
        if is_overlapping {
            previous.last = previous.last.max(current.last);
        }
        is_overlapping
    });
    ranges
}

/// Returns the addresses of `ranges` that are not in `excluded`, as sorted ranges.
pub fn subtract_ranges(ranges: Vec<AddressRange>, excluded: Vec<AddressRange>) -> Vec<AddressRange> {
    let excluded = merge_ranges(excluded);
    let mut difference = Vec::new();
    for range in merge_ranges(ranges) {
        let start_index = excluded.partition_point(|gap| gap.last < range.first);
        let mut remainder_start = Some(range.first);
        for gap in excluded[start_index..].iter().take_while(|gap| gap.first <= range.last) {
            if let Some(first) = remainder_start
                && first < gap.first
            {
                difference.push(AddressRange { first, last: decrement_address(gap.first) });
            }
            remainder_start = (gap.last < range.last).then(|| increment_address(gap.last));
        }
        if let Some(first) = remainder_start {
            difference.push(AddressRange { first, last: range.last });
        }
    }
    difference
}

/// Returns `(earlier, item)` for each item whose range starts inside the range of an earlier item.
pub fn find_overlapping_pairs<T: Copy>(
    items: impl IntoIterator<Item = T>,
    get_range: impl Fn(T) -> AddressRange,
) -> Vec<(T, T)> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_by_key(|&item| get_range(item).first);
    let mut pairs = Vec::new();
    let Some(mut last_ending) = items.first().copied() else { return pairs };
    for &item in &items[1..] {
        if get_range(item).first <= get_range(last_ending).last {
            pairs.push((last_ending, item));
        }
        if get_range(item).last > get_range(last_ending).last {
            last_ending = item;
        }
    }
    pairs
}
