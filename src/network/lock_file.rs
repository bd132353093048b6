//! The lock file format: a `version` line, then one `network address kind name` line per address.
//!
//! Version 2 adds a `network cidr subnet [value]` line for each subnet from a supernet.
//!
//! Lines are sorted by network and address. Two branches that allocate the same address therefore
//! edit the same line, and git reports a merge conflict.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt::{self, Write};

use bumpalo::Bump;
use ipnet::IpNet;

use super::subnets::SubnetLock;
use super::{AddressAssignment, Owner, OwnerKind};
use crate::diagnostic::{Code, Diagnostic, Origin, Result, SourceFile};

/// The version of a file without subnets, which older releases can read.
const ADDRESSES_VERSION: u32 = 1;
const SUBNETS_VERSION: u32 = 2;
const HEADER: &str = "# Who holds which address. Commit this file, and change it with `reclassify net`.\n";
/// JSON does not escape these characters, but some programs treat them as line terminators.
const UNICODE_LINE_TERMINATORS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// A parsed lock file. The default value represents a missing file.
#[derive(Clone, Debug, Default)]
pub struct LockFile<'a> {
    /// In file order. For a merge conflict, the entries of both sides, without those of the merge base.
    pub assignments: Vec<AddressAssignment<'a>>,
    /// Ordered and combined like `assignments`.
    pub subnets: Vec<SubnetLock<'a>>,
    /// The origin of the first merge conflict marker.
    pub conflict: Option<Origin>,
    pub exists: bool,
}

impl<'a> LockFile<'a> {
    /// Parses `file`. Blank lines, comments and YAML document markers are ignored.
    pub fn parse_file(arena: &'a Bump, file: &SourceFile) -> Result<Self> {
        let text = &*arena.alloc_str(&file.text);
        let mut lock = Self { exists: true, ..Self::default() };
        let mut has_version = false;
        let mut is_in_merge_base = false;
        for line in text.split(['\n', '\r']).map(str::trim) {
            if matches!(line, "" | "---" | "...") || line.starts_with('#') {
                continue;
            }
            let origin = Origin::new(file.id, text.substr_range(line).map_or(0, |range| range.start));
            if let Some(marker @ ("<<<<<<<" | "|||||||" | "=======" | ">>>>>>>")) = line.get(..7) {
                lock.conflict.get_or_insert(origin);
                is_in_merge_base = marker == "|||||||";
            } else if let Some(version) = parse_version(line) {
                if !matches!(version, ADDRESSES_VERSION | SUBNETS_VERSION) {
                    let message = format!(
                        "unsupported lock file version {version}: expected {ADDRESSES_VERSION} or {SUBNETS_VERSION}"
                    );
                    let error = Diagnostic::new_error(Code::LockVersion, message).with_origin(origin);
                    return Err(error.with_help("use a newer reclassify").into());
                }
                has_version = true;
            } else if !has_version {
                return Err(create_syntax_error(
                    "invalid lock file: expected a `version` line first",
                    origin,
                )
                .into());
            } else if !is_in_merge_base {
                lock.add_entry(arena, line, origin)?;
            }
        }
        if !has_version {
            return Err(
                create_syntax_error(&format!("{} is empty", file.path), Origin::new(file.id, 0)).into()
            );
        }
        Ok(lock)
    }

    fn add_entry(&mut self, arena: &'a Bump, line: &'a str, origin: Origin) -> Result<(), Diagnostic> {
        if let Some(assignment) = parse_assignment(arena, line, origin) {
            self.assignments.push(assignment);
            return Ok(());
        }
        let has_subnet_kind = line.split_ascii_whitespace().nth(2) == Some("subnet");
        let syntax = if has_subnet_kind {
            "network cidr subnet [value]"
        } else {
            "network address node|host|held name"
        };
        let create_error =
            || create_syntax_error(&format!("invalid lock file entry: expected `{syntax}`"), origin);
        self.subnets.push(parse_subnet(arena, line, origin).ok_or_else(create_error)?);
        Ok(())
    }

    /// Iterates over the network name of each entry.
    pub fn iter_network_names(&self) -> impl Iterator<Item = &'a str> {
        let subnet_networks = self.subnets.iter().map(|subnet| subnet.network);
        subnet_networks.chain(self.assignments.iter().map(|assignment| assignment.network))
    }
}

fn create_syntax_error(message: &str, origin: Origin) -> Diagnostic {
    Diagnostic::new_error(Code::BadLock, message)
        .with_origin(origin)
        .with_help("fix it, or restore it from version control")
}

fn parse_version(line: &str) -> Option<u32> {
    line.strip_prefix("version")?.trim_start().parse().ok()
}

fn parse_assignment<'a>(arena: &'a Bump, mut line: &'a str, origin: Origin) -> Option<AddressAssignment<'a>> {
    let network = take_token(arena, &mut line)?;
    let address = take_token(arena, &mut line)?.parse().ok()?;
    let kind_name = take_token(arena, &mut line)?;
    let kind = OwnerKind::ALL.into_iter().find(|kind| kind.as_str() == kind_name)?;
    let name = take_token(arena, &mut line)?;
    line.is_empty().then_some(AddressAssignment { network, address, owner: Owner { kind, name }, origin })
}

fn parse_subnet<'a>(arena: &'a Bump, mut line: &'a str, origin: Origin) -> Option<SubnetLock<'a>> {
    let network = take_token(arena, &mut line)?;
    let cidr: IpNet = take_token(arena, &mut line)?.parse().ok()?;
    let is_subnet = take_token(arena, &mut line)? == "subnet" && cidr == cidr.trunc();
    let per_value = take_token(arena, &mut line);
    (is_subnet && line.is_empty()).then_some(SubnetLock { network, cidr, per_value, origin })
}

/// Removes a plain token or a JSON string from the start of `line`, and returns its value.
fn take_token<'a>(arena: &'a Bump, line: &mut &'a str) -> Option<&'a str> {
    let (token, end) = if line.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(line).into_iter::<String>();
        let token = &*arena.alloc_str(&strings.next()?.ok()?);
        (token, strings.byte_offset())
    } else {
        let token = line.split_ascii_whitespace().next()?;
        (token, token.len())
    };
    *line = line[end..].trim_ascii_start();
    Some(token)
}

/// Returns `name` unchanged if it consists of alphanumerics and `._-:`, and otherwise as a JSON string.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let is_plain =
        |character: char| matches!(character, '.' | '_' | '-' | ':') || character.is_alphanumeric();
    if !name.is_empty() && name.chars().all(is_plain) {
        return name.into();
    }
    let mut quoted = serde_json::Value::from(name).to_string();
    for terminator in UNICODE_LINE_TERMINATORS {
        quoted = quoted.replace(terminator, &format!("\\u{:04x}", u32::from(terminator)));
    }
    quoted.into()
}

/// Formats the assignment as a lock file line.
impl fmt::Display for AddressAssignment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { network, address, owner, .. } = self;
        write!(f, "{} {address} {} {}", quote_name(network), owner.kind.as_str(), quote_name(owner.name))
    }
}

/// Formats the subnet as a lock file line.
impl fmt::Display for SubnetLock<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} subnet", quote_name(self.network), self.cidr)?;
        self.per_value.map_or(Ok(()), |value| write!(f, " {}", quote_name(value)))
    }
}

/// Returns the text of `lock`, sorted and without duplicates. A subnet precedes its addresses.
pub fn format_lock_file(lock: LockFile) -> String {
    let LockFile { mut assignments, mut subnets, .. } = lock;
    assignments.sort_by_key(AddressAssignment::get_sort_key);
    assignments.dedup_by_key(|assignment| assignment.get_sort_key());
    subnets.sort_by_key(SubnetLock::get_sort_key);
    subnets.dedup_by_key(|subnet| subnet.get_sort_key());
    let version = if subnets.is_empty() { ADDRESSES_VERSION } else { SUBNETS_VERSION };
    let mut text = format!("{HEADER}version {version}\n");
    let mut subnets = subnets.into_iter().peekable();
    for assignment in assignments {
        let key = (assignment.network, assignment.address);
        while let Some(subnet) = subnets.next_if(|subnet| (subnet.network, subnet.cidr.network()) <= key) {
            let _ = writeln!(text, "{subnet}");
        }
        let _ = writeln!(text, "{assignment}");
    }
    for subnet in subnets {
        let _ = writeln!(text, "{subnet}");
    }
    text
}
