//! An index by name of the node files or the class files below one directory.
//!
//! A class is named by its path with dots for slashes, and `x/init.yml` is `x`. A node is named by
//! its file alone, or with `compose_node_name` by its path unless that starts with `_`.
//! In a templated model `x.yml.j2` is `x` too, and shadows an `x.yml` in the same directory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::entity::Entity;
use super::{CatalogId, scan};
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, NameIndex, Result};
use crate::encryption::sops::SopsDecryptor;
use crate::engine::settings::Settings;
use crate::template::TemplatedModel;
use crate::util::file_system::FileSystem;
use crate::value::workspace::Workspace;
use crate::value::{Key, yaml};

const TEMPLATE_SUFFIX: &str = ".j2";
/// Where salt-formula-reclass writes its nodes.
const GENERATED_DIRECTORY: &str = "_generated/";

/// What a catalog contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntityKind {
    Node,
    Class,
}

/// A node or class that exists. Its file may not have been read yet.
pub struct CatalogEntry<'a> {
    pub name: Key<'a>,
    /// Relative to the catalog's directory, with `/` as the separator.
    pub path: &'a str,
    entity: OnceLock<Result<&'a Entity<'a>>>,
}

impl<'a> CatalogEntry<'a> {
    /// Returns the path without its extension.
    pub fn get_stem(&self) -> &'a str {
        strip_extension(self.path).unwrap_or(self.path)
    }

    fn is_template(&self) -> bool {
        self.path.ends_with(TEMPLATE_SUFFIX)
    }
}

/// The nodes or the classes of one storage location. Files are loaded lazily.
pub struct Catalog<'a> {
    pub id: CatalogId,
    workspace: &'a Workspace,
    settings: &'a Settings,
    file_system: Arc<dyn FileSystem>,
    directory: PathBuf,
    kind: EntityKind,
    /// In name order.
    entries: Vec<CatalogEntry<'a>>,
    by_name: HashMap<Key<'a>, usize>,
    name_index: OnceLock<Arc<NameIndex>>,
    model: OnceLock<Result<TemplatedModel<'a>>>,
    decryptor: SopsDecryptor,
    /// The files below `directory` whose extension is not that of a node or class.
    skipped_paths: Vec<String>,
    link_targets: Vec<PathBuf>,
    /// Whether two names can refer to one file.
    pub has_links: bool,
    /// One warning for each loop of symbolic links.
    pub warnings: Diagnostics,
}

impl<'a> Catalog<'a> {
    /// Lists `directory`. An inventory requires a nodes directory; the classes directory is optional.
    pub fn open(
        workspace: &'a Workspace,
        settings: &'a Settings,
        file_system: Arc<dyn FileSystem>,
        directory: PathBuf,
        kind: EntityKind,
    ) -> Result<Self> {
        let listing =
            scan::list_files_recursively(workspace, settings.jobs, &*file_system, &directory, kind)?;
        if listing.is_none() && (kind == EntityKind::Node || settings.ignore_class_notfound) {
            let message =
                format!("the directory {} does not exist", workspace.shorten_path(&directory).display());
            return Err(Diagnostic::new_error(Code::NoInventory, message).into());
        }
        let scan::Listing { mut paths, has_links, link_targets, loop_links, .. } =
            listing.unwrap_or_default();
        let is_skipped = |path: &mut String| {
            strip_extension(path).is_none()
                || (path.ends_with(TEMPLATE_SUFFIX) && !settings.model.is_templated())
        };
        let skipped_paths = paths.extract_if(.., is_skipped).collect();
        let arena = workspace.get_arena();
        let create_entry = |path: &String| {
            let name = get_name_from_stem(strip_extension(path)?, kind, settings).replace('/', ".");
            Some(CatalogEntry {
                name: Key::new(arena, arena.alloc_str(&name)),
                path: arena.alloc_str(path),
                entity: OnceLock::new(),
            })
        };
        let mut entries: Vec<_> = paths.iter().filter_map(create_entry).collect();
        if settings.model.is_templated() {
            let templates: HashSet<_> =
                entries.iter().filter(|entry| entry.is_template()).map(CatalogEntry::get_stem).collect();
            entries.retain(|entry| entry.is_template() || !templates.contains(entry.get_stem()));
        }
        let warnings =
            loop_links.iter().map(|link| create_loop_warning(workspace.shorten_path(link))).collect();
        let link_targets = link_targets.into_iter().collect();
        let mut catalog = Self {
            id: CatalogId::allocate_id(),
            workspace,
            settings,
            file_system,
            directory,
            kind,
            entries,
            by_name: HashMap::default(),
            name_index: OnceLock::new(),
            model: OnceLock::new(),
            decryptor: SopsDecryptor::default(),
            skipped_paths,
            link_targets,
            has_links,
            warnings,
        };
        catalog.build_index()?;
        Ok(catalog)
    }

    /// Adds nodes that have no file. Each replaces a file of the same name in `_generated/`.
    pub fn add_generated(&mut self, nodes: &[&'a Entity<'a>]) -> Result<()> {
        let arena = self.workspace.get_arena();
        let create_entry = |entity: &&'a Entity<'a>| CatalogEntry {
            name: entity.name,
            path: arena.alloc_str(&format!("{GENERATED_DIRECTORY}{}.yml", entity.name.as_str())),
            entity: OnceLock::from(Ok(*entity)),
        };
        let mut errors = Diagnostics::default();
        for entity in nodes {
            let Some(index) = self.find_by_key(entity.name) else { continue };
            if !self.entries[index].path.starts_with(GENERATED_DIRECTORY) {
                let file = self.get_full_path(index);
                let file = self.workspace.shorten_path(&file).display();
                let name = entity.name.as_str();
                let message = format!("the node `{name}` is generated, and has the file {file} as well");
                errors.push(Diagnostic::new_error(Code::DuplicateName, message).with_origin(entity.origin));
            }
        }
        errors.into_result()?;
        let names: HashSet<_> = nodes.iter().map(|entity| entity.name).collect();
        self.entries.retain(|entry| !names.contains(&entry.name));
        self.entries.extend(nodes.iter().map(create_entry));
        self.build_index()
    }

    fn build_index(&mut self) -> Result<()> {
        self.entries.sort_unstable_by_key(|entry| (entry.name.as_str(), entry.path));
        self.by_name = self.entries.iter().enumerate().map(|(index, entry)| (entry.name, index)).collect();
        self.name_index.take();
        self.reject_duplicate_names()
    }

    fn reject_duplicate_names(&self) -> Result<()> {
        let errors =
            self.entries.array_windows().filter(|[first, second]| first.name == second.name).map(|pair| {
                let [first, second] = pair.each_ref().map(|entry| self.directory.join(entry.path));
                let [first, second] =
                    [&first, &second].map(|path| self.workspace.shorten_path(path).display());
                let kind = if self.kind == EntityKind::Node { "node" } else { "class" };
                let message =
                    format!("two files are the {kind} `{}`: {first} and {second}", pair[0].name.as_str());
                Diagnostic::new_error(Code::DuplicateName, message)
            });
        errors.collect::<Diagnostics>().check_errors()
    }

    /// Returns the entries in name order. Other methods take indices into this slice.
    pub fn get_entries(&self) -> &[CatalogEntry<'a>] {
        &self.entries
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Returns the names, for a search for similar ones.
    pub fn get_name_index(&self) -> &Arc<NameIndex> {
        self.name_index.get_or_init(|| Arc::new(NameIndex::new(self.iter_names())))
    }

    pub fn find_by_key(&self, name: Key<'a>) -> Option<usize> {
        self.by_name.get(&name).copied()
    }

    pub fn find_by_name(&self, name: &str) -> Option<usize> {
        self.entries.binary_search_by_key(&name, |entry| entry.name.as_str()).ok()
    }

    /// Returns the indices of the names that start with `prefix`.
    pub fn find_by_prefix(&self, prefix: &str) -> std::ops::Range<usize> {
        let start = self.entries.partition_point(|entry| entry.name.as_str() < prefix);
        let count = self.entries[start..].partition_point(|entry| entry.name.as_str().starts_with(prefix));
        start..start + count
    }

    pub fn get_full_path(&self, index: usize) -> PathBuf {
        self.directory.join(self.entries[index].path)
    }

    /// Returns the path of the file at `index`, with every symbolic link resolved.
    pub fn resolve_path(&self, index: usize) -> io::Result<PathBuf> {
        self.file_system.canonicalize_path(&self.get_full_path(index))
    }

    /// Returns the real paths of the directories that symbolic links add to the catalog.
    pub fn get_link_targets(&self) -> &[PathBuf] {
        &self.link_targets
    }

    /// Returns the full paths of the files that are neither nodes nor classes, sorted.
    pub fn list_skipped_files(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.skipped_paths.iter().map(|path| self.directory.join(path)).collect();
        paths.sort_unstable();
        paths
    }

    /// Reads `path` from the catalog's storage, which may be a git branch.
    pub fn read_bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.file_system.read_file(path)
    }

    /// Returns the entity at `index`. The first call reads its file, and the result is cached.
    pub fn load_entity(&self, index: usize) -> Result<&'a Entity<'a>> {
        self.entries[index].entity.get_or_init(|| self.read_entity(index)).clone()
    }

    fn read_entity(&self, index: usize) -> Result<&'a Entity<'a>> {
        let entry = &self.entries[index];
        let arena = self.workspace.get_arena();
        let file = self.workspace.read_file_from(&*self.file_system, &self.get_full_path(index))?;
        let is_init = self.kind == EntityKind::Class && entry.get_stem().ends_with("/init");
        let document = if entry.is_template() {
            let model = self.model.get_or_init(|| TemplatedModel::open(self.workspace, self.settings));
            model.as_result()?.load_document(&file)?
        } else {
            yaml::load_document(arena, &file)?
        };
        let mode = self.settings.review.get_decryption_mode();
        let (document, encryption) =
            self.decryptor.decrypt_document(self.workspace, &file, document, mode)?;
        let entity = Entity::new(arena, &self.settings.syntax, entry.name, is_init, &document, encryption)?;
        Ok(arena.alloc(entity))
    }
}

fn create_loop_warning(link: &Path) -> Diagnostic {
    Diagnostic::new_warning(
        Code::SymlinkLoop,
        format!("the symbolic link {} leads into a loop", link.display()),
    )
    .with_help("remove the link, or point it at a directory that does not contain it")
}

/// Returns `path` without its extensions, or `None` if it is not a YAML file or a template of one.
fn strip_extension(path: &str) -> Option<&str> {
    let path = path.trim_suffix(TEMPLATE_SUFFIX);
    path.strip_suffix(".yml")
        .or_else(|| path.strip_suffix(".yaml"))
        .filter(|stem| !stem.is_empty() && !stem.ends_with('/'))
}

/// Returns the part of `stem` that determines the name.
fn get_name_from_stem<'s>(stem: &'s str, kind: EntityKind, settings: &Settings) -> &'s str {
    match kind {
        EntityKind::Class => stem.trim_suffix("/init"),
        EntityKind::Node if settings.compose_node_name && !stem.starts_with('_') => stem,
        EntityKind::Node => stem.rsplit('/').next().unwrap_or(stem),
    }
}
