//! The `not-a-reference` lint: the path of an existing parameter between the wrong delimiters.

use foldhash::HashMap;

use super::filter::{Lint, LintFilter};
use super::usage::FileUsage;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::{Assignment, visit_assignments};
use crate::engine::syntax::{self, Expr, InterpolationPart};
use crate::value::Value;

/// Delimiters that are commonly written instead of `${` and `}`.
const WRONG_DELIMITERS: [(&str, char); 3] = [("$<", '>'), ("$(", ')'), ("{", '}')];

pub fn find_malformed_references(filter: &LintFilter, usage: &FileUsage) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    if !filter.is_enabled(Lint::NotAReference) {
        return warnings;
    }
    let syntax = &filter.inventory.settings.syntax;
    let mut is_defined_by_path = HashMap::default();
    for entity in &usage.files {
        visit_assignments(entity, syntax, |Assignment { expr, origin, .. }| {
            let parts = match expr {
                Expr::Const(Value::String(text)) => &[InterpolationPart::Text(text)],
                Expr::Interpolation(interpolation) => interpolation.parts,
                _ => return,
            };
            for part in parts {
                let InterpolationPart::Text(text) = *part else { continue };
                for path in find_delimited_paths(text, syntax) {
                    let is_defined = *is_defined_by_path
                        .entry(path)
                        .or_insert_with(|| is_defined_parameter(usage, path, syntax));
                    if is_defined && filter.should_report(Lint::NotAReference, path, origin) {
                        warnings.push(create_warning(path, syntax).with_origin(origin));
                    }
                }
            }
        });
    }
    warnings
}

fn create_warning(path: &str, syntax: &SyntaxSettings) -> Diagnostic {
    let (opening, closing) = &syntax.reference;
    let message = format!("this text names the parameter `{path}`, but is not a reference");
    Lint::NotAReference.create_warning(message).with_help(format!("write `{opening}{path}{closing}`"))
}

/// Returns whether any file sets the parameter at `path`.
fn is_defined_parameter(usage: &FileUsage, path: &str, syntax: &SyntaxSettings) -> bool {
    let mut sections = usage.files.iter().filter_map(|entity| entity.document.get_member("parameters"));
    sections.any(|section| {
        syntax::split_path(path, &syntax.delimiter).try_fold(section, Value::get_member).is_some()
    })
}

/// Returns the key paths in `text` that are between unescaped [`WRONG_DELIMITERS`].
fn find_delimited_paths<'t>(text: &'t str, syntax: &SyntaxSettings) -> Vec<&'t str> {
    let mut paths = Vec::new();
    for (opening, closing) in WRONG_DELIMITERS {
        for (offset, _) in text.match_indices(opening) {
            if text[..offset].ends_with(&syntax.escape) {
                continue;
            }
            let content = text[offset + opening.len()..].trim_start_matches(' ');
            let ends_path = |character: char| {
                character == closing || character.is_whitespace() || matches!(character, '{' | '$')
            };
            let Some(path_length) = content.find(ends_path) else { continue };
            let (path, remainder) = content.split_at(path_length);
            // `{name}` and `$(name)` are common in format strings and shell commands.
            let resembles_reference = opening == "$<" || path.contains(&syntax.delimiter);
            if resembles_reference && remainder.trim_start_matches(' ').starts_with(closing) {
                paths.push(path);
            }
        }
    }
    paths
}
