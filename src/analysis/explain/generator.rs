//! Traces a generated node's values back to the keys of the node that generates it.

use bumpalo::Bump;

use super::trace::{self, TraceRequest};
use super::{Explanation, Source, Trace, is_set_in};
use crate::diagnostic::{Origin, Result};
use crate::engine::loader::Entity;
use crate::engine::merge::SlotId;

use crate::inventory::LoadedInventory;
use crate::secrets::Secrets;
use crate::value::{Entry, Key, Value, python};

const NODE_ENTRIES_PATH: [&str; 3] = ["reclass", "storage", "node"];

/// Adds the source key to each layer that the generator gave `node`, and traces those keys.
pub(super) fn explain_generator_sources<'a: 'n, 'n>(
    inventory: &'n LoadedInventory<'a>,
    arena: &'n Bump,
    secrets: &Secrets,
    node: &Entity<'a>,
    traces: &mut [Trace<'n>],
) -> Result<Option<Explanation<'a, 'n>>> {
    let Some(generator) = inventory
        .find_generator_node()
        .filter(|&generator| inventory.get_node_name(generator) != node.name.as_str())
    else {
        return Ok(None);
    };
    let lineage = inventory.build_lineage(generator)?;
    let syntax = &inventory.settings.syntax;
    let entries_path = NODE_ENTRIES_PATH.map(|key| Key::new(arena, key));
    let traces = inventory.inspect_node(arena, generator, &lineage, |resolver| {
        let entries = resolver.resolve_path(SlotId::PARAMETERS, &entries_path).ok()??.value;
        let mut requests = Vec::new();
        for Trace { layers, is_secret, .. } in traces {
            for layer in layers.iter_mut().filter(|layer| is_set_in(node, layer, syntax)) {
                let name = layer.key.rsplit(&syntax.delimiter).next().unwrap_or_default();
                let Some(relative_path) = find_source_path(entries, node, layer.origin, name) else {
                    continue;
                };
                let path = [&entries_path[..], &relative_path].concat();
                let key = trace::format_key_path(&path, syntax);
                layer.made_from.push(Source { node: Some(inventory.get_node_name(generator)), key });
                if !layer.is_overridden {
                    requests.push(TraceRequest { path, is_for_secret: *is_secret });
                }
            }
        }
        (!requests.is_empty())
            .then(|| trace::trace_keys(resolver, arena, inventory.settings, secrets, requests))
    })?;
    Ok(traces.transpose()?.map(|traces| Explanation::new(inventory, lineage, traces)))
}

/// Returns the path in `entries` of the value that `node` has from `origin`. One template line can
/// produce many entries and keys, so the node's name and the key's `name` must match too.
fn find_source_path<'n>(
    entries: Value<'n>,
    node: &Entity,
    origin: Origin,
    name: &str,
) -> Option<Vec<Key<'n>>> {
    let is_node_entry = |entry: &&Entry| match entry.value.get_member("repeat") {
        Some(_) => entry.origin == node.origin,
        None => {
            let parts = ["name", "domain"]
                .map(|key| entry.value.get_member(key).map(python::format_value).unwrap_or_default());
            parts.join(".") == node.name.as_str()
        }
    };
    let mut matches = Vec::new();
    for entry in entries.as_entries().iter().filter(is_node_entry) {
        collect_paths_with_origin(entry.value, origin, &mut vec![entry.key], &mut matches);
    }
    matches.into_iter().max_by_key(|path| path.last().is_some_and(|key| key.as_str() == name))
}

fn collect_paths_with_origin<'n>(
    dict: Value<'n>,
    origin: Origin,
    path: &mut Vec<Key<'n>>,
    matches: &mut Vec<Vec<Key<'n>>>,
) {
    for entry in dict.as_entries() {
        path.push(entry.key);
        if entry.origin == origin {
            matches.push(path.clone());
        }
        collect_paths_with_origin(entry.value, origin, path, matches);
        path.pop();
    }
}
