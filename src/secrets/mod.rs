//! Detects secrets and masks them in output that may end up in logs.
//!
//! `sources` finds the values that are secret in their files, by name, content or use. The resolver
//! sets the secret flag in the origin of each value that it builds from one. [`Secrets`] masks values,
//! and [`SecretRedactor`] masks diagnostics.

mod command_line;
mod content;
mod files;
pub mod key_patterns;
mod key_tree;
mod literals;
mod minion;
mod public_values;
mod redactor;
mod source_line;
mod sources;
mod templates;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::OnceLock;

use bumpalo::Bump;
use foldhash::HashSet;

pub use minion::format_minion_errors;
pub use redactor::SecretRedactor;
pub use tracker::SecretTracker;

use crate::diagnostic::Origin;
use crate::engine::classes::Lineage;
use crate::engine::loader::Entity;
use crate::engine::settings::Settings;
use crate::engine::syntax::visit::visit_assignments;
use crate::engine::syntax::{Expr, Interpolation, InterpolationPart, Reference, ReferenceTarget, Section};
use crate::template::TemplateEngine;
use crate::value::workspace::Workspace;
use crate::value::{Entry, ExtendedValue, List, LocatedValue, Value, python};
use key_patterns::SecretKeyPatterns;
use public_values::{Attribute, is_public_value};
use source_line::{MaskedLine, has_known_root};
use sources::SecretSources;

/// The text that replaces a secret.
pub const MASK: &str = "<secret>";

/// The view of an inventory that secret detection needs.
pub trait EntityProvider<'a> {
    fn get_workspace(&self) -> &'a Workspace;

    fn get_settings(&self) -> &'a Settings;

    /// Returns each node and each class that a node includes, once. Omits files that fail to load.
    fn list_all_entities(&self) -> Vec<&'a Entity<'a>>;

    /// Like [`Self::list_all_entities`], for the nodes in `node_names`. Ignores unknown names.
    fn list_node_entities(&self, node_names: &[&str]) -> Vec<&'a Entity<'a>>;

    /// Makes all later resolutions flag the values that they build from the values at `origins`.
    fn track_secrets(&self, origins: &HashSet<Origin>);

    /// Returns the origin, with its secret flag, of the top-level `key` in `section` of the node `node_name`.
    fn resolve_origin(&self, node_name: &str, section: Section, key: &str) -> Origin;

    /// Returns the flagged origins in the `reclass:storage` of the `--generate-from` node.
    fn list_generator_secrets(&self) -> Vec<Origin>;
}

/// The secrets of a set of node and class files. With `--reveal`, nothing is secret.
///
/// Create it before you resolve the values to mask, because that makes the resolver flag derived secrets.
/// In a value that was resolved earlier, every result of a reference is masked.
pub struct Secrets<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    key_patterns: SecretKeyPatterns,
    sources: SecretSources<'a>,
    /// Renders node files from masked parameters.
    template_engine: OnceLock<TemplateEngine<'a>>,
}

impl<'a> Secrets<'a> {
    /// Scans all files once. The result applies to the values of every node.
    pub fn from_inventory(inventory: &impl EntityProvider<'a>) -> Self {
        Self::from_entities(inventory, || inventory.list_all_entities())
    }

    /// Scans the files of one node. Loads other nodes only if `lineage` has an inventory query.
    pub fn from_lineage(inventory: &impl EntityProvider<'a>, lineage: &Lineage<'a>) -> Self {
        let mut has_query = false;
        for entity in lineage.iter_entities().chain(list_generator_entities(inventory)) {
            visit_assignments(entity, &inventory.get_settings().syntax, |assignment| {
                has_query |= matches!(assignment.expr, Expr::Interpolation(text) if text.has_query());
            });
        }
        if has_query {
            Self::from_inventory(inventory)
        } else {
            Self::from_entities(inventory, || lineage.iter_entities().collect())
        }
    }

    /// Scans the result of `list_entities`, which is not called if masking is disabled.
    pub fn from_entities(
        inventory: &impl EntityProvider<'a>,
        list_entities: impl FnOnce() -> Vec<&'a Entity<'a>>,
    ) -> Self {
        let settings = inventory.get_settings();
        let key_patterns = SecretKeyPatterns::from_settings(&settings.review);
        let mut sources = SecretSources::default();
        if !key_patterns.is_disabled() {
            sources = scan_entities(inventory, &key_patterns, list_entities());
            inventory.track_secrets(&sources.origins);
            // The nodes were generated before tracking started, so their copies have no flags.
            let generator_origins = inventory.list_generator_secrets().into_iter().collect();
            inventory.track_secrets(&generator_origins);
            sources.origins.extend(generator_origins);
        }
        Self {
            workspace: inventory.get_workspace(),
            settings,
            key_patterns,
            sources,
            template_engine: OnceLock::new(),
        }
    }

    /// Returns whether the values below a key named `key` are secret, other than its attributes.
    pub fn is_secret_key(&self, key: &str) -> bool {
        let cached_result = self.sources.is_secret_by_key.get(key).copied();
        cached_result.unwrap_or_else(|| self.key_patterns.matches_key(key))
    }

    /// Returns whether the value defined at `origin` is secret or is built from a secret.
    pub fn is_secret_origin(&self, origin: Origin) -> bool {
        (origin.is_secret() && !self.key_patterns.is_disabled()) || self.sources.origins.contains(&origin)
    }

    /// Returns the source `text` of a secret, with only its references visible.
    pub fn mask_source_text(&self, text: &str) -> String {
        MaskedLine::new(text, 0, &self.sources.root_keys).text
    }

    /// Returns whether `reference` may be characters of the secret `text`, which is defined at `origin`.
    pub fn is_secret_fragment(&self, text: &Interpolation, reference: &Reference, origin: Origin) -> bool {
        let ReferenceTarget::Path([root_key, ..]) = reference.target else { return false };
        self.is_secret_origin(origin)
            && text.parts.iter().any(|part| matches!(part, InterpolationPart::Text(_)))
            && !has_known_root(root_key.as_str(), &self.sources.root_keys)
    }

    /// Returns whether `item` is a scalar that must be masked. `has_secret_ancestor` is set if a key
    /// on its path is secret.
    pub fn is_secret_item(&self, item: LocatedValue, has_secret_ancestor: bool) -> bool {
        match item.value {
            _ if self.key_patterns.is_disabled() => false,
            Value::List(_) | Value::Map(_) => false,
            Value::Null | Value::Bool(_) | Value::String("") => false,
            _ if item.origin.is_secret() || item.origin.is_untracked() => true,
            Value::Extended(ExtendedValue::Pair(pair))
                if self.is_secret_key(&python::format_value(pair.items[0].value)) =>
            {
                true
            }
            value if self.sources.origins.contains(&item.origin) => !is_public_value(value),
            value if has_secret_ancestor && !self.is_attribute(item) => !is_public_value(value),
            value => value.as_str().is_some_and(|text| self.is_secret_text(text)),
        }
    }

    fn is_secret_text(&self, text: &str) -> bool {
        let get_cached_result = || self.sources.is_secret_by_text.get(text).copied();
        content::may_contain_secret(text)
            && get_cached_result().unwrap_or_else(|| content::contains_secret(&self.key_patterns, text))
    }

    /// Returns whether `item` describes a secret, as its lifetime or its name does.
    fn is_attribute(&self, item: LocatedValue) -> bool {
        self.sources.attributes.get(&item.origin).is_some_and(|attribute| attribute.accepts_value(item.value))
    }

    /// Returns whether `key` holds the secret of `dict`, a `kind: Secret` or a `name` and `value` pair.
    fn is_secret_member(&self, dict: Value, key: &str) -> bool {
        let get_text = |key: &str| dict.get_member(key).and_then(Value::as_str);
        match key {
            "data" | "stringData" => get_text("kind") == Some("Secret"),
            "value" => get_text("name").is_some_and(|name| {
                self.is_secret_key(name) && self.key_patterns.find_attribute(name).is_none()
            }),
            _ => false,
        }
    }

    /// Returns `item`, the value at `key_path`, with [`MASK`] for each secret. Keeps keys and origins.
    pub fn mask_value<'v, 'p>(
        &self,
        arena: &'v Bump,
        key_path: impl IntoIterator<Item = &'p str>,
        item: LocatedValue<'v>,
    ) -> Value<'v> {
        self.mask_below(arena, item, key_path.into_iter().any(|key| self.is_secret_key(key)))
    }

    /// Like [`Self::mask_value`], for a caller that has already matched the keys on the path.
    pub fn mask_below<'v>(
        &self,
        arena: &'v Bump,
        item: LocatedValue<'v>,
        has_secret_ancestor: bool,
    ) -> Value<'v> {
        self.mask_tree(arena, item, has_secret_ancestor, &|_| false)
    }

    /// Masks a value from outside the inventory, which has no usable origins. Also masks each string
    /// that contains a secret of the inventory.
    pub fn mask_external_value<'v>(
        &self,
        arena: &'v Bump,
        item: LocatedValue<'v>,
        has_secret_ancestor: bool,
    ) -> Value<'v> {
        self.mask_tree(arena, item, has_secret_ancestor, &|text| self.sources.literals.occurs_in(text))
    }

    /// Masks the secret scalars in `item`, and the strings that `is_secret_text` accepts.
    fn mask_tree<'v>(
        &self,
        arena: &'v Bump,
        item: LocatedValue<'v>,
        has_secret_ancestor: bool,
        is_secret_text: &impl Fn(&str) -> bool,
    ) -> Value<'v> {
        if self.key_patterns.is_disabled() {
            return item.value;
        }
        match item.value {
            Value::Map(map) => {
                let mask_entry = |entry: &Entry<'v>| {
                    let key = entry.key.as_str();
                    let is_secret = has_secret_ancestor
                        || self.is_secret_key(key)
                        || self.is_secret_member(item.value, key);
                    let child = LocatedValue { value: entry.value, origin: entry.origin };
                    Entry { value: self.mask_tree(arena, child, is_secret, is_secret_text), ..*entry }
                };
                Value::from_entries(arena, map.entries.iter().map(mask_entry))
            }
            Value::List(list) => {
                let mask_item = |child: &LocatedValue<'v>| LocatedValue {
                    value: self.mask_tree(arena, *child, has_secret_ancestor, is_secret_text),
                    ..*child
                };
                Value::List(List::new(arena, arena.alloc_slice_fill_iter(list.items.iter().map(mask_item))))
            }
            value
                if self.is_secret_item(item, has_secret_ancestor)
                    || value.as_str().is_some_and(is_secret_text) =>
            {
                Value::String(MASK)
            }
            value => value,
        }
    }
}

/// Returns whether `value`, a scalar that a file sets at `keys`, is secret by its name or its content.
pub fn is_secret_scalar(patterns: &SecretKeyPatterns, keys: &[&str], value: Value) -> bool {
    has_secret_name(patterns, keys, value)
        || (!is_public_value(value)
            && value.as_str().is_some_and(|text| content::contains_secret(patterns, text)))
}

/// Returns whether `value`, a scalar at `keys`, is secret by its name.
pub fn has_secret_name(patterns: &SecretKeyPatterns, keys: &[&str], value: Value) -> bool {
    let is_attribute =
        |key: &&str| patterns.find_attribute(key).is_some_and(|attribute| attribute.accepts_value(value));
    let is_identifier = |key: &&str| patterns.find_attribute(key) == Some(Attribute::Identifier);
    keys.iter().any(|key| patterns.matches_key(key))
        && !keys.last().is_some_and(is_attribute)
        && !keys.iter().any(is_identifier)
        && !is_public_value(value)
}

/// Finds the secrets in `entities` and in the files of the `--generate-from` node.
fn scan_entities<'a>(
    inventory: &impl EntityProvider<'a>,
    key_patterns: &SecretKeyPatterns,
    mut entities: Vec<&'a Entity<'a>>,
) -> SecretSources<'a> {
    entities.extend(list_generator_entities(inventory));
    let mut seen_ids = HashSet::default();
    entities.retain(|entity| seen_ids.insert(entity.id));
    sources::find_secret_sources(inventory.get_workspace(), inventory.get_settings(), key_patterns, &entities)
}

/// Returns the files of the `--generate-from` node. Generated nodes contain copies of values that
/// these files build.
fn list_generator_entities<'a>(inventory: &impl EntityProvider<'a>) -> Vec<&'a Entity<'a>> {
    let generator_name = inventory.get_settings().model.generate_from.as_deref();
    inventory.list_node_entities(generator_name.as_slice())
}
