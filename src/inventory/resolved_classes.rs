//! Caches the resolved tree of each class list that several nodes share.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;

use super::{LoadedInventory, automatic};
use crate::engine::classes::Lineage;
use crate::engine::loader::EntityId;
use crate::engine::merge::ResolvedClasses;
use crate::engine::resolve::Resolver;
use crate::util::sync::lock_mutex;
use crate::value::Key;

/// Resolving a class list costs about as much as a node, so it is cached only from this use on.
const MIN_USE_COUNT: u32 = 3;
/// Bounds the memory of an inventory with very many distinct class lists.
const MAX_CACHED_COUNT: usize = 200;
/// The encoded size from which a class, such as a table of all hosts, is large.
const MIN_LARGE_CLASS_BYTES: usize = 64 << 10;

/// Everything that a resolved tree depends on. A single class cannot be cached, because its
/// contribution depends on the classes before it.
#[derive(PartialEq, Eq, Hash)]
struct ClassListKey {
    /// In merge order.
    classes: Vec<EntityId>,
    mapped_class_count: usize,
    automatic_keys: Vec<String>,
}

/// Initialized by the first thread that needs it. `None` if the tree cannot be shared.
pub type SharedResolvedClasses<'a> = Arc<OnceLock<Option<ResolvedClasses<'a>>>>;

#[derive(Default)]
struct CacheEntry<'a> {
    use_count: u32,
    resolved_classes: Option<SharedResolvedClasses<'a>>,
}

#[derive(Default)]
struct CacheState<'a> {
    entries: HashMap<ClassListKey, CacheEntry<'a>>,
    /// The number of `entries` that have `resolved_classes`.
    cached_count: usize,
}

#[derive(Default)]
pub struct ResolvedClassCache<'a>(Mutex<CacheState<'a>>);

impl<'a> ResolvedClassCache<'a> {
    pub fn clear(&self) {
        *lock_mutex(&self.0) = CacheState::default();
    }

    /// Counts one use of `key`, and returns its cell if the class list is cached.
    fn record_use(&self, key: ClassListKey) -> Option<SharedResolvedClasses<'a>> {
        let CacheState { entries, cached_count } = &mut *lock_mutex(&self.0);
        let entry = entries.entry(key).or_default();
        entry.use_count = entry.use_count.saturating_add(1);
        if entry.use_count == MIN_USE_COUNT && *cached_count < MAX_CACHED_COUNT {
            *cached_count += 1;
            entry.resolved_classes = Some(SharedResolvedClasses::default());
        }
        entry.resolved_classes.clone()
    }
}

/// Returns whether merging a class of `lineage` for each node is so slow that even the resolution of
/// individual exports should start from the cached tree.
pub(super) fn has_large_class(lineage: &Lineage) -> bool {
    lineage.classes.iter().any(|class| class.document.estimate_encoded_size() >= MIN_LARGE_CLASS_BYTES)
}

impl<'a> LoadedInventory<'a> {
    /// Returns the resolved tree of the classes in `lineage`. `None` if that class list is not cached.
    pub(super) fn get_resolved_classes(
        &self,
        lineage: &Lineage<'a>,
        automatic_keys: &[Key],
    ) -> Option<SharedResolvedClasses<'a>> {
        let resolved_classes = self.resolved_classes.record_use(ClassListKey {
            classes: lineage.classes.iter().map(|class| class.id).collect(),
            mapped_class_count: lineage.mapped_class_count,
            automatic_keys: automatic_keys.iter().map(|key| key.as_str().to_owned()).collect(),
        })?;
        resolved_classes.get_or_init(|| {
            let arena = self.workspace.get_arena();
            let keys: Vec<_> = automatic_keys.iter().map(|key| key.copy_into(arena)).collect();
            let tree =
                automatic::build_merge_tree(arena, &lineage.classes, lineage.mapped_class_count, &keys);
            Resolver::resolve_shared_classes(arena, self.settings, tree, &*self.get_secret_tracker())
        });
        Some(resolved_classes)
    }
}
