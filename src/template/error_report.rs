//! The engine's errors as diagnostics that point at the template's own line.

use std::error::Error as _;
use std::sync::Arc;

use minijinja::{Error, ErrorKind};

use super::expansion::locate_line;
use super::options::MAX_STEPS;
use super::rewrite::restore_variable_names;
use super::runtime::errors::{EMPTY_CYCLE, FailedFilter, NULL_AS_TEXT, RaisedError};
use crate::diagnostic::{Code, Diagnostic, SourceFile};

/// Source locations shown for one error. An infinite recursion has hundreds.
const MAX_LOCATIONS: usize = 4;

/// Converts `error` to a diagnostic. `get_source_file` returns the source of a template name.
pub fn convert_error(
    error: &Error,
    main_file: &SourceFile,
    get_source_file: impl Fn(&str) -> Arc<SourceFile>,
) -> Diagnostic {
    let chain: Vec<&Error> =
        std::iter::successors(Some(error), |error| (*error).source()?.downcast_ref()).collect();
    let is_wrapper = |error: &&&Error| matches!(error.kind(), ErrorKind::BadInclude | ErrorKind::EvalBlock);
    let is_root_cause =
        |error: &&&Error| matches!(error.kind(), ErrorKind::OutOfFuel | ErrorKind::UndefinedError);
    let cause = chain.iter().find(is_root_cause).or(chain.iter().find(|error| !is_wrapper(error)));
    let cause = cause.unwrap_or(&error);
    let mut locations: Vec<_> = chain
        .iter()
        .rev()
        .filter_map(|error| Some((get_source_file(error.name()?), error.line()?)))
        .collect();
    locations.dedup_by_key(|(file, line)| (file.id, *line));
    let path = locations.first().map_or(&main_file.path, |(file, _)| &file.path);
    let detail = &*restore_variable_names(cause.detail().unwrap_or_default());
    let filter = chain.iter().find_map(|error| error.source()?.downcast_ref::<FailedFilter>());
    let create_diagnostic = |code, problem: &str| {
        let context = filter.map(|filter| format!(" in the {filter}")).unwrap_or_default();
        Diagnostic::new_error(code, format!("cannot expand {path}: {problem}{context}"))
    };
    // Other details may quote a parameter's value, so they go into the label.
    let (diagnostic, label) = match cause.kind() {
        ErrorKind::OutOfFuel => (
            crate::diagnostic::create_limit_error(
                MAX_STEPS,
                &format!("steps in the template {}", main_file.path),
            ),
            "",
        ),
        kind if cause.source().is_some_and(|source| source.is::<RaisedError>()) => {
            (create_diagnostic(Code::Template, &kind.to_string()), detail)
        }
        _ if detail.starts_with("limit exceeded") => (create_diagnostic(Code::Limit, detail), ""),
        _ if detail == EMPTY_CYCLE => (create_diagnostic(Code::Template, detail), ""),
        _ if detail == NULL_AS_TEXT => {
            let help = "give it a default, as in `| default('', true)`, or test it with `is none`";
            (create_diagnostic(Code::TemplateNull, detail).with_help(help), "")
        }
        ErrorKind::UndefinedError if detail.is_empty() => {
            (create_diagnostic(Code::TemplateUndefined, "a value is undefined"), "")
        }
        ErrorKind::UndefinedError => (create_diagnostic(Code::TemplateUndefined, detail), ""),
        ErrorKind::SyntaxError => (create_diagnostic(Code::TemplateSyntax, detail), ""),
        ErrorKind::TemplateNotFound => {
            let help = "the search path is templates/ and each `--template-path`";
            (create_diagnostic(Code::TemplateNotFound, detail).with_help(help), "")
        }
        ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownFunction
            if !detail.is_empty() =>
        {
            (create_diagnostic(Code::Template, detail), "")
        }
        kind => (create_diagnostic(Code::Template, &kind.to_string()), detail),
    };
    let origins = locations.iter().map(|(file, line)| locate_line(file, *line));
    let origins = origins.chain(locations.is_empty().then(|| main_file.get_line_origin(1)));
    let labels = std::iter::once(label).chain(std::iter::repeat("reached from here"));
    origins
        .zip(labels)
        .take(MAX_LOCATIONS)
        .fold(diagnostic, |diagnostic, (origin, text)| diagnostic.with_label(origin, text))
}
