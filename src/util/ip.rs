//! Arithmetic on IP addresses of either family.

use std::net::IpAddr;

/// Returns the bits of `address` as an integer.
pub fn to_number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// Returns the address with the bits `number`, in the family of `family_example`; `None` on overflow.
pub fn from_number(number: u128, family_example: IpAddr) -> Option<IpAddr> {
    match family_example {
        IpAddr::V4(_) => Some(IpAddr::V4(u32::try_from(number).ok()?.into())),
        IpAddr::V6(_) => Some(IpAddr::V6(number.into())),
    }
}

/// Returns `address` plus `offset`; `None` if the result is outside the address family.
pub fn add_offset(address: IpAddr, offset: i128) -> Option<IpAddr> {
    from_number(to_number(address).checked_add_signed(offset)?, address)
}
