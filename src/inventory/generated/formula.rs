//! Builds the nodes that salt-formula-reclass would write as files.
//!
//! The formula writes each value unquoted into YAML, so the value is parsed a second time: `'7'`
//! becomes a number, and `\${a}` becomes a reference in the generated node.

use bumpalo::Bump;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::repeat::{self, Repeat};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, create_limit_error};
use crate::encryption::EncryptionState;
use crate::engine::loader::Entity;
use crate::engine::settings::SyntaxSettings;
use crate::util::limits;
use crate::value::{DictField, Entry, Field, Key, List, Value, python, reserved_keys, yaml};

const MAX_GENERATED_NODES: usize = 100_000;
const MAX_NODE_NAME_BYTES: usize = 250;

/// Builds the nodes that `storage`, the value of `reclass:storage`, describes.
pub fn generate_nodes<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    storage: &Field<'a>,
) -> Result<Vec<&'a Entity<'a>>> {
    let storage = storage.read_dict()?;
    let symbol =
        storage.read_optional("repeat_count_replace_symbol", Field::read_string)?.unwrap_or("<<count>>");
    let mut errors = Diagnostics::default();
    let entries = merge_entries_by_name(arena, &storage)?;
    let mut nodes = Vec::with_capacity(count_nodes(&entries)?);
    let mut origins = HashMap::default();
    for entry in &entries {
        let Some(repeat) =
            errors.collect_errors(entry.read_optional("repeat", |field| Repeat::from_field(field, symbol)))
        else {
            continue;
        };
        let Some(template) = errors.collect_errors(NodeTemplate::from_entry(arena, entry)) else { continue };
        for index in 0..repeat.as_ref().map_or(1, |repeat| repeat.count) {
            // The remaining repetitions would report the same error.
            let Some(node) =
                errors.collect_errors(template.build_node(arena, syntax, repeat.as_ref(), index))
            else {
                break;
            };
            if let Some(earlier) = origins.insert(node.name, node.origin) {
                let message = format!("the node `{}` is generated twice", node.name.as_str());
                errors.push(
                    Diagnostic::new_error(Code::DuplicateName, message)
                        .with_origin(node.origin)
                        .with_origin(earlier),
                );
                break;
            }
            nodes.push(node);
        }
    }
    errors.into_result()?;
    Ok(nodes)
}

/// Returns the number of nodes that `entries` generate. Fails if their count or size exceeds a limit.
fn count_nodes(entries: &[DictField]) -> Result<usize> {
    let mut node_count = 0_usize;
    let mut byte_count = 0_usize;
    for entry in entries {
        let field = entry.as_field();
        let repeat_count = entry.read_optional("repeat", repeat::read_repeat_count)?.unwrap_or(1);
        node_count = node_count.saturating_add(repeat_count);
        byte_count =
            byte_count.saturating_add(repeat_count.saturating_mul(field.value.estimate_encoded_size()));
        for (count, limit, unit) in [
            (node_count, MAX_GENERATED_NODES, "generated nodes"),
            (byte_count, limits::MAX_EXPANDED_BYTES, "bytes in generated nodes"),
        ] {
            if count > limit {
                return Err(create_limit_error(limit, unit).with_origin(field.origin).into());
            }
        }
    }
    Ok(node_count)
}

/// Returns the entries of `storage:node`. Entries with the same `name` and no `repeat` are merged:
/// their classes are concatenated, and later values override earlier ones.
fn merge_entries_by_name<'a>(arena: &'a Bump, storage: &DictField<'a>) -> Result<Vec<DictField<'a>>> {
    let mut merged = IndexMap::<(bool, String), Field>::new();
    for (key, field) in storage.read_optional("node", Field::read_dict)?.iter().flat_map(DictField::iter) {
        let entry = field.read_dict()?;
        let identity = match (entry.get_field("name"), entry.get_field("repeat")) {
            (Some(name), None) => (true, python::format_value(name.value).into_owned()),
            _ => (false, key.to_owned()),
        };
        if let Some(earlier) = merged.get_mut(&identity) {
            earlier.value = merge_values(arena, earlier.value, field.value, "classes");
        } else {
            merged.insert(identity, field);
        }
    }
    merged.values().map(Field::read_dict).collect()
}

/// Merges two dicts recursively. The lists at `list_key` are concatenated; other values are replaced.
fn merge_values<'a>(arena: &'a Bump, base: Value<'a>, overrides: Value<'a>, list_key: &str) -> Value<'a> {
    let (Value::Map(base), Value::Map(overrides)) = (base, overrides) else { return overrides };
    let mut entries: IndexMap<_, _> = base.entries.iter().map(|entry| (entry.key, *entry)).collect();
    for entry in overrides.entries {
        let value = match entries.get(&entry.key).map(|earlier| earlier.value) {
            Some(Value::List(earlier)) if entry.key.as_str() == list_key => {
                let items = [earlier.items, entry.value.as_items()].concat();
                Value::List(List::new(arena, arena.alloc_slice_copy(&items)))
            }
            Some(earlier) => merge_values(arena, earlier, entry.value, ""),
            None => entry.value,
        };
        entries.insert(entry.key, Entry { value, ..*entry });
    }
    Value::from_entries(arena, entries.into_values())
}

/// Parses `text` as the value in the YAML line `key: text`. Errors point to `field`.
fn parse_unquoted_value<'a>(arena: &'a Bump, field: &Field, text: &str) -> Result<Value<'a>> {
    if let Ok(document) = yaml::load_fragment(arena, &format!("key: {text}\n"), field.origin)
        && document.as_entries().len() == 1
        && let Some(value) = document.get_member("key")
    {
        return Ok(value);
    }
    let error = field.create_error(Code::GeneratedNodes, "is invalid YAML when written without quotes");
    Err(error.with_help("quote it twice, as in '\"a: b\"'").into())
}

fn parse_unquoted_entry<'a>(arena: &'a Bump, key: &'a str, field: &Field) -> Result<Entry<'a>> {
    let value = parse_unquoted_value(arena, field, &python::format_value(field.value))?;
    Ok(Entry { key: Key::new(arena, key), value, origin: field.origin })
}

/// The fields that all nodes of one entry share.
struct NodeTemplate<'a> {
    name: Field<'a>,
    domain: Field<'a>,
    classes: Value<'a>,
    params: Value<'a>,
    kernel: &'a str,
    system: Vec<Entry<'a>>,
    parameters: Vec<Entry<'a>>,
    origin: Origin,
}

impl<'a> NodeTemplate<'a> {
    fn from_entry(arena: &'a Bump, entry: &DictField<'a>) -> Result<Self> {
        let origin = entry.as_field().origin;
        let read_section = |name| -> Result<Vec<_>> {
            let fields = entry.read_optional(name, Field::read_dict)?;
            fields
                .iter()
                .flat_map(DictField::iter)
                .map(|(key, field)| parse_unquoted_entry(arena, key, &field))
                .collect()
        };
        let domain = entry.require_field("domain")?;
        let mut system = vec![parse_unquoted_entry(arena, "domain", &domain)?];
        for (key, default) in [("cluster", "default"), ("environment", "prd")] {
            let field = entry.get_field(key).unwrap_or(Field::new(key, Value::String(default), origin));
            system.push(parse_unquoted_entry(arena, key, &field)?);
        }
        entry.read_optional("classes", Field::read_list)?;
        Ok(Self {
            name: entry.require_field("name")?,
            domain,
            classes: entry.get_field("classes").map_or(Value::Null, |classes| classes.value),
            params: Value::from_entries(arena, read_section("params")?),
            kernel: entry.read_optional("kernel", Field::read_string)?.unwrap_or("linux"),
            system,
            parameters: read_section("parameters")?,
            origin,
        })
    }

    /// Builds the node at `index` of `repeat`, or the only node if `repeat` is `None`.
    fn build_node(
        &self,
        arena: &'a Bump,
        syntax: &SyntaxSettings,
        repeat: Option<&Repeat<'a>>,
        index: usize,
    ) -> Result<&'a Entity<'a>> {
        let create_entry = |key, value, origin| Entry { key: Key::new(arena, key), value, origin };
        let mut name = python::format_value(self.name.value).into_owned();
        let mut params: IndexMap<_, _> =
            self.params.as_entries().iter().map(|entry| (entry.key, *entry)).collect();
        if let Some(repeat) = repeat {
            name = repeat.format_name(&name, index);
            for (key, field, text) in repeat.iter_params(index, syntax) {
                let param = create_entry(key, parse_unquoted_value(arena, field, &text)?, field.origin);
                params.insert(param.key, param);
            }
        }
        let full_name = format!("{name}.{}", python::format_value(self.domain.value));
        if name.is_empty()
            || full_name.len() > MAX_NODE_NAME_BYTES
            || full_name.contains(|character: char| character == '/' || character.is_control())
        {
            let message = "and its `domain` form an invalid file name";
            return Err(self.name.create_error(Code::GeneratedNodes, message).into());
        }
        let name_entry =
            create_entry("name", parse_unquoted_value(arena, &self.name, &name)?, self.name.origin);
        let system = Value::from_entries(arena, [name_entry].into_iter().chain(self.system.iter().copied()));
        let system = Value::from_entries(arena, [create_entry("system", system, self.origin)]);
        let params = Value::from_entries(arena, params.into_values());
        let generated_sections = [
            create_entry(reserved_keys::PARAM, params, self.origin),
            create_entry(self.kernel, system, self.origin),
        ];
        let generated_sections =
            generated_sections.into_iter().filter(|section| !section.value.as_entries().is_empty());
        // In the file that the formula writes, a repeated key replaces the earlier one.
        let parameters: IndexMap<_, _> = generated_sections
            .chain(self.parameters.iter().copied())
            .map(|entry| (entry.key, entry))
            .collect();
        let parameters = Value::from_entries(arena, parameters.into_values());
        let document = [
            create_entry("classes", self.classes, self.origin),
            create_entry("parameters", parameters, self.origin),
        ];
        let document = Field::new("", Value::from_entries(arena, document), self.origin);
        let node_name = Key::new(arena, arena.alloc_str(&full_name));
        Ok(arena.alloc(Entity::new(arena, syntax, node_name, false, &document, EncryptionState::Plain)?))
    }
}
