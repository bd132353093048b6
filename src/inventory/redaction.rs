//! Connects an inventory to [`crate::secrets`].

use std::sync::Arc;

use bumpalo::Bump;
use foldhash::HashSet;

use super::{LoadedInventory, NodeId};
use crate::diagnostic::{DiagnosticReport, Origin};
use crate::engine::loader::Entity;
use crate::engine::merge::SlotId;
use crate::engine::settings::Settings;
use crate::engine::syntax::Section;
use crate::secrets::{EntityProvider, SecretRedactor, SecretTracker};
use crate::util::sync::lock_mutex;
use crate::value::workspace::Workspace;
use crate::value::{Key, LocatedValue, python};

/// A node's environment and the names in its `classes`.
type IncludeList<'a> = (String, Vec<Key<'a>>);

impl<'a> LoadedInventory<'a> {
    /// Returns the files of `nodes` and of their classes, each once. Omits files that fail to load.
    pub fn list_used_entities(&self, nodes: &[NodeId]) -> Vec<&'a Entity<'a>> {
        // Each thread removes its own duplicates first, which keeps the lists short.
        let create_state = || (HashSet::default(), HashSet::default());
        let entity_lists =
            self.settings.jobs.map_items_with_state(nodes, create_state, |(seen_ids, seen_lists), &node| {
                let mut entities = self.list_lineage_entities(node, seen_lists).unwrap_or_default();
                entities.retain(|entity| seen_ids.insert(entity.id));
                entities.shrink_to_fit();
                entities
            });
        let mut seen_ids = HashSet::default();
        entity_lists.into_iter().flatten().filter(|entity| seen_ids.insert(entity.id)).collect()
    }

    /// Returns the files of `node`. Omits its classes if an earlier node in `seen_lists` had the same.
    fn list_lineage_entities(
        &self,
        node: NodeId,
        seen_lists: &mut HashSet<IncludeList<'a>>,
    ) -> Option<Vec<&'a Entity<'a>>> {
        let entity = self.load_node_entity(node).ok()?;
        let environment = python::format_value(self.get_node_environment(node).ok()?).into_owned();
        let include_list = (environment, entity.includes.iter().map(|include| include.name).collect());
        if seen_lists.contains(&include_list) {
            return Some(vec![entity]);
        }
        let Ok(lineage) = self.build_lineage(node) else {
            return Some(self.list_loadable_entities(entity, &include_list.0));
        };
        let mut includes = lineage.iter_entities().flat_map(|entity| entity.includes);
        if self.settings.class_mappings.is_empty() && includes.all(|include| include.references.is_none()) {
            seen_lists.insert(include_list);
        }
        Some(lineage.iter_entities().collect())
    }

    /// Returns `node` and the classes that it includes by a literal name, for a lineage that has errors.
    fn list_loadable_entities(&self, node: &'a Entity<'a>, environment: &str) -> Vec<&'a Entity<'a>> {
        let mut entities = vec![node];
        let Ok(catalog) = self.loader.get_class_catalog(environment) else { return entities };
        let mut seen_indexes = HashSet::default();
        let mut pending_includes = node.includes.to_vec();
        while let Some(include) = pending_includes.pop() {
            if let Some(index) = catalog.find_by_key(include.name)
                && seen_indexes.insert(index)
                && let Ok(class) = catalog.load_entity(index)
            {
                pending_includes.extend(class.includes);
                entities.push(class);
            }
        }
        entities
    }

    pub(super) fn get_secret_tracker(&self) -> Arc<SecretTracker> {
        Arc::clone(&lock_mutex(&self.secret_tracker))
    }

    /// Returns the result of `inspect_item` for the value at `path`, or `None` if that does not resolve.
    fn inspect_value<R>(
        &self,
        node: NodeId,
        root: SlotId,
        path: &[&str],
        inspect_item: impl FnOnce(LocatedValue) -> R,
    ) -> Option<R> {
        let arena = &Bump::new();
        let path: Vec<_> = path.iter().map(|key| Key::new(arena, key)).collect();
        let lineage = self.build_lineage(node).ok()?;
        let result = self.inspect_node(arena, node, &lineage, |resolver| {
            resolver.resolve_path(root, &path).ok()?.map(inspect_item)
        });
        result.ok()?
    }

    /// Returns the redactor that masks this inventory's secrets in `report`.
    pub fn create_redactor(&self, report: &DiagnosticReport) -> SecretRedactor {
        let mut redactor = SecretRedactor::from_settings(&self.settings.review);
        redactor.add_report_secrets(self, report);
        redactor
    }
}

impl<'a> EntityProvider<'a> for LoadedInventory<'a> {
    fn get_workspace(&self) -> &'a Workspace {
        self.workspace
    }

    fn get_settings(&self) -> &'a Settings {
        self.settings
    }

    fn list_all_entities(&self) -> Vec<&'a Entity<'a>> {
        self.list_used_entities(&self.list_nodes())
    }

    fn list_node_entities(&self, node_names: &[&str]) -> Vec<&'a Entity<'a>> {
        let nodes: Vec<_> = node_names.iter().filter_map(|name| self.find_node(name)).collect();
        self.list_used_entities(&nodes)
    }

    fn track_secrets(&self, origins: &HashSet<Origin>) {
        if Arc::make_mut(&mut lock_mutex(&self.secret_tracker)).add_origins(origins) {
            // The cached values lack the flags.
            self.resolved_classes.clear();
            self.export_tables.clear();
        }
    }

    fn resolve_origin(&self, node_name: &str, section: Section, key: &str) -> Origin {
        let root = if section == Section::Exports { SlotId::EXPORTS } else { SlotId::PARAMETERS };
        let origin = self
            .find_node(node_name)
            .and_then(|node| self.inspect_value(node, root, &[key], |item| item.origin));
        origin.unwrap_or(Origin::BUILT_IN)
    }

    fn list_generator_secrets(&self) -> Vec<Origin> {
        let mut origins = Vec::new();
        if let Some(node) = self.find_generator_node() {
            self.inspect_value(node, SlotId::PARAMETERS, &["reclass", "storage"], |item| {
                collect_flagged_origins(item, &mut origins)
            });
        }
        origins
    }
}

fn collect_flagged_origins(item: LocatedValue, origins: &mut Vec<Origin>) {
    origins.extend(item.origin.is_secret().then_some(item.origin));
    let entries =
        item.value.as_entries().iter().map(|entry| LocatedValue { value: entry.value, origin: entry.origin });
    for member in entries.chain(item.value.as_items().iter().copied()) {
        collect_flagged_origins(member, origins);
    }
}
