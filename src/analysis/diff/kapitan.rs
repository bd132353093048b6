//! Removes the defaults that Kapitan 0.36 adds to a target's parameters before it prints them.

use bumpalo::Bump;

use crate::value::{Entry, Value, reserved_keys};

/// The key paths of the dicts, or lists of dicts, that Kapitan completes with defaults.
const MODEL_PATHS: [&str; 9] = [
    "parameters",
    "parameters:kapitan",
    "parameters:kapitan:vars",
    "parameters:kapitan:compile",
    "parameters:kapitan:dependencies",
    "parameters:kapitan:secrets",
    "parameters:kapitan:secrets:gpg",
    "parameters:kapitan:secrets:vaultkv",
    "parameters:kapitan:secrets:vaulttransit",
];

/// Returns `saved` without the keys that `rendered` lacks and that have Kapitan's default value.
/// Both values are at the key path `path`.
pub(super) fn remove_defaults<'v>(
    arena: &'v Bump,
    path: &str,
    saved: Value<'v>,
    rendered: Value<'v>,
) -> Value<'v> {
    if !MODEL_PATHS.contains(&path) {
        return saved;
    }
    match saved {
        Value::List(list) => {
            let items = list.items.iter().enumerate().map(|(index, item)| {
                let rendered_item = rendered.as_items().get(index).map_or(Value::Null, |item| item.value);
                remove_defaults(arena, path, item.value, rendered_item)
            });
            Value::new_list(arena, items)
        }
        Value::Map(map) => {
            let input_type = saved.get_member("input_type").and_then(Value::as_str).unwrap_or_default();
            let entries = map.entries.iter().filter_map(|entry| {
                let key = entry.key.as_str();
                if path == "parameters" && !matches!(key, "kapitan" | "_kapitan_" | reserved_keys::RECLASS) {
                    return Some(*entry);
                }
                let rendered_value = rendered.get_member(key);
                let child_path = format!("{path}:{key}");
                let value =
                    remove_defaults(arena, &child_path, entry.value, rendered_value.unwrap_or(Value::Null));
                let is_retained = rendered_value.is_some() || !is_default(path, input_type, key, value);
                is_retained.then_some(Entry { value, ..*entry })
            });
            Value::from_entries(arena, entries.collect::<Vec<_>>())
        }
        scalar => scalar,
    }
}

fn is_default(path: &str, input_type: &str, key: &str, value: Value) -> bool {
    let model = path.rsplit(':').next().unwrap_or(path);
    let equals_string = |expected| value.as_str() == Some(expected);
    let is_true = matches!(value, Value::Bool(true));
    match (model, key, input_type) {
        ("vars", _, _) => key == "target" && matches!(value, Value::Null),
        ("compile", "output_type", "jinja2") => equals_string("plain"),
        ("compile", "output_type", "helm") => equals_string("auto"),
        ("compile", "output_type", _) => equals_string("yaml"),
        ("compile", "prune", "jinja2" | "external" | "copy" | "remove" | "cuelang") => is_true,
        ("compile", "ignore_missing", "jinja2") => is_true,
        ("compile", "suffix_stripped", _) => equals_string(".j2"),
        ("compile", "output_filename", _) => equals_string("output.yaml"),
        ("dependencies", "tls_verify", _) | ("vaultkv" | "vaulttransit", "skip_verify", _) => is_true,
        ("vaultkv", "engine", _) => equals_string("kv-v2"),
        ("vaultkv", "mount", _) => equals_string("secret"),
        ("vaulttransit", "engine" | "mount", _) => equals_string("transit"),
        _ => match value {
            Value::List(list) => list.items.is_empty(),
            Value::Map(map) => map.entries.is_empty(),
            _ => matches!(value, Value::Null | Value::Bool(false) | Value::String("")),
        },
    }
}
