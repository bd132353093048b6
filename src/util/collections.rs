//! Insertion-ordered collections with a fast hasher. Create them with `default()`.

use foldhash::fast::RandomState;

/// An [`indexmap::IndexMap`] that hashes with foldhash.
pub type FastIndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;

/// An [`indexmap::IndexSet`] that hashes with foldhash.
pub type FastIndexSet<T> = indexmap::IndexSet<T, RandomState>;
