//! Writes node and class files in which every value is literal, and replaces that of an earlier class.

use std::sync::LazyLock;

use bumpalo::Bump;
use fancy_regex::{Captures, Regex};
use foldhash::HashSet;
use indexmap::IndexMap;

use crate::diagnostic::{Code, Diagnostic};
use crate::scaffold::Scaffold;
use crate::value::encode::Encoder;
use crate::value::{Entry, Value};

/// Top-level parameters, by key.
pub type Parameters<'a> = IndexMap<&'a str, Value<'a>>;

/// The token that opens a reference or query, after any escape characters.
static OPENING_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\*)\$(\{|\[|<_)").expect("a valid pattern"));
/// The start of an encoded `{__ansible_vault: CIPHERTEXT}` dict, as a dict's value or a list item.
static VAULT_DICT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:(:)\n *|(-) )"__ansible_vault": ((?:\|-?\n *|")\$ANSIBLE_VAULT;)"#)
        .expect("a valid pattern")
});

/// A node or class that is not written yet.
#[derive(Default)]
pub struct ImportedEntity<'a> {
    pub name: &'a str,
    pub classes: Vec<&'a str>,
    /// Literal values.
    pub parameters: Parameters<'a>,
    /// The references that are written instead of some of `parameters`.
    pub references: Parameters<'a>,
}

impl<'a> ImportedEntity<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }
}

/// Adds the files of `classes`, which must be in merge order, and of `nodes`.
pub fn add_entity_files<'a>(
    arena: &'a Bump,
    scaffold: &mut Scaffold,
    classes: &[ImportedEntity<'a>],
    nodes: &[ImportedEntity<'a>],
) {
    let mut class_keys = HashSet::default();
    let mut collection_keys = HashSet::default();
    let class_files = classes.iter().map(|class| (class, true));
    for (entity, is_class) in class_files.chain(nodes.iter().map(|node| (node, false))) {
        let mut parameters = Vec::new();
        for (&key, &value) in &entity.parameters {
            let is_collection = matches!(value, Value::List(_) | Value::Map(_));
            let would_merge = collection_keys.contains(key) || (is_collection && class_keys.contains(key));
            // Keys below a `~` key keep their own prefix.
            let needs_override = would_merge || key.starts_with(['~', '=']) || has_prefixed_key(value);
            let written_key = if needs_override { arena.alloc_str(&format!("~{key}")) } else { key };
            let reference = entity.references.get(key).copied();
            parameters.push((written_key, reference.unwrap_or_else(|| escape_value(arena, value))));
            if is_class {
                class_keys.insert(key);
                collection_keys.extend(is_collection.then_some(key));
            }
        }
        let path = if is_class {
            format!("classes/{}.yml", entity.name.replace('.', "/"))
        } else {
            format!("nodes/{}.yml", entity.name)
        };
        scaffold.add_text_file(&path, &format_entity(arena, &entity.classes, parameters));
    }
    scaffold.node_count = nodes.len();
}

fn format_entity<'a>(arena: &'a Bump, classes: &[&'a str], parameters: Vec<(&'a str, Value<'a>)>) -> String {
    let mut sections = Vec::new();
    if !classes.is_empty() {
        sections.push(("classes", Value::new_string_list(arena, classes.iter().copied())));
    }
    if !parameters.is_empty() || classes.is_empty() {
        sections.push(("parameters", Value::new_map(arena, parameters)));
    }
    let bytes = Encoder::Yaml.to_bytes(Value::new_map(arena, sections).reveal_secrets());
    VAULT_DICT.replace_all(&String::from_utf8_lossy(&bytes), "${1}${2} !vault ${3}").into_owned()
}

fn has_prefixed_key(value: Value) -> bool {
    let is_prefixed = |entry: &Entry| entry.key.as_str().starts_with(['~', '=']);
    value.as_entries().iter().any(|entry| is_prefixed(entry) || has_prefixed_key(entry.value))
}

/// Escapes each token in the strings of `value` that would open a reference or query.
fn escape_value<'a>(arena: &'a Bump, value: Value<'a>) -> Value<'a> {
    match value {
        Value::String(text) if text.contains('$') => {
            let escaped =
                OPENING_TOKEN.replace_all(text, |token: &Captures<'_, str>| match (&token[1], &token[2]) {
                    ("", bracket) => format!("\\${bracket}"),
                    // No escape sequence yields a backslash before a literal token, so a default supplies the `$`.
                    (backslashes, bracket) => format!("{backslashes}\\${{_dollar::$}}{bracket}"),
                });
            Value::new_string(arena, &escaped)
        }
        Value::List(list) => {
            Value::new_list(arena, list.items.iter().map(|item| escape_value(arena, item.value)))
        }
        Value::Map(map) => {
            let escape_entry =
                |entry: &Entry<'a>| Entry { value: escape_value(arena, entry.value), ..*entry };
            Value::from_entries(arena, map.entries.iter().map(escape_entry))
        }
        _ => value,
    }
}

/// Returns `text` as one segment of a class name or key path.
pub fn create_name_segment(text: &str) -> String {
    let segment = text.replace(|character: char| !character.is_alphanumeric() && character != '-', "_");
    // `init.yml` would define the class of its directory.
    if segment == "init" { segment + "_" } else { segment }
}

/// Appends `_` to `name` until it is not in `used_names`, and inserts it there.
pub fn create_unique_name<'a>(
    arena: &'a Bump,
    mut name: String,
    used_names: &mut HashSet<String>,
) -> &'a str {
    // File names may be case-insensitive.
    while !used_names.insert(name.to_lowercase()) {
        name.push('_');
    }
    arena.alloc_str(&name)
}

/// Fails unless `name` is valid as the name of a node file.
pub fn check_node_name(name: &str) -> Result<(), Diagnostic> {
    if name.is_empty() || name.starts_with('.') || name.contains('/') || name.contains(char::is_control) {
        let message =
            format!("invalid node name {name:?}: expected a file name without `/` or a leading `.`");
        return Err(Diagnostic::new_error(Code::BadStructure, message));
    }
    Ok(())
}
