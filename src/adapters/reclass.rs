//! The output formats of `reclass`, `reclass-salt` and `reclass-ansible`, with their `__reclass__` metadata.

use bumpalo::Bump;

use crate::diagnostic::Origin;
use crate::inventory::{LoadedInventory, RenderedNode};
use crate::value::{Entry, Key, List, LocatedValue, Map, Value};

const METADATA_KEY: &str = "__reclass__";

type NamedValue<'n> = (&'n str, Value<'n>);

fn iter_metadata<'n>(
    inventory: &LoadedInventory,
    arena: &'n Bump,
    node: &RenderedNode<'_, 'n>,
    timestamp: Option<&str>,
) -> impl Iterator<Item = NamedValue<'n>> + use<'n> {
    let uri = format!("yaml_fs://{}", inventory.loader.nodes.get_full_path(node.id.to_index()).display());
    let name = Value::String(node.name);
    [
        ("node", name),
        ("name", name),
        ("uri", Value::new_string(arena, &uri)),
        ("environment", node.environment),
    ]
    .into_iter()
    .chain(timestamp.map(|time| ("timestamp", Value::new_string(arena, time))))
}

/// Returns what `reclass --nodeinfo` prints.
pub fn build_nodeinfo<'n>(
    inventory: &LoadedInventory,
    arena: &'n Bump,
    node: &RenderedNode<'_, 'n>,
    timestamp: &str,
) -> Value<'n> {
    let metadata_entry = create_entry(
        arena,
        METADATA_KEY,
        Value::new_map(arena, iter_metadata(inventory, arena, node, Some(timestamp))),
    );
    let sections = node.to_value(arena).as_entries().iter().map(|&section| match section.key.as_str() {
        "parameters" => Entry { value: node.unfiltered_parameters, ..section },
        _ => section,
    });
    Value::from_entries(arena, [metadata_entry].into_iter().chain(sections))
}

/// Returns the entries that precede the nodes in `reclass --inventory`.
pub fn build_inventory_header<'n>(arena: &'n Bump, timestamp: &'n str) -> Value<'n> {
    Value::new_map(arena, [(METADATA_KEY, Value::new_map(arena, [("timestamp", Value::String(timestamp))]))])
}

/// Returns what `reclass-ansible --host` prints: `parameters` and the metadata of `node`.
pub fn build_ansible_host<'n>(
    inventory: &LoadedInventory,
    arena: &'n Bump,
    node: &RenderedNode<'_, 'n>,
    parameters: Value<'n>,
    timestamp: Option<&str>,
) -> Value<'n> {
    let lists = [build_class_list(arena, node), build_application_list(arena, node)];
    let metadata = Value::new_map(arena, iter_metadata(inventory, arena, node, timestamp).chain(lists));
    append_entry(arena, parameters, METADATA_KEY, metadata)
}

/// Returns what `reclass-salt --pillar` prints: `parameters` and the metadata of `node`.
pub fn build_pillar<'n>(arena: &'n Bump, node: &RenderedNode<'_, 'n>, parameters: Value<'n>) -> Value<'n> {
    let name = ("nodename", Value::String(node.name));
    let metadata = [
        name,
        build_application_list(arena, node),
        build_class_list(arena, node),
        ("environment", node.environment),
    ];
    append_entry(arena, parameters, METADATA_KEY, Value::new_map(arena, metadata))
}

fn build_class_list<'n>(arena: &'n Bump, node: &RenderedNode<'_, 'n>) -> NamedValue<'n> {
    ("classes", Value::new_string_list(arena, node.iter_classes()))
}

fn build_application_list<'n>(arena: &'n Bump, node: &RenderedNode<'_, 'n>) -> NamedValue<'n> {
    ("applications", Value::new_string_list(arena, node.applications.iter().copied()))
}

fn create_entry<'n>(arena: &'n Bump, name: &'n str, value: Value<'n>) -> Entry<'n> {
    Entry { key: Key::new(arena, name), value, origin: Origin::BUILT_IN }
}

/// Returns `dict` with `name` as its last key, replacing any entry with that key.
pub(super) fn append_entry<'n>(
    arena: &'n Bump,
    dict: Value<'n>,
    name: &'n str,
    value: Value<'n>,
) -> Value<'n> {
    let new_entry = create_entry(arena, name, value);
    let other_entries = dict.as_entries().iter().copied().filter(|other| other.key != new_entry.key);
    Value::from_entries(arena, other_entries.chain([new_entry]))
}

/// Applies `map_child` to each child of a list or dict. Returns any other `value` unchanged.
pub(super) fn map_children<'n>(
    arena: &'n Bump,
    value: Value<'n>,
    map_child: impl Fn(Value<'n>) -> Value<'n>,
) -> Value<'n> {
    match value {
        Value::List(list) => {
            let items = list.items.iter().map(|item| LocatedValue { value: map_child(item.value), ..*item });
            Value::List(List::new(arena, arena.alloc_slice_fill_iter(items)))
        }
        Value::Map(map) => {
            let entries = map.entries.iter().map(|entry| Entry { value: map_child(entry.value), ..*entry });
            Value::Map(Map::new(arena, arena.alloc_slice_fill_iter(entries)))
        }
        scalar => scalar,
    }
}

/// Returns `value` with every dict sorted by key, as in reclass's YAML output.
pub fn sort_keys<'n>(arena: &'n Bump, value: Value<'n>) -> Value<'n> {
    match map_children(arena, value, |child| sort_keys(arena, child)) {
        Value::Map(map) => {
            let entries = arena.alloc_slice_copy(map.entries);
            entries.sort_by_key(|entry| entry.key.as_str());
            Value::Map(Map::new(arena, entries))
        }
        other => other,
    }
}
