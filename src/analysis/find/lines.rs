//! Finds the source lines that set a key, refer to a key or contain an address. Resolves no values.

use std::net::IpAddr;

use foldhash::HashSet;
use indexmap::IndexSet;

use super::SearchResults;
use crate::analysis::format::{format_inline, format_location, mask_expression};
use crate::diagnostic::{Diagnostic, Diagnostics, Origin, Severity};
use crate::engine::loader::Entity;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{self, Assignment, PathSegment, ReferencePath, visit_assignments};
use crate::engine::syntax::{self, Expr, Interpolation, Section};
use crate::inventory::{LoadedInventory, NodeId};
use crate::network::parameter_address::extract_addresses;
use crate::secrets::Secrets;
use crate::value::key_path::Wildcard;
use crate::value::{Value, python};

/// The search criterion for a line. A key may contain `*`, and starts with `exports` for an export.
#[derive(Clone, Copy)]
pub enum LineUsage<'k> {
    Sets(&'k str),
    Refers(&'k str),
    Writes(IpAddr),
}

/// A [`LineUsage`] with its key parsed.
struct LineMatcher<'m> {
    usage: LineUsage<'m>,
    /// Each segment of the key, as text and as a pattern.
    segments: Vec<(&'m str, Wildcard)>,
    syntax: &'m SyntaxSettings,
}

/// An assignment or class include that matches.
struct LineMatch<'a> {
    entity: &'a Entity<'a>,
    path: Vec<PathSegment<'a>>,
    expr: Expr<'a>,
    origin: Origin,
}

impl<'m> LineMatcher<'m> {
    fn new(usage: LineUsage<'m>, syntax: &'m SyntaxSettings) -> Self {
        let key = match usage {
            LineUsage::Sets(key) | LineUsage::Refers(key) => key,
            LineUsage::Writes(_) => "",
        };
        let segments =
            syntax::split_path(key, &syntax.delimiter).map(|segment| (segment, Wildcard::new(segment)));
        Self { usage, segments: segments.collect(), syntax }
    }

    fn collect_matches<'a>(&self, entity: &'a Entity<'a>, matches: &mut Vec<LineMatch<'a>>) {
        if matches!(self.usage, LineUsage::Refers(_)) {
            for include in entity.includes {
                if include.references.is_some_and(|name| self.has_matching_reference(name)) {
                    let expr = Expr::Const(Value::String(include.name.as_str()));
                    matches.push(LineMatch {
                        entity,
                        path: vec![PathSegment::Key("classes")],
                        expr,
                        origin: include.origin,
                    });
                }
            }
        }
        visit_assignments(entity, self.syntax, |assignment| {
            if self.matches_assignment(&assignment) {
                let path = build_full_path(&assignment);
                matches.push(LineMatch { entity, path, expr: assignment.expr, origin: assignment.origin });
            }
        });
    }

    fn matches_assignment(&self, assignment: &Assignment) -> bool {
        let contains_address = |text, expected| extract_addresses(text).any(|address| address == expected);
        match (self.usage, assignment.expr) {
            (LineUsage::Sets(_), _) => self.matches_assigned_path(assignment),
            (LineUsage::Refers(_), Expr::Interpolation(interpolation)) => {
                self.has_matching_reference(interpolation)
            }
            (LineUsage::Writes(address), Expr::Interpolation(interpolation)) => {
                contains_address(interpolation.source, address)
            }
            (LineUsage::Writes(address), Expr::Const(Value::String(text))) => contains_address(text, address),
            (LineUsage::Refers(_) | LineUsage::Writes(_), _) => false,
        }
    }

    fn matches_assigned_path(&self, assignment: &Assignment) -> bool {
        let path_length = assignment.path.len() + usize::from(assignment.section == Section::Exports);
        if path_length != self.segments.len() {
            return false;
        }
        let mut segment_pairs = self.segments.iter().zip(build_full_path(assignment));
        segment_pairs.all(|((_, pattern), segment)| pattern.matches_name(&segment.to_string()))
    }

    fn has_matching_reference(&self, interpolation: &Interpolation) -> bool {
        visit::collect_reference_paths(interpolation, self.syntax)
            .iter()
            .any(|reference| self.matches_reference(reference))
    }

    /// A reference matches if it may refer to the key, to an ancestor or to a descendant.
    fn matches_reference(&self, reference: &ReferencePath) -> bool {
        let section = (reference.section == Section::Exports).then(|| Wildcard::new("exports"));
        let mut segment_pairs = section.iter().chain(&reference.path).zip(&self.segments);
        segment_pairs.all(|(segment, (name, pattern))| {
            segment.matches_name(name) || pattern.matches_name(&segment.to_string())
        })
    }
}

/// Returns the path of `assignment`, with the prefix `exports` for an export.
fn build_full_path<'a>(assignment: &Assignment<'_, 'a>) -> Vec<PathSegment<'a>> {
    let prefix = (assignment.section == Section::Exports).then_some(PathSegment::Key("exports"));
    [prefix.as_slice(), assignment.path].concat()
}

/// Searches the files of `nodes` and of their classes, or every file if `nodes` is `None`.
pub fn find_lines<'a>(
    inventory: &LoadedInventory<'a>,
    nodes: Option<&[NodeId]>,
    usage: LineUsage,
) -> SearchResults<'a> {
    let mut results = SearchResults::default();
    let entities = match nodes {
        Some(nodes) => inventory.list_used_entities(nodes),
        None => load_all_entities(inventory, &mut results.diagnostics),
    };
    let matcher = LineMatcher::new(usage, &inventory.settings.syntax);
    let mut matches = Vec::new();
    for entity in &entities {
        matcher.collect_matches(entity, &mut matches);
    }
    let secrets = Secrets::from_entities(inventory, || entities);
    for line_match in matches {
        add_line_match(inventory, &secrets, line_match, &mut results);
    }
    results
}

fn add_line_match<'a>(
    inventory: &LoadedInventory<'a>,
    secrets: &Secrets,
    LineMatch { entity, path, expr, origin }: LineMatch<'a>,
    results: &mut SearchResults<'a>,
) {
    let arena = inventory.workspace.get_arena();
    let has_secret_ancestor = path.iter().any(|segment| secrets.is_secret_key(&segment.to_string()));
    let masked_value = mask_expression(arena, secrets, expr, origin, has_secret_ancestor);
    let location = format_location(inventory.workspace, origin).unwrap_or_default();
    let key = visit::format_path(&path, &inventory.settings.syntax);
    let name = entity.name.as_str();
    let node_entity = inventory.find_node(name).and_then(|node| inventory.load_node_entity(node).ok());
    let is_node = node_entity.is_some_and(|node_entity| node_entity.id == entity.id);
    let fields = [
        ("position", Value::new_string(arena, &location)),
        (if is_node { "node" } else { "class" }, Value::String(name)),
        ("key", Value::new_string(arena, &key)),
        ("written", masked_value),
    ];
    let mut columns = vec![location, key, format_inline(masked_value.assume_masked())];
    // Generated nodes share source lines, so the location does not identify the node.
    if is_node {
        columns.push(name.to_owned());
    }
    results.add_match(&columns, Value::new_map(arena, fields));
}

/// Returns all classes, used or not, and then all nodes. Adds a warning for each file that fails to load.
fn load_all_entities<'a>(
    inventory: &LoadedInventory<'a>,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a Entity<'a>> {
    let jobs = inventory.settings.jobs;
    let nodes = inventory.list_nodes();
    let node_results = jobs.map_items(&nodes, |&node| inventory.load_node_entity(node));
    let mut environments: IndexSet<_> = nodes
        .iter()
        .filter_map(|&node| inventory.get_node_environment(node).ok())
        .map(python::format_value)
        .collect();
    environments.insert(inventory.settings.default_environment.as_str().into());

    let mut errors = Diagnostics::default();
    let mut seen_catalog_ids = HashSet::default();
    let mut class_results = Vec::new();
    for environment in &environments {
        if let Some(catalog) = errors.collect_errors(inventory.loader.get_class_catalog(environment))
            && seen_catalog_ids.insert(catalog.id)
        {
            let indexes: Vec<_> = (0..catalog.get_entries().len()).collect();
            class_results.extend(jobs.map_items(&indexes, |&index| catalog.load_entity(index)));
        }
    }
    let load_results = class_results.into_iter().chain(node_results);
    let entities = load_results.filter_map(|result| errors.collect_errors(result)).collect();
    diagnostics.extend(errors.into_iter().map(|error| Diagnostic { severity: Severity::Warning, ..error }));
    entities
}
