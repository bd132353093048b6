//! Finds DNS zone files whose records changed while their serial did not increase.

use foldhash::HashMap;

use super::differ::Differ;
use super::unsafe_changes::UnsafeChange;
use crate::engine::node_files::NodeFile;

/// A zone file without its comments and layout.
struct Zone<'t> {
    serial: u32,
    /// Every token except the serial.
    tokens: Vec<&'t str>,
}

/// Compares every file that has an SOA record, whether a generator or a template wrote it.
pub(super) fn find_stale_serials(
    differ: &Differ,
    old_files: &[NodeFile],
    new_files: &[NodeFile],
) -> Vec<UnsafeChange> {
    let old_files: HashMap<_, _> = old_files.iter().map(|file| (&file.path, file)).collect();
    let compare_file = |new_file: &NodeFile| {
        let old_file =
            old_files.get(&new_file.path).filter(|old_file| old_file.content != new_file.content)?;
        let old_zone = parse_zone(&old_file.content)?;
        let new_zone = parse_zone(&new_file.content)?;
        // Serial numbers wrap around (RFC 1982).
        let problem = match new_zone.serial.wrapping_sub(old_zone.serial).cast_signed() {
            ..0 => "gets a lower serial",
            0 if old_zone.tokens != new_zone.tokens => "changes, and its serial does not",
            _ => return None,
        };
        Some(UnsafeChange {
            kind: "zone_serial",
            message: format!("the zone {} {problem}", new_file.path),
            procedure: "Increase the serial, or secondary servers keep the old records.",
            position: differ.format_position(old_file.origin, new_file.origin),
        })
    };
    new_files.iter().filter_map(compare_file).collect()
}

/// Returns `None` unless `content` has an SOA record: two names, the serial and four timers.
fn parse_zone(content: &str) -> Option<Zone<'_>> {
    // Most files are not zones, and this test is much cheaper than tokenizing them.
    let mut offsets = memchr::memchr2_iter(b'A', b'a', content.as_bytes());
    offsets
        .find(|&offset| content.as_bytes()[offset.saturating_sub(2)..offset].eq_ignore_ascii_case(b"SO"))?;
    let mut tokens: Vec<&str> = content.lines().flat_map(split_tokens).collect();
    let is_numeric = |token: &&str| token.starts_with(|character: char| character.is_ascii_digit());
    let record_index = tokens.array_windows::<8>().position(|[record_type, _, _, numbers @ ..]| {
        record_type.eq_ignore_ascii_case("SOA") && numbers.iter().all(is_numeric)
    })?;
    let serial = tokens.remove(record_index + 3).parse().ok()?;
    Some(Zone { serial, tokens })
}

/// Splits `line` at whitespace and parentheses, up to a `;`. Quoted and escaped characters are literal.
fn split_tokens(line: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut token_start = 0;
    let mut token_end = line.len();
    let mut is_quoted = false;
    let mut bytes = line.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b';' if !is_quoted => {
                token_end = index;
                break;
            }
            b' ' | b'\t' | b'(' | b')' if !is_quoted => {
                tokens.push(&line[token_start..index]);
                token_start = index + 1;
            }
            _ => {}
        }
    }
    tokens.push(&line[token_start..token_end]);
    tokens.retain(|token| !token.is_empty());
    tokens
}
