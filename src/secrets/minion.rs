//! Restricts what a Salt minion learns from an error: no source line, no help text and no value.

use indexmap::IndexSet;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Severity};

/// The codes whose messages contain only names of keys, classes, nodes and networks. Any other
/// message may quote a value, an address or file content, possibly of another node.
const MINION_VISIBLE_CODES: [Code; 13] = [
    Code::AddressUnlocked,
    Code::BadStructure,
    Code::ClassCycle,
    Code::ClassNameUnresolved,
    Code::ClassNotFound,
    Code::ConstantChanged,
    Code::MissingKey,
    Code::NodeNotFound,
    Code::ReferenceCycle,
    Code::ReservedKey,
    Code::TypeConflict,
    Code::UnknownKey,
    Code::UnresolvedReference,
];

/// Returns one line for each distinct error in `diagnostics`, in a form that a minion may see.
pub fn format_minion_errors(diagnostics: &Diagnostics) -> Vec<String> {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let unique_lines: IndexSet<String> = errors.map(format_minion_error).collect();
    unique_lines.into_iter().collect()
}

fn format_minion_error(error: &Diagnostic) -> String {
    let is_visible = MINION_VISIBLE_CODES.contains(&error.code) && !error.is_from_other_node;
    let message = if is_visible { &error.message } else { "the details stay on the master" };
    format!("error[{}]: {message}", error.code)
}
