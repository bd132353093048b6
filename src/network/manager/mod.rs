//! Assigns addresses to nodes from the network maps, and implements the `net` commands.
//!
//! A locked or fixed address is a lookup. Only an address that is neither triggers allocation for
//! the whole map, which loads other nodes' classes only if a selector depends on them.

mod adopt;
mod audit;
mod edits;
mod lab_bindings;
mod links;
mod loading;
mod membership;
mod missing_lock_file;
mod node_parameters;
mod parameters;
mod pillars;
mod release;
mod rename;
mod renumber;
mod subnet_edits;
mod unadopted;
mod validation;
mod views;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bumpalo::Bump;

pub use adopt::Adoption;
use loading::LoadedMaps;
pub use release::ReleaseFilter;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::engine::classes::Lineage;
use crate::engine::loader::Catalog;
use crate::engine::settings::Settings;
use crate::network::{AddressAllocator, AddressAssignment, Allocation, MapsDirectory, NetworkMap, Owner};
use crate::util::directory_lock::DirectoryLock;
use crate::value::workspace::Workspace;
use crate::value::{Entry, LocatedValue, Spanned, Value};

/// How to treat an address that is not in a lock file yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationMode {
    /// Allocate it, for [`AddressManager::write_locks`] to record.
    Allocate,
    /// Compute it without recording it, and emit a warning.
    Preview,
    /// Fail the nodes that need it.
    RequireLocked,
    /// Render every address, locked or not, as `0.0.0.0` or `::`, so that any other address in a
    /// pillar comes from the inventory's own text. Used by the `net` commands that edit lock files.
    Placeholder,
    /// Like `Placeholder`, without the lock on `net_maps/`, which another inventory may hold.
    ReadOnlyPlaceholder,
}

/// The queries that [`AddressManager`] makes on the inventory.
pub trait NodeDirectory<'a>: Sync {
    /// Returns the names of all nodes, sorted.
    fn list_node_names(&self) -> Vec<&'a str>;

    fn has_node(&self, name: &str) -> bool;

    /// Returns the inventory's copy of `name`, or an error if no node has that name.
    fn require_node_name(&self, name: &str) -> Result<&'a str>;

    /// Loads the classes of the node `name`.
    fn build_node_lineage(&self, name: &str) -> Result<Lineage<'a>>;

    /// Returns the classes of the default environment.
    fn get_default_class_catalog(&self) -> Result<Arc<Catalog<'a>>>;

    /// Resolves the parameter at `path` of the node `name`, without `_net` and other nodes.
    /// Returns `None` if it is not defined.
    fn resolve_subnet_key<'n>(
        &'n self,
        arena: &'n Bump,
        name: &str,
        lineage: &Lineage<'a>,
        path: &str,
    ) -> Result<Option<LocatedValue<'n>>>
    where
        'a: 'n;

    /// Renders the node `name` into `arena`, and returns its classes and resolved parameters.
    fn render_parameters<'n>(&'n self, arena: &'n Bump, name: &str) -> Result<(Lineage<'a>, Value<'n>)>
    where
        'a: 'n;
}

/// The maps, lock files and cached allocations of one inventory. Maps are read on first use.
pub struct AddressState<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    directory: MapsDirectory<'a>,
    mode: AllocationMode,
    /// Held from before the lock files are read until they are written.
    directory_lock: Mutex<Option<DirectoryLock>>,
    maps: OnceLock<Result<LoadedMaps<'a>>>,
    network_index: OnceLock<links::NetworkIndex<'a>>,
}

/// A map with its lazily computed results. Each `Vec` has one item per network.
struct LoadedMap<'a> {
    /// The position among all maps.
    index: usize,
    allocator: AddressAllocator<'a>,
    /// The names of the member nodes, sorted.
    members: OnceLock<Result<Vec<Vec<&'a str>>>>,
    allocation: OnceLock<Result<Allocation<'a>>>,
    /// The entries of `_net:<network>` that are equal for all members.
    shared_entries: Vec<OnceLock<Result<Vec<Entry<'a>>>>>,
    /// Whether an unlocked address was returned in [`AllocationMode::Preview`].
    was_previewed: AtomicBool,
}

/// All address operations, on an [`AddressState`] and the inventory that owns it.
#[derive(Clone, Copy)]
pub struct AddressManager<'i, 'a> {
    state: &'i AddressState<'a>,
    nodes: &'i dyn NodeDirectory<'a>,
}

impl<'a> AddressState<'a> {
    /// Blocks until it has the directory lock, if `mode` may write lock files.
    pub fn open(workspace: &'a Workspace, settings: &'a Settings, mode: AllocationMode) -> Result<Self> {
        let directory = MapsDirectory::new(workspace, &settings.base);
        let may_write = matches!(mode, AllocationMode::Allocate | AllocationMode::Placeholder);
        let directory_lock = Mutex::new(if may_write { directory.acquire_directory_lock()? } else { None });
        let mode =
            if mode == AllocationMode::ReadOnlyPlaceholder { AllocationMode::Placeholder } else { mode };
        Ok(Self {
            workspace,
            settings,
            directory,
            mode,
            directory_lock,
            maps: OnceLock::new(),
            network_index: OnceLock::new(),
        })
    }

    /// Returns a read-only state with empty caches, for rendering the node that generates others.
    pub fn for_generator(&self) -> Self {
        let mode = match self.mode {
            AllocationMode::Placeholder => AllocationMode::Placeholder,
            _ => AllocationMode::Preview,
        };
        Self {
            workspace: self.workspace,
            settings: self.settings,
            directory: self.directory.clone(),
            mode,
            directory_lock: Mutex::default(),
            maps: OnceLock::new(),
            network_index: OnceLock::new(),
        }
    }
}

impl<'a> LoadedMap<'a> {
    fn new(index: usize, allocator: AddressAllocator<'a>) -> Self {
        Self {
            index,
            shared_entries: allocator.map.networks.iter().map(|_| OnceLock::new()).collect(),
            allocator,
            members: OnceLock::new(),
            allocation: OnceLock::new(),
            was_previewed: AtomicBool::new(false),
        }
    }
}

impl<'i, 'a> AddressManager<'i, 'a> {
    pub fn new(state: &'i AddressState<'a>, nodes: &'i dyn NodeDirectory<'a>) -> Self {
        Self { state, nodes }
    }

    /// Returns the parsed maps. Loads nodes only for a lab or a network with `per`.
    pub fn iter_network_maps(&self) -> Result<impl Iterator<Item = &'i NetworkMap<'a>> + use<'i, 'a>> {
        Ok(self.load_maps()?.iter().map(|loaded| &loaded.allocator.map))
    }

    fn load_maps(&self) -> Result<&'i [LoadedMap<'a>]> {
        Ok(&self.get_loaded_maps()?.maps)
    }

    /// Returns the map named `map_name`, or all maps if it is `None`.
    fn select_maps(&self, map_name: Option<&str>) -> Result<Vec<&'i LoadedMap<'a>>> {
        let maps = self.load_maps()?;
        let Some(name) = map_name else { return Ok(maps.iter().collect()) };
        if let Ok(index) = maps.binary_search_by_key(&name, |loaded| loaded.allocator.map.name) {
            return Ok(vec![&maps[index]]);
        }
        let error = Diagnostic::new_error(Code::MapNotFound, format!("unknown network map `{name}`"));
        Err(error.with_suggestion(name, maps.iter().map(|loaded| loaded.allocator.map.name)).into())
    }

    /// Returns each selected map that defines the network `name`. Fails if there is none.
    fn select_maps_with_network(&self, name: &str, map_name: Option<&str>) -> Result<Vec<&'i LoadedMap<'a>>> {
        let maps = self.select_maps(map_name)?;
        let matches: Vec<_> =
            maps.iter().copied().filter(|loaded| loaded.allocator.map.has_network(name)).collect();
        if matches.is_empty() {
            let names = maps.iter().flat_map(|loaded| loaded.allocator.map.iter_network_names());
            let error = Diagnostic::new_error(Code::NetworkNotFound, format!("unknown network `{name}`"))
                .with_help("define it in a file in net_maps/ first")
                .with_suggestion(name, names);
            return Err(error.into());
        }
        Ok(matches)
    }

    /// Returns the address of `owner`, which must be a member of the network, as text.
    fn get_address(
        &self,
        loaded: &LoadedMap<'a>,
        network_index: usize,
        subnet_index: usize,
        owner: Owner<'a>,
    ) -> Result<Spanned<String>> {
        let to_text =
            |AddressAssignment { address, origin, .. }| Spanned { value: address.to_string(), origin };
        let network = &loaded.allocator.map.networks[network_index];
        if self.state.mode == AllocationMode::Placeholder {
            let is_ipv4 = network.subnets[subnet_index].cidr.value.addr().is_ipv4();
            let placeholder = if is_ipv4 { "0.0.0.0" } else { "::" };
            return Ok(Spanned { value: placeholder.to_owned(), origin: network.origin });
        }
        let subnet = loaded.allocator.get_subnet_assignments(network_index, subnet_index)?;
        if let Some(record) = subnet.find_by_owner(owner)? {
            return Ok(to_text(record.assignment));
        }
        if self.state.mode != AllocationMode::RequireLocked
            && let Some(assignment) =
                self.get_allocation(loaded)?.find_assignment(network_index, subnet_index, owner)
        {
            self.record_preview(loaded);
            return Ok(to_text(assignment));
        }
        Err(validation::create_unlocked_address_error(network.name, network.origin).into())
    }

    /// Records that a result contains an unlocked address of `loaded`, for the preview warning.
    fn record_preview(&self, loaded: &LoadedMap) {
        if self.state.mode == AllocationMode::Preview {
            loaded.was_previewed.store(true, Ordering::Relaxed);
        }
    }
}
