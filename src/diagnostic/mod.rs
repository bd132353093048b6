//! Errors and warnings as data. They become text only in [`DiagnosticReport`].

mod code;
pub mod report;
mod source_map;
mod suggestion;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

pub use code::Code;
pub use report::{DiagnosticReport, Excerpt, Finding, Redactor};
pub use source_map::{Origin, Position, SourceFile, SourceMap, is_non_ascii_whitespace};
use suggestion::DeferredHelp;
pub use suggestion::{NameIndex, find_closest_match, suggest_delimiter};

/// The result of a step that can find several independent errors.
pub type Result<T, E = Diagnostics> = std::result::Result<T, E>;

/// An error fails the command; a warning does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Warning,
    Error,
}

/// A source location and its annotation.
#[derive(Clone, Debug)]
pub struct Label {
    pub origin: Origin,
    pub text: String,
    /// The part of the value at `origin` that the label is about, such as one reference.
    pub substring: Option<Substring>,
}

/// A byte range in a decoded scalar. It is mapped to the source only when a diagnostic is displayed.
#[derive(Clone, Debug)]
pub struct Substring {
    pub range: std::ops::Range<usize>,
    /// The length of the whole scalar, to detect that the source holds another text.
    pub scalar_length: usize,
}

impl Substring {
    /// Returns the location of `slice` in `scalar`, or `None` if it is a slice of another string.
    pub fn from_slice(scalar: &str, slice: &str) -> Option<Self> {
        let start = slice.as_ptr().addr().checked_sub(scalar.as_ptr().addr())?;
        let range = start..start + slice.len();
        (range.end <= scalar.len()).then_some(Self { range, scalar_length: scalar.len() })
    }
}

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable name for this kind of error, such as `type-conflict`.
    pub code: Code,
    /// Never masked, so it must not contain a parameter value.
    pub message: String,
    /// The first label is the primary location.
    pub labels: Vec<Label>,
    pub help: Option<String>,
    /// Becomes `help` when the diagnostic is first added to a report.
    pub deferred_help: Option<Arc<DeferredHelp>>,
    /// The node that was being rendered.
    pub node: Option<String>,
    /// Whether the error is in a node that `node` depends on. Even the names in it may then be derived
    /// from the values of that other node.
    pub is_from_other_node: bool,
}

impl Diagnostic {
    pub fn new_error(code: Code, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            message: message.into(),
            labels: Vec::new(),
            help: None,
            deferred_help: None,
            node: None,
            is_from_other_node: false,
        }
    }

    pub fn new_warning(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::new_error(code, message) }
    }

    /// Returns the error for a failed file operation; `action` is a verb such as "read".
    pub fn from_io_error(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new_error(Code::Io, format!("cannot {action} {}: {cause}", path.display()))
    }

    pub fn with_origin(self, origin: Origin) -> Self {
        self.with_label(origin, "")
    }

    /// Adds a label, unless `origin` is [`Origin::BUILT_IN`].
    pub fn with_label(mut self, origin: Origin, text: impl Into<String>) -> Self {
        if origin != Origin::BUILT_IN {
            self.labels.push(Label { origin, text: text.into(), substring: None });
        }
        self
    }

    /// Narrows the last label to `substring` of its value.
    pub fn with_substring(mut self, substring: Option<Substring>) -> Self {
        if let Some(label) = self.labels.last_mut() {
            label.substring = substring;
        }
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self.deferred_help = None;
        self
    }

    /// Adds "did you mean" if one of `candidates` is similar to `name`.
    pub fn with_suggestion<'k>(self, name: &str, candidates: impl IntoIterator<Item = &'k str>) -> Self {
        match find_closest_match(name, candidates) {
            Some(suggestion) => self.with_help(format!("did you mean `{suggestion}`?")),
            None => self,
        }
    }

    /// Like [`Self::with_suggestion`], for an error that can occur in every node or many times in one.
    /// `format_help` later receives the name in `candidates` that is most similar to `name`.
    pub fn with_deferred_help(
        mut self,
        name: &str,
        candidates: Arc<NameIndex>,
        format_help: impl Fn(Option<&str>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let help = DeferredHelp { name: name.to_owned(), candidates, format_help: Box::new(format_help) };
        self.deferred_help = Some(Arc::new(help));
        self
    }

    /// Returns the help text, and runs its search if that was deferred.
    pub fn build_help(&self) -> Option<String> {
        self.deferred_help.as_ref().map_or_else(|| self.help.clone(), |help| help.build_help(true))
    }

    /// Adds help for the key path `path`, whose segment `missing_key` is not among `sibling_keys`.
    pub fn with_key_suggestion<'k>(
        self,
        path: &str,
        missing_key: &str,
        delimiter: &str,
        sibling_keys: impl Iterator<Item = &'k str> + Clone,
    ) -> Self {
        let has_sibling = |name: &str| sibling_keys.clone().any(|key| key == name);
        match suggest_delimiter(path, missing_key, delimiter, has_sibling) {
            Some(help) => self.with_help(help),
            None => self.with_suggestion(missing_key, sibling_keys),
        }
    }

    /// Returns whether a label may contain the error message of a template filter, which can quote any value.
    pub fn may_quote_any_value(&self) -> bool {
        self.code == Code::Template
    }

    pub fn with_node(mut self, node: &str) -> Self {
        self.node = Some(node.to_owned());
        self
    }
}

/// Returns the error for input that exceeds `limit`. `unit` completes "more than `limit` ...".
pub fn create_limit_error(limit: usize, unit: &str) -> Diagnostic {
    Diagnostic::new_error(Code::Limit, format!("limit exceeded: more than {limit} {unit}"))
}

/// Returns the result of `read_item` for each of `items`, or the errors of all items that fail.
pub fn collect_results<I, T>(
    items: impl IntoIterator<Item = I>,
    mut read_item: impl FnMut(I) -> Result<T>,
) -> Result<Vec<T>> {
    let mut errors = Diagnostics::default();
    let values = items.into_iter().filter_map(|item| errors.collect_errors(read_item(item))).collect();
    errors.check_errors()?;
    Ok(values)
}

/// Access to a stored result, such as the content of a `OnceLock`.
pub trait CachedResult<T, E> {
    /// Returns a reference to the value, or a clone of the error.
    fn as_result(&self) -> Result<&T, E>;
}

impl<T, E: Clone> CachedResult<T, E> for Result<T, E> {
    fn as_result(&self) -> Result<&T, E> {
        self.as_ref().map_err(E::clone)
    }
}

/// Formats `count` with its noun, as in "1 node" and "2 nodes".
pub fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}

/// Any number of errors and warnings, in the order found.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Returns the value of `result`, or appends its errors and returns `None`.
    pub fn collect_errors<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(errors) => {
                self.extend(errors.into());
                None
            }
        }
    }

    /// Returns `Err` with all diagnostics if there is an error, and otherwise `Ok` with the warnings.
    pub fn into_result(self) -> Result<Diagnostics> {
        if self.has_errors() { Err(self) } else { Ok(self) }
    }

    /// Like [`Self::into_result`], but discards the warnings if there is no error.
    pub fn check_errors(self) -> Result<()> {
        if self.has_errors() { Err(self) } else { Ok(()) }
    }

    pub fn with_node(self, node: &str) -> Self {
        self.into_iter().map(|diagnostic| diagnostic.with_node(node)).collect()
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        self.0.extend(diagnostics);
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
