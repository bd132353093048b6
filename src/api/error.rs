//! The public error type.

use std::fmt;

use indexmap::IndexSet;

use crate::diagnostic::Severity;
use crate::inventory::cache::RequestFailure;
use crate::secrets;

/// One or more errors in an inventory, its settings or an argument.
///
/// It displays as the command prints it, with source lines. Secrets are masked before the error is
/// created, so neither `Display` nor `Debug` shows them.
///
/// ```
/// use reclassify::{Inventory, Options};
///
/// let options = Options::new()
///     .with_file("classes/common.yml", "")
///     .with_file("nodes/db.yml", "parameters: {password: 'hunter2${missing}'}");
/// let error = Inventory::open("example", options)?.render_node("db").unwrap_err();
///
/// assert_eq!(error.get_codes(), ["unresolved-reference"]);
/// assert!(error.to_string().contains("nodes/db.yml:1"));
/// assert!(!error.to_string().contains("hunter2"));
/// # Ok::<(), reclassify::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    report: String,
    codes: Vec<&'static str>,
    summaries: Vec<String>,
}

impl Error {
    pub(super) fn from_failure(failure: RequestFailure) -> Self {
        let errors = failure.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let codes: IndexSet<_> = errors.map(|error| error.code.as_str()).collect();
        Self {
            report: failure.report,
            codes: codes.into_iter().collect(),
            summaries: secrets::format_minion_errors(&failure.diagnostics),
        }
    }

    /// Returns the distinct codes of the errors, such as `class-not-found`, in order of occurrence.
    ///
    /// Codes are stable, unlike messages. `docs/diagnostic-codes.md` lists them.
    pub fn get_codes(&self) -> &[&str] {
        &self.codes
    }

    /// Returns one line for each error, without source lines or values. These are safe to send to a node.
    pub fn get_summaries(&self) -> &[String] {
        &self.summaries
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.report)
    }
}

impl std::error::Error for Error {}
