//! The `repeat` key of a `reclass:storage:node` entry. It generates numbered nodes, and substitutes
//! counters and addresses for the placeholders in their names and parameters.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::diagnostic::{Code, Result};
use crate::engine::settings::SyntaxSettings;
use crate::template::Address;
use crate::value::{DictField, Field, python};

const MAX_DIGITS: i64 = 20;

/// A parsed `repeat` dict.
pub struct Repeat<'a> {
    pub count: usize,
    /// The placeholder for a counter, `<<count>>` by default.
    symbol: &'a str,
    counter: Counter,
    params: Vec<RepeatParam<'a>>,
    /// Each address placeholder, with one address for each node.
    ranges: Vec<(String, Vec<IpAddr>)>,
}

/// A sequence of numbers from `start`, padded with zeros to `digits`.
struct Counter {
    start: i64,
    digits: usize,
}

/// An entry of `repeat:params`.
struct RepeatParam<'a> {
    name: &'a str,
    value: Field<'a>,
    counter: Counter,
    /// Whether the value is the name of another `_param`.
    is_reference: bool,
}

impl Counter {
    fn from_fields(fields: &DictField) -> Result<Self> {
        let digits = fields.read_optional("digits", |field| match field.read_integer()? {
            digits @ 0..=MAX_DIGITS => Ok(digits as usize),
            _ => Err(field
                .create_error(Code::BadStructure, format_args!("must be from 0 to {MAX_DIGITS}"))
                .into()),
        })?;
        Ok(Self {
            start: fields.read_optional("start", Field::read_integer)?.unwrap_or(1),
            digits: digits.unwrap_or(1),
        })
    }

    fn format_number(&self, index: usize) -> String {
        format!("{:0>width$}", i128::from(self.start) + index as i128, width = self.digits)
    }
}

impl<'a> Repeat<'a> {
    /// Parses a `repeat` dict. `symbol` is the placeholder for a counter.
    pub fn from_field(field: &Field<'a>, symbol: &'a str) -> Result<Self> {
        let fields = field.read_dict()?;
        let count = read_repeat_count(field)?;
        let read_section = |name| fields.read_optional(name, Field::read_dict);
        let mut params = Vec::new();
        for (name, param) in read_section("params")?.iter().flat_map(DictField::iter) {
            let param = param.read_dict()?;
            let is_reference = param.read_optional("interpolate", Field::read_bool)?.unwrap_or(false);
            params.push(RepeatParam {
                name,
                value: param.require_field("value")?,
                counter: Counter::from_fields(&param)?,
                is_reference,
            });
        }
        let mut ranges = Vec::new();
        for (key, is_network_range) in [("ip_ranges", false), ("network_ranges", true)] {
            for (name, range) in read_section(key)?.iter().flat_map(DictField::iter) {
                ranges.push((format!("<<{name}>>"), read_address_ranges(&range, is_network_range, count)?));
            }
        }
        Ok(Self { count, symbol, counter: Counter::from_fields(&fields)?, params, ranges })
    }

    /// Returns `pattern` with the counter of the node at `index` substituted.
    pub fn format_name(&self, pattern: &str, index: usize) -> String {
        pattern.replace(self.symbol, &self.counter.format_number(index))
    }

    /// Yields each parameter's name, its source field, and its text for the node at `index`.
    pub fn iter_params(
        &self,
        index: usize,
        syntax: &SyntaxSettings,
    ) -> impl Iterator<Item = (&'a str, &Field<'a>, String)> {
        self.params.iter().map(move |param| {
            let number = param.counter.format_number(index);
            let mut text = python::format_value(param.value.value).replace(self.symbol, &number);
            for (placeholder, addresses) in &self.ranges {
                text = text.replace(placeholder, &addresses[index].to_string());
            }
            if param.is_reference {
                text =
                    format!("{}_param{}{text}{}", syntax.reference.0, syntax.delimiter, syntax.reference.1);
            }
            (param.name, &param.value, text)
        })
    }
}

/// Returns the number of nodes that `repeat` generates.
pub fn read_repeat_count(repeat: &Field) -> Result<usize> {
    let count = repeat.read_dict()?.require_field("count")?;
    usize::try_from(count.read_integer()?)
        .map_err(|_| count.create_error(Code::BadStructure, "must not be negative").into())
}

/// Returns the first `count` addresses of the ranges `A-B,C-D` in `field`. If `is_network_range`, the
/// bounds are networks, and each network in a range contributes its first host.
fn read_address_ranges(field: &Field, is_network_range: bool, count: usize) -> Result<Vec<IpAddr>> {
    let get_next_network = |network: &IpNet| {
        IpNet::new(Address::offset_address(network.broadcast(), 1)?, network.prefix_len()).ok()
    };
    let mut addresses = Vec::new();
    for range in field.read_string()?.split(',') {
        let Some((first, last)) = parse_range(range, is_network_range) else {
            let message = "must be comma-separated ranges of the form `FIRST-LAST`";
            return Err(field.create_error(Code::BadStructure, message).into());
        };
        let networks = std::iter::successors(Some(first), get_next_network)
            .take_while(|network| network.addr() <= last.addr());
        let hosts =
            networks.filter_map(|network| Address::offset_address(network.addr(), is_network_range.into()));
        addresses.extend(hosts.take(count - addresses.len()));
    }
    if addresses.len() < count {
        let message =
            format!("has too few addresses: expected one for each node, {} missing", count - addresses.len());
        return Err(field.create_error(Code::GeneratedNodes, message).into());
    }
    Ok(addresses)
}

/// Parses `FIRST-LAST`. Returns `None` unless both bounds are of one IP version and in ascending order.
fn parse_range(range: &str, is_network_range: bool) -> Option<(IpNet, IpNet)> {
    let parse_bound = |text: &str| {
        if is_network_range {
            text.trim().parse::<IpNet>().ok().map(|network| network.trunc())
        } else {
            text.trim().parse::<IpAddr>().ok().map(IpNet::from)
        }
    };
    let (first, last) = range.split_once('-')?;
    let first = parse_bound(first)?;
    let last = parse_bound(last)?;
    (first <= last && first.addr().is_ipv4() == last.addr().is_ipv4()).then_some((first, last))
}
