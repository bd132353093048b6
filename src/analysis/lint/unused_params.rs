//! The `unused-param` lint: a key below `_param` that no reference and no template uses.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::filter::{Lint, LintFilter};
use super::usage::FileUsage;
use crate::diagnostic::{Diagnostics, NameIndex, Origin, SourceFile};
use crate::engine::loader::{Entity, EntityId};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{Assignment, PathSegment, collect_reference_paths, visit_assignments};
use crate::engine::syntax::{Expr, Interpolation, Section};
use crate::inventory::{LoadedInventory, NodeId};
use crate::value::key_path::Wildcard;
use crate::value::reserved_keys::{FILES, PARAM};

/// The names below `_param` that are referenced.
#[derive(Default)]
struct ParamReferences {
    names: HashSet<String>,
    /// Patterns for names that contain nested references, by the source text of the reference.
    patterns: HashMap<String, Wildcard>,
}

impl ParamReferences {
    fn add_references(&mut self, interpolation: &Interpolation, syntax: &SyntaxSettings) {
        for reference in collect_reference_paths(interpolation, syntax) {
            if reference.section != Section::Parameters || !reference.overlaps_path([PARAM]) {
                continue;
            }
            // A reference to `_param` itself uses every name.
            let pattern = reference.path.into_iter().nth(1).unwrap_or_else(|| Wildcard::new("*"));
            if let Some(name) = pattern.as_literal() {
                self.names.insert(name.to_owned());
            } else {
                self.patterns.insert(reference.source.to_owned(), pattern);
            }
        }
    }

    fn contains_name(&self, name: &str) -> bool {
        self.names.contains(name) || self.patterns.values().any(|pattern| pattern.matches_name(name))
    }
}

/// Any word in one of `templates` counts as a use.
pub fn lint_unused_params(
    filter: &LintFilter,
    usage: &FileUsage,
    templates: &[Arc<SourceFile>],
    failed_nodes: &HashSet<NodeId>,
) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    if !usage.is_complete || !filter.is_enabled(Lint::UnusedParam) {
        return warnings;
    }
    let Some(ids_with_unknown_uses) = find_entities_with_unknown_uses(filter.inventory, usage, failed_nodes)
    else {
        return warnings;
    };
    let syntax = &filter.inventory.settings.syntax;
    let unused_class_ids: HashSet<_> =
        usage.unused_classes.iter().flat_map(|(_, load_result)| load_result).map(|class| class.id).collect();
    let mut references = ParamReferences::default();
    let mut definitions = IndexMap::<&str, Vec<Origin>>::new();
    let mut possibly_used_names = HashSet::default();
    for entity in usage.files.iter().chain(&usage.generated) {
        for class_name in entity.includes.iter().filter_map(|include| include.references) {
            references.add_references(class_name, syntax);
        }
        visit_assignments(entity, syntax, |Assignment { section, path, expr, origin, .. }| {
            if let Expr::Interpolation(interpolation) = expr {
                references.add_references(interpolation, syntax);
            }
            if let (Section::Parameters, [PathSegment::Key(PARAM), PathSegment::Key(name)]) = (section, path)
                && !unused_class_ids.contains(&entity.id)
            {
                definitions.entry(name).or_default().push(origin);
                if ids_with_unknown_uses.contains(&entity.id) {
                    possibly_used_names.insert(*name);
                }
            }
        });
    }
    let is_word_boundary = |character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-');
    possibly_used_names.extend(templates.iter().flat_map(|template| template.text.split(is_word_boundary)));
    possibly_used_names.extend(list_per_params(filter.inventory));

    let referenced_names = NameIndex::new(references.names.iter().map(String::as_str));
    for (name, origins) in definitions {
        if references.contains_name(name) || possibly_used_names.contains(name) {
            continue;
        }
        let origin =
            origins.into_iter().find(|origin| filter.should_report(Lint::UnusedParam, name, *origin));
        let Some(origin) = origin else { continue };
        let message = format!("nothing refers to `{PARAM}{}{name}`", syntax.delimiter);
        let similar_names = referenced_names.find_single_edits(name);
        warnings.push(
            Lint::UnusedParam
                .create_warning(message)
                .with_origin(origin)
                .with_suggestion(name, similar_names),
        );
    }
    warnings
}

/// Returns the names below `_param` that the `per` of a network uses.
fn list_per_params<'a>(inventory: &LoadedInventory<'a>) -> Vec<&'a str> {
    let maps = inventory.get_address_manager().iter_network_maps().into_iter().flatten();
    let paths = maps.flat_map(|map| &map.templates).filter_map(|template| template.prototype.per);
    let get_param_name = |path: &'a str| {
        let mut segments = path.split(&*inventory.settings.syntax.delimiter);
        segments.next().filter(|root| *root == PARAM).and(segments.next())
    };
    paths.filter_map(|path| get_param_name(path.value)).collect()
}

/// Returns the entities whose keys may have undetected uses: those of each node that skipped a class
/// or is in `failed_nodes`. Returns `None` if that applies to every entity.
fn find_entities_with_unknown_uses(
    inventory: &LoadedInventory,
    usage: &FileUsage,
    failed_nodes: &HashSet<NodeId>,
) -> Option<HashSet<EntityId>> {
    let mut entity_ids = HashSet::default();
    for group in &usage.groups {
        let mut nodes = group.nodes.clone();
        nodes.retain(|node| group.has_skipped_class || failed_nodes.contains(node));
        if nodes.is_empty() {
            continue;
        }
        let mut entities = group.classes.clone();
        entities.extend(nodes.iter().flat_map(|node| inventory.load_node_entity(*node)));
        // The templates of a failed node may not have been loaded, and can read the parameters of any node.
        if nodes.iter().any(|node| failed_nodes.contains(node))
            && entities.iter().any(|entity| declares_files(entity))
        {
            return None;
        }
        entity_ids.extend(entities.iter().map(|entity| entity.id));
    }
    Some(entity_ids)
}

fn declares_files(entity: &Entity) -> bool {
    let Some(parameters) = entity.document.get_member("parameters") else { return false };
    // The key may have an override or constant prefix.
    parameters.as_entries().iter().any(|entry| entry.key.as_str().ends_with(FILES))
}
