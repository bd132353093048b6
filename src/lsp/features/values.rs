//! Resolves keys in several nodes, and groups the nodes by the masked value.

use std::cmp::Reverse;

use bumpalo::Bump;

use super::DocumentContext;
use super::targets::{KeyQuery, QueryPath};
use crate::analysis::format::{format_block, format_inline};
use crate::diagnostic::Origin;
use crate::encryption::EncryptionState;
use crate::engine::classes::Lineage;
use crate::engine::merge::SlotId;
use crate::engine::resolve::Resolver;
use crate::engine::syntax::{self, Expr, InterpolationPart, Reference, ReferenceDefault, Section};
use crate::inventory::{LoadedInventory, NodeId};
use crate::secrets::Secrets;
use crate::util::collections::{FastIndexMap, FastIndexSet};
use crate::value::{Key, LocatedValue, Value};

/// A larger value is described instead of formatted.
const MAX_FORMATTED_BYTES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub enum ValueStyle {
    Block,
    Inline,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Resolution {
    /// Formatted, with secrets masked.
    Value(String),
    Missing,
    Failed,
}

/// The nodes in which a key has the same value.
pub struct ValueGroup {
    pub resolution: Resolution,
    pub nodes: Vec<NodeId>,
    pub origins: FastIndexSet<Origin>,
}

impl DocumentContext<'_, '_> {
    /// Returns the groups of each of `queries`, the largest first.
    pub fn group_values(
        &self,
        nodes: &[NodeId],
        queries: &[KeyQuery],
        style: ValueStyle,
    ) -> Vec<Vec<ValueGroup>> {
        let inventory = self.inventory;
        let secrets = find_secrets(inventory, nodes);
        let node_results = self.inspect_nodes(nodes, |arena, resolver| {
            let mut reader = ValueReader { inventory, arena, resolver };
            queries.iter().map(|query| reader.format_value(query, &secrets, style)).collect::<Vec<_>>()
        });
        let failure = (Resolution::Failed, Origin::BUILT_IN);
        let group_nodes = |query_index: usize| {
            let mut groups = FastIndexMap::<&Resolution, ValueGroup>::default();
            for (&node, results) in nodes.iter().zip(&node_results) {
                let (resolution, origin) = results.as_ref().map_or(&failure, |results| &results[query_index]);
                let group = groups.entry(resolution).or_insert_with(|| ValueGroup {
                    resolution: resolution.clone(),
                    nodes: Vec::new(),
                    origins: FastIndexSet::default(),
                });
                group.nodes.push(node);
                group.origins.insert(*origin);
            }
            let mut groups: Vec<_> = groups.into_values().collect();
            groups.sort_by_key(|group| Reverse(group.nodes.len()));
            groups
        };
        (0..queries.len()).map(group_nodes).collect()
    }

    /// Returns every line that sets `query` in one of `nodes`. For each node, the effective one is first.
    pub fn list_definition_origins(&self, nodes: &[NodeId], query: &KeyQuery) -> FastIndexSet<Origin> {
        let inventory = self.inventory;
        let origins = self.inspect_nodes(nodes, |arena, resolver| {
            ValueReader { inventory, arena, resolver }.list_origins(query)
        });
        origins.into_iter().flatten().flatten().collect()
    }

    /// Returns the result of `inspect_node` for each of `nodes`, or `None` if a node cannot be loaded.
    pub fn inspect_nodes<R: Send>(
        &self,
        nodes: &[NodeId],
        inspect_node: impl for<'n> Fn(&'n Bump, &mut Resolver<'_, 'n>) -> R + Sync,
    ) -> Vec<Option<R>> {
        let Self { inventory, request, .. } = *self;
        inventory.settings.jobs.map_items_with_state(nodes, Bump::new, |arena, &node| {
            if request.is_cancelled() {
                return None;
            }
            arena.reset();
            let lineage = inventory.build_lineage(node).ok()?;
            inventory.inspect_node(arena, node, &lineage, |resolver| inspect_node(arena, resolver)).ok()
        })
    }
}

/// Scans the files of `nodes` in one pass, and other files only if a query can read them.
fn find_secrets<'a>(inventory: &LoadedInventory<'a>, nodes: &[NodeId]) -> Secrets<'a> {
    match nodes.first().map(|&node| inventory.build_lineage(node)) {
        Some(Ok(lineage)) => Secrets::from_lineage(
            inventory,
            &Lineage { classes: inventory.list_used_entities(nodes), ..lineage },
        ),
        _ => Secrets::from_inventory(inventory),
    }
}

fn get_section_root(section: Section) -> SlotId {
    if section == Section::Exports { SlotId::EXPORTS } else { SlotId::PARAMETERS }
}

/// Reads the values of one node.
struct ValueReader<'v, 'r, 'a, 'n> {
    inventory: &'v LoadedInventory<'a>,
    arena: &'n Bump,
    resolver: &'v mut Resolver<'r, 'n>,
}

impl<'n> ValueReader<'_, '_, '_, 'n> {
    /// Returns the keys of `query`, and its reference if it has one.
    fn resolve_keys(&mut self, query: &KeyQuery) -> Option<(Vec<Key<'n>>, Option<&'n Reference<'n>>)> {
        let arena = self.arena;
        let source = match &query.path {
            QueryPath::Literal(path) => {
                return Some((path.iter().map(|key| Key::new(arena, arena.alloc_str(key))).collect(), None));
            }
            QueryPath::Reference(source) => Value::new_string(arena, source),
        };
        let syntax = &self.inventory.settings.syntax;
        let expr = syntax::compile_value(
            arena,
            syntax,
            Section::Parameters,
            source,
            Origin::BUILT_IN,
            EncryptionState::Plain,
        );
        let Ok(Expr::Interpolation(text)) = expr else { return None };
        let &[InterpolationPart::Reference(reference)] = text.parts else { return None };
        let path = self.resolver.resolve_target_path(SlotId::PARAMETERS, reference, Origin::BUILT_IN)?;
        Some((path.to_vec(), Some(reference)))
    }

    /// Also finds the address of another node, which has no slot.
    fn resolve_item(&mut self, section: Section, path: &[Key<'n>]) -> Result<LocatedValue<'n>, Resolution> {
        match self.resolver.resolve_path(get_section_root(section), path) {
            Ok(Some(item)) => Ok(item),
            Ok(None) => match self.inventory.get_address_manager().resolve_node_address_path(path) {
                Some(Ok(item)) => {
                    Ok(LocatedValue { value: item.value.copy_into(self.arena), origin: item.origin })
                }
                _ => Err(Resolution::Missing),
            },
            Err(_) => Err(Resolution::Failed),
        }
    }

    fn format_value(
        &mut self,
        query: &KeyQuery,
        secrets: &Secrets,
        style: ValueStyle,
    ) -> (Resolution, Origin) {
        let Some((path, reference)) = self.resolve_keys(query) else {
            return (Resolution::Failed, Origin::BUILT_IN);
        };
        let item = match (
            self.resolve_item(query.section, &path),
            reference.and_then(|reference| reference.default),
        ) {
            (Ok(item), _) => item,
            (Err(Resolution::Missing), Some(ReferenceDefault::Value(value))) => {
                LocatedValue { value, origin: Origin::BUILT_IN }
            }
            (Err(resolution), _) => return (resolution, Origin::BUILT_IN),
        };
        if item.value.estimate_encoded_size() > MAX_FORMATTED_BYTES && item.value.as_str().is_none() {
            return (
                Resolution::Value(format!("<{} that is too large to show>", item.value.get_type_name())),
                item.origin,
            );
        }
        let keys = path.iter().map(|key| key.as_str()).chain(query.referrer_path.iter().map(String::as_str));
        let value = secrets.mask_value(self.arena, keys, item);
        let text = match style {
            ValueStyle::Block => format_block(value.assume_masked()),
            ValueStyle::Inline => format_inline(value.assume_masked()),
        };
        (Resolution::Value(text), item.origin)
    }

    fn list_origins(&mut self, query: &KeyQuery) -> Vec<Origin> {
        let Some((path, _)) = self.resolve_keys(query) else { return Vec::new() };
        let mut origins =
            Vec::from_iter(self.resolve_item(query.section, &path).ok().map(|item| item.origin));
        if let Ok(Some(slot)) = self.resolver.find_slot(get_section_root(query.section), &path) {
            origins.extend(self.resolver.get_tree().get_layers(slot).iter().rev().map(|layer| layer.origin));
        }
        origins
    }
}
