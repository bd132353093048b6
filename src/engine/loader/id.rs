//! Identities of entities and catalogs. Names are not unique, because each environment can have
//! its own classes.
//!
//! The numbers depend on thread scheduling, so the ids have no order and must not reach the output.

use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies one loaded node or class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntityId(u64);

/// Identifies one catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CatalogId(u64);

impl EntityId {
    pub(super) fn allocate_id() -> Self {
        Self(allocate_serial_number())
    }
}

impl CatalogId {
    pub(super) fn allocate_id() -> Self {
        Self(allocate_serial_number())
    }
}

fn allocate_serial_number() -> u64 {
    static NEXT_SERIAL_NUMBER: AtomicU64 = AtomicU64::new(0);
    NEXT_SERIAL_NUMBER.fetch_add(1, Ordering::Relaxed)
}
