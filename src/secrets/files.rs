//! Decides whether a node's file is built from a secret.
//!
//! A template may encode its input, so searching its output is not enough. The file is rendered
//! again from masked values, and is free of secrets only if both outputs are equal.

use bumpalo::Bump;

use super::{EntityProvider, Secrets, content};
use crate::diagnostic::{Origin, Result};
use crate::engine::node_files::{self, GeneratorCall, NodeFile};
use crate::engine::syntax::Section;
use crate::template::{NodeLookup, NodeSection, TemplateEngine, UndefinedMode};
use crate::value::reserved_keys::{FILES, K3S};
use crate::value::{Field, LocatedValue, Value, python};

/// Gives a template the values of other nodes with their secrets masked.
struct MaskedNodeLookup<'m, 'a, L> {
    node_lookup: &'m L,
    secrets: &'m Secrets<'a>,
}

impl<'a> Secrets<'a> {
    /// Returns whether `file`, which was rendered from a node's `parameters`, depends on a secret.
    pub fn is_secret_file(
        &self,
        node_lookup: &(impl NodeLookup + EntityProvider<'a>),
        arena: &Bump,
        parameters: Value,
        file: &NodeFile,
    ) -> bool {
        if self.key_patterns.is_disabled() {
            return false;
        }
        if content::contains_secret(&self.key_patterns, &file.content) {
            return true;
        }
        let declaration = parameters.get_member(FILES).and_then(|files| files.get_member(&file.path));
        let Some(declaration) = declaration else {
            return self.contains_k3s_secret(parameters, &file.content);
        };
        if declaration.get_member("generator").is_some_and(|name| name != Value::Null) {
            // A generator writes only the network model and its `options`.
            let located = LocatedValue { value: declaration, origin: Origin::BUILT_IN };
            return self.mask_below(arena, located, self.is_secret_key(&file.path)) != declaration;
        }
        self.render_masked_file(node_lookup, arena, parameters, &file.path).as_ref() != Some(&file.content)
    }

    /// Returns whether `text`, which was generated from `_k3s` in `parameters`, contains one of its secrets.
    pub fn contains_k3s_secret(&self, parameters: Value, text: &str) -> bool {
        parameters
            .get_child(K3S)
            .is_some_and(|k3s_settings| self.contains_secret_of(k3s_settings, false, text))
    }

    /// Renders the declared file at `path` from masked `parameters`. Returns `None` if that fails.
    fn render_masked_file(
        &self,
        node_lookup: &(impl NodeLookup + EntityProvider<'a>),
        arena: &Bump,
        parameters: Value,
        path: &str,
    ) -> Option<String> {
        let parameters = LocatedValue { value: parameters, origin: Origin::BUILT_IN };
        let masked_parameters = self.mask_below(arena, parameters, false);
        let declaration = masked_parameters.get_member(FILES)?.get_member(path)?;
        let declarations = Field::new(FILES, Value::new_map(arena, [(path, declaration)]), Origin::BUILT_IN);
        let engine = self
            .template_engine
            .get_or_init(|| TemplateEngine::new(self.workspace, self.settings, UndefinedMode::Strict));
        let masked_lookup = MaskedNodeLookup { node_lookup, secrets: self };
        let expand_template = |name: &Field| engine.expand_named(name, masked_parameters, &masked_lookup);
        let skip_generator = |_: &GeneratorCall| Ok(String::new());
        let mut files =
            node_files::render_file_declarations(&declarations, expand_template, skip_generator).ok()?;
        Some(files.pop()?.content)
    }

    /// Returns whether `content` contains a secret scalar of `item`.
    fn contains_secret_of(&self, item: LocatedValue, has_secret_ancestor: bool, content: &str) -> bool {
        if self.is_secret_item(item, has_secret_ancestor) {
            // Words are compared separately, because `content` may escape quotes and backslashes.
            let secret = python::format_value(item.value);
            let mut words = secret.split(|character: char| !character.is_ascii_alphanumeric());
            if words.all(|word| content.contains(word)) {
                return true;
            }
        }
        let is_in_entry = item.value.as_entries().iter().any(|entry| {
            let is_secret = has_secret_ancestor || self.is_secret_key(entry.key.as_str());
            self.contains_secret_of(
                LocatedValue { value: entry.value, origin: entry.origin },
                is_secret,
                content,
            )
        });
        is_in_entry
            || item
                .value
                .as_items()
                .iter()
                .any(|child| self.contains_secret_of(*child, has_secret_ancestor, content))
    }
}

impl<'a, L: NodeLookup + EntityProvider<'a>> NodeLookup for MaskedNodeLookup<'_, 'a, L> {
    fn list_node_names(&self, class: Option<&str>) -> Result<Vec<&str>> {
        self.node_lookup.list_node_names(class)
    }

    fn require_node_exists(&self, node: &str) -> Result<()> {
        self.node_lookup.require_node_exists(node)
    }

    fn read_networks<'n>(&self, arena: &'n Bump) -> Result<Value<'n>> {
        self.node_lookup.read_networks(arena)
    }

    fn read_node_section<'n>(
        &'n self,
        arena: &'n Bump,
        node: &str,
        section: NodeSection,
        key: Option<&str>,
    ) -> Result<Option<Value<'n>>> {
        let Some(value) = self.node_lookup.read_node_section(arena, node, section, key)? else {
            return Ok(None);
        };
        // The value of a single key is returned without its origin.
        let origin = match (section, key) {
            (NodeSection::Parameters, Some(key)) => {
                self.node_lookup.resolve_origin(node, Section::Parameters, key)
            }
            (NodeSection::Exports, Some(key)) => self.node_lookup.resolve_origin(node, Section::Exports, key),
            _ => Origin::BUILT_IN,
        };
        Ok(Some(self.secrets.mask_value(arena, key, LocatedValue { value, origin })))
    }
}
