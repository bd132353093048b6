//! A node's parameters as a lazy tree. Each key is a slot that holds a stack of layers.
//!
//! Merging only stacks layers, one tree level at a time and only where a value is requested.
//! [`Fold`] computes the result of a stack, after the resolver has evaluated its references.

mod fold;
mod members;
mod sharing;
mod slot_store;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;
use std::sync::Arc;

use bumpalo::Bump;
use hashbrown::HashTable;
use smallvec::SmallVec;

pub use fold::{Fold, MergeConflict, MergeKind, MergeOutcome, merge_kinds};
pub use sharing::ResolvedClasses;

use crate::diagnostic::Origin;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::{Expr, ItemExpr, MergeMode};
use crate::value::{Key, Value};
use slot_store::SlotStore;

/// The index of a slot in a [`MergeTree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotId(NonZeroU32);

impl SlotId {
    pub const PARAMETERS: Self = Self::from_index(0);
    pub const EXPORTS: Self = Self::from_index(1);

    const fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn to_index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The content of a layer.
#[derive(Clone, Copy, Debug)]
pub enum Term<'a> {
    Expr(Expr<'a>),
    /// The result of a reference or query.
    Data(Value<'a>),
    /// The list or dict in another slot, whose members may not be resolved yet.
    Slot(SlotId),
    /// A dict of automatic parameters, such as `_reclass_`. The resolver supplies their values,
    /// so that nodes can share the rest of the tree.
    Automatic(&'a [Key<'a>]),
    /// The index of one automatic parameter's value.
    AutomaticValue(usize),
}

/// The value that one file assigns to one key, with its origin and merge mode.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    pub term: Term<'a>,
    pub origin: Origin,
    pub mode: MergeMode,
    /// Whether nested keys keep their type and prefix. They do until another dict is merged in.
    pub is_raw: bool,
    below: Option<&'a Layer<'a>>,
}

impl<'a> Layer<'a> {
    pub fn new(term: Term<'a>, origin: Origin) -> Self {
        Self { term, origin, mode: MergeMode::Merge, is_raw: false, below: None }
    }

    /// Returns a copy that holds `term`, the result of this layer's references.
    pub fn with_resolved_term(&self, term: Term<'a>) -> Self {
        Self { term, is_raw: true, ..*self }
    }
}

impl<'a> From<ItemExpr<'a>> for Layer<'a> {
    fn from(section: ItemExpr<'a>) -> Self {
        Self::new(Term::Expr(section.expr), section.origin)
    }
}

/// The result of folding a slot's layers, before its members are resolved.
#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Unknown,
    Folding,
    Failed,
    /// The value is resolved. It has no member slots, except those of [`MergeTree::find_indexed_member`].
    Leaf,
    /// The same list or dict as another slot.
    Alias(SlotId),
    List(&'a [SlotId]),
    /// The members, and the dict's id in [`MergeTree::member_index`].
    Dict(&'a [SlotId], u32),
}

/// The progress of resolving a slot's complete value.
#[derive(Clone, Copy, Debug)]
pub enum ResolutionState<'a> {
    Pending,
    Resolving,
    Failed,
    Resolved(Value<'a>),
}

/// One dict entry or list item.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    /// `None` in a list.
    pub key: Option<Key<'a>>,
    pub parent: Option<SlotId>,
    /// The id of the parent dict, or the index in the parent list.
    index: u32,
    top_layer: Option<&'a Layer<'a>>,
    /// The origin of the last layer that contributes to the value.
    pub origin: Origin,
    pub shape: Shape<'a>,
    pub state: ResolutionState<'a>,
    /// Whether another dict layer can be merged into the members without folding the slot again.
    pub is_extendable: bool,
    /// Whether class sharing has invalidated the value, or the shape, and their dependents.
    is_value_reset: bool,
    is_shape_reset: bool,
}

/// The slots of one node's parameters and exports.
#[derive(Clone, Debug)]
pub struct MergeTree<'a> {
    slots: SlotStore<'a>,
    /// Every dict member that is not in `shared_member_index`, by dict id and key.
    member_index: HashTable<SlotId>,
    /// The dict members of the shared classes, whose dict ids are below `shared_dict_count`.
    shared_member_index: Option<Arc<HashTable<SlotId>>>,
    shared_dict_count: u32,
    dict_count: u32,
}

impl<'a> std::ops::Index<SlotId> for MergeTree<'a> {
    type Output = Slot<'a>;

    #[inline]
    fn index(&self, id: SlotId) -> &Slot<'a> {
        self.slots.get_slot(id.to_index())
    }
}

impl std::ops::IndexMut<SlotId> for MergeTree<'_> {
    #[inline]
    fn index_mut(&mut self, id: SlotId) -> &mut Self::Output {
        self.slots.get_slot_mut(id.to_index())
    }
}

impl<'a> MergeTree<'a> {
    /// Creates a tree with empty parameters and exports.
    pub fn new(arena: &'a Bump) -> Self {
        let mut tree = Self {
            slots: SlotStore::with_capacity(1024),
            member_index: HashTable::with_capacity(1024),
            shared_member_index: None,
            shared_dict_count: 0,
            dict_count: 0,
        };
        for _ in [SlotId::PARAMETERS, SlotId::EXPORTS] {
            let root = tree.add_slot(None, None, 0);
            tree.push_layer(
                arena,
                root,
                Layer::new(Term::Expr(Expr::Const(Value::EMPTY_MAP)), Origin::BUILT_IN),
            );
        }
        tree
    }

    pub fn get_slot_count(&self) -> usize {
        self.slots.get_slot_count()
    }

    #[inline]
    fn add_slot(&mut self, parent: Option<SlotId>, key: Option<Key<'a>>, index: u32) -> SlotId {
        self.slots.push_slot(Slot {
            key,
            parent,
            index,
            top_layer: None,
            origin: Origin::BUILT_IN,
            shape: Shape::Unknown,
            state: ResolutionState::Pending,
            is_extendable: false,
            is_value_reset: false,
            is_shape_reset: false,
        });
        SlotId::from_index(self.slots.get_slot_count() - 1)
    }

    /// Pushes `layer` onto slot `id`, which must not be folded yet.
    #[inline]
    pub fn push_layer(&mut self, arena: &'a Bump, id: SlotId, layer: Layer<'a>) {
        let slot = &mut self[id];
        slot.top_layer = Some(arena.alloc(Layer { below: slot.top_layer, ..layer }));
        slot.origin = layer.origin;
    }

    /// Returns the layer of slot `id` if it has exactly one.
    #[inline]
    pub fn get_single_layer(&self, id: SlotId) -> Option<&'a Layer<'a>> {
        self[id].top_layer.filter(|top_layer| top_layer.below.is_none())
    }

    /// Returns the layers of slot `id`, lowest first.
    pub fn get_layers(&self, id: SlotId) -> SmallVec<&'a Layer<'a>, 8> {
        let mut layers: SmallVec<_, 8> =
            std::iter::successors(self[id].top_layer, |layer| layer.below).collect();
        layers.reverse();
        layers
    }

    pub fn get_members(&self, id: SlotId) -> &'a [SlotId] {
        match self[id].shape {
            Shape::List(members) | Shape::Dict(members, _) => members,
            _ => &[],
        }
    }

    /// Iterates over slot `id` and its ancestors, innermost first.
    pub fn iter_ancestors(&self, id: SlotId) -> impl Iterator<Item = SlotId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// Formats the key path of slot `id` for messages.
    pub fn format_path(&self, id: SlotId, syntax: &SyntaxSettings) -> String {
        let format_segment = |id: SlotId| match (self[id].key, self[id].parent) {
            (Some(key), _) => Some(key.as_str().to_owned()),
            (None, Some(_)) => Some(self[id].index.to_string()),
            (None, None) => (id == SlotId::EXPORTS).then(|| "exports".to_owned()),
        };
        let mut segments: Vec<String> = self.iter_ancestors(id).filter_map(format_segment).collect();
        segments.reverse();
        segments.join(&syntax.delimiter)
    }

    /// Creates the member slots of `id` by concatenating the lists or merging the dicts in `sources`.
    pub fn create_members(
        &mut self,
        arena: &'a Bump,
        syntax: &SyntaxSettings,
        id: SlotId,
        kind: MergeKind,
        sources: &[Layer<'a>],
    ) {
        let first_member_index = self.slots.get_slot_count();
        let dict_id = self.dict_count;
        self.dict_count += 1;
        let keeps_keys = matches!(sources, [source] if source.is_raw);
        for source in sources {
            self.visit_members(source, kind, |tree, key, layer| match key {
                None => {
                    let item = tree.add_slot(
                        Some(id),
                        None,
                        (tree.slots.get_slot_count() - first_member_index) as u32,
                    );
                    tree.push_layer(arena, item, Layer { is_raw: true, ..layer });
                }
                Some(key) => {
                    let (key, layer) = if keeps_keys {
                        (key, Layer { is_raw: true, ..layer })
                    } else {
                        apply_prefix(arena, syntax, key, layer)
                    };
                    let member = tree.find_or_add_member(id, dict_id, key);
                    tree.push_layer(arena, member, layer);
                }
            });
        }
        let members = arena
            .alloc_slice_fill_iter((first_member_index..self.slots.get_slot_count()).map(SlotId::from_index));
        self[id].shape =
            if kind == MergeKind::Dict { Shape::Dict(members, dict_id) } else { Shape::List(members) };
    }

    /// Calls `visit` with a layer for each member of `source`. List items have no key.
    #[inline]
    fn visit_members(
        &mut self,
        source: &Layer<'a>,
        kind: MergeKind,
        mut visit: impl FnMut(&mut Self, Option<Key<'a>>, Layer<'a>),
    ) {
        let mut visit = |tree: &mut Self, key, term, origin: Origin| {
            let origin = if origin == Origin::BUILT_IN { source.origin } else { origin };
            visit(tree, key, Layer::new(term, origin));
        };
        let create_term = |value| match source.term {
            Term::Data(_) => Term::Data(value),
            _ => Term::Expr(Expr::Const(value)),
        };
        match source.term {
            Term::Expr(Expr::Dict(entries)) => {
                for entry in entries {
                    visit(self, Some(entry.key), Term::Expr(entry.expr), entry.origin);
                }
            }
            Term::Expr(Expr::List(items)) => {
                for item in items {
                    visit(self, None, Term::Expr(item.expr), item.origin);
                }
            }
            Term::Expr(Expr::Const(Value::Map(map))) | Term::Data(Value::Map(map)) => {
                for entry in map.entries {
                    visit(self, Some(entry.key), create_term(entry.value), entry.origin);
                }
            }
            Term::Expr(Expr::Const(Value::List(list))) | Term::Data(Value::List(list)) => {
                for item in list.items {
                    visit(self, None, create_term(item.value), item.origin);
                }
            }
            Term::Slot(target) => {
                for &member in self.get_members(target) {
                    visit(self, self[member].key, Term::Slot(member), self[member].origin);
                }
            }
            Term::Automatic(keys) => {
                for (index, key) in keys.iter().enumerate() {
                    visit(self, Some(*key), Term::AutomaticValue(index), source.origin);
                }
            }
            // `allow_list_over_scalar` makes the scalar the first item.
            scalar if kind == MergeKind::List => visit(self, None, scalar, source.origin),
            _ => {}
        }
    }
}

/// Converts `key` to a string, and moves its prefix into the merge mode of `layer`.
#[inline]
fn apply_prefix<'a>(
    arena: &'a Bump,
    syntax: &SyntaxSettings,
    key: Key<'a>,
    layer: Layer<'a>,
) -> (Key<'a>, Layer<'a>) {
    match MergeMode::split_prefix(key.as_str(), syntax) {
        (MergeMode::Merge, _) if key.is_string() => (key, layer),
        (mode, name) => (Key::new(arena, name), Layer { mode, is_raw: mode != MergeMode::Merge, ..layer }),
    }
}
