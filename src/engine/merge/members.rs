//! Looks up the member slots of a dict by key.

use bumpalo::Bump;
use hashbrown::HashTable;

use super::{Layer, MergeTree, ResolutionState, Shape, Slot, SlotId, Term};
use crate::diagnostic::Origin;
use crate::engine::syntax::Expr;
use crate::value::{Key, Value};

fn hash_member(dict_id: u32, key: Key) -> u64 {
    key.get_hash() ^ u64::from(dict_id).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<'a> Slot<'a> {
    #[inline]
    fn is_member(&self, dict_id: u32, key: Key<'a>) -> bool {
        self.index == dict_id && self.key == Some(key)
    }
}

impl<'a> MergeTree<'a> {
    #[inline]
    pub fn find_member(&self, dict_id: u32, key: Key<'a>) -> Option<SlotId> {
        self.find_shared_member(dict_id, key).or_else(|| self.search_index(&self.member_index, dict_id, key))
    }

    #[inline]
    fn find_shared_member(&self, dict_id: u32, key: Key<'a>) -> Option<SlotId> {
        if dict_id >= self.shared_dict_count {
            return None;
        }
        self.search_index(self.shared_member_index.as_ref()?, dict_id, key)
    }

    #[inline]
    fn search_index(&self, index: &HashTable<SlotId>, dict_id: u32, key: Key<'a>) -> Option<SlotId> {
        index.find(hash_member(dict_id, key), |id| self[*id].is_member(dict_id, key)).copied()
    }

    /// Returns a slot for the entry `key` of the leaf `id`, a resolved dict with a key index. Creates no
    /// slots for its other entries. Shared classes must not use this: invalidation would miss the slot.
    pub fn find_indexed_member(&mut self, arena: &'a Bump, id: SlotId, key: Key<'a>) -> Option<SlotId> {
        let ResolutionState::Resolved(Value::Map(map)) = self[id].state else { return None };
        let entry = map.find_indexed_entry(key)?;
        // Other dict ids count up from zero.
        let dict_id = u32::MAX - id.0.get();
        let member = self.find_or_add_member(id, dict_id, entry.key);
        if self[member].top_layer.is_none() {
            let origin = if entry.origin == Origin::BUILT_IN { self[id].origin } else { entry.origin };
            let layer = match self.get_plain_layer(id) {
                Some(_) => Layer::new(Term::Expr(Expr::Const(entry.value)), origin),
                None => Layer { is_raw: true, ..Layer::new(Term::Data(entry.value), origin) },
            };
            self.push_layer(arena, member, layer);
        }
        Some(member)
    }

    /// Returns the only layer of slot `id` if it is a constant that is not raw.
    pub fn get_plain_layer(&self, id: SlotId) -> Option<&'a Layer<'a>> {
        self.get_single_layer(id)
            .filter(|layer| !layer.is_raw && matches!(layer.term, Term::Expr(Expr::Const(_))))
    }

    /// Iterates over the keys of the dict in slot `id`.
    pub fn iter_member_keys(&self, id: SlotId) -> impl Iterator<Item = Key<'a>> + Clone {
        let leaf_entries = match (self[id].shape, self[id].state) {
            (Shape::Leaf, ResolutionState::Resolved(value)) => value.as_entries(),
            _ => &[],
        };
        let member_keys = self.get_members(id).iter().filter_map(|&member| self[member].key);
        member_keys.chain(leaf_entries.iter().map(|entry| entry.key))
    }

    /// Finds or adds a member of the dict in `parent`.
    #[inline]
    pub(super) fn find_or_add_member(&mut self, parent: SlotId, dict_id: u32, key: Key<'a>) -> SlotId {
        if let Some(member) = self.find_shared_member(dict_id, key) {
            return member;
        }
        let slots = &self.slots;
        let is_match = |id: &SlotId| slots.get_slot(id.to_index()).is_member(dict_id, key);
        let rehash_slot = |id: &SlotId| {
            let slot = slots.get_slot(id.to_index());
            slot.key.map_or(0, |key| hash_member(slot.index, key))
        };
        let new_slot = SlotId::from_index(slots.get_slot_count());
        let member = *self
            .member_index
            .entry(hash_member(dict_id, key), is_match, rehash_slot)
            .or_insert(new_slot)
            .get();
        if member == new_slot {
            self.add_slot(Some(parent), Some(key), dict_id);
        }
        member
    }
}
