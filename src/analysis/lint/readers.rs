//! Determines whether a reference or template may read a parameter.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::HashSet;

use super::usage::FileUsage;
use crate::diagnostic::SourceFile;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{collect_reference_paths, visit_assignments};
use crate::engine::syntax::{Expr, Interpolation, Section};
use crate::value::key_path::Wildcard;

/// Collected on first use, because most inventories have no key to look up.
pub type LazyReaders<'t> = LazyCell<KeyReaders<'t>, Box<dyn FnOnce() -> KeyReaders<'t> + 't>>;

/// The keys that the references and templates of an inventory name.
#[derive(Default)]
pub struct KeyReaders<'t> {
    /// Each literal path segment of a reference. A dict may be copied, so its parents are not compared.
    names: HashSet<String>,
    /// Each path that ends in a segment with a nested reference.
    patterns: HashSet<Vec<Wildcard>>,
    template_words: HashSet<&'t str>,
}

impl<'t> KeyReaders<'t> {
    pub fn collect_readers(
        usage: &FileUsage,
        templates: &'t [Arc<SourceFile>],
        syntax: &SyntaxSettings,
    ) -> Self {
        let is_word_boundary =
            |character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-');
        let words = templates.iter().flat_map(|template| template.text.split(is_word_boundary));
        let mut readers = Self { template_words: words.collect(), ..Self::default() };
        for entity in usage.files.iter().chain(&usage.generated) {
            for class_name in entity.includes.iter().filter_map(|include| include.references) {
                readers.add_references(class_name, syntax);
            }
            visit_assignments(entity, syntax, |assignment| {
                if let Expr::Interpolation(interpolation) = assignment.expr {
                    readers.add_references(interpolation, syntax);
                }
            });
        }
        readers
    }

    fn add_references(&mut self, interpolation: &Interpolation, syntax: &SyntaxSettings) {
        let references = collect_reference_paths(interpolation, syntax);
        for reference in references.iter().filter(|reference| reference.section == Section::Parameters) {
            for (index, segment) in reference.path.iter().enumerate() {
                match segment.as_literal() {
                    Some(name) => self.names.insert(name.to_owned()),
                    None => self.patterns.insert(reference.path[..=index].to_vec()),
                };
            }
        }
    }

    /// Returns whether anything names the last key of `path`. A reference to an ancestor does not count.
    pub fn is_read(&self, path: &[&str]) -> bool {
        let matches_path = |pattern: &Vec<Wildcard>| {
            pattern.len() == path.len()
                && pattern.iter().zip(path).all(|(segment, name)| segment.matches_name(name))
        };
        path.last().is_some_and(|name| self.names.contains(*name) || self.template_words.contains(name))
            || self.patterns.iter().any(matches_path)
    }
}
