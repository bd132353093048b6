//! Shares the resolution of a class list between the nodes that have it.
//!
//! The classes are resolved once without a node, recording which slot reads which. Each node copies
//! that tree, a large one only on write, and pushes its own layers. Only the slots that those layers affect, directly or through
//! a reference, are invalidated and resolved again.

use std::sync::Arc;

use bumpalo::Bump;
use hashbrown::HashTable;

use super::slot_store::SlotStore;
use super::{Layer, MergeKind, MergeTree, ResolutionState, Shape, Slot, SlotId, Term, apply_prefix};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::{Expr, MergeMode};
use crate::value::Value;

/// The capacity that a node's own dict members usually need.
const NODE_MEMBER_CAPACITY: usize = 256;

/// A class list, resolved as far as possible without a node.
#[derive(Debug)]
pub struct ResolvedClasses<'a> {
    slots: Arc<[Slot<'a>]>,
    member_index: Arc<HashTable<SlotId>>,
    dict_count: u32,
    readers: ReaderIndex,
}

/// For each slot, the slots whose layers refer to it.
#[derive(Debug)]
struct ReaderIndex {
    /// The readers of slot `i` are `readers[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    readers: Vec<SlotId>,
}

impl ReaderIndex {
    fn new(slot_count: usize, mut reads: Vec<(SlotId, SlotId)>) -> Self {
        reads.sort_unstable();
        let mut offsets = vec![0; slot_count + 1];
        for (target, _) in &reads {
            offsets[target.to_index() + 1] += 1;
        }
        for index in 1..=slot_count {
            offsets[index] += offsets[index - 1];
        }
        Self { offsets, readers: reads.into_iter().map(|(_, reader)| reader).collect() }
    }

    fn get_readers(&self, id: SlotId) -> &[SlotId] {
        match self.offsets.get(id.to_index()..id.to_index() + 2) {
            Some(&[start, end]) => &self.readers[start as usize..end as usize],
            _ => &[],
        }
    }
}

impl<'a> ResolvedClasses<'a> {
    /// `reads` holds `(target, reader)` pairs. Failed slots are reset, so that each node
    /// resolves them again and reports its own errors.
    pub fn new(mut tree: MergeTree<'a>, reads: Vec<(SlotId, SlotId)>) -> Self {
        let readers = ReaderIndex::new(tree.get_slot_count(), reads);
        let failed = (0..tree.get_slot_count()).map(SlotId::from_index).filter_map(|id| {
            match (tree[id].shape, tree[id].state) {
                (Shape::Failed, _) => Some(Reset::Shape(id)),
                (_, ResolutionState::Failed) => Some(Reset::Value(id)),
                _ => None,
            }
        });
        let resets = failed.collect();
        tree.apply_resets(&readers, resets);
        let MergeTree { slots, member_index, dict_count, .. } = tree;
        Self { slots: slots.into_shared(), member_index: Arc::new(member_index), dict_count, readers }
    }

    /// Returns a copy of the tree with a node's `sections` pushed onto their root slots.
    pub fn overlay_node<'n>(
        &self,
        arena: &'n Bump,
        syntax: &SyntaxSettings,
        sections: impl Iterator<Item = (SlotId, Layer<'n>)>,
    ) -> MergeTree<'n>
    where
        'a: 'n,
    {
        let mut tree: MergeTree<'n> = MergeTree {
            slots: SlotStore::from_shared(&self.slots),
            member_index: HashTable::with_capacity(NODE_MEMBER_CAPACITY),
            shared_member_index: Some(Arc::clone(&self.member_index)),
            shared_dict_count: self.dict_count,
            dict_count: self.dict_count,
        };
        let mut resets = Vec::new();
        for (root, layer) in sections {
            tree.overlay_layer(arena, syntax, root, layer, &mut resets);
        }
        tree.apply_resets(&self.readers, resets);
        tree
    }
}

/// A pending invalidation.
#[derive(Clone, Copy)]
enum Reset {
    /// The slot keeps its members, but one of them changes.
    Value(SlotId),
    /// The slot must be folded again.
    Shape(SlotId),
}

impl<'a> MergeTree<'a> {
    /// Pushes `layer` onto slot `id`, descending into dicts that need no new fold.
    fn overlay_layer(
        &mut self,
        arena: &'a Bump,
        syntax: &SyntaxSettings,
        id: SlotId,
        layer: Layer<'a>,
        resets: &mut Vec<Reset>,
    ) {
        self.push_layer(arena, id, layer);
        let is_plain_dict = layer.mode == MergeMode::Merge
            && matches!(layer.term, Term::Expr(Expr::Dict(_) | Expr::Const(Value::Map(_))));
        let (members, dict_id) = match self[id].shape {
            Shape::Dict(members, dict_id) if is_plain_dict && self[id].is_extendable => (members, dict_id),
            _ => {
                // A later layer of the same file must not merge into members that this layer discards.
                self[id].is_extendable = false;
                resets.push(Reset::Shape(id));
                return;
            }
        };
        resets.push(Reset::Value(id));
        let first_new_index = self.get_slot_count();
        self.visit_members(&layer, MergeKind::Dict, |tree, key, layer| {
            if let Some((key, layer)) = key.map(|key| apply_prefix(arena, syntax, key, layer)) {
                let member = tree.find_or_add_member(id, dict_id, key);
                tree.overlay_layer(arena, syntax, member, layer, resets);
            }
        });
        let mut new_members = (first_new_index..self.get_slot_count())
            .map(SlotId::from_index)
            .filter(|&slot| self[slot].parent == Some(id))
            .peekable();
        if new_members.peek().is_some() {
            let all_members =
                bumpalo::collections::Vec::from_iter_in(members.iter().copied().chain(new_members), arena);
            self[id].shape = Shape::Dict(all_members.into_bump_slice(), dict_id);
        }
    }

    /// Applies `resets`, and propagates them to parents, members and readers.
    fn apply_resets(&mut self, readers: &ReaderIndex, mut resets: Vec<Reset>) {
        while let Some(reset) = resets.pop() {
            match reset {
                Reset::Shape(id) if !self[id].is_shape_reset => {
                    resets.extend(self.get_members(id).iter().copied().map(Reset::Shape));
                    resets.push(Reset::Value(id));
                    self[id].shape = Shape::Unknown;
                    self[id].is_shape_reset = true;
                }
                Reset::Value(id) if !self[id].is_value_reset => {
                    resets.extend(self[id].parent.map(Reset::Value));
                    resets.extend(readers.get_readers(id).iter().copied().map(Reset::Shape));
                    self[id].state = ResolutionState::Pending;
                    self[id].is_value_reset = true;
                }
                _ => {}
            }
        }
    }
}
