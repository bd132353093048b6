//! Collects every file that can name a class or a key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use crate::diagnostic::SourceFile;
use crate::engine::loader::Catalog;
use crate::engine::settings;
use crate::inventory::LoadedInventory;
use crate::network::MAPS_DIRECTORY_NAME;
use crate::value::python;

const MODEL_TEMPLATE_SUFFIXES: [&str; 2] = [".yml.j2", ".yaml.j2"];

/// Determines how the text of a file is searched.
pub enum DocumentRole<'a> {
    /// A node or class in YAML.
    Entity(EntityScope<'a>),
    /// A node or class that is expanded from a template.
    ModelTemplate,
    /// A file in a template directory.
    Template,
    NetworkMap,
    Settings,
}

/// What the includes of a node or class are resolved against.
pub struct EntityScope<'a> {
    pub name: &'a str,
    pub is_class: bool,
    pub is_init: bool,
    /// `None` if the classes of the node's environment cannot be listed.
    pub classes: Option<Arc<Catalog<'a>>>,
}

/// One file, under one of its paths.
pub struct SourceDocument<'a> {
    pub path: PathBuf,
    /// `path` with every symbolic link resolved.
    pub real_path: PathBuf,
    pub file: Arc<SourceFile>,
    pub role: DocumentRole<'a>,
    /// A noun phrase that completes "cannot edit". `None` if the file may be edited.
    pub read_only_reason: Option<&'static str>,
}

/// The files of an inventory, including the classes that no node uses.
pub struct InventorySources<'a> {
    pub documents: Vec<SourceDocument<'a>>,
    /// One for each distinct storage location of classes.
    pub class_catalogs: Vec<Arc<Catalog<'a>>>,
    /// The real paths of the directories whose files may be changed.
    writable_directories: Vec<PathBuf>,
}

impl<'a> InventorySources<'a> {
    pub fn collect_sources(inventory: &LoadedInventory<'a>) -> Self {
        let settings = inventory.settings;
        let file_system = inventory.workspace.get_file_system();
        let directories = [settings.root.clone(), settings.base.clone()]
            .into_iter()
            .chain([settings.get_nodes_directory(), settings.get_classes_directory()]);
        let mut sources = Self {
            documents: Vec::new(),
            class_catalogs: list_class_catalogs(inventory),
            writable_directories: directories.flat_map(|path| file_system.canonicalize_path(&path)).collect(),
        };
        for catalog in sources.class_catalogs.clone() {
            sources.add_catalog(inventory, &catalog, true, |_| Some(catalog.clone()));
        }
        let nodes = inventory.list_nodes();
        sources.add_catalog(inventory, &inventory.loader.nodes, false, |index| {
            let environment = inventory.get_node_environment(nodes[index]).ok()?;
            inventory.loader.get_class_catalog(&python::format_value(environment)).ok()
        });
        for path in list_files(inventory, &settings.base.join(MAPS_DIRECTORY_NAME), false) {
            if path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml") {
                sources.add_file(inventory, path, DocumentRole::NetworkMap);
            }
        }
        for directory in settings.iter_template_directories() {
            for path in list_files(inventory, &directory, true) {
                sources.add_file(inventory, path, DocumentRole::Template);
            }
        }
        sources.add_file(inventory, settings.root.join(settings::FILE_NAME), DocumentRole::Settings);
        sources
    }

    /// Returns whether `real_path` belongs to this inventory. Other inventories may share a file outside it.
    pub fn is_writable(&self, real_path: &Path) -> bool {
        self.writable_directories.iter().any(|directory| real_path.starts_with(directory))
    }

    fn add_catalog(
        &mut self,
        inventory: &LoadedInventory<'a>,
        catalog: &Catalog<'a>,
        is_class: bool,
        get_classes: impl Fn(usize) -> Option<Arc<Catalog<'a>>>,
    ) {
        let workspace = inventory.workspace;
        let indices: Vec<_> = (0..catalog.get_entries().len()).collect();
        let entities = inventory.settings.jobs.map_items(&indices, |&index| catalog.load_entity(index).ok());
        for (index, (entry, entity)) in catalog.get_entries().iter().zip(entities).enumerate() {
            let path = catalog.get_full_path(index);
            let display_path = workspace.shorten_path(&path).to_string_lossy().into_owned();
            // Secrets are masked by their origins, which are in the file that the entity was loaded from.
            let position = entity.and_then(|entity| workspace.get_source_map().get_position(entity.origin));
            let file = match position.filter(|position| position.file.path == display_path) {
                Some(position) => position.file,
                None => {
                    // A generated node has no file.
                    let Ok(bytes) = catalog.read_bytes(&path) else { continue };
                    let text = String::from_utf8_lossy(&bytes).trim_prefix('\u{feff}').to_owned();
                    workspace.get_source_map().add_file(display_path, text)
                }
            };
            let role = if is_model_template(&path) {
                DocumentRole::ModelTemplate
            } else {
                let is_init = is_class && entry.get_stem().ends_with("/init");
                let classes = get_classes(index);
                DocumentRole::Entity(EntityScope { name: entry.name.as_str(), is_class, is_init, classes })
            };
            let read_only_reason = match entity {
                Some(entity) if entity.is_encrypted => {
                    Some("a SOPS file, whose MAC covers its keys and values")
                }
                None => Some("a file that fails to load"),
                Some(_) => None,
            };
            self.add_document(inventory, path, file, role, read_only_reason);
        }
        // Without `--pdf` or `--vars` these are not expanded, but they would keep the old name.
        for path in catalog.list_skipped_files().into_iter().filter(|path| is_model_template(path)) {
            self.add_file(inventory, path, DocumentRole::ModelTemplate);
        }
    }

    /// Adds the file at `path`, unless it is absent or is not text.
    fn add_file(&mut self, inventory: &LoadedInventory, path: PathBuf, role: DocumentRole<'a>) {
        if let Ok(file) = inventory.workspace.read_file(&path) {
            self.add_document(inventory, path, file, role, None);
        }
    }

    fn add_document(
        &mut self,
        inventory: &LoadedInventory,
        path: PathBuf,
        file: Arc<SourceFile>,
        role: DocumentRole<'a>,
        read_only_reason: Option<&'static str>,
    ) {
        let real_path = inventory.workspace.get_file_system().canonicalize_path(&path).ok();
        let read_only_reason = match (&role, &real_path) {
            (DocumentRole::ModelTemplate, _) => Some("a template that expands to a node or class"),
            (_, Some(real_path)) if self.is_writable(real_path) => read_only_reason,
            _ => Some("a file outside the inventory's directory"),
        };
        let real_path = real_path.unwrap_or_else(|| path.clone());
        self.documents.push(SourceDocument { path, real_path, file, role, read_only_reason });
    }
}

fn is_model_template(path: &Path) -> bool {
    MODEL_TEMPLATE_SUFFIXES.iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
}

fn list_class_catalogs<'a>(inventory: &LoadedInventory<'a>) -> Vec<Arc<Catalog<'a>>> {
    let nodes = inventory.list_nodes();
    let node_environments = nodes.iter().flat_map(|&node| inventory.get_node_environment(node));
    let mut environments: IndexSet<_> = node_environments.map(python::format_value).collect();
    environments.insert(inventory.settings.default_environment.as_str().into());
    let mut catalogs: Vec<Arc<Catalog>> = Vec::new();
    for catalog in environments.iter().flat_map(|environment| inventory.loader.get_class_catalog(environment))
    {
        if catalogs.iter().all(|listed| listed.id != catalog.id) {
            catalogs.push(catalog);
        }
    }
    catalogs
}

/// Returns the sorted files in `directory` that are not hidden. Links to directories are not followed.
fn list_files(inventory: &LoadedInventory, directory: &Path, is_recursive: bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let entries = inventory.workspace.get_file_system().list_directory(directory).unwrap_or_default();
    for entry in entries.iter().filter(|entry| !entry.name.as_encoded_bytes().starts_with(b".")) {
        let path = directory.join(&entry.name);
        if !entry.is_directory {
            paths.push(path);
        } else if is_recursive && !entry.is_symlink {
            paths.extend(list_files(inventory, &path, true));
        }
    }
    paths.sort();
    paths
}
