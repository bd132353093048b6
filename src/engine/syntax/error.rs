//! Malformed references and queries.

use std::ops::Range;

use crate::diagnostic::{Code, Diagnostic, Origin, Substring};
use crate::engine::settings::SyntaxSettings;

/// A malformed reference or query, without its file. `Cause` is `&str` for an error in an arena.
#[derive(Debug)]
pub struct SyntaxError<Cause = String> {
    pub(super) code: Code,
    pub(super) cause: Cause,
    /// The malformed part of the parsed string.
    pub(super) substring: Option<Substring>,
}

impl SyntaxError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self::with_code(Code::Syntax, cause)
    }

    pub(super) fn with_code(code: Code, cause: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), substring: None }
    }

    /// Sets the location to `range` of `text`, up to a line break, unless a nested reference has set it.
    pub(super) fn with_range(mut self, text: &str, range: Range<usize>) -> Self {
        let line_end = range.start + text[range.start..].lines().next().map_or(0, str::len);
        let end = if range.is_empty() { line_end } else { range.end.min(line_end) };
        self.substring.get_or_insert(Substring { range: range.start..end, scalar_length: text.len() });
        self
    }
}

impl<Cause: AsRef<str>> SyntaxError<Cause> {
    /// Returns the diagnostic for the string at `origin`. Its message starts with `subject`, if any.
    pub fn to_diagnostic(
        &self,
        subject: Option<&str>,
        origin: Origin,
        syntax: &SyntaxSettings,
    ) -> Diagnostic {
        let SyntaxSettings { escape, reference: (reference, _), query: (query, _), .. } = syntax;
        let prefix = subject.map_or_default(|subject| format!("{subject}: "));
        Diagnostic::new_error(self.code, prefix + self.cause.as_ref())
            .with_origin(origin)
            .with_substring(self.substring.clone())
            .with_help(format!("to keep a `{reference}` or `{query}` as text, put `{escape}` before it"))
    }
}
