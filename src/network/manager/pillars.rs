//! Finds addresses in rendered parameters. It requires
//! [`AllocationMode::Placeholder`](super::AllocationMode::Placeholder), so that none comes from a map.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bumpalo::Bump;

use super::AddressManager;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::classes::Lineage;
use crate::engine::syntax;
use crate::network::AddressRange;
use crate::network::lab::parse_address;
use crate::network::parameter_address::{ParameterAddress, extract_addresses, extract_ranges, list_end_keys};
use crate::value::key_path::Wildcard;
use crate::value::reserved_keys::{LAB, NET};
use crate::value::{LocatedValue, Value, python};

/// The addresses in the parameters of one or more nodes.
#[derive(Default)]
pub(super) struct PillarAddresses<'a> {
    /// The scalars at or below the requested key patterns, in node order.
    pub selected: Vec<ParameterAddress<'a>>,
    /// The relevant addresses in any key or value, with the path and origin of the first occurrence.
    pub occurrences: BTreeMap<IpAddr, (String, Origin)>,
    /// Like `occurrences`, for the ranges that start or end at a relevant address.
    pub ranges: BTreeMap<AddressRange, (String, Origin)>,
}

impl PillarAddresses<'_> {
    /// Iterates over `occurrences`, as ranges of one address, and then over `ranges`.
    pub fn iter_ranges(&self) -> impl Iterator<Item = (AddressRange, &(String, Origin))> {
        let addresses =
            self.occurrences.iter().map(|(&address, source)| (AddressRange::from_address(address), source));
        addresses.chain(self.ranges.iter().map(|(&range, source)| (range, source)))
    }

    /// Adds the ranges whose bounds are in two keys of `bounds`, such as `pool_start` and `pool_end`.
    fn add_bounded_ranges(&mut self, bounds: &Bounds, is_relevant: impl Fn(IpAddr) -> bool) {
        for ((parent, key), (first, source)) in bounds {
            let ends =
                list_end_keys(key).into_iter().filter_map(|end_key| bounds.get(&(parent.clone(), end_key)));
            let ranges = ends.filter_map(|(last, _)| AddressRange::from_bounds(*first, *last));
            for range in ranges.filter(|range| is_relevant(range.first) || is_relevant(range.last)) {
                self.ranges.entry(range).or_insert_with(|| source.clone());
            }
        }
    }
}

/// The parameters that are one address, with their path and origin, by parent path and lowercase key.
type Bounds = BTreeMap<(String, String), (IpAddr, (String, Origin))>;

impl<'a> AddressManager<'_, 'a> {
    /// Renders `nodes` and scans their parameters. Fails if a node fails, since it might contain any
    /// address, or if one of `key_patterns` matches in no node.
    pub(super) fn collect_pillar_addresses(
        &self,
        nodes: &[&'a str],
        key_patterns: &[String],
        is_relevant: impl Fn(IpAddr) -> bool + Sync,
    ) -> Result<PillarAddresses<'a>> {
        let settings = self.state.settings;
        let patterns: Vec<Vec<Wildcard>> = key_patterns
            .iter()
            .map(|pattern| {
                syntax::split_path(pattern, &settings.syntax.delimiter).map(Wildcard::new).collect()
            })
            .collect();
        let results = settings.jobs.map_items_with_state(nodes, Bump::new, |arena, &node| {
            arena.reset();
            self.scan_node(arena, node, &patterns, &is_relevant)
        });

        let mut addresses = PillarAddresses::default();
        let mut errors = Diagnostics::default();
        let mut is_pattern_matched = vec![false; patterns.len()];
        for result in results {
            let Some((node_addresses, matched_indexes)) = errors.collect_errors(result) else { continue };
            addresses.selected.extend(node_addresses.selected);
            for (address, occurrence) in node_addresses.occurrences {
                addresses.occurrences.entry(address).or_insert(occurrence);
            }
            for (range, occurrence) in node_addresses.ranges {
                addresses.ranges.entry(range).or_insert(occurrence);
            }
            for index in matched_indexes {
                is_pattern_matched[index] = true;
            }
        }
        errors.check_errors()?;

        let mut errors = Diagnostics::default();
        for (pattern, is_matched) in key_patterns.iter().zip(is_pattern_matched) {
            if !is_matched {
                errors.push(Diagnostic::new_error(
                    Code::KeyNotFound,
                    format!("no node has a parameter `{pattern}`"),
                ));
            }
        }
        errors.check_errors()?;
        Ok(addresses)
    }

    /// Renders each of `nodes`, and returns the result of `inspect` for its name and its addresses.
    pub(super) fn map_pillar_addresses<T: Send>(
        &self,
        nodes: &[&'a str],
        inspect: impl Fn(&'a str, PillarAddresses<'a>) -> T + Sync,
    ) -> Vec<Result<T>> {
        self.state.settings.jobs.map_items_with_state(nodes, Bump::new, |arena, &node| {
            arena.reset();
            let (addresses, _) = self.scan_node(arena, node, &[], |_| true)?;
            Ok(inspect(node, addresses))
        })
    }

    /// Returns the addresses of `node`, and the indexes of the `patterns` that match a parameter.
    fn scan_node(
        &self,
        arena: &Bump,
        node: &'a str,
        patterns: &[Vec<Wildcard>],
        is_relevant: impl Fn(IpAddr) -> bool,
    ) -> Result<(PillarAddresses<'a>, Vec<usize>)> {
        let delimiter: &str = &self.state.settings.syntax.delimiter;
        let (lineage, parameters) = self.nodes.render_parameters(arena, node)?;
        let mut addresses = PillarAddresses::default();
        let mut matched_indexes = Vec::new();
        let mut bounds = Bounds::new();
        visit_user_parameters(parameters, |path, LocatedValue { value, origin }| {
            let string = value.as_str().unwrap_or_default();
            let texts = path.iter().map(String::as_str).chain([string]);
            for address in texts.clone().flat_map(extract_addresses).filter(|&address| is_relevant(address)) {
                addresses.occurrences.entry(address).or_insert_with(|| (path.join(delimiter), origin));
            }
            for range in texts.flat_map(extract_ranges) {
                if is_relevant(range.first) || is_relevant(range.last) {
                    addresses.ranges.entry(range).or_insert_with(|| (path.join(delimiter), origin));
                }
            }
            let address = parse_address(string).filter(|address| !address.is_unspecified());
            if let Some((address, (key, parent))) = address.zip(path.split_last()) {
                bounds.insert(
                    (parent.join(delimiter), key.to_lowercase()),
                    (address, (path.join(delimiter), origin)),
                );
            }

            let previous_match_count = matched_indexes.len();
            matched_indexes
                .extend((0..patterns.len()).filter(|&index| matches_prefix(&patterns[index], path)));
            let is_selected = matched_indexes.len() > previous_match_count;
            if !is_selected || parse_address(string).is_some_and(|address| address.is_unspecified()) {
                return;
            }
            let text = match value {
                Value::Null => String::new(),
                _ => python::format_value(value).trim().to_owned(),
            };
            let is_literal = is_literal(&lineage, path, value);
            addresses.selected.push(ParameterAddress {
                node,
                key: path.join(delimiter),
                text,
                origin,
                is_literal,
            });
        });
        addresses.add_bounded_ranges(&bounds, is_relevant);
        Ok((addresses, matched_indexes))
    }
}

/// Whether `pattern` matches `path` or one of its ancestors.
fn matches_prefix(pattern: &[Wildcard], path: &[String]) -> bool {
    pattern.len() <= path.len() && pattern.iter().zip(path).all(|(wildcard, key)| wildcard.matches_name(key))
}

/// Whether a file of `lineage` contains `value` at `path` directly, not through a reference.
fn is_literal(lineage: &Lineage, path: &[String], value: Value) -> bool {
    let mut sections = lineage.iter_entities().filter_map(|entity| entity.document.get_member("parameters"));
    sections.any(|section| {
        let source_value = path.iter().try_fold(section, |parent, key| Some(parent.get_child(key)?.value));
        source_value.is_some_and(|source_value| source_value.as_str() == value.as_str())
    })
}

/// Calls `visit` for each leaf of `parameters`, except those under `_net` and `_lab`.
fn visit_user_parameters(parameters: Value, mut visit: impl FnMut(&[String], LocatedValue)) {
    for entry in parameters.as_entries() {
        let key = entry.key.as_str();
        if key != NET && key != LAB {
            let item = LocatedValue { value: entry.value, origin: entry.origin };
            visit_leaves(&mut Vec::new(), key.to_owned(), item, &mut visit);
        }
    }
}

/// Calls `visit` for each scalar or empty container in `item`, which is the child `key` of `path`.
fn visit_leaves(
    path: &mut Vec<String>,
    key: String,
    item: LocatedValue,
    visit: &mut impl FnMut(&[String], LocatedValue),
) {
    path.push(key);
    for entry in item.value.as_entries() {
        let child = LocatedValue { value: entry.value, origin: entry.origin };
        visit_leaves(path, entry.key.as_str().to_owned(), child, visit);
    }
    for (index, child) in item.value.as_items().iter().enumerate() {
        visit_leaves(path, index.to_string(), *child, visit);
    }
    if item.value.as_entries().is_empty() && item.value.as_items().is_empty() {
        visit(path, item);
    }
    path.pop();
}
