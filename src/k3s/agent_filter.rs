//! Removes the server-only settings from an agent's `_k3s`, for every reader of that node.

use bumpalo::Bump;

use super::arguments::COMPONENTS;
use super::options::is_server_option;
use super::{CONFIG_SECTIONS, PARAMETER};
use crate::engine::merge::SlotId;
use crate::engine::resolve::Resolver;
use crate::value::{Entry, Key, List, LocatedValue, Value};

/// The entries of one agent's `_k3s` that only servers use. Empty for any other node.
#[derive(Default)]
pub struct AgentFilter<'a> {
    pub(super) server_entries: Vec<Entry<'a>>,
}

impl<'a> AgentFilter<'a> {
    pub fn from_parameters(parameters: Value<'a>) -> Self {
        find_agent_settings(parameters).map_or_default(Self::from_agent_settings)
    }

    /// Resolves each key of `_k3s` separately, and skips those that fail: no value can contain them.
    pub fn from_resolver(arena: &'a Bump, resolver: &mut Resolver<'_, 'a>) -> Self {
        let mut resolve_entry = |name: &'a str| {
            let path = [PARAMETER, name].map(|segment| Key::new(arena, segment));
            let located = resolver.resolve_path(SlotId::PARAMETERS, &path).ok()??;
            Some(Entry { key: path[1], value: located.value, origin: located.origin })
        };
        if !is_agent_role(resolve_entry("role").map(|entry| entry.value)) {
            return Self::default();
        }
        let names = iter_server_keys().chain(CONFIG_SECTIONS).chain(["agent_token"]);
        let entries: Vec<_> = names.filter_map(resolve_entry).collect();
        Self::from_agent_settings(Value::from_entries(arena, entries))
    }

    fn from_agent_settings(k3s: Value<'a>) -> Self {
        Self { server_entries: iter_server_entries(k3s, has_agent_token(k3s)).collect() }
    }

    /// Returns `value`, the parameter at `path`, as the agent has it. `path` is a top-level key, or
    /// empty for all parameters. Only `_k3s` is modified.
    pub fn filter_parameter(&self, arena: &'a Bump, path: &[Key], value: Value<'a>) -> Value<'a> {
        match path.first() {
            _ if self.server_entries.is_empty() => value,
            Some(key) if key.as_str() == PARAMETER => self.filter_value(arena, value),
            Some(_) => value,
            None => {
                let filter_entry = |entry: &Entry<'a>| Entry {
                    value: self.filter_parameter(arena, &[entry.key], entry.value),
                    ..*entry
                };
                Value::from_entries(arena, value.as_entries().iter().map(filter_entry))
            }
        }
    }

    /// Returns `value` without the server-only entries at any depth. A reference preserves the key and
    /// origin of each entry in a dict, so this also filters a copy of `_k3s` in an export.
    pub fn filter_value(&self, arena: &'a Bump, value: Value<'a>) -> Value<'a> {
        match value {
            _ if self.server_entries.is_empty() => value,
            Value::Map(map) => {
                let entries = map.entries.iter().filter(|entry| !self.is_server_entry(entry));
                let filter_entry =
                    |entry: &Entry<'a>| Entry { value: self.filter_value(arena, entry.value), ..*entry };
                Value::from_entries(arena, entries.map(filter_entry).collect::<Vec<_>>())
            }
            Value::List(_) => {
                let filter_item = |item: &LocatedValue<'a>| LocatedValue {
                    value: self.filter_value(arena, item.value),
                    ..*item
                };
                let items: Vec<_> = value.as_items().iter().map(filter_item).collect();
                Value::List(List::new(arena, arena.alloc_slice_copy(&items)))
            }
            _ => value,
        }
    }

    fn is_server_entry(&self, entry: &Entry) -> bool {
        self.server_entries.iter().any(|server_entry| {
            server_entry.origin == entry.origin && server_entry.key.as_str() == entry.key.as_str()
        })
    }
}

/// Whether the settings `k3s` give agents a token other than the server token.
pub(super) fn has_agent_token(k3s: Value) -> bool {
    k3s.get_member("agent_token") == Some(Value::Bool(true))
        || iter_options(k3s).any(|entry| {
            matches!(entry.key.as_str(), "agent-token" | "agent-token-file") && entry.value != Value::Null
        })
}

/// Returns the entries of the settings `k3s` that only servers use.
pub(super) fn iter_server_entries<'a>(
    k3s: Value<'a>,
    has_agent_token: bool,
) -> impl Iterator<Item = Entry<'a>> {
    let settings =
        k3s.as_entries().iter().filter(|entry| iter_server_keys().any(|key| key == entry.key.as_str()));
    let options = iter_options(k3s).filter(move |entry| match entry.key.as_str() {
        "token" => has_agent_token,
        key => is_server_option(key),
    });
    settings.chain(options).copied()
}

/// Returns the `_k3s` in `parameters` if it is that of an agent.
pub(super) fn find_agent_settings(parameters: Value<'_>) -> Option<Value<'_>> {
    parameters.get_member(PARAMETER).filter(|k3s| is_agent_role(k3s.get_member("role")))
}

/// An invalid role is treated as an agent.
fn is_agent_role(role: Option<Value>) -> bool {
    !matches!(role, None | Some(Value::Null | Value::String("prime" | "server")))
}

/// Returns the keys of `_k3s` that only servers use.
fn iter_server_keys<'k>() -> impl Iterator<Item = &'k str> {
    let components = COMPONENTS.into_iter().filter(|(_, option)| is_server_option(option));
    components.map(|(key, _)| key).chain(["manifests"])
}

fn iter_options<'a>(k3s: Value<'a>) -> impl Iterator<Item = &'a Entry<'a>> {
    CONFIG_SECTIONS.into_iter().filter_map(move |section| k3s.get_member(section)).flat_map(Value::as_entries)
}
