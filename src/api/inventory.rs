//! The public entry point: each method is one request to the inventory cache.

use std::cell::RefCell;
use std::path::{self, Path};
use std::sync::Mutex;
use std::{fmt, mem};

use bumpalo::Bump;
use thread_local::ThreadLocal;

use super::convert::{self, ValueConverter};
use super::{Error, Node, Options, Value};
use crate::adapters::salt;
use crate::diagnostic::{self, Diagnostics};
use crate::inventory::cache::{CachedInventory, FileDependencies, Response};
use crate::inventory::{LoadedInventory, RenderRequest, document};
use crate::util::sync::lock_mutex;
use crate::value::encode::OutputValue;

/// The converter that requests share is cleared once it retains this much.
const MAX_CONVERTER_BYTES: usize = 4 << 20;

/// An inventory that stays in memory, and is reloaded when its files change.
///
/// Every result reflects the files as they are during the call. No method writes to the inventory.
/// Threads may share an `Inventory`; their calls run one at a time.
///
/// ```
/// use reclassify::{Inventory, Options};
///
/// let options = Options::new()
///     .with_file("classes/web.yml", "applications: [nginx]")
///     .with_file("nodes/web1.yml", "classes: [web]")
///     .with_file("nodes/web2.yml", "classes: [web]");
/// let inventory = Inventory::open("example", options)?;
///
/// assert_eq!(inventory.list_node_names()?, ["web1", "web2"]);
/// for node in inventory.render_all_nodes()? {
///     assert_eq!(node.list_applications(), ["nginx"]);
/// }
/// # Ok::<(), reclassify::Error>(())
/// ```
pub struct Inventory {
    cache: CachedInventory,
    converter: Mutex<ValueConverter>,
    warnings: Mutex<Vec<String>>,
}

impl Inventory {
    /// Opens the inventory in the directory `root`: loads its settings and lists its files.
    pub fn open(root: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let inventory = Self::new(root, options);
        inventory.list_node_names()?;
        Ok(inventory)
    }

    /// Like [`Inventory::open`], but reads nothing until the first call, which reports any error.
    pub fn new(root: impl AsRef<Path>, options: Options) -> Self {
        // Joining makes an empty `root` the working directory.
        let root = Path::new(".").join(root);
        let root = path::absolute(&root).unwrap_or(root);
        Self {
            cache: CachedInventory::new(options.into_cache_config(root)),
            converter: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// Returns the names of all nodes, sorted.
    pub fn list_node_names(&self) -> Result<Vec<String>, Error> {
        self.handle_request(|inventory, _| {
            let names = inventory.loader.nodes.iter_names().map(str::to_owned).collect();
            Ok(Response { value: names, warnings: Diagnostics::default(), files: FileDependencies::none() })
        })
    }

    /// Renders the node `name`, and reads only the files that it needs.
    pub fn render_node(&self, name: &str) -> Result<Node, Error> {
        let document = self.handle_request(|inventory, arena| {
            let node = inventory.render_node(arena, inventory.require_node(name)?)?;
            let value = self.convert_value(node.to_value(arena).reveal_secrets());
            let files = FileDependencies::from_node(inventory, &node)?;
            Ok(Response { value, warnings: node.warnings, files })
        })?;
        Ok(Node { name: name.to_owned(), document })
    }

    /// Renders all nodes in parallel, sorted by name. The error covers every node that fails.
    pub fn render_all_nodes(&self) -> Result<Vec<Node>, Error> {
        let document = self.render_inventory()?;
        let entries = document.get_member(document::NODES_KEY).and_then(Value::as_map).unwrap_or_default();
        let create_node = |(name, document): &(Value, Value)| Node {
            name: name.as_str().expect("a node name is a string").to_owned(),
            document: document.clone(),
        };
        Ok(entries.iter().map(create_node).collect())
    }

    /// Renders the document that `reclassify inventory` prints: `nodes`, `classes` and `applications`.
    pub fn render_inventory(&self) -> Result<Value, Error> {
        self.handle_request(|inventory, _| {
            let converters = ThreadLocal::<RefCell<ValueConverter>>::new();
            let (value, warnings) = document::build_inventory(inventory, |value| {
                converters.get_or_default().borrow_mut().convert_value(value.reveal_secrets())
            })?;
            Ok(Response { value, warnings, files: FileDependencies::all() })
        })
    }

    /// Renders the Salt pillar of the node `name`.
    ///
    /// `environment` replaces the node's environment. `earlier_pillar` is a dict that merges below the
    /// node's classes; references in it are not resolved.
    pub fn render_pillar(
        &self,
        name: &str,
        environment: Option<&str>,
        earlier_pillar: Option<&Value>,
    ) -> Result<Value, Error> {
        self.handle_request(|inventory, arena| {
            let request = create_render_request(inventory, name, environment, earlier_pillar)?;
            let node = inventory.render_node(arena, request)?;
            let value = self.convert_value(salt::build_pillar(inventory, arena, &node)?.reveal_secrets());
            let files = FileDependencies::from_node(inventory, &node)?;
            Ok(Response { value, warnings: node.warnings, files })
        })
    }

    /// Returns Salt's top data for the node `name`: `{environment: applications}`.
    ///
    /// `environment` replaces the node's environment.
    pub fn render_node_top(&self, name: &str, environment: Option<&str>) -> Result<Value, Error> {
        self.handle_request(|inventory, arena| {
            let request = create_render_request(inventory, name, environment, None)?;
            let lineage = inventory.build_lineage(request)?;
            let top = salt::build_node_top(inventory, arena, request, &lineage)?;
            let environment = top.as_entries()[0].key.to_value();
            let files = FileDependencies::from_lineage(inventory, request.node, environment, &lineage)?;
            Ok(Response {
                value: self.convert_value(top.reveal_secrets()),
                warnings: lineage.warnings,
                files,
            })
        })
    }

    /// Returns Salt's top data for all nodes: `{environment: {node: applications}}`.
    pub fn render_top(&self) -> Result<Value, Error> {
        self.handle_request(|inventory, arena| {
            let value = ValueConverter::default()
                .convert_value(salt::build_inventory_top(inventory, arena)?.reveal_secrets());
            Ok(Response { value, warnings: Diagnostics::default(), files: FileDependencies::all() })
        })
    }

    /// Removes and returns the masked warning text of earlier calls, one string for each call that had any.
    ///
    /// Each warning is reported once, and again after the inventory changes.
    pub fn take_warnings(&self) -> Vec<String> {
        mem::take(&mut lock_mutex(&self.warnings))
    }

    fn handle_request<T>(
        &self,
        build_response: impl Fn(&LoadedInventory, &Bump) -> diagnostic::Result<Response<T>>,
    ) -> Result<T, Error> {
        let (value, warnings) = self.cache.handle_request(build_response).map_err(Error::from_failure)?;
        lock_mutex(&self.warnings).extend(warnings);
        Ok(value)
    }

    fn convert_value(&self, value: OutputValue) -> Value {
        let mut converter = lock_mutex(&self.converter);
        let converted = converter.convert_value(value);
        if converter.get_cached_bytes() > MAX_CONVERTER_BYTES {
            *converter = ValueConverter::default();
        }
        converted
    }
}

impl fmt::Debug for Inventory {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Inventory").finish_non_exhaustive()
    }
}

fn create_render_request<'a>(
    inventory: &LoadedInventory<'a>,
    name: &str,
    environment: Option<&str>,
    earlier_pillar: Option<&Value>,
) -> diagnostic::Result<RenderRequest<'a>> {
    let arena = inventory.workspace.get_arena();
    Ok(RenderRequest {
        node: inventory.require_node(name)?,
        environment: environment.map(|name| &*arena.alloc_str(name)),
        earlier_pillar: convert::to_arena_value(arena, earlier_pillar.unwrap_or(&Value::Null))?,
    })
}
