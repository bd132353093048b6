//! Caches the encoded bytes of dicts that many nodes share, so that each is encoded at most twice.

use std::cell::RefCell;
use std::num::NonZeroU64;

use foldhash::HashMap;

use crate::value::Map;

/// A cache that exceeds this size is cleared.
const MAX_CACHE_BYTES: usize = 8 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// A dict's shared id and its depth, which determines the indentation.
type CacheKey = (NonZeroU64, usize);

/// The cache of one thread, for one output format.
#[derive(Default)]
pub struct EncodingCache {
    /// `None` for a dict that occurred only once, as most do.
    entries: HashMap<CacheKey, Option<Box<[u8]>>>,
    byte_count: usize,
}

/// The cache that a writer uses, if any.
pub type OptionalCache<'c> = Option<&'c RefCell<EncodingCache>>;

/// Appends the cached bytes of `map` to `output`, or else calls `write_map`.
#[inline]
pub fn write_cached(
    output: &mut Vec<u8>,
    cache: OptionalCache,
    map: &Map,
    depth: usize,
    write_map: impl FnOnce(&mut Vec<u8>),
) {
    let (Some(cache), Some(shared_id)) = (cache, map.get_shared_id()) else {
        write_map(output);
        return;
    };
    let key = (shared_id, depth);
    let is_repeated = match cache.borrow().entries.get(&key) {
        Some(Some(bytes)) => {
            output.extend_from_slice(bytes);
            return;
        }
        entry => entry.is_some(),
    };
    let start = output.len();
    write_map(output);
    let bytes = &output[start..];
    let should_store = is_repeated && bytes.len() < MAX_CACHE_BYTES / 2;
    cache.borrow_mut().insert_entry(key, should_store.then_some(bytes));
}

impl EncodingCache {
    fn insert_entry(&mut self, key: CacheKey, bytes: Option<&[u8]>) {
        if self.byte_count > MAX_CACHE_BYTES {
            *self = Self::default();
        }
        self.byte_count += ENTRY_OVERHEAD_BYTES + bytes.map_or(0, <[u8]>::len);
        self.entries.insert(key, bytes.map(Box::from));
    }
}
