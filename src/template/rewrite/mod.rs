//! Rewrites a template's source once, when it is loaded, so that MiniJinja evaluates it as Jinja2 does.
//!
//! The output calls the filters of `intrinsics` and `context`, and keeps every line number. Only this
//! directory may use MiniJinja's `unstable_machinery` (lexer and parser), which pins the crate's version.

mod expressions;
mod header;
mod scope;
mod source_edits;
#[cfg(test)]
mod tests;

use minijinja::Error;

use super::options::UndefinedMode;

pub use header::{Header, split_header};
pub use scope::restore_variable_names;

/// Rewrites the expressions of `source`, and then resolves its variables.
pub fn rewrite_template(
    template_name: &str,
    source: &str,
    undefined: UndefinedMode,
) -> Result<String, Error> {
    let source = expressions::rewrite_expressions(template_name, &normalize_newlines(source), undefined)?;
    scope::resolve_variables(template_name, &source)
}

/// Jinja2 reads every line break as `\n`.
pub fn normalize_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
