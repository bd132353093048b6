//! Searches for nodes by class, application or parameter, for the lines that set or refer to a key,
//! and for the use of an address.

mod address;
mod lines;
mod nodes;

pub use address::find_address;
pub use lines::{LineUsage, find_lines};
pub use nodes::{NodeFilters, find_nodes};

use super::format::escape_control_characters;
use crate::diagnostic::Diagnostics;
use crate::value::Value;

/// The matches of a search, with secrets masked.
#[derive(Default)]
pub struct SearchResults<'a> {
    /// One line of tab-separated columns for each match.
    pub text: String,
    /// One record for each match.
    pub data: Vec<Value<'a>>,
    pub diagnostics: Diagnostics,
}

impl<'a> SearchResults<'a> {
    fn add_match(&mut self, columns: &[String], record: Value<'a>) {
        let escaped_columns: Vec<_> =
            columns.iter().map(|column| escape_control_characters(column)).collect();
        self.text.push_str(&escaped_columns.join("\t"));
        self.text.push('\n');
        self.data.push(record);
    }
}
