//! One inventory, and its snapshots for the current text of the documents.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::ServerConfig;
use super::documents::Documents;
use crate::engine::classes::Lineage;
use crate::inventory::LoadedInventory;
use crate::inventory::cache::{InventorySnapshot, OverlayFiles};
use crate::util::sync::lock_mutex;

/// A request allocates in its snapshot, which frees nothing until it is dropped.
const MAX_REQUESTS_PER_SNAPSHOT: usize = 500;
const MAX_SAMPLES_PER_CLASS: usize = 4;

/// For each class, the names of a few nodes that include it. Their class lists all differ.
pub type SampleNodes = HashMap<String, Vec<String>>;

/// The inventory for one generation of the documents.
pub struct Snapshot {
    pub inventory: InventorySnapshot,
    generation: u64,
    request_count: AtomicUsize,
}

impl Snapshot {
    pub fn is_current(&self, documents: &Documents) -> bool {
        self.generation == documents.generation
            && self.request_count.load(Ordering::Relaxed) < MAX_REQUESTS_PER_SNAPSHOT
            && self.inventory.is_current()
    }
}

/// The result of the last completed check.
#[derive(Clone)]
pub struct CheckedState {
    /// Has every file loaded.
    pub snapshot: Arc<Snapshot>,
    pub sample_nodes: Arc<SampleNodes>,
}

pub struct Project {
    pub root: PathBuf,
    checked_state: Mutex<Option<CheckedState>>,
    /// Serves the requests that arrive before the check of their generation is complete.
    request_snapshot: Mutex<Option<Arc<Snapshot>>>,
}

impl Project {
    pub fn new(root: PathBuf) -> Self {
        Self { root, checked_state: Mutex::default(), request_snapshot: Mutex::default() }
    }

    pub fn open_inventory(&self, config: &ServerConfig, files: OverlayFiles) -> InventorySnapshot {
        InventorySnapshot::open(files, |workspace| (config.load_settings)(workspace, &self.root))
    }

    pub fn open_snapshot(&self, config: &ServerConfig, documents: &Documents) -> Arc<Snapshot> {
        Arc::new(Snapshot {
            inventory: self.open_inventory(config, documents.to_overlay_files()),
            generation: documents.generation,
            request_count: AtomicUsize::new(0),
        })
    }

    pub fn get_checked_state(&self) -> Option<CheckedState> {
        lock_mutex(&self.checked_state).clone()
    }

    pub fn set_checked_state(&self, state: CheckedState) {
        let previous_state = lock_mutex(&self.checked_state).replace(state);
        // Freeing a snapshot takes time, so it happens after the mutex is released.
        drop(previous_state);
    }

    /// Returns a current snapshot for one request, and whether it has every file loaded.
    pub fn acquire_snapshot(&self, config: &ServerConfig, documents: &Documents) -> (Arc<Snapshot>, bool) {
        let checked_snapshot = self.get_checked_state().map(|state| state.snapshot);
        let checked_snapshot = checked_snapshot.filter(|snapshot| snapshot.is_current(documents));
        let is_checked = checked_snapshot.is_some();
        let snapshot = checked_snapshot.unwrap_or_else(|| {
            let mut request_snapshot = lock_mutex(&self.request_snapshot);
            request_snapshot.take_if(|snapshot| !snapshot.is_current(documents));
            Arc::clone(request_snapshot.get_or_insert_with(|| self.open_snapshot(config, documents)))
        });
        snapshot.request_count.fetch_add(1, Ordering::Relaxed);
        (snapshot, is_checked)
    }
}

/// Returns `None` if no node's classes can be loaded, as while a common class has a syntax error.
pub fn collect_sample_nodes(inventory: &LoadedInventory) -> Option<SampleNodes> {
    let list_class_ids = |lineage: &Lineage| lineage.classes.iter().map(|class| class.id).collect::<Vec<_>>();
    let (groups, _) = inventory.group_nodes_by_lineage(&inventory.list_nodes(), list_class_ids, |_, _| ());
    let mut sample_nodes = SampleNodes::default();
    for (lineage, nodes) in &groups {
        for class in &lineage.classes {
            let node_names = sample_nodes.entry(class.name.as_str().to_owned()).or_default();
            if node_names.len() < MAX_SAMPLES_PER_CLASS {
                node_names.push(inventory.get_node_name(nodes[0]).to_owned());
            }
        }
    }
    (!groups.is_empty()).then_some(sample_nodes)
}
