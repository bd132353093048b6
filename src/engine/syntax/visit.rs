//! Static analysis of a file: the keys that it assigns and the paths that it refers to.

use crate::diagnostic::{Diagnostics, Origin};
use crate::engine::loader::Entity;
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::{
    self, Expr, Interpolation, InterpolationPart, MergeMode, Operand, ReferenceDefault, ReferenceTarget,
    Section,
};
use crate::value::key_path::Wildcard;
use crate::value::{Key, Value};

/// Replaces each nested reference while a path is split. YAML source cannot contain this character.
const PLACEHOLDER: &str = "\0";

/// One segment of the path to a value in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathSegment<'a> {
    /// Without its `~` or `=`.
    Key(&'a str),
    /// The index in this file's list, which may differ from the index after merging.
    Item(usize),
}

impl std::fmt::Display for PathSegment<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Item(index) => index.fmt(f),
        }
    }
}

/// Joins `path` with the configured delimiter.
pub fn format_path(path: &[PathSegment], syntax: &SyntaxSettings) -> String {
    path.iter().map(PathSegment::to_string).collect::<Vec<_>>().join(&syntax.delimiter)
}

/// A key or list item that a file sets.
#[derive(Clone, Copy)]
pub struct Assignment<'p, 'a> {
    pub section: Section,
    pub path: &'p [PathSegment<'a>],
    pub expr: Expr<'a>,
    pub origin: Origin,
}

/// Calls `visit` for every assignment in `file`, each dict or list before its members.
pub fn visit_assignments<'a>(
    file: &Entity<'a>,
    syntax: &SyntaxSettings,
    mut visit: impl FnMut(Assignment<'_, 'a>),
) {
    for (section, root) in [(Section::Parameters, file.parameters), (Section::Exports, file.exports)] {
        if let Some(root) = root {
            visit_nested_assignments(section, root.expr, &mut Vec::new(), syntax, &mut visit);
        }
    }
}

/// Returns the errors of the malformed strings in `file`. It has some only if `syntax` defers errors.
pub fn list_deferred_errors(file: &Entity, syntax: &SyntaxSettings) -> Diagnostics {
    let mut errors = Diagnostics::default();
    if syntax.defers_errors {
        visit_assignments(file, syntax, |Assignment { path, expr, origin, .. }| {
            if let Expr::Interpolation(Interpolation { error: Some(error), .. }) = expr {
                errors.push(error.to_diagnostic(
                    Some(&format!("`{}`", format_path(path, syntax))),
                    origin,
                    syntax,
                ));
            }
        });
    }
    errors
}

fn visit_nested_assignments<'a>(
    section: Section,
    expr: Expr<'a>,
    path: &mut Vec<PathSegment<'a>>,
    syntax: &SyntaxSettings,
    visit: &mut dyn FnMut(Assignment<'_, 'a>),
) {
    visit_members(expr, |key, index, expr, origin| {
        let segment = match key {
            Some(key) => PathSegment::Key(MergeMode::split_prefix(key.as_str(), syntax).1),
            None => PathSegment::Item(index),
        };
        path.push(segment);
        visit(Assignment { section, path, expr, origin });
        visit_nested_assignments(section, expr, path, syntax, visit);
        path.pop();
    });
}

/// Calls `visit` for each dict entry or list item of `expr`, with its key as written, index, value and origin.
pub fn visit_members<'a>(expr: Expr<'a>, mut visit: impl FnMut(Option<Key<'a>>, usize, Expr<'a>, Origin)) {
    match expr {
        Expr::Dict(entries) => {
            for (index, entry) in entries.iter().enumerate() {
                visit(Some(entry.key), index, entry.expr, entry.origin);
            }
        }
        Expr::List(items) => {
            for (index, item) in items.iter().enumerate() {
                visit(None, index, item.expr, item.origin);
            }
        }
        Expr::Const(value @ (Value::Map(_) | Value::List(_))) => {
            for (index, entry) in value.as_entries().iter().enumerate() {
                visit(Some(entry.key), index, Expr::Const(entry.value), entry.origin);
            }
            for (index, item) in value.as_items().iter().enumerate() {
                visit(None, index, Expr::Const(item.value), item.origin);
            }
        }
        _ => {}
    }
}

/// A key path that a reference or query reads.
#[derive(Clone)]
pub struct ReferencePath<'a> {
    /// Only queries read exports.
    pub section: Section,
    /// A nested reference becomes a wildcard in its segment.
    pub path: Vec<Wildcard>,
    /// Whether the value becomes part of the result, as opposed to selecting a key or a node.
    pub is_copied: bool,
    /// The reference or query as written.
    pub source: &'a str,
}

impl ReferencePath<'_> {
    /// Whether this may read `path`: it matches that key, an ancestor or a descendant.
    pub fn overlaps_path<'p>(&self, path: impl IntoIterator<Item = &'p str>) -> bool {
        self.path.iter().zip(path).all(|(segment, name)| segment.matches_name(name))
    }
}

/// Returns every path that `text` reads in references, defaults, nested references and queries.
pub fn collect_reference_paths<'a>(
    text: &Interpolation<'a>,
    syntax: &SyntaxSettings,
) -> Vec<ReferencePath<'a>> {
    let mut paths = Vec::new();
    collect_part_paths(text.parts, true, syntax, &mut paths);
    paths
}

fn collect_part_paths<'a>(
    parts: &[InterpolationPart<'a>],
    is_copied: bool,
    syntax: &SyntaxSettings,
    paths: &mut Vec<ReferencePath<'a>>,
) {
    let build_exact_path =
        |path: &[Key]| path.iter().map(|key| Wildcard::from_pieces([key.as_str()])).collect();
    for part in parts {
        match *part {
            InterpolationPart::Text(_) => {}
            InterpolationPart::Reference(reference) => {
                let (path, inner) = match reference.target {
                    ReferenceTarget::Path(path) => (build_exact_path(path), &[][..]),
                    ReferenceTarget::Computed(inner) => (build_wildcard_path(inner, syntax), inner),
                };
                paths.push(ReferencePath {
                    section: Section::Parameters,
                    path,
                    is_copied,
                    source: reference.source,
                });
                collect_part_paths(inner, false, syntax, paths);
                if let Some(ReferenceDefault::Computed(default)) = reference.default {
                    collect_part_paths(default, is_copied, syntax, paths);
                }
            }
            InterpolationPart::Query(query) => {
                let create_path = |section, path, is_copied| ReferencePath {
                    section,
                    path: build_exact_path(path),
                    is_copied,
                    source: query.source,
                };
                for (index, export) in query.exports.iter().enumerate() {
                    paths.push(create_path(
                        Section::Exports,
                        export,
                        is_copied && query.selected == Some(index),
                    ));
                }
                for condition in query.conditions {
                    if let Operand::OwnParameter(path) = condition.operand {
                        paths.push(create_path(Section::Parameters, path, false));
                    }
                }
            }
        }
    }
}

fn build_wildcard_path(parts: &[InterpolationPart], syntax: &SyntaxSettings) -> Vec<Wildcard> {
    let text: String = parts
        .iter()
        .map(|part| if let InterpolationPart::Text(text) = part { text } else { PLACEHOLDER })
        .collect();
    syntax::split_path(&text, &syntax.delimiter)
        .map(|segment| Wildcard::from_pieces(segment.split(PLACEHOLDER)))
        .collect()
}
