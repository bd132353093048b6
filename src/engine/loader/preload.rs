//! Loads the classes of a node in parallel, before the sequential traversal of its includes.

use std::sync::Mutex;

use foldhash::HashSet;

use super::{Catalog, CatalogId, Include};
use crate::util::parallel::Parallelism;
use crate::util::sync::lock_mutex;

/// Records which classes have been queued, by catalog and index, so that each is queued once.
#[derive(Default)]
pub struct Preloader(Mutex<HashSet<(CatalogId, usize)>>);

impl Preloader {
    /// Loads the classes that `includes` name literally, and their includes recursively. Errors are
    /// cached in `catalog`, and the traversal reports them.
    pub fn load_classes<'a>(&self, jobs: Parallelism, catalog: &Catalog<'a>, includes: &[Include<'a>]) {
        jobs.process_work_queue(self.claim_classes(catalog, includes), |index| {
            match catalog.load_entity(index) {
                Ok(entity) => self.claim_classes(catalog, entity.includes),
                Err(_) => Vec::new(),
            }
        });
    }

    /// Returns the indices of the classes in `includes` that have not been queued yet.
    fn claim_classes<'a>(&self, catalog: &Catalog<'a>, includes: &[Include<'a>]) -> Vec<usize> {
        let mut queued_classes = lock_mutex(&self.0);
        // Reversed, because the work queue pops its last item first.
        let indices = includes.iter().rev().filter_map(|include| catalog.find_by_key(include.name));
        indices.filter(|&index| queued_classes.insert((catalog.id, index))).collect()
    }
}
