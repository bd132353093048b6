//! Determines a node's classes and their merge order.

pub mod graph;
#[cfg(test)]
mod tests;
mod walk;

pub use walk::{ClassNameExpander, ClassNameScope, build_lineage};

use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, NameIndex, Origin};
use crate::engine::loader::Entity;
use crate::util::collections::FastIndexSet;
use crate::value::{Key, Value};

/// A node's classes.
#[derive(Debug)]
pub struct Lineage<'a> {
    pub node: &'a Entity<'a>,
    /// In merge order: each class once, after its own includes.
    pub classes: Vec<&'a Entity<'a>>,
    /// How many of `classes` come from `class_mappings`. They merge before `_reclass_`.
    pub mapped_class_count: usize,
    /// reclass's `classes` output: the names that each file lists, appended after its includes.
    pub listed_classes: FastIndexSet<Key<'a>>,
    /// Every include that was followed, depth first.
    pub steps: Vec<IncludeStep<'a>>,
    pub warnings: Diagnostics,
}

/// One include of a node's class tree.
#[derive(Clone, Copy, Debug)]
pub struct IncludeStep<'a> {
    /// With its references expanded.
    pub name: &'a str,
    /// 0 for a class that the node or a mapping names.
    pub depth: usize,
    pub outcome: IncludeOutcome,
    pub origin: Origin,
}

/// The effect of one include.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IncludeOutcome {
    Merged,
    /// An earlier step merged it.
    Repeated,
    /// It does not exist, and `ignore_class_notfound` allows that.
    Missing,
}

impl<'a> Lineage<'a> {
    /// Iterates over the classes in merge order, and then the node.
    pub fn iter_entities(&self) -> impl Iterator<Item = &'a Entity<'a>> {
        self.classes.iter().copied().chain([self.node])
    }

    pub fn inherits_class(&self, class: &str) -> bool {
        self.classes.iter().any(|entity| entity.name.as_str() == class)
    }

    /// Whether the node or a class has the top-level parameter `name`, with or without a `~` or `=` prefix.
    pub fn mentions_parameter(&self, name: &str) -> bool {
        let sections = self.iter_entities().filter_map(|entity| entity.document.get_member("parameters"));
        let mut prefixes =
            sections.flat_map(Value::as_entries).filter_map(|entry| entry.key.as_str().strip_suffix(name));
        prefixes.any(|prefix| prefix.chars().count() <= 1)
    }

    /// Iterates over the applications, an ordered set from which `~x` removes `x`.
    pub fn iter_applications(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut applications = FastIndexSet::<&str>::default();
        for name in self.iter_entities().flat_map(|entity| entity.applications) {
            match name.strip_prefix('~') {
                Some(removed) => applications.shift_remove(removed),
                None => applications.insert(name),
            };
        }
        applications.into_iter()
    }

    /// Returns the includes that lead from the node to `class`. Empty if `class` was not merged.
    pub fn get_include_chain(&self, class: &str) -> Vec<IncludeStep<'a>> {
        let mut chain = Vec::new();
        for step in &self.steps {
            chain.truncate(step.depth);
            chain.push(*step);
            if step.name == class && step.outcome == IncludeOutcome::Merged {
                return chain;
            }
        }
        Vec::new()
    }
}

/// Creates the error for the undefined class `name`, which suggests the closest of `defined_names`.
pub fn create_class_not_found_error(name: &str, defined_names: Arc<NameIndex>) -> Diagnostic {
    Diagnostic::new_error(Code::ClassNotFound, format!("there is no class `{name}`")).with_deferred_help(
        name,
        defined_names,
        |closest_name| Some(format!("did you mean `{}`?", closest_name?)),
    )
}
