//! Traverses a node's includes depth first.
//!
//! A reference in a class name resolves against the same file's earlier includes, or else against
//! `_reclass_` and the node's completed includes. In the Kapitan dialect it resolves against all
//! classes merged so far.

use smallvec::SmallVec;

use super::{IncludeOutcome, IncludeStep, Lineage};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, create_limit_error};
use crate::engine::loader::{Catalog, CatalogEntry, Entity, Include};
use crate::engine::settings::storage::StorageLocation;
use crate::engine::settings::{Dialect, Settings};
use crate::engine::syntax::Interpolation;
use crate::util::limits;
use crate::value::Key;
use crate::value::workspace::Workspace;

/// The parameters that a reference in a class name may use.
#[derive(Clone, Copy)]
pub struct ClassNameScope<'s, 'a> {
    pub classes: &'s [&'a Entity<'a>],
    /// The number of `classes` that merge before the automatic parameters. `None` omits those parameters.
    pub automatic_after: Option<usize>,
    /// Whether a reference to a missing key may use its `::` default.
    pub use_defaults: bool,
}

/// Expands the references in a class name, which requires merging and resolving `scope`.
pub trait ClassNameExpander<'a> {
    fn expand_class_name(&self, name: &'a Interpolation<'a>, scope: ClassNameScope<'_, 'a>)
    -> Option<String>;
}

/// Builds the lineage of `node`, whose catalog entry is `entry`. Reports every include that fails.
pub fn build_lineage<'a>(
    workspace: &'a Workspace,
    settings: &Settings,
    catalog: &Catalog<'a>,
    expander: &dyn ClassNameExpander<'a>,
    entry: &CatalogEntry<'a>,
    node: &'a Entity<'a>,
) -> Result<Lineage<'a>> {
    let mut builder = LineageBuilder {
        workspace,
        settings,
        catalog,
        expander,
        lineage: Lineage {
            node,
            classes: Vec::new(),
            mapped_class_count: 0,
            listed_classes: Default::default(),
            steps: Vec::new(),
            warnings: catalog.warnings.clone(),
        },
        states: vec![VisitState::Unvisited; catalog.get_entries().len()],
        include_stack: Vec::new(),
        is_mapping: true,
        errors: Diagnostics::default(),
    };
    let mapped = builder.collect_mapped_includes(entry);
    builder.visit_includes(&mapped);
    builder.lineage.mapped_class_count = builder.lineage.classes.len();
    builder.is_mapping = false;
    builder.visit_includes(node.includes);
    builder.errors.into_result()?;
    Ok(builder.lineage)
}

#[derive(Clone, Copy, PartialEq)]
enum VisitState {
    Unvisited,
    Visiting,
    Visited,
}

/// A class whose includes are being visited.
struct IncludeFrame {
    class: usize,
    include_origin: Origin,
    /// The index in the merge order of the first class that it includes.
    first_class_index: usize,
}

struct LineageBuilder<'w, 'a> {
    workspace: &'a Workspace,
    settings: &'w Settings,
    catalog: &'w Catalog<'a>,
    expander: &'w dyn ClassNameExpander<'a>,
    lineage: Lineage<'a>,
    states: Vec<VisitState>,
    include_stack: Vec<IncludeFrame>,
    /// Whether the current includes come from `class_mappings`.
    is_mapping: bool,
    errors: Diagnostics,
}

/// The catalog indices that a class name matches.
enum ClassLookup<'a> {
    Class(usize),
    /// `db.*`
    Wildcard(std::ops::Range<usize>),
    NotFound(&'a str),
}

impl<'a> LineageBuilder<'_, 'a> {
    fn collect_mapped_includes(&mut self, node: &CatalogEntry<'a>) -> Vec<Include<'a>> {
        let settings = self.settings;
        let is_in_git = matches!(settings.storage.nodes, Some(StorageLocation::Git { .. }));
        let subject = match (settings.class_mappings_match_path, node.get_stem()) {
            (false, _) => node.name.as_str().to_owned(),
            (true, stem) if stem.contains('/') || settings.compose_node_name || is_in_git => stem.to_owned(),
            (true, stem) => format!("./{stem}"),
        };
        let arena = self.workspace.get_arena();
        let mut includes = Vec::new();
        for mapping in &settings.class_mappings {
            for name in mapping.get_classes_for(&subject) {
                let include = Include::new(arena, &settings.syntax, arena.alloc_str(&name), mapping.origin);
                includes.extend(self.errors.collect_errors(include));
            }
        }
        includes
    }

    fn visit_includes(&mut self, includes: &[Include<'a>]) {
        let mut listed_names = SmallVec::<Key, 16>::new();
        for include in includes {
            let Some((include, lookup)) = self.resolve_include(include) else { continue };
            match lookup {
                ClassLookup::Class(class) => self.visit_class(class, include.origin),
                ClassLookup::NotFound(name) => self.report_missing_class(name, include.origin),
                ClassLookup::Wildcard(classes) => {
                    // A class may include its own directory, so classes on the include stack are skipped.
                    let classes: Vec<_> =
                        classes.filter(|&class| self.states[class] != VisitState::Visiting).collect();
                    for class in classes {
                        self.visit_class(class, include.origin);
                        listed_names.push(self.catalog.get_entries()[class].name);
                    }
                    continue;
                }
            }
            listed_names.push(include.name);
        }
        self.lineage.listed_classes.extend(listed_names);
    }

    /// For a relative name in an `init.yml`, tries the parent directory first, as reclass does, and then
    /// the file's own directory.
    fn resolve_include(&mut self, include: &Include<'a>) -> Option<(Include<'a>, ClassLookup<'a>)> {
        let lookup = self.look_up_class(include)?;
        match (include.inside, &lookup) {
            (Some(inside), ClassLookup::Wildcard(_)) => Some((*inside, self.look_up_class(inside)?)),
            (Some(inside), ClassLookup::NotFound(name)) if !self.settings.ignores_missing_class(name) => {
                match self.look_up_class(inside)? {
                    ClassLookup::NotFound(_) => Some((*include, lookup)),
                    inner_lookup => Some((*inside, inner_lookup)),
                }
            }
            _ => Some((*include, lookup)),
        }
    }

    fn look_up_class(&mut self, include: &Include<'a>) -> Option<ClassLookup<'a>> {
        let (name, class) = match include.references {
            None => (include.name.as_str(), self.catalog.find_by_key(include.name)),
            Some(references) => {
                let expanded = self.expand_class_name(references, include.origin)?;
                let name = &*self.workspace.get_arena().alloc_str(&expanded);
                (name, self.catalog.find_by_name(name))
            }
        };
        Some(match (class, name.strip_suffix('*')) {
            (Some(class), _) => ClassLookup::Class(class),
            (None, Some(prefix)) if prefix.ends_with('.') => {
                ClassLookup::Wildcard(self.catalog.find_by_prefix(prefix))
            }
            _ => ClassLookup::NotFound(name),
        })
    }

    /// Expands the references in `name`, and records an error if they do not resolve.
    fn expand_class_name(&mut self, name: &'a Interpolation<'a>, origin: Origin) -> Option<String> {
        let expanded = self.expand_in_scopes(name);
        // After a failed include, the name may be unresolved only because of that failure.
        if expanded.is_none() && self.errors.is_empty() {
            let message = format!("cannot resolve the class name `{}`", name.source);
            let help = "a class name can refer only to parameters of earlier classes, not to the node's own";
            self.errors.push(
                Diagnostic::new_error(Code::ClassNameUnresolved, message).with_origin(origin).with_help(help),
            );
        }
        expanded
    }

    /// Tries the scopes of the dialect in order. A default applies only if no scope has the key.
    fn expand_in_scopes(&self, name: &'a Interpolation<'a>) -> Option<String> {
        let classes = self.lineage.classes.as_slice();
        let automatic_after = (!self.is_mapping).then_some(self.lineage.mapped_class_count);
        let expand_name = |classes: &[&'a Entity<'a>], automatic_after, use_defaults| {
            self.expander.expand_class_name(name, ClassNameScope { classes, automatic_after, use_defaults })
        };
        let (Dialect::Reclass, Some(outermost), Some(innermost)) =
            (self.settings.dialect, self.include_stack.first(), self.include_stack.last())
        else {
            return expand_name(classes, automatic_after, true);
        };
        let siblings = &classes[innermost.first_class_index..];
        let completed_count = if self.is_mapping { 0 } else { outermost.first_class_index };
        let completed = &classes[..completed_count];
        let expanded =
            expand_name(siblings, None, false).or_else(|| expand_name(completed, automatic_after, false));
        if expanded.is_none() && name.source.contains(&self.settings.syntax.delimiter.repeat(2)) {
            return expand_name(&[completed, siblings].concat(), automatic_after, true);
        }
        expanded
    }

    fn visit_class(&mut self, class: usize, origin: Origin) {
        let name = self.catalog.get_entries()[class].name.as_str();
        match self.states[class] {
            VisitState::Visited => {
                self.record_step(name, IncludeOutcome::Repeated, origin);
                return;
            }
            VisitState::Visiting => {
                self.errors.push(self.create_cycle_error(class, origin));
                return;
            }
            VisitState::Unvisited if self.include_stack.len() == limits::MAX_INCLUDE_DEPTH => {
                self.errors.push(
                    create_limit_error(limits::MAX_INCLUDE_DEPTH, "levels of class includes")
                        .with_origin(origin),
                );
                return;
            }
            VisitState::Unvisited => self.record_step(name, IncludeOutcome::Merged, origin),
        }
        if let Some(entity) = self.errors.collect_errors(self.catalog.load_entity(class)) {
            self.states[class] = VisitState::Visiting;
            self.include_stack.push(IncludeFrame {
                class,
                include_origin: origin,
                first_class_index: self.lineage.classes.len(),
            });
            crate::util::stack::grow_stack_if_needed(|| self.visit_includes(entity.includes));
            self.include_stack.pop();
            self.lineage.classes.push(entity);
        }
        self.states[class] = VisitState::Visited;
    }

    fn record_step(&mut self, name: &'a str, outcome: IncludeOutcome, origin: Origin) {
        self.lineage.steps.push(IncludeStep { name, depth: self.include_stack.len(), outcome, origin });
    }

    fn report_missing_class(&mut self, name: &'a str, origin: Origin) {
        if !self.settings.ignores_missing_class(name) {
            let error = super::create_class_not_found_error(name, self.catalog.get_name_index().clone());
            self.errors.push(error.with_origin(origin));
            return;
        }
        self.record_step(name, IncludeOutcome::Missing, origin);
        if self.settings.ignore_class_notfound_warning {
            let warning =
                Diagnostic::new_warning(Code::ClassNotFound, format!("skipped the missing class `{name}`"));
            self.lineage.warnings.push(warning.with_origin(origin));
        }
    }

    fn create_cycle_error(&self, class: usize, origin: Origin) -> Diagnostic {
        let start = self.include_stack.iter().position(|frame| frame.class == class).unwrap_or(0);
        let get_name = |class: usize| self.catalog.get_entries()[class].name.as_str();
        let mut edges: Vec<_> = self.include_stack[start + 1..]
            .iter()
            .map(|frame| (get_name(frame.class), frame.include_origin))
            .collect();
        edges.push((get_name(class), origin));
        // Start at the smallest name, so that the message does not depend on the entry point.
        let first_index =
            edges.iter().enumerate().min_by_key(|(_, (name, _))| *name).map_or(0, |(index, _)| index);
        edges.rotate_left(first_index);
        let chain: Vec<_> = edges.iter().chain(&edges[..1]).map(|(name, _)| *name).collect();
        let error = Diagnostic::new_error(
            Code::ClassCycle,
            format!("class includes form a cycle: {}", chain.join(" -> ")),
        );
        edges.iter().fold(error, |error, (_, origin)| error.with_origin(*origin))
    }
}
