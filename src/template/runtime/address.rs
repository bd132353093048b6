//! The value that the address filters return: an IP address with its network.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::IpNet;
use minijinja::Error;
use minijinja::value::{DynObject, Object, ObjectRepr};

use super::errors::create_error;
use super::types::JinjaValue;
use crate::util::ip;

/// An address that `+` and `-` can move within its network.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub IpNet);

impl Address {
    pub fn new(address: IpAddr, prefix: u8) -> Self {
        Self(IpNet::new_assert(address, prefix))
    }

    pub fn to_bits(self) -> u128 {
        ip::to_number(self.0.addr())
    }

    /// The address `offset` addresses after `address`, if there is one.
    pub fn offset_address(address: IpAddr, offset: i128) -> Option<IpAddr> {
        let result = ip::to_number(address).checked_add_signed(offset)?;
        Some(match address {
            IpAddr::V4(_) => Ipv4Addr::from(u32::try_from(result).ok()?).into(),
            IpAddr::V6(_) => Ipv6Addr::from(result).into(),
        })
    }

    pub fn add_offset(&self, offset: i128) -> Result<JinjaValue, Error> {
        match Self::offset_address(self.0.addr(), offset).filter(|result| self.0.contains(result)) {
            Some(result) => Ok(Self::new(result, self.0.prefix_len()).into()),
            None => Err(create_error(format!(
                "{} {offset:+} is outside the network {}",
                self.0.addr(),
                self.0.trunc()
            ))),
        }
    }
}

impl From<Address> for JinjaValue {
    fn from(address: Address) -> Self {
        Self::from_object(address)
    }
}

impl Object for Address {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(self.0.addr().cmp(&other.downcast_ref::<Self>()?.0.addr()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.0.addr())
    }
}
