//! Finds and rewrites the definitions of a key and the references to it.

use super::sources::{DocumentRole, InventorySources, SourceDocument};
use super::uses::{STORAGE_PATH, UseKind, find_words};
use super::{PlanBuilder, create_refusal, templates, validate_new_name};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::index::{ByteRange, FileIndex, SourceScalar, get_substring_range};
use crate::engine::syntax::{Section, split_path};
use crate::inventory::LoadedInventory;
use crate::value::key_path::Wildcard;
use crate::value::reserved_keys::PARAM;

/// One location of a key's last segment.
pub struct KeyUse {
    pub range: ByteRange,
    pub form: KeyUseForm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUseForm {
    Definition,
    Reference,
    /// A variable or attribute in a template, whose name must be an identifier.
    Identifier,
    /// A name with placeholders that may expand to the key.
    Computed,
}

impl KeyUseForm {
    pub fn to_kind(self) -> UseKind {
        if self == Self::Definition { UseKind::Definition } else { UseKind::Reference }
    }
}

/// Returns whether the entry at `path`, below `parameters`, defines `key_path` for a node or for a
/// generated node.
pub fn is_key_definition(path: &[&str], key_path: &[String]) -> bool {
    path == key_path
        || match (path.strip_prefix(&STORAGE_PATH), key_path) {
            (Some([_, "params", name] | [_, "repeat", "params", name]), [parent, key]) => {
                parent == PARAM && name == key
            }
            (Some([_, "parameters", name]), [key]) => name == key,
            _ => false,
        }
}

/// Returns the range of the last segment in each reference to `key_path` in `text`, escaped or not.
/// An escaped reference in `reclass:storage:node` becomes a reference of the generated node.
pub fn find_deferred_references(text: &str, key_path: &[String], syntax: &SyntaxSettings) -> Vec<ByteRange> {
    let (opener, closer) = &syntax.reference;
    let prefix = format!("{opener}{}", key_path.join(&syntax.delimiter));
    let key_length = key_path.last().map_or(0, String::len);
    let ends = text.match_indices(&prefix).map(|(start, _)| start + prefix.len());
    ends.filter(|&end| text[end..].starts_with(closer) || text[end..].starts_with(&syntax.delimiter))
        .map(|end| end - key_length..end)
        .collect()
}

/// Returns the last segment of `new_name`, a path that must have the same parent as `old_path`.
pub fn parse_new_key<'n>(old_path: &[String], new_name: &'n str, syntax: &SyntaxSettings) -> Result<&'n str> {
    let new_path: Vec<_> = split_path(new_name, &syntax.delimiter).collect();
    match (old_path.split_last(), new_path.split_last()) {
        (Some((_, old_parent)), Some((new_key, new_parent))) if old_parent == new_parent => {
            validate_new_name(new_key)?;
            Ok(new_key)
        }
        _ => {
            let message =
                format!("`{new_name}` has another parent than `{}`", old_path.join(&syntax.delimiter));
            let help = "give the complete new path; only its last segment may differ";
            Err(create_refusal(message).with_help(help).into())
        }
    }
}

/// Adds the edits that change the last segment of `old_path` to `new_key`.
pub fn add_key_edits(
    builder: &mut PlanBuilder,
    inventory: &LoadedInventory,
    sources: &InventorySources,
    old_path: &[String],
    new_key: &str,
) -> Result<()> {
    let syntax = &inventory.settings.syntax;
    let mut is_defined = false;
    for document in &sources.documents {
        for KeyUse { range, form } in find_key_uses(document, old_path, syntax) {
            is_defined |= form == KeyUseForm::Definition;
            match form {
                KeyUseForm::Computed => {
                    builder.add_refusal(document, range.start, "cannot edit a computed name")
                }
                KeyUseForm::Identifier if !templates::is_identifier(new_key) => {
                    let message =
                        format!("a template reads the key as an identifier, which `{new_key}` is not");
                    builder.add_refusal(document, range.start, &message);
                }
                _ => builder.add_edit(document, range, new_key),
            }
        }
    }
    if !is_defined {
        let message = format!("no node or class sets `{}`", old_path.join(&syntax.delimiter));
        return Err(Diagnostic::new_error(Code::KeyNotFound, message).into());
    }
    let new_path = [&old_path[..old_path.len() - 1], &[new_key.to_owned()]].concat();
    reject_existing_key(sources, &new_path, syntax)
}

/// Fails if a file sets `path`, because the rename would merge two keys.
fn reject_existing_key(sources: &InventorySources, path: &[String], syntax: &SyntaxSettings) -> Result<()> {
    let message = format!("the key `{}` exists already", path.join(&syntax.delimiter));
    let mut errors = Diagnostics::default();
    for document in &sources.documents {
        for key_use in find_key_uses(document, path, syntax) {
            if key_use.form == KeyUseForm::Definition {
                errors.push(
                    create_refusal(&message).with_origin(Origin::new(document.file.id, key_use.range.start)),
                );
            }
        }
    }
    errors.check_errors()
}

/// Returns the uses of `key_path` in `document`. A range may occur twice.
pub fn find_key_uses(document: &SourceDocument, key_path: &[String], syntax: &SyntaxSettings) -> Vec<KeyUse> {
    let text = &document.file.text;
    let Some(key) = key_path.last().filter(|key| !key.is_empty()) else { return Vec::new() };
    if !text.contains(key) && !text.contains("interpolate") {
        return Vec::new();
    }
    match document.role {
        DocumentRole::Entity(_) => match FileIndex::new(text, syntax) {
            index if index.is_complete => find_entity_uses(&index, key_path, syntax),
            _ => find_textual_uses(text, key_path, syntax),
        },
        DocumentRole::ModelTemplate => find_textual_uses(text, key_path, syntax),
        DocumentRole::Template => templates::find_key_lookups(text, key_path),
        DocumentRole::NetworkMap => find_map_uses(&FileIndex::new(text, syntax), key_path, syntax),
        DocumentRole::Settings => Vec::new(),
    }
}

fn find_entity_uses(index: &FileIndex, key_path: &[String], syntax: &SyntaxSettings) -> Vec<KeyUse> {
    let mut uses = Vec::new();
    for (entry_index, entry) in index.entries.iter().enumerate() {
        let full_path = index.get_key_path(entry_index);
        let ["parameters", path @ ..] = full_path.as_slice() else { continue };
        if let Some(range) = &entry.key_range
            && path.last() == Some(&entry.name.as_str())
            && is_key_definition(path, key_path)
        {
            uses.push(KeyUse { range: range.clone(), form: KeyUseForm::Definition });
        }
        let (Some(scalar), Some(storage_path)) = (&entry.scalar, path.strip_prefix(&STORAGE_PATH)) else {
            continue;
        };
        for range in find_deferred_references(&scalar.text, key_path, syntax) {
            uses.push(KeyUse { range: scalar.get_source_range(range), form: KeyUseForm::Reference });
        }
        if matches!(storage_path, [_, "repeat", "params", _, "value"])
            && has_interpolate_key(index, entry_index)
        {
            uses.extend(find_interpolated_name(scalar, key_path));
        }
    }
    for reference in index.references.iter().filter(|reference| reference.section == Section::Parameters) {
        let names: Vec<_> = reference.segments.iter().map_while(|segment| segment.name.as_deref()).collect();
        if let Some(last_index) = (0..names.len()).find(|&last| is_key_definition(&names[..=last], key_path))
        {
            uses.push(KeyUse {
                range: reference.segments[last_index].range.clone(),
                form: KeyUseForm::Reference,
            });
        }
    }
    uses
}

/// Returns whether the dict that contains the entry at `entry_index` has a true `interpolate`.
fn has_interpolate_key(index: &FileIndex, entry_index: usize) -> bool {
    let parent = index.entries[entry_index].parent;
    let descendants = index.entries[parent.map_or(0, |parent| parent + 1)..].iter();
    let mut siblings = descendants.take_while(|entry| entry.parent >= parent);
    let flag = siblings.find(|entry| entry.name == "interpolate").and_then(|entry| entry.scalar.as_ref());
    flag.is_some_and(|flag| ["true", "yes", "on"].contains(&flag.text.to_lowercase().as_str()))
}

/// With `interpolate`, the `value` of a repeated parameter is the name of a `_param` key.
fn find_interpolated_name(scalar: &SourceScalar, key_path: &[String]) -> Option<KeyUse> {
    let [parent, key] = key_path else { return None };
    let literals =
        scalar.text.split("<<").map(|part| part.split_once(">>").map_or(part, |(_, literal)| literal));
    let form = if scalar.text == *key { KeyUseForm::Reference } else { KeyUseForm::Computed };
    (parent == PARAM && Wildcard::from_pieces(literals).matches_name(key))
        .then(|| KeyUse { range: scalar.get_source_range(0..scalar.text.len()), form })
}

/// Returns the uses of `key_path` in the `per` of each network.
fn find_map_uses(index: &FileIndex, key_path: &[String], syntax: &SyntaxSettings) -> Vec<KeyUse> {
    let find_use = |scalar: &SourceScalar| {
        let segments: Vec<_> = split_path(&scalar.text, &syntax.delimiter).take(key_path.len()).collect();
        let range = scalar.get_source_range(get_substring_range(&scalar.text, segments.last()?));
        (segments == key_path).then_some(KeyUse { range, form: KeyUseForm::Reference })
    };
    let entries = index.entries.iter().filter(|entry| entry.name == "per");
    entries.filter_map(|entry| find_use(entry.scalar.as_ref()?)).collect()
}

/// Returns the probable uses of `key_path` in `text`, which cannot be parsed as YAML.
fn find_textual_uses(text: &str, key_path: &[String], syntax: &SyntaxSettings) -> Vec<KeyUse> {
    let references = find_deferred_references(text, key_path, syntax).into_iter();
    let mut uses: Vec<_> = references.map(|range| KeyUse { range, form: KeyUseForm::Reference }).collect();
    let Some((key, ancestors)) = key_path.split_last() else { return uses };
    let has_word = |word: &str| find_words(text, word).next().is_some();
    if ancestors.iter().all(|ancestor| has_word(ancestor) || (ancestor == PARAM && has_word("params"))) {
        let is_key = |range: &ByteRange| {
            let suffix = text[range.end..].trim_start_matches(['"', '\'']).strip_prefix(':');
            suffix.is_some_and(|suffix| suffix.starts_with(char::is_whitespace))
        };
        uses.extend(
            find_words(text, key).filter(is_key).map(|range| KeyUse { range, form: KeyUseForm::Definition }),
        );
    }
    uses
}
