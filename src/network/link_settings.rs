//! Parses the keys of a network that configure its members' links, routes and names.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::definition::MAX_DEVICE_NAME_LENGTH;
use super::lab::{parse_address, read_address};
use super::offset::read_offset;
use crate::diagnostic::{Code, Diagnostics, Origin, Result, collect_results};
use crate::util::dns::{MAX_LABEL_LENGTH, MAX_NAME_LENGTH};
use crate::value::{DictField, Field, Spanned, Value};

/// From the minimum of IPv4 to Linux's `ETH_MAX_MTU`.
const MTU_RANGE: RangeInclusive<u32> = 68..=65535;
const INVALID_NAME_CHARACTERS: &str = r#"/:%*?[]!'"\"#;

/// A flag is the origin of its `true`, or `None` if it is false or absent.
#[derive(Clone, Debug, Default)]
pub struct LinkSettings<'a> {
    pub mtu: Option<Spanned<u32>>,
    pub bridge: Option<Spanned<&'a str>>,
    pub routes: Vec<RouteDefinition<'a>>,
    /// A valid DNS name without a trailing dot.
    pub domain: Option<Spanned<&'a str>>,
    /// The network gives its members their unqualified names.
    pub primary: Option<Origin>,
    /// The gateway is the default route of the members.
    pub default_route: Option<Origin>,
    /// The origin of `default_route: false`: the gateway is never a default route.
    pub no_default_route: Option<Origin>,
    /// A member's address belongs to its BMC, and is never configured on the host.
    pub bmc: Option<Origin>,
}

/// One item of `routes`, as written.
#[derive(Clone, Copy, Debug)]
pub struct RouteDefinition<'a> {
    pub to: Spanned<RouteTarget<'a>>,
    /// `None` stands for the gateway.
    pub via: Option<Spanned<NextHop>>,
    pub metric: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum RouteTarget<'a> {
    Cidr(IpNet),
    /// `network` or `map/network`.
    Network(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub enum NextHop {
    Address(IpAddr),
    /// An offset in the member's subnet.
    Offset(i128),
}

impl<'a> LinkSettings<'a> {
    /// Adds the error of each invalid key to `errors`, and omits that key.
    pub(super) fn from_fields(fields: &DictField<'a>, errors: &mut Diagnostics) -> Self {
        let read_flag = |key| {
            let flag = fields.read_optional(key, |field| Ok(field.read_bool()?.then_some(field.origin)));
            flag.map(Option::flatten)
        };
        let default_route = errors.collect_errors(read_flag("default_route"));
        let is_false = matches!(default_route, Some(None));
        if let Some((bmc, key)) = fields
            .get_field("bmc")
            .filter(|bmc| bmc.read_bool().is_ok_and(|is_bmc| is_bmc))
            .zip(find_host_key(fields))
        {
            let error =
                key.create_error(Code::BadMap, "configures the host, which is not on a `bmc` network");
            errors.push(error.with_origin(bmc.origin));
        }
        Self {
            mtu: errors.collect_errors(fields.read_optional("mtu", read_mtu)).flatten(),
            bridge: errors.collect_errors(fields.read_optional("bridge", read_device_name)).flatten(),
            routes: errors
                .collect_errors(fields.read_optional("routes", read_routes))
                .flatten()
                .unwrap_or_default(),
            domain: errors.collect_errors(fields.read_optional("domain", read_domain)).flatten(),
            primary: errors.collect_errors(read_flag("primary")).flatten(),
            default_route: default_route.flatten(),
            no_default_route: fields
                .get_field("default_route")
                .filter(|_| is_false)
                .map(|field| field.origin),
            bmc: errors.collect_errors(read_flag("bmc")).flatten(),
        }
    }
}

/// Returns a key that is set in `fields` and has no meaning for a BMC.
fn find_host_key<'a>(fields: &DictField<'a>) -> Option<Field<'a>> {
    let mut keys = ["primary", "default_route", "bridge"].into_iter().filter_map(|key| fields.get_field(key));
    keys.find(|field| !matches!(field.value, Value::Bool(false)))
}

/// Applies the rules of Linux's `dev_valid_name`, and those of systemd-networkd, which reads
/// glob characters and quotes in a name as syntax.
pub fn read_device_name<'a>(field: &Field<'a>) -> Result<Spanned<&'a str>> {
    let name = field.read_string()?;
    let is_valid = (1..=MAX_DEVICE_NAME_LENGTH).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !INVALID_NAME_CHARACTERS.contains(char::from(byte)))
        && !name.bytes().all(|byte| byte.is_ascii_digit())
        && !matches!(name, "." | ".." | "all" | "default");
    if !is_valid {
        let help = format!(
            "a name has 1 to {MAX_DEVICE_NAME_LENGTH} ASCII characters, without spaces or any of {INVALID_NAME_CHARACTERS}, \
             and is not a number, `.`, `..`, `all` or `default`"
        );
        return Err(field.create_error(Code::BadLink, "is not a valid device name").with_help(help).into());
    }
    Ok(Spanned::from_field(field, name))
}

pub fn read_mtu(field: &Field) -> Result<Spanned<u32>> {
    let mtu = u32::try_from(field.read_integer()?).ok().filter(|mtu| MTU_RANGE.contains(mtu));
    let problem = format_args!("must be from {} to {}", MTU_RANGE.start(), MTU_RANGE.end());
    Ok(Spanned::from_field(field, mtu.ok_or_else(|| field.create_error(Code::BadMap, problem))?))
}

pub fn read_routes<'a>(field: &Field<'a>) -> Result<Vec<RouteDefinition<'a>>> {
    collect_results(field.read_one_or_more(), |item| {
        let fields = item.read_dict()?;
        fields.reject_unknown_keys(&["to", "via", "metric"])?;
        Ok(RouteDefinition {
            to: read_route_target(&fields.require_field("to")?)?,
            via: fields.read_optional("via", read_next_hop)?,
            metric: fields.read_optional("metric", read_metric)?,
        })
    })
}

fn read_route_target<'a>(field: &Field<'a>) -> Result<Spanned<RouteTarget<'a>>> {
    let text = field.read_string()?.trim();
    let Some(address) = parse_address(text) else {
        return Ok(Spanned::from_field(field, RouteTarget::Network(text)));
    };
    let cidr = text.parse().unwrap_or_else(|_| IpNet::from(address));
    if cidr != cidr.trunc() {
        let error = field.create_error(Code::BadAddress, "has host bits set");
        return Err(error.with_help(format!("the enclosing network is {}", cidr.trunc())).into());
    }
    Ok(Spanned::from_field(field, RouteTarget::Cidr(cidr)))
}

fn read_next_hop(field: &Field) -> Result<Spanned<NextHop>> {
    let next_hop = match read_offset(field) {
        Some(offset) => NextHop::Offset(offset),
        None => NextHop::Address(read_address(field)?.value),
    };
    Ok(Spanned::from_field(field, next_hop))
}

fn read_metric(field: &Field) -> Result<u32> {
    let metric = u32::try_from(field.read_integer()?).ok().filter(|metric| *metric < u32::MAX);
    let problem = format_args!("must be from 0 to {}", u32::MAX - 1);
    Ok(metric.ok_or_else(|| field.create_error(Code::BadMap, problem))?)
}

pub fn read_domain<'a>(field: &Field<'a>) -> Result<Spanned<&'a str>> {
    let text = field.read_string()?;
    let domain = text.strip_suffix('.').unwrap_or(text);
    let is_valid_label = |label: &str| {
        (1..=MAX_LABEL_LENGTH).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    if domain.len() > MAX_NAME_LENGTH || !domain.split('.').all(is_valid_label) {
        let help = format!(
            "a label has 1 to {MAX_LABEL_LENGTH} ASCII letters, digits and inner hyphens; \
             a name has at most {MAX_NAME_LENGTH} characters"
        );
        return Err(field.create_error(Code::BadMap, "is not a valid DNS name").with_help(help).into());
    }
    Ok(Spanned::from_field(field, domain))
}
