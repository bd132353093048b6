//! Stores the slots of a merge tree, and shares those of a large class list by copy-on-write.

use std::sync::Arc;

use super::Slot;

/// Copying fewer slots than this is faster than the indirection of a page table.
const MIN_SHARED_SLOT_COUNT: usize = 8192;
/// The capacity that a node's own slots usually need.
const NODE_SLOT_CAPACITY: usize = 256;
/// The number of shared slots that a write copies.
const PAGE_LENGTH: usize = 64;

/// A growable array of slots: an optional shared prefix, followed by owned slots.
#[derive(Clone, Debug)]
pub struct SlotStore<'a> {
    /// The length of `shared`, and the index of the first slot in `owned`.
    shared_count: usize,
    owned: Vec<Slot<'a>>,
    shared: Arc<[Slot<'a>]>,
    /// For each page of `shared`, its copy if it has been modified.
    copied_pages: Vec<Option<Box<[Slot<'a>; PAGE_LENGTH]>>>,
}

impl<'a> SlotStore<'a> {
    pub fn with_capacity(capacity: usize) -> Self {
        let owned = Vec::with_capacity(capacity);
        Self { shared_count: 0, owned, shared: Arc::default(), copied_pages: Vec::new() }
    }

    /// Creates a store that starts with the slots in `shared`, which it never modifies.
    pub fn from_shared(shared: &Arc<[Slot<'a>]>) -> Self {
        if shared.len() < MIN_SHARED_SLOT_COUNT {
            let mut store = Self::with_capacity(shared.len() + NODE_SLOT_CAPACITY);
            store.owned.extend_from_slice(shared);
            return store;
        }
        Self {
            shared_count: shared.len(),
            owned: Vec::with_capacity(NODE_SLOT_CAPACITY),
            shared: Arc::clone(shared),
            copied_pages: vec![None; shared.len().div_ceil(PAGE_LENGTH)],
        }
    }

    /// Returns the slots of a store that has no shared prefix.
    pub fn into_shared(self) -> Arc<[Slot<'a>]> {
        assert_eq!(self.shared_count, 0, "the store already has shared slots");
        self.owned.into()
    }

    #[inline]
    pub fn get_slot_count(&self) -> usize {
        self.shared_count + self.owned.len()
    }

    #[inline]
    pub fn push_slot(&mut self, slot: Slot<'a>) {
        self.owned.push(slot);
    }

    #[inline]
    pub fn get_slot(&self, index: usize) -> &Slot<'a> {
        // The index of a shared slot wraps around, so one bounds check also selects the storage.
        match self.owned.get(index.wrapping_sub(self.shared_count)) {
            Some(slot) => slot,
            None => self.get_shared_slot(index),
        }
    }

    #[inline]
    pub fn get_slot_mut(&mut self, index: usize) -> &mut Slot<'a> {
        let owned_index = index.wrapping_sub(self.shared_count);
        if owned_index < self.owned.len() {
            &mut self.owned[owned_index]
        } else {
            self.copy_shared_slot(index)
        }
    }

    #[cold]
    fn get_shared_slot(&self, index: usize) -> &Slot<'a> {
        match &self.copied_pages[index / PAGE_LENGTH] {
            Some(page) => &page[index % PAGE_LENGTH],
            None => &self.shared[index],
        }
    }

    /// Returns the slot at `index` in a copy of its page.
    #[cold]
    fn copy_shared_slot(&mut self, index: usize) -> &mut Slot<'a> {
        let page_start = index - index % PAGE_LENGTH;
        // The last page is padded with copies of the last slot.
        let copy_slot = |offset| self.shared[(self.shared_count - 1).min(page_start + offset)];
        let page = self.copied_pages[index / PAGE_LENGTH]
            .get_or_insert_with(|| Box::new(std::array::from_fn(copy_slot)));
        &mut page[index % PAGE_LENGTH]
    }
}
