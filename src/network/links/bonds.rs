//! Parses a node's `_bonds`.

use crate::diagnostic::{Code, Result, collect_results};
use crate::network::lab::parse_mac;
use crate::network::link_settings::{read_device_name, read_mtu};
use crate::value::{Field, Spanned, Value};

const BOND_KEYS: &[&str] = &["interfaces", "mode", "mtu", "lacp_rate", "hash_policy"];
/// The only mode that needs no configuration on the switch and uses one MAC address.
const DEFAULT_MODE: &str = "active-backup";
const LACP_MODE: &str = "802.3ad";
const MODES: &[&str] =
    &[DEFAULT_MODE, LACP_MODE, "balance-rr", "balance-xor", "broadcast", "balance-tlb", "balance-alb"];
const LACP_RATES: &[&str] = &["slow", "fast"];
const HASH_POLICIES: &[&str] = &["layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4"];

#[derive(Debug)]
pub struct Bond<'n> {
    pub name: Spanned<&'n str>,
    /// Never empty.
    pub members: Vec<Spanned<NicReference<'n>>>,
    pub options: BondOptions<'n>,
}

#[derive(Clone, Copy, Debug)]
pub struct BondOptions<'n> {
    pub mode: &'n str,
    pub mtu: Option<Spanned<u32>>,
    pub lacp_rate: Option<&'n str>,
    pub hash_policy: Option<&'n str>,
}

#[derive(Debug)]
pub enum NicReference<'n> {
    Name(&'n str),
    /// In lower case, with colons.
    Mac(String),
}

/// Skips a null entry, with which a node removes the bond of a class.
pub(super) fn read_bonds<'n>(field: &Field<'n>) -> Result<Vec<Bond<'n>>> {
    let bonds = field.read_dict()?;
    let entries = bonds.iter().filter(|(_, entry)| !matches!(entry.value, Value::Null));
    collect_results(entries, |(name, entry)| read_bond(name, &entry))
}

fn read_bond<'n>(name: &'n str, entry: &Field<'n>) -> Result<Bond<'n>> {
    let fields = entry.read_dict()?;
    fields.reject_unknown_keys(BOND_KEYS)?;
    let interfaces = fields.require_field("interfaces")?;
    let members = collect_results(interfaces.read_one_or_more(), |member| read_member(&member))?;
    if members.is_empty() {
        return Err(interfaces.create_error(Code::BadLink, "must not be empty").into());
    }
    let read_option = |key, choices| fields.read_optional(key, |field| read_keyword(field, choices));
    let mode = read_option("mode", MODES)?.unwrap_or(DEFAULT_MODE);
    if mode != LACP_MODE
        && let Some(rate) = fields.get_field("lacp_rate")
    {
        return Err(rate.create_error(Code::BadLink, format!("is only for `mode: {LACP_MODE}`")).into());
    }
    Ok(Bond {
        name: read_device_name(&Field { value: Value::String(name), ..entry.clone() })?,
        members,
        options: BondOptions {
            mode,
            mtu: fields.read_optional("mtu", read_mtu)?,
            lacp_rate: read_option("lacp_rate", LACP_RATES)?,
            hash_policy: read_option("hash_policy", HASH_POLICIES)?,
        },
    })
}

fn read_member<'n>(field: &Field<'n>) -> Result<Spanned<NicReference<'n>>> {
    let member = match parse_mac(field.read_string()?) {
        Some(mac) => NicReference::Mac(mac),
        None => NicReference::Name(read_device_name(field)?.value),
    };
    Ok(Spanned::from_field(field, member))
}

fn read_keyword<'n>(field: &Field<'n>, choices: &[&str]) -> Result<&'n str> {
    let keyword = field.value.as_str().unwrap_or_default();
    if choices.contains(&keyword) {
        return Ok(keyword);
    }
    let error = field.create_error(Code::BadLink, format!("must be one of: {}", choices.join(", ")));
    Err(error.with_suggestion(keyword, choices.iter().copied()).into())
}
